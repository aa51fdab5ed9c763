"""The goal of a search: a statistic of one column, and its targets."""

from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source
from vmaf_host_scoring.api import Column, Scale, deciding_metric, pooled
from vmaf_host_sidecars.encoding.arguments import DEFAULT_MODEL, Tuning
from vmaf_host_sidecars.encoding.lists import parse_targets

Scored = Column
"""Each frame has a row: its score, its score as it is watched, and its seconds on screen."""

_BAD_ENDS = {1: ("min", 10, 5, 1), -1: ("max", 90, 95, 99)}


@attrs.frozen
class Goal:
    """The column that a search aims at, and the scoring pack's arguments that give it."""

    column: str
    scale: Scale
    statistic: str
    model: str | None
    metric: str | None
    suits_hdr: bool

    def statistics(self, frames: Scored) -> dict[str, float]:
        """Return the means of the scores, and the statistics at the bad end of the scale."""
        scores, shown, seconds = frames.T
        worst, *places = _BAD_ENDS[self.scale.sign]
        tail = {f"p{n}": float(np.percentile(scores, float(n))) for n in places}
        found = pooled(scores, self.scale) | {"as_played": self.scale.mean(shown, seconds)}
        return {
            name: found[name] for name in ("mean", "as_played", "harmonic_mean", str(worst))
        } | tail

    def value(self, frames: Scored) -> float:
        """Return the one statistic that must reach the target, at less cost than all of them."""
        if self.statistic == "as_played":
            return self.scale.mean(frames[:, 1], frames[:, 2])
        return self.statistics(frames)[self.statistic]

    def merit(self, score: float) -> float:
        """Return a score with the sign that makes higher better. This is its own inverse."""
        return self.scale.sign * score

    def words(self, score: float, fewer_digits: int = 0) -> str:
        return f"{self.scale.label} {self.scale.text(score, fewer_digits)}"

    def keyed(self, key: str, vmafx_key: str, value: object) -> dict[str, Any]:
        """Return a value under our key, and under VMAFx's if the score is VMAF.

        VMAFx's keys say VMAF, so they hold nothing else.
        """
        return {key: value} | ({vmafx_key: value} if self.scale.is_vmaf else {})

    def targets(self, arguments: Tuning, of_vmaf: object, usual: str) -> list[float]:
        """Return the call's targets. `of_vmaf` is the tool's own target_vmaf or target_vmafs."""
        given = [*dict.fromkeys(arguments.targets), *{arguments.target} - {None}]
        ways = arguments.targets, arguments.target is not None, of_vmaf is not None
        if sum(map(bool, ways)) > 1:
            raise _refusal("The targets are given in more than one way", "Give one of them.")
        if self.scale.is_vmaf:
            return parse_targets(
                ",".join(map(str, given)) or str(usual if of_vmaf is None else of_vmaf)
            )
        low, high = self.scale.range or (-np.inf, np.inf)
        targets = [each for each in given if each is not None]
        if not targets or not all(low <= each <= high for each in targets):
            message = f"{self.column} needs a target on its own scale"
            if self.scale.range:
                message += f", from {low:g} to {high:g}"
            if targets:
                message += f", not {', '.join(f'{each:g}' for each in targets)}"
            hint = "Give a target on its scale."
            if of_vmaf is not None:
                hint += " VMAF's own arguments do not set it."
            raise _refusal(message, hint)
        return targets


def choose_goal(arguments: Tuning, source: Source, context: Context) -> Goal:
    model = None if arguments.metric and arguments.model == DEFAULT_MODEL else arguments.model
    column, spec = deciding_metric(source, model, arguments.metric, context)
    scale = spec.columns[column]
    if model and not scale.is_vmaf:
        raise _refusal(f"model has no part in {column}", "Leave out `model` or `metric`.")
    goal = Goal(column, scale, arguments.statistic, model, arguments.metric, spec.suits_hdr)
    is_positive = scale.range and scale.range[0] > -1
    if goal.statistic == "harmonic_mean" and not (
        scale.is_vmaf or (scale.sign > 0 and is_positive)
    ):
        raise _refusal(
            f"harmonic_mean does not stress the worst frames by {column}", "Give statistic: mean."
        )
    if goal.statistic not in (known := goal.statistics(np.ones((1, 3)))):
        raise _refusal(
            f"{goal.statistic} lies among the best frames by {column}, not the worst",
            f"Give statistic: {', '.join(name for name in known if name[0] == 'p')} or mean.",
        )
    return goal


def _refusal(message: str, hint: str) -> ToolError:
    return ToolError("invalid_arguments", message, hint)
