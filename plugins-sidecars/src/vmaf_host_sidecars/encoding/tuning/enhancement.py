"""Going by VMAF NEG where an encoder lifts plain VMAF by sharpening."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

import attrs
import numpy as np

from vmaf_host import Reply
from vmaf_host_sidecars.encoding.arguments import Tuning
from vmaf_host_sidecars.encoding.encoders.own import own_encoders
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.master import Measured
from vmaf_host_sidecars.sources import displayed

_Arguments = TypeVar("_Arguments", bound=Tuning)
_Answer = TypeVar("_Answer", Reply, dict[str, Any])


@attrs.define
class Sharpened(Exception):
    """The signal that a search must start again with a model that gives no credit for gain."""

    finding: str
    model: str


def check_settings(recipe: EncodeRecipe) -> None:
    """Raise Sharpened if a parameter is known to make the encoder sharpen for VMAF."""
    settings = recipe.settings
    for key, value in settings.params.items():
        if f"{key}={value}" in settings.encoder.sharpening and (
            model := recipe.master.scorer.neg_model()
        ):
            raise Sharpened(f"{settings.encoder.name} sharpens with {key}={value}", model)


def check_gain(recipe: EncodeRecipe, encodes: Collection[Measured]) -> None:
    """Raise Sharpened if some encodes' gain is more than compression explains."""
    master, settings = recipe.master, recipe.settings
    # What the encoders that we ship do by default is compression, whatever it does to a test card.
    is_plain = settings.encoder in own_encoders() and not (
        settings.params or settings.runner.program
    )
    count = sum(each.gain_samples for each in encodes)
    if is_plain or not count or not (model := master.scorer.neg_model()):
        return
    gain = sum(each.gain for each in encodes) / count
    score = np.concatenate([each.frames[master.goal.column][:, 0] for each in encodes]).mean()
    is_scaled = recipe.geometry.size != displayed(master.video.info).size
    if master.scorer.is_enhanced(gain, float(score), count, is_scaled=is_scaled):
        raise Sharpened(f"{settings.encoder.name} gains {gain:.1f} points by sharpening", model)


def without_gaming(search: Callable[[_Arguments], _Answer], arguments: _Arguments) -> _Answer:
    """Run a search, and again by NEG if it meets sharpening. The reply then says so."""
    try:
        return search(arguments)
    except Sharpened as found:
        answer = search(attrs.evolve(arguments, model=found.model))
        data: Any = answer.data if isinstance(answer, Reply) else answer
        data["notes"].append(
            f"enhancement_gain: {found.finding}, which VMAF rewards. So the search went by VMAF "
            f"NEG ({found.model}), and the scores are NEG's."
        )
        return answer
