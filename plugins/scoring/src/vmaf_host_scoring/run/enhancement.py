"""Measuring on a few frames how much of a VMAF score is owed to sharpening or contrast."""

from collections.abc import Sequence
from contextlib import closing

import attrs
import av

from vmaf_host_media.api import DecodedFrame, Frame, Geometry, plane_of
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.metrics.models import built_in_models
from vmaf_host_scoring.metrics.presets import NEG
from vmaf_host_scoring.metrics.protocol import Format, Metric
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.plan import ScorePlan, make_plan
from vmaf_host_scoring.run.request import ScoreRequest

_OF_ANY_ENCODE, _FOR_A_LOST_POINT, _OF_SCALING, _MOST = 2.2, 0.09, 1.5, 5.0
"""Compression lifts VMAF above VMAF NEG by less than these points. Blocks and ringing add to it."""
_EARLY, _EVERY = (2, 26), 96
_MIDDLE = 960, 544


def is_due(position: int) -> bool:
    """Tell whether to sample the pair at a place in a chunk. A short video needs early ones."""
    return position in _EARLY or position % _EVERY == _EVERY - _EARLY[1]


def is_enhanced(gain: float, score: float, frames: int, *, is_scaled: bool) -> bool:
    """Tell whether the mean gain of some frames is more than compression to a score explains."""
    explained = _OF_ANY_ENCODE + _FOR_A_LOST_POINT * max(0, 100 - score)
    if is_scaled:
        explained += _OF_SCALING
    return gain > (min(explained, _MOST) if frames > 1 else _MOST)


def middle_of(frame: Frame, geometry: Geometry) -> Frame:
    """Return a copy of a large frame's middle, which tells as much for less time and memory."""
    if (small := _middle_geometry(geometry)) == geometry:
        return frame
    picture = av.VideoFrame(small.width, small.height, small.pix_fmt)
    for index in range(3):
        whole, part = frame.plane(index), plane_of(picture, index)
        top, left = ((a - b) // 2 for a, b in zip(whole.shape, part.shape, strict=True))
        part[:] = whole[top : top + part.shape[0], left : left + part.shape[1]]
    return DecodedFrame(picture, frame.time)


def _middle_geometry(geometry: Geometry) -> Geometry:
    width, height = min(geometry.width, _MIDDLE[0]), min(geometry.height, _MIDDLE[1])
    return attrs.evolve(geometry, width=width, height=height)


def _of_the_middle(format: Format) -> Format:
    return attrs.evolve(format, geometry=_middle_geometry(format.geometry), step=1)


def neg_version(plan: ScorePlan) -> str | None:
    """Return the name of the deciding VMAF model's NEG twin, or None if it has none."""
    models = (model for each in plan.metrics if isinstance(each, Recipe) for model in each.models)
    deciding = (each.request.version for each in models if each.request.name == plan.column)
    twin = f"{next(deciding, None)}neg"
    return twin if twin in built_in_models() else None


def twin_metric(plan: ScorePlan, format: Format) -> Metric | None:
    """Return a metric of the deciding model and its twin, unless the call scores both anyway."""
    if not (twin := neg_version(plan)) or any(NEG in each.spec.columns for each in plan.metrics):
        return None
    options = MetricOptions(model=twin.removesuffix("neg"), neg=True)
    request = ScoreRequest(reference=plan.request.reference, encodes=(), metrics=options)
    middle = _of_the_middle(format)
    return make_plan(request, plan.context).metrics[0].fit(middle, middle.geometry)


def sampled_gain(
    metric: Metric, format: Format, pairs: Sequence[tuple[Frame, Frame]], threads: int
) -> evidence.Evidence:
    """Return the evidence of some pairs' middles. Each is scored alone, so that none has motion."""
    found = evidence.no_evidence()
    for reference, distorted in pairs:
        with closing(metric.start(_of_the_middle(format), 1, threads)) as run:
            run.feed(reference, [distorted])
            columns = run.finish()[0].columns
        found[evidence.GAIN] += columns["vmaf"][0] - columns[NEG][0]
        found[evidence.GAIN_SAMPLES] += 1
    return found
