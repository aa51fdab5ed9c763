"""The floor under an encode's score, where no rule sets one."""

from collections.abc import Iterator

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_qc.delivery.policy import Policy
from vmaf_host_qc.faults import Limits, whole_of
from vmaf_host_scoring.api import UNTRUSTWORTHY, Failure, Report, Scorer

_PLAINLY_SOUND = {"luma_patch": 0.55, "detail_loss": 0.3}
"""An encode under these limits is not ruined. Ruined ones measured over 1.5 times either limit."""


def ruin(
    report: Report, size: tuple[int, int], policy: Policy, context: Context, cache: bool
) -> Iterator[Failure]:
    """Yield a failure if an encode scores under the floor.

    A low rung scores low for its size alone, so it is scored again at that size.
    """
    if not _is_of_the_master(report):
        return
    least, is_vmaf = policy.limits.ruined_score, bool(report.key and report.scale.is_vmaf)
    score = report.summary.mean if is_vmaf else None
    if score is None or (score < least and size != report.size):
        is_sound = all(report.columns[name].mean() < most for name, most in _PLAINLY_SOUND.items())
        if is_sound and least <= Limits().ruined_score:
            return
        score = _at_own_size(report, policy, context, cache)
    if score is not None and score < least:
        message = f"It scores {score:.1f} at its own size, which is under {least:g}."
        yield Failure("ruined", message, *whole_of(report))


def _is_of_the_master(report: Report) -> bool:
    """Tell whether the encode shows its master at all.

    Ruin makes many frames hard to recognise, but leaves few that show something else.
    """
    doubts = {each.code for each in report.warnings} & {*UNTRUSTWORTHY}
    wrong = sum(end - start for start, end in report.places.get("wrong_pictures", ()))
    return not doubts or (doubts == {"content_mismatch"} and wrong < whole_of(report)[1] / 5)


def _at_own_size(report: Report, policy: Policy, context: Context, cache: bool) -> float | None:
    pair = report.pair
    options = {name: v for name, v in attrs.asdict(pair.conform).items() if v is not None}
    options |= {name: v for name, v in policy.options.items() if name == "max_offset"}
    scorer = Scorer(pair.reference, options | {"scale_to": "distorted"}, (), context, by_tags=True)
    (own,) = scorer.reports([pair.distorted], cache=cache).values()
    if isinstance(own, ToolError) and own.code == "frame_too_small":
        return None
    if isinstance(own, Exception):
        raise own
    return own.summary.mean
