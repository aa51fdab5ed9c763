"""From all that was found to a row's failures and warnings."""

from collections.abc import Iterator

import attrs

from vmaf_host_qc.delivery.policy import Terms
from vmaf_host_qc.faults import FAULTS, Limits, Span, at_each
from vmaf_host_qc.pictures.faults import picture_faults
from vmaf_host_qc.sound.faults import FIGURES, Hearing
from vmaf_host_scoring.api import UNTRUSTWORTHY, Failure, Report, Rule

_EDITS = {
    "dropped_frames": "Pictures of the master are missing",
    "duplicated_frames": "Pictures are repeated or inserted",
    "frame_offset": "Only one of the encode and the master has pictures",
    "length_mismatch": "Only one of the encode and the master has pictures",
}
_PLACED = {
    "decode_errors": "The video is damaged",
    "wrong_pictures": "The picture is blank, ruined or of something else",
}


@attrs.frozen
class Findings:
    """All that is known of an encode besides its report."""

    size: tuple[int, int]
    fps: float
    hearing: Hearing
    declared: list[Failure]


def judge(
    report: Report, findings: Findings, terms: Terms, limits: Limits
) -> tuple[list[Failure], list[Failure]]:
    failures, warnings = list[Failure](), list[Failure]()
    for finding, is_fault in _found(report, findings, limits):
        fails = finding.code in terms.forbid or (is_fault and finding.code not in terms.allow)
        (failures if fails else warnings).append(finding)
    # A score that means nothing breaks no rule, and keeps none.
    is_void = any(each.code in UNTRUSTWORTHY for each in failures)
    rules = (each for each in terms.rules if not (is_void and each.is_of_scores))
    broken = [each for rule in rules if (each := _broken(rule, report, findings))]
    untimed = [
        attrs.evolve(each, start=None, end=None) if not _is_local(each, report) else each
        for each in warnings
    ]
    return broken + failures, untimed


def _is_local(finding: Failure, report: Report) -> bool:
    return (finding.start, finding.end) != _whole(report)


def _whole(report: Report) -> tuple[float, float]:
    return 0.0, float(report.rows.time[-1] + report.durations()[-1])


def _found(report: Report, findings: Findings, limits: Limits) -> Iterator[tuple[Failure, bool]]:
    """Each finding, and whether it fails a row by default."""
    is_unrelated = any(each.code == "content_mismatch" for each in report.warnings)
    seen = list(picture_faults(report, limits))
    if is_unrelated:  # then only what explains it is worth saying
        seen = [each for each in seen if each.code in ("black", "frozen")]
    others = [*findings.hearing.faults, *findings.declared]
    named = [each for each in seen if each.code in ("black", "frozen")]
    yield from ((each, True) for each in seen)  # first, as they explain the score's warnings
    for notice in report.warnings:
        code, places = notice.code, report.places.get(notice.code, [])
        # A freeze also drops and repeats frames, and black ones are wrong too. One fault says it.
        own = [each for each in places if code == "decode_errors" or not _lies_in(each, named)]
        if code in _EDITS:
            own = [each for each in own if each[1] - each[0] >= limits.edit_seconds]
            own = [] if is_unrelated else own
        if own and code in _PLACED | _EDITS:
            yield from ((each, True) for each in at_each(code, (_PLACED | _EDITS)[code], own))
        elif code != "audio_missing":  # the sound's own check says more
            span = (places[0][0], places[-1][1]) if places else _whole(report)
            yield Failure(code, notice.message, *span), code in (*UNTRUSTWORTHY, "decode_errors")
    yield from ((each, each.code in FAULTS) for each in others)


def _lies_in(span: Span, failures: list[Failure]) -> bool:
    return any((f.start or 0) - 0.1 <= span[0] and span[1] <= (f.end or 0) + 0.1 for f in failures)


def _broken(rule: Rule, report: Report, findings: Findings) -> Failure | None:
    if rule.figure in FIGURES:
        values = [each.get(rule.figure) for each in findings.hearing.tracks]
        if rule.figure == "audio_offset_ms" and rule.test[0] == "<" and rule.limit >= 0:
            values = [abs(v) if isinstance(v, int | float) else v for v in values]
        values = values or [0 if rule.figure == "audio_channels" else None]
        failures = (
            rule.failure(report, {rule.figure: v if isinstance(v, int | float) else None})
            for v in values
        )
        return next(filter(None, failures), None)
    facts = {"width": findings.size[0], "height": findings.size[1], "fps": findings.fps}
    return rule.failure(report, facts | {"seconds": round(_whole(report)[1], 3)})
