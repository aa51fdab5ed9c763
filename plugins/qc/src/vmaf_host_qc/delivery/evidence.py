"""Choosing what a page shows of each failure. A healthy frame would only mislead."""

from contextlib import suppress

import numpy as np

from vmaf_host import ToolError
from vmaf_host_qc.delivery.examine import Findings
from vmaf_host_qc.delivery.policy import RuleSet
from vmaf_host_qc.delivery.row import Evidence
from vmaf_host_qc.delivery.row_cache import RowCache
from vmaf_host_qc.facts.names import OF_LISTENING
from vmaf_host_qc.traces import SoundTrace
from vmaf_host_scoring.api import Failure, Report, Rule
from vmaf_host_scoring.display import panels_of

_PICTURE_BYTES, _MOST_SHOWN = 200_000, 8
_IN_NO_FRAME = (
    "audio_", "chapters_", "downmixed", "empty_track", "keyframes_", "labels_", "manifest_",
    "metadata_", "only_master", "presentation_", "silent", "sound_", "spec_", "subtitles_",
)  # fmt: skip


def evidence_of(
    failures: list[Failure], report: Report, findings: Findings, rules: RuleSet, cache: RowCache
) -> list[Evidence]:
    """Return the sounds and frames of some failures. Those that are worst in one frame share it."""
    traces = {each.failure: each.trace for each in findings.found}
    of_scores = {str(each) for each in rules.rules if isinstance(each, Rule) and each.is_of_scores}
    shared: dict[SoundTrace | int, list[Failure]] = {}
    for each in failures:
        is_of_facts = each.rule and each.rule not in of_scores
        is_of_loudness = is_of_facts and any(name in each.message for name in OF_LISTENING)
        if trace := findings.trace if is_of_loudness else traces.get(each):
            shared.setdefault(trace, []).append(each)
        elif not (is_of_facts or each.code.startswith(_IN_NO_FRAME)):
            shared.setdefault(_worst_row(report, each), []).append(each)
    found = []
    for shown, own in list(shared.items())[:_MOST_SHOWN]:
        if isinstance(shown, SoundTrace):
            found.append(Evidence(failures=own, trace=shown))
            continue
        with suppress(ToolError):  # such as a frame that is too damaged to show
            panels = panels_of(report, shown, _PICTURE_BYTES, cache.context)
            names = {name: cache.keep_picture(image) for name, image in panels.items()}
            found.append(Evidence(failures=own, time=float(report.rows.time[shown]), panels=names))
    return found


def _worst_row(report: Report, failure: Failure) -> int:
    times = report.rows.time
    first = min(len(times) - 1, int(np.searchsorted(times, (failure.start or 0) - 1e-3)))
    stop = max(
        first + 1,
        int(np.searchsorted(times, np.inf if failure.end is None else failure.end - 1e-3)),
    )
    name = failure.code if failure.code in report.played else str(report.key)
    name = "residual" if failure.code == "picture_differs" else name
    if failure.rule:
        name = next((each for each in report.played if failure.rule.startswith(f"{each}.")), name)
    scores = report.on_screen(name)[first:stop] * report.scales[name].sign
    return first + int(np.nan_to_num(scores, nan=np.inf).argmin())
