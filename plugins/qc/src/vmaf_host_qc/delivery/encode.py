"""What a check is, and what it is given."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from vmaf_host_media.api import Frames, Presentation, Source, is_manifest, split_name
from vmaf_host_qc.delivery.readings import PresentedSource, TitleReadings
from vmaf_host_qc.facts.values import manifest_kind
from vmaf_host_qc.faults import Finding, Limits
from vmaf_host_qc.traces import SoundTrace
from vmaf_host_scoring.api import Failure, Report


@attrs.define(kw_only=True)
class Encode:
    """One encode under check."""

    source: Source
    """The source's paths have passed the allowlist."""
    report: Report | None
    """There is no report if only facts are checked."""
    limits: Limits
    title: TitleReadings
    found: list[Finding] = attrs.Factory(list)
    """The checks before this one have found these."""
    sound: list[dict[str, Any]] = attrs.Factory(list)
    """Each audio track has its figures here, once it has been listened to."""
    trace: SoundTrace | None = None
    """The first track has its level here, from start to end."""

    @cached_property
    def presented(self) -> PresentedSource:
        return self.title.presented(self.source)

    @property
    def presentation(self) -> Presentation:
        """Return what a player presents of the encode."""
        return self.presented.shown

    @property
    def master(self) -> Presentation | None:
        """Return what a player presents of the master, or None if there is no master."""
        return self.title.master.shown if self.title.master else None

    @property
    def manifest(self) -> Path | None:
        """Return the path of the encode's manifest, or None if it is in none."""
        path = split_name(self.source.paths[0])[0]
        return path if is_manifest(path) else None

    @property
    def rendition(self) -> str:
        """Return the encode's name in its manifest."""
        return split_name(self.source.paths[0])[1]

    @property
    def manifest_kind(self) -> str | None:
        return manifest_kind(self.source)

    def throughout(self, found: Iterable[str | Failure]) -> Iterator[Failure]:
        """Make a failure of the whole encode, for a clause, of each bare message."""
        for each in found:
            yield Failure("", each, 0, self.presentation.seconds) if isinstance(each, str) else each

    def frames(self) -> Frames:
        """Decode the encode's frames afresh, passing over those that are damaged."""
        with closing(self.source.open(allow_errors=True)) as video:
            yield from video.frames()


@attrs.frozen(kw_only=True)
class Check:
    """One check of an encode, which a pack offers through the hook `qc__checks`."""

    name: str
    """The name must differ from that of every other check."""
    find: Callable[[Encode], Iterable[Failure | Finding]]
    """This function yields a Failure for each thing that is wrong with an Encode."""
    faults: tuple[str, ...] = ()
    """Failures with these codes fail a row, unless they are allowed."""
    warnings: tuple[str, ...] = ()
    """Failures with these codes only warn, unless they are forbidden."""
    applies: Callable[[Encode], object] = lambda encode: True
    """This function says whether the check is for an encode."""
    needs_pictures: bool = True
    """Without this, the check also runs where only facts are checked, and has no report then."""
    only_in_clauses: bool = False
    """The check runs only for a specification's clause that names it, and needs no codes."""
    identity: str = ""
    """Rows are checked afresh when this changes, or the file that defines `find` does."""
