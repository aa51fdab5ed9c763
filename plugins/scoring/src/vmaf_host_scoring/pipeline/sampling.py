"""Estimating a mean from a stratified sample."""

import math
from collections.abc import Callable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

_FEWEST = 48
_USUAL_SPREAD = 3.0
_MOST_AT_FIRST = 1 / 10
_MOST_GROWTH = 8


@attrs.frozen
class Sample:
    frames: list[int]
    mean: float
    margin: float
    """Half the width of the 95% interval."""


def sample_mean(
    count: int, tolerance: float, seed: int, scores_of: Callable[[list[int]], Sequence[float]]
) -> Sample | None:
    """Score one random frame in each stratum, and split the strata until the interval is tight.

    A random place in each stratum cannot beat with the GOP. None means that a sample would need
    over half the frames, so that it saves nothing.
    """
    chance = np.random.default_rng(seed)
    # Each round decodes much of the video again, so the first aims to be enough for usual video.
    strata = max(_FEWEST, round(min(count * _MOST_AT_FIRST, (2 * _USUAL_SPREAD / tolerance) ** 2)))
    known: dict[int, float] = {}
    while strata <= count // 2:
        edges = np.arange(strata + 1) * count // strata
        frames = chance.integers(edges[:-1], edges[1:])
        # Strata nest, so a frame that was drawn earlier is a fair draw for its new stratum.
        earlier = np.array(list(known), np.intp)
        frames[np.searchsorted(edges, earlier, "right") - 1] = earlier
        new = [frame for frame in frames.tolist() if frame not in known]
        known.update(zip(new, scores_of(new), strict=True))
        scores = np.array([known[frame] for frame in frames.tolist()])
        margin = _margin(scores, count)
        if margin <= tolerance:
            return Sample(
                frames.tolist(), float(np.average(scores, weights=np.diff(edges))), margin
            )
        strata *= min(_MOST_GROWTH, max(2, math.ceil((margin / tolerance) ** 1.5)))
    return None


def _margin(scores: NDArray[np.float64], count: int) -> float:
    """Neighbouring strata stand in for the spread within one, which errs on the wide side."""
    size = len(scores)
    variance = float(np.square(np.diff(scores)).mean()) / 2 / size * (1 - size / count)
    # Student's t, with room for the skew of VMAF and for stopping at the first tight interval.
    return (2.0 + 10 / size) * math.sqrt(variance)
