"""Reading a title's files once, for all the checks of all its encodes."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    Presentation,
    Sound,
    Source,
    Track,
    Video,
    contents_of,
    fields_of,
    is_manifest,
    picture_facts,
    presentation_of,
    split_name,
    with_bitstream,
)
from vmaf_host_qc.sound.tracks import MeasuredTrack, measure_tracks

_Value = TypeVar("_Value")
_FIRST_FRAMES = 3
"""Opening a video has already decoded this many frames."""


@attrs.frozen
class PresentedSource:
    """A master or an encode, as a player presents it."""

    source: Source
    shown: Presentation
    origin: float
    empty_tracks: list[Track]
    holds_sound: bool
    """This is false for a format that holds only pictures."""

    @classmethod
    def of(cls, source: Source, *, is_encode: bool = True) -> "PresentedSource":
        """Read a source. Only an encode has its bitstream read."""
        with suppress(ToolError), closing(source.open()) as video:
            return cls._read(source, video, is_encode)
        # Its damage is in the report, and the rest of it is still to be judged.
        with closing(source.open(allow_errors=True)) as video:
            return cls._read(source, video, is_encode)

    @classmethod
    def _read(cls, source: Source, video: Video, is_encode: bool) -> "PresentedSource":
        info, contents = video.info, contents_of(source, video.info)
        shown = presentation_of(video, contents, picture_facts(video, _FIRST_FRAMES), video.times())
        shown = with_bitstream(shown, video) if is_encode else shown
        empty = [each for each in contents.of_kind("audio") if not each.packets]
        return cls(source, shown, info.first_timestamp, empty, info.sound is not None)

    def combing(self) -> str | None:
        """Return the field order that the pictures show, where no flag states one."""
        if self.shown.scan != "progressive":
            return None
        with closing(self.source.open(allow_errors=True)) as video:
            return order if (order := fields_of(video)) in ("tff", "bff") else None


class TitleReadings(ExitStack):
    """What the encodes of a title share: the master, packages and their sound."""

    def __init__(self, master: Source | None, context: Context) -> None:
        super().__init__()
        self._source, self._context = master, context
        self._heard: dict[tuple[Sound, float, tuple[int, ...]], list[MeasuredTrack]] = {}
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def master(self) -> PresentedSource | None:
        return PresentedSource.of(self._source, is_encode=False) if self._source else None

    def shared(self, make: Callable[[Any], _Value], subject: Hashable) -> _Value:
        """Return what a function makes of a subject, calling it only once for the title."""
        if (make, subject) not in self._shared:
            self._shared[make, subject] = make(subject)
        made: _Value = self._shared[make, subject]
        return made

    def presented(self, source: Source) -> PresentedSource:
        """Read an encode. One in a package is kept, as clauses hold it against the others."""
        if is_manifest(split_name(source.paths[0])[0]):
            return self.shared(PresentedSource.of, source)
        return PresentedSource.of(source)

    def listen(
        self, side: PresentedSource, closer: ExitStack, counts: tuple[int, ...] = ()
    ) -> list[MeasuredTrack]:
        """Measure a side's audio tracks. They are kept for the title if this is their `closer`."""

        def tick(at: float) -> None:
            # They are all listened to after the scores, so the bar stays full.
            self._context.progress(0.999, 1, f"sound, {at:.0f} of {side.shown.seconds:.0f} s")

        measured: list[MeasuredTrack] = []
        for part, tracks in groupby(side.shown.of_kind("audio"), lambda each: each.part):
            key = part, side.origin, counts
            heard = self._heard.get(key) or measure_tracks(
                list(tracks), side.origin, closer, tick, counts
            )
            if closer is self:
                self._heard[key] = heard
            measured += heard
        return measured
