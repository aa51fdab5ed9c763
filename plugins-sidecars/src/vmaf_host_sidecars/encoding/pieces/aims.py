"""What the pieces must reach together: the target, and the floors that rules set."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_scoring.api import Rule, Scale
from vmaf_host_sidecars.encoding.pieces.store import EncodedPiece
from vmaf_host_sidecars.encoding.tuning.goal import Scored
from vmaf_host_sidecars.encoding.tuning.master import Master
from vmaf_host_sidecars.encoding.tuning.search import Levels

_FACTS_OF_CHECK = (
    "width", "height", "fps", "seconds", "loudness", "loudness_range", "true_peak",
    "audio_offset_ms", "audio_channels",
)  # fmt: skip
_STRICTLY = 1e-6


@attrs.frozen(kw_only=True)
class Aim:
    """A figure of one column, and the limit that it must reach."""

    column: str
    scale: Scale
    limit: float
    figure: Callable[[Scored], float]
    rule: Rule | None = None
    """The target has no rule."""

    @property
    def levels(self) -> Levels:
        scale = None if self.scale.is_vmaf else self.scale
        return Levels(scale).reaching([self.scale.sign * self.limit])

    @property
    def window(self) -> float:
        """Return how far on the good side of the limit a result may lie."""
        return self.levels.window(self.scale.sign * self.limit)

    def of(self, pieces: Iterable[EncodedPiece]) -> float:
        """Return the figure of some pieces, which are given in their order."""
        return self.figure(np.concatenate([each.measured.frames[self.column] for each in pieces]))

    def excess(self, value: float) -> float:
        """Return how far a value lies on the good side of the limit."""
        return self.scale.sign * (value - self.limit)

    def is_met_by(self, pieces: Iterable[EncodedPiece]) -> bool:
        return self.excess(self.of(pieces)) >= 0


def parse_rules(texts: Sequence[str]) -> list[Rule]:
    """Parse rules as `check` does, and refuse those that no CRF has a say in."""
    rules = [Rule.parse(each, _FACTS_OF_CHECK) for each in texts]
    for rule in rules:
        is_ceiling = rule.figure == "bitrate_kbps" and rule.test in ("<", "<=")
        if not (rule.is_of_scores or is_ceiling):
            hint = "Give it to check. Tuning takes rules on scores, and bitrate_kbps<=N."
            raise ToolError("invalid_rule", f"Tuning cannot steer by {rule}", hint)
    return rules


def target_aim(master: Master, target: float) -> Aim:
    goal = master.goal
    return Aim(column=goal.column, scale=goal.scale, limit=target, figure=goal.value)


def floors_of(master: Master) -> list[Aim]:
    """Return the aim of each rule on scores, or refuse one that more bits would not help."""
    floors = []
    for rule in (each for each in master.rules if each.is_of_scores):
        column = rule.column or master.goal.column
        scale = master.scorer.scales[column]
        wanted = ">" if scale.sign > 0 else "<"
        if scale.higher_is_better is None or rule.test[0] != wanted:
            message = f"{rule} is no floor on quality, so more bits would not help to keep it"
            example = f"{rule.subject}{wanted}={rule.limit:g}"
            hint = "Give it to check." if scale.higher_is_better is None else f"Write {example}."
            raise ToolError("invalid_rule", message, hint)
        limit = rule.limit + (0 if "=" in rule.test else scale.sign * _STRICTLY)
        if scale.range and scale.sign * limit > max(scale.sign * end for end in scale.range):
            low, high = scale.range
            message = f"{rule} lies beyond the scale of {column}, which is {low:g} to {high:g}"
            hint = "Ease it, or name its column, as in vmaf.min>=75."
            raise ToolError("invalid_rule", message, hint)
        figure = partial(_figure, rule, scale)
        floors.append(Aim(column=column, scale=scale, limit=limit, figure=figure, rule=rule))
    return floors


def _figure(rule: Rule, scale: Scale, frames: Scored) -> float:
    scores, watched, seconds = frames.T
    if (value := rule.value(scores, watched, seconds.cumsum() - seconds, seconds, scale)) is None:
        raise ToolError(
            "invalid_rule", f"{rule.subject} cannot be measured", "Name another figure."
        )
    return value
