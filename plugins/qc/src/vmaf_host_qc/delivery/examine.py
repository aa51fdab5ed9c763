"""Running the checks on an encode, before any rule is applied."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import attrs
import av

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source, collect_from_hook, module_digest, pack_fault, renditions_of
from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_qc.delivery.subtitles import lacking
from vmaf_host_qc.facts.names import OF_LISTENING
from vmaf_host_qc.facts.values import Facts
from vmaf_host_qc.faults import Finding
from vmaf_host_qc.sound.faults import figures_of
from vmaf_host_qc.traces import SoundTrace
from vmaf_host_scoring.api import Failure

FILE_ERRORS = ToolError, OSError, av.FFmpegError


@attrs.frozen
class Findings:
    """All that is known of an encode besides its report."""

    facts: Facts
    sound: list[dict[str, Any]]
    """Each audio track has one dictionary of figures."""
    found: list[Finding]
    lacks_subtitles: bool = False
    trace: SoundTrace | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.facts.whole["width"], self.facts.whole["height"]


def offered_checks(context: Context) -> list[Check]:
    """Return the checks of all packs, ours first."""
    checks: list[Check] = collect_from_hook("qc__checks", list, context, "find")
    names = [each.name for each in checks]
    if twice := [name for name in names if names.count(name) > 1]:
        raise pack_fault(f"Two checks from qc__checks are called {twice[0]}")
    return checks


def identity_of(checks: Iterable[Check]) -> list[object]:
    """Return a value that changes with the checks' code."""
    return [
        (e.name, e.identity, e.faults, e.warnings, module_digest(e.find.__module__)) for e in checks
    ]


def examine(encode: Encode, checks: Sequence[Check], wanted: Collection[str]) -> Findings:
    """Run the checks that are not only for clauses, and read the encode's facts.

    Where only facts are checked, its sound is decoded only if a wanted fact needs that.
    """
    for check in checks:
        if not check.only_in_clauses and (encode.report or not check.needs_pictures):
            encode.found += [_finding(each, check) for each in _run(check, encode) or ()]
    if not encode.report and any(each in wanted for each in OF_LISTENING):
        with ExitStack() as own:
            tracks = encode.title.listen(encode.presented, encode.title if encode.manifest else own)
            encode.sound = list(map(figures_of, tracks))
    facts = Facts.of(encode.source, encode.presentation, encode.limits.peak_seconds)
    if encode.sound:
        facts = facts.with_figures(encode.sound)
    if encode.report and (bitrate := encode.report.summary.bitrate_kbps):
        facts.whole["bitrate_kbps"] = round(bitrate, 3)  # which is of the part that was scored
    lacks_subtitles = bool(encode.master and lacking(encode.master, encode.presentation))
    return Findings(facts, encode.sound, encode.found, lacks_subtitles, encode.trace)


def _run(check: Check, encode: Encode) -> list[Failure | Finding] | None:
    """Return what a check finds, or None if it does not apply. One that breaks is never a pass."""
    try:
        found = list(check.find(encode)) if check.applies(encode) else None
    except (*FILE_ERRORS, MemoryError):
        raise
    except Exception as error:
        if check.find.__module__.startswith("vmaf_host_qc."):
            raise
        raise pack_fault(f"The check {check.name} raised {error!r}") from error
    if odd := [each for each in found or () if not isinstance(each, Failure | Finding)]:
        raise pack_fault(f"The check {check.name} gave {odd[0]!r:.80}, which is no Failure")
    return found


def _finding(found: Failure | Finding, check: Check) -> Finding:
    if isinstance(found, Finding):
        return found
    if found.code in (*check.faults, *check.warnings):
        return Finding(found, found.code in check.faults)
    return Finding.of(found)


@attrs.define
class ClauseEvidence:
    """What the clauses of specifications ask of one encode."""

    encode: Encode
    facts: Facts
    checks: Sequence[Check]

    def facts_of_package(self) -> list[Facts]:
        title, manifest = self.encode.title, self.encode.manifest
        found = [self.facts]
        for each in title.shared(renditions_of, manifest) if manifest else ():
            if each.name != self.encode.rendition:
                source = Source((Path(f"{manifest}#{each.name}"),))
                with suppress(*FILE_ERRORS):  # which fails its own row
                    shown = title.presented(source).shown
                    found.append(Facts.of(source, shown, self.encode.limits.peak_seconds))
        return found

    def run(self, check: str) -> list[Failure] | None:
        found = _run(next(each for each in self.checks if each.name == check), self.encode)
        if found is None:
            return None
        return [each.failure if isinstance(each, Finding) else each for each in found]
