"""How well predictions agree with viewers."""

from functools import partial

import attrs
import numpy as np
from scipy import optimize, special, stats

from vmaf_host_tinyai.models.model import Floats

_PARAMETERS = 4
_FITTED_ROWS = 10_000
_STARTS = ((0.0, 1.0), (-1.0, 3.0), (1.0, 3.0), (0.0, 0.2))


def correlations(predicted: Floats, target: Floats) -> dict[str, float]:
    return {
        "plcc": float(stats.pearsonr(predicted, target).statistic),
        "srocc": float(stats.spearmanr(predicted, target).statistic),
        "krocc": float(stats.kendalltau(predicted, target).statistic),
        "rmse": rmse(predicted, target),
    }


def rmse(predicted: Floats, target: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - target))))


def pearson(predicted: Floats, target: Floats) -> float | None:
    """Return Pearson's correlation, or None where there is too little to correlate."""
    is_varied = len(target) > 2 and np.ptp(predicted) and np.ptp(target)
    return float(np.corrcoef(predicted, target)[0, 1]) if is_varied else None


def spearman(predicted: Floats, target: Floats) -> float | None:
    return pearson(stats.rankdata(predicted), stats.rankdata(target))


@attrs.frozen
class Logistic:
    """The usual mapping from a metric to viewer scores."""

    middle: float
    slope: float
    height: float = 1.0
    floor: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        mapped: Floats = self.floor + self.height * special.expit(
            (values - self.middle) * self.slope
        )
        return mapped


def logistic_mapping(predicted: Floats, target: Floats) -> Logistic | None:
    """Fit a logistic by least squares, or return None where it would merely join the points."""
    if len(target) <= _PARAMETERS + 1:
        return None
    centre, spread = predicted.mean(), predicted.std() or 1

    def fitted(shape: Floats, x: Floats, y: Floats) -> Logistic:
        # Its floor and height are linear, which leaves the search two parameters.
        curve = Logistic(float(centre + shape[0] * spread), float(shape[1] / spread))
        along = curve(x)
        level, variance = along.mean(), along.var()
        height = float(np.mean((along - level) * y) / variance) if variance > 0 else 0.0
        return attrs.evolve(curve, height=height, floor=float(y.mean() - height * level))

    def errors(x: Floats, y: Floats, shape: Floats) -> Floats:
        return fitted(shape, x, y)(x) - y

    some = np.random.default_rng(0).permutation(len(target))[:_FITTED_ROWS]
    residuals = partial(errors, predicted[some], target[some])
    fits = [
        optimize.least_squares(residuals, start, bounds=((-50, 1e-3), (50, 50)), max_nfev=200)
        for start in _STARTS
    ]
    return fitted(min(fits, key=lambda fit: fit.cost).x, predicted, target)
