"""95% intervals, by resampling whole clips: rows of one clip are not independent.

A resample is a row of weights, so all of them are measured at once, and every model meets the
same ones. A large table is thinned first, and the spread is scaled back to its number of clips.
"""

import numpy as np

from vmaf_host_tinyai.evaluation.table import Rows
from vmaf_host_tinyai.models.model import Floats

LEAST_CLIPS = 6
_RESAMPLES = 1000
_MOST_ROWS = 2000


class Bootstrap:
    """The resamples of one table."""

    def __init__(self, clips: Rows, target: Floats) -> None:
        random = np.random.default_rng(0)
        _, clips = np.unique(clips, return_inverse=True)
        self.clips = int(clips.max()) + 1
        kept = min(self.clips, max(100, _MOST_ROWS * self.clips // len(clips)))
        clips = random.permutation(self.clips)[clips]
        self._rows = random.permutation(np.flatnonzero(clips < kept))[:_MOST_ROWS]
        draws = random.multinomial(kept, np.full(kept, 1 / kept), _RESAMPLES)
        # The first row is the sample itself.
        self._weights = np.vstack([np.ones(kept), draws])[:, clips[self._rows]]
        self._scale = np.sqrt(kept / self.clips)
        self._target = target[self._rows]

    def deviations(self, predicted: Floats, mapped: Floats | None) -> dict[str, Floats]:
        """Return how far each resample's figures lie from the sample's, with NaN for none."""
        x, y, weights = predicted[self._rows], self._target, self._weights
        with np.errstate(all="ignore"):
            (x_ranks, x_pairs), (y_ranks, y_pairs) = self._ranks(x), self._ranks(y)
            agree = (np.sign(x[:, None] - x) * np.sign(y[:, None] - y)).astype(np.float32)
            balance = (weights.astype(np.float32) @ agree * weights).sum(1)
            has_spread = np.where(x_pairs * y_pairs > 0, 1, np.nan)
            found = {
                "plcc": self._pearson(x, y) * has_spread,
                "srocc": self._pearson(x_ranks, y_ranks) * has_spread,
                "krocc": balance / np.sqrt(x_pairs * y_pairs) * has_spread,
            }
            if mapped is not None:
                found["plcc_mapped"] = self._pearson(mapped[self._rows], y) * has_spread
            for name, values in (("rmse", predicted), ("rmse_mapped", mapped)):
                if values is not None:
                    found[name] = np.sqrt(self._mean(np.square(values[self._rows] - y)))[:, 0]
        return {name: (each[1:] - each[0]) * self._scale for name, each in found.items()}

    def interval(self, figure: float, deviations: Floats) -> list[float] | None:
        usable = deviations[np.isfinite(deviations)]
        if self.clips < LEAST_CLIPS or len(usable) < _RESAMPLES / 2:
            return None
        return [round(figure + float(each), 4) for each in np.percentile(usable, [2.5, 97.5])]

    def _mean(self, values: Floats) -> Floats:
        weights = self._weights
        mean: Floats = (weights * values).sum(1, keepdims=True) / weights.sum(1, keepdims=True)
        return mean

    def _pearson(self, x: Floats, y: Floats) -> Floats:
        x, y = x - self._mean(x), y - self._mean(y)
        return (self._mean(x * y) / np.sqrt(self._mean(x * x) * self._mean(y * y)))[:, 0]

    def _ranks(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each row's mid-rank in each resample, and the count of untied ordered pairs."""
        _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
        tied = np.add.reduceat(self._weights[:, np.argsort(level)], sizes.cumsum() - sizes, axis=1)
        return (tied.cumsum(1) - tied / 2)[:, level], tied.sum(1) ** 2 - (tied**2).sum(1)
