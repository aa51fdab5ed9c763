"""Finding all that can be found of an encode, before any rule is applied."""

from contextlib import ExitStack, closing, suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path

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
)
from vmaf_host_qc.declared import ManifestCheck
from vmaf_host_qc.delivery.allowed import Allowance, of_copy_alone
from vmaf_host_qc.delivery.subtitles import lacking
from vmaf_host_qc.faults import Finding, Limits, overlap, span_of, whole_of
from vmaf_host_qc.pictures.between import odd_unpaired_frames
from vmaf_host_qc.pictures.faults import picture_faults
from vmaf_host_qc.pictures.timing import TimingCheck
from vmaf_host_qc.sound.faults import check_sound, joins
from vmaf_host_qc.sound.tracks import MeasuredTrack, measure_tracks
from vmaf_host_scoring.api import Failure, Report

_FIRST_FRAMES = 3
"""Opening a video has already decoded this many frames."""


@attrs.frozen
class Findings:
    """All that is known of an encode besides its report."""

    size: tuple[int, int]
    fps: float
    sound: list[dict[str, float | str | None]]
    """Each audio track has one dictionary of figures."""
    found: list[Finding]
    lacks_subtitles: bool = False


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
    def of(cls, source: Source) -> "PresentedSource":
        with suppress(ToolError), closing(source.open()) as video:
            return cls._read(source, video)
        # Its damage is in the report, and the rest of it is still to be judged.
        with closing(source.open(allow_errors=True)) as video:
            return cls._read(source, video)

    @classmethod
    def _read(cls, source: Source, video: Video) -> "PresentedSource":
        info, contents = video.info, contents_of(source, video.info)
        shown = presentation_of(video, contents, picture_facts(video, _FIRST_FRAMES), video.times())
        empty = [each for each in contents.of_kind("audio") if not each.packets]
        return cls(source, shown, info.first_timestamp, empty, info.sound is not None)

    def combing(self) -> str | None:
        """Return the field order that the pictures show, where no flag states one."""
        if self.shown.scan != "progressive":
            return None
        with closing(self.source.open(allow_errors=True)) as video:
            return order if (order := fields_of(video)) in ("tff", "bff") else None


class Examiner(ExitStack):
    """An examiner keeps what the encodes of a title share: the master, packages and their sound."""

    def __init__(self, master: Source | None, limits: Limits, context: Context) -> None:
        super().__init__()
        self._source, self._limits, self._context = master, limits, context
        self._heard: dict[tuple[Sound, float, tuple[int, ...]], list[MeasuredTrack]] = {}
        self._packages: dict[Path, ManifestCheck] = {}

    @cached_property
    def master(self) -> PresentedSource | None:
        return PresentedSource.of(self._source) if self._source else None

    def findings(self, source: Source, report: Report) -> Findings:
        encode, master, limits = PresentedSource.of(source), self.master, self._limits
        shown, whole = encode.shown, whole_of(report)
        manifest, rendition = split_name(source.paths[0])
        failures = list(of_copy_alone(shown, whole))
        if is_manifest(manifest):
            if manifest not in self._packages:
                self._packages[manifest] = ManifestCheck(manifest)
            failures += self._packages[manifest].faults(rendition)
        marked = [span_of(e) for e in failures if e.code == "dropped_frames"]
        unpaired = []
        if master:
            failures += TimingCheck(report, master.shown, shown, limits).faults(marked)
            edits = {each.code for each in failures}
            unpaired = odd_unpaired_frames(source, shown, report, limits.picture_difference, edits)
            failures += self._allowance(master, encode, report).failures(whole)
        found = [
            each
            for each in picture_faults(report, unpaired, shown.rate, limits)
            if not (
                each.code == "frozen" and any(overlap(span_of(each.failure), e) for e in marked)
            )
        ]
        for name, side in (("The master's", master), ("Its", encode)):
            if not side:
                continue
            for track in side.empty_tracks:
                failures.append(Failure("empty_track", f"{name} {track} holds no sound.", *whole))
        with ExitStack() as own:
            # A package's renditions often share their sound.
            tracks = self._listen(encode, self if is_manifest(manifest) else own)
            sources = self._listen(master, self) if master and master.holds_sound else None
            if (
                master
                and sources
                and len(master.source.sound()) == 1
                and (counts := joins(sources, tracks))
            ):
                sources = self._listen(master, self, counts)
            sound = check_sound(sources, tracks, report, limits)
        return Findings(
            shown.size,
            round(shown.rate, 3),
            sound.tracks,
            [*found, *map(Finding.of, failures), *sound.findings],
            bool(master and lacking(master.shown, shown)),
        )

    def _allowance(
        self, master: PresentedSource, encode: PresentedSource, report: Report
    ) -> Allowance:
        is_other_scan = master.shown.scan != encode.shown.scan
        return Allowance(
            master=master.shown,
            copy=encode.shown,
            report=report,
            is_in_package=is_manifest(split_name(encode.source.paths[0])[0]),
            master_combing=master.combing() if is_other_scan else None,
            is_combed=is_other_scan and encode.combing() is not None,
        )

    def _listen(
        self, side: PresentedSource, closer: ExitStack, counts: tuple[int, ...] = ()
    ) -> list[MeasuredTrack]:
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
