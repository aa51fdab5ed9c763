"""The figure of a metric that is calibrated for HDR, beside a score that may not be."""

from collections.abc import Iterator
from contextlib import closing

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import HDR_CURVES, StreamedVideo, changed_while_read
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.conform.cursor import Cursor
from vmaf_host_scoring.metrics.protocol import Column, Metric
from vmaf_host_scoring.run.comparison import Comparison
from vmaf_host_scoring.run.sampling import margin_of

_MOST_SCORED_WHOLE, _SAMPLED = 60, 40


@attrs.frozen
class Calibrated:
    """A calibrated metric's mean, and its 95% interval, which is a point if it is exact."""

    metric: str
    mean: float
    low: float
    high: float
    frames_scored: int
    exact: bool
    text: str


def calibrated_figure(
    comparison: Comparison, reference: Positions, distorted: Positions
) -> Calibrated | None:
    """Score these pairs of frames, or a sample of them, if the videos need such a figure."""
    if not (metric := _metric_for(comparison)):
        return None
    ((column, scale), *_), count = metric.spec.columns.items(), int(np.ptp(reference)) + 1
    is_whole = len(reference) == count <= _MOST_SCORED_WHOLE
    if is_whole:
        scores = _scored(comparison, metric, zip(reference, distorted, strict=True), 1)[column]
    else:
        strata = np.array_split(np.arange(len(reference)), min(_SAMPLED, len(reference)))
        chance, step = np.random.default_rng(0), metric.spec.neighbours[0] + 1
        drawn = [reference[chance.choice(each)] for each in strata]
        # A run scores its first frame and every step-th, so each drawn frame comes after its past.
        numbers = np.concatenate([np.arange(n - step, n) + 1 for n in drawn]).clip(reference[0])
        later = np.searchsorted(reference, numbers := np.insert(numbers, 0, numbers[0]))
        partners = (distorted[later] - (reference[later] - numbers)).clip(0)
        pairs = zip(numbers, partners, strict=True)
        scores = _scored(comparison, metric, pairs, step)[column][step::step]
    mean, text = scale.mean(scores), scale.text(scale.mean(scores))
    margin = 0 if is_whole else margin_of(scale.influence(scores), count)
    if not is_whole:
        text = f"about {text} (+/- {scale.text(margin)}, from {len(scores)} sampled frames)"
    text = f"{scale.label}, which is calibrated for HDR, gives {text}."
    return Calibrated(column, mean, mean - margin, mean + margin, len(scores), is_whole, text)


def _metric_for(comparison: Comparison) -> Metric | None:
    pair, format = comparison.pair, comparison.format
    is_hdr = all(each.colour.transfer in HDR_CURVES for each in format.lights())
    is_mismatched = any(each.code == "hdr_uncalibrated" for each in pair.notices)
    is_gone = any(isinstance(each.video, StreamedVideo) for each in pair.sides.values())
    if not is_hdr or is_mismatched or is_gone or not (metric := comparison.plan.for_hdr):
        return None
    try:
        return metric.fit(format, comparison.encoded)
    except ToolError:  # it does not suit these frames, and nobody asked for it
        return None


def _scored(
    comparison: Comparison,
    metric: Metric,
    pairs: Iterator[tuple[int, int]],
    step: int,
) -> dict[str, Column]:
    pair, format = comparison.pair, attrs.evolve(comparison.format, step=step)
    with (
        closing(Cursor(pair.reference.frames, pair.reference.can_seek, step)) as references,
        closing(Cursor(pair.distorted.frames, pair.distorted.can_seek, step)) as encodes,
        closing(metric.start(format, 1, comparison.plan.threads)) as run,
    ):
        for number, partner in pairs:
            had, has = references.get(int(number)), encodes.get(int(partner))
            if not (had and has):
                raise changed_while_read()
            run.feed(had, [has])
        return run.finish()[0].columns
