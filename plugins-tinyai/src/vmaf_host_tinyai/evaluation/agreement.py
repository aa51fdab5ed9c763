"""How well predictions agree with viewers."""

from collections.abc import Callable
from functools import partial

import attrs
import numpy as np

from vmaf_host_tinyai.evaluation.ranks import kendall, ranks
from vmaf_host_tinyai.models.model import Floats

_PARAMETERS = 4
_FITTED_ROWS = 10_000
_STARTS = ((0.0, 1.0), (-1.0, 3.0), (1.0, 3.0), (0.0, 0.2))
_LEAST_SHAPE, _MOST_SHAPE = (-50, 1e-3), (50, 50)
_MOST_STEPS, _NUDGE, _SETTLED, _MOST_DAMPING = 200, 1e-6, 1e-10, 1e12


def correlations(predicted: Floats, target: Floats) -> dict[str, float]:
    return {
        "plcc": float(np.corrcoef(predicted, target)[0, 1]),
        "srocc": float(np.corrcoef(ranks(predicted), ranks(target))[0, 1]),
        "krocc": kendall(predicted, target),
        "rmse": rmse(predicted, target),
    }


def rmse(predicted: Floats, target: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - target))))


def pearson(predicted: Floats, target: Floats) -> float | None:
    """Return Pearson's correlation, or None where there is too little to correlate."""
    is_varied = len(target) > 2 and np.ptp(predicted) and np.ptp(target)
    return float(np.corrcoef(predicted, target)[0, 1]) if is_varied else None


def spearman(predicted: Floats, target: Floats) -> float | None:
    return pearson(ranks(predicted), ranks(target))


@attrs.frozen
class Logistic:
    """The usual mapping from a metric to viewer scores."""

    middle: float
    slope: float
    height: float = 1.0
    floor: float = 0.0

    def __call__(self, values: Floats) -> Floats:
        rise = np.exp(-np.logaddexp(0, (self.middle - values) * self.slope))
        mapped: Floats = self.floor + self.height * rise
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
    fits = [_least_squares(residuals, np.array(start)) for start in _STARTS]
    return fitted(min(fits, key=lambda fit: fit[0])[1], predicted, target)


def _least_squares(residuals: Callable[[Floats], Floats], shape: Floats) -> tuple[float, Floats]:
    """Return the least sum of squares that Levenberg and Marquardt's steps find, and its shape."""
    errors, damping, unit = residuals(shape), 1e-3, np.eye(len(shape))
    for _ in range(_MOST_STEPS):
        slopes = np.array([residuals(shape + _NUDGE * axis) - errors for axis in unit]) / _NUDGE
        curvature, cost = slopes @ slopes.T, errors @ errors
        while damping < _MOST_DAMPING:
            step = np.linalg.lstsq(curvature * (1 + damping * unit), -slopes @ errors)[0]
            tried = np.clip(shape + step, _LEAST_SHAPE, _MOST_SHAPE)
            if np.square(left := residuals(tried)).sum() < cost:
                shape, errors, damping = tried, left, damping / 10
                break
            damping *= 10
        if errors @ errors >= cost * (1 - _SETTLED):
            break
    return float(errors @ errors), shape
