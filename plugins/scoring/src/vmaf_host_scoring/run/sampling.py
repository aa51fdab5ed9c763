"""Estimating a mean from a stratified sample."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF

_FEWEST = 48
_USUAL_SPREAD = 3.0
_MOST_AT_FIRST = 1 / 10
_MOST_GROWTH = 8


class Sample:
    """One random frame in each stratum, with the strata split until the interval is tight.

    A random place in each stratum cannot beat with the GOP. Score the frames in `wanted` and `add`
    them, until none is wanted. If `is_tight` is then false, a sample would need over half the
    frames, so that it saves nothing.
    """

    def __init__(self, count: int, tolerance: float, seed: int, scale: Scale = VMAF) -> None:
        self.frames: list[int] = []
        self.wanted: list[int] = []
        self.mean = math.nan
        self.margin = math.inf
        """The margin is half the width of the 95% interval."""
        self._count, self._tolerance, self._scale = count, tolerance, scale
        self._chance = np.random.default_rng(seed)
        self._known: dict[int, float] = {}
        # Each round decodes much of the video again, so the first aims to suit usual video.
        usual = (2 * _USUAL_SPREAD * scale.point / tolerance) ** 2
        self._draw(max(_FEWEST, round(min(count * _MOST_AT_FIRST, usual))))

    @property
    def is_tight(self) -> bool:
        return self.margin <= self._tolerance

    def add(self, scores: Sequence[float]) -> None:
        self._known.update(zip(self.wanted, scores, strict=True))
        drawn = np.array([self._known[frame] for frame in self.frames])
        self.mean = self._scale.mean(drawn, np.diff(self._edges))
        self.margin, self.wanted = margin_of(self._scale.influence(drawn), self._count), []
        if self.margin > self._tolerance:
            growth = math.ceil((self.margin / self._tolerance) ** 1.5)
            self._draw(len(drawn) * min(_MOST_GROWTH, max(2, growth)))

    def _draw(self, strata: int) -> None:
        self.wanted = []
        if strata <= self._count // 2:
            self._edges = edges = np.arange(strata + 1) * self._count // strata
            frames = self._chance.integers(edges[:-1], edges[1:])
            # Strata nest, so a frame that was drawn earlier is a fair draw for its new stratum.
            earlier = np.array(list(self._known), np.intp)
            frames[np.searchsorted(edges, earlier, "right") - 1] = earlier
            self.frames = frames.tolist()
            self.wanted = [frame for frame in self.frames if frame not in self._known]


def margin_of(scores: NDArray[np.float64], count: int) -> float:
    """Return half the width of the 95% interval of a sample's mean, out of `count` frames.

    Neighbouring strata stand in for the spread within one, which errs on the wide side.
    """
    size = len(scores)
    variance = float(np.square(np.diff(scores)).mean()) / 2 / size * (1 - size / count)
    # Student's t, with room for the skew of VMAF and for stopping at the first tight interval.
    return (2.0 + 10 / size) * math.sqrt(variance)
