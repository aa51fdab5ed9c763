"""Going by VMAF NEG where an encoder lifts plain VMAF by sharpening."""

from collections.abc import Callable
from typing import Any, TypeVar

import attrs

from vmaf_host import Reply
from vmaf_host_scoring.api import Scorer
from vmaf_host_sidecars.encoding.arguments import Tuning

_Arguments = TypeVar("_Arguments", bound=Tuning)
_Answer = TypeVar("_Answer", Reply, dict[str, Any])


@attrs.define
class Sharpened(Exception):
    """The signal that a search must start again with a model that gives no credit for gain."""

    encoder: str
    gain: float
    model: str


def check_gain(scorer: Scorer, encoder: str, gain: float, samples: int) -> None:
    """Raise Sharpened if the summed gain of some frames is more than compression explains."""
    if samples and (model := scorer.neg_model(gain / samples)):
        raise Sharpened(encoder, gain / samples, model)


def without_gaming(search: Callable[[_Arguments], _Answer], arguments: _Arguments) -> _Answer:
    """Run a search, and again by NEG if it meets sharpening. The reply then says so."""
    try:
        return search(arguments)
    except Sharpened as found:
        answer = search(attrs.evolve(arguments, model=found.model))
        data: Any = answer.data if isinstance(answer, Reply) else answer
        data["notes"].append(
            f"enhancement_gain: {found.encoder} scores {found.gain:.1f} points more by VMAF than "
            f"by VMAF NEG, which gives no credit for sharpening. The search went by NEG "
            f"({found.model}), and the scores are NEG's."
        )
        return answer
