"""How well predictions agree with viewers."""

from collections.abc import Callable
from functools import partial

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


def logistic_mapping(predicted: Floats, target: Floats) -> Callable[[Floats], Floats] | None:
    """The least-squares four-parameter logistic; None where it would merely join the points."""
    if len(target) <= _PARAMETERS + 1:
        return None
    centre, spread = predicted.mean(), predicted.std()

    def curve(shape: Floats, values: Floats) -> Floats:
        result: Floats = special.expit(((values - centre) / spread - shape[0]) * shape[1])
        return result

    def fitted(shape: Floats, x: Floats, y: Floats) -> Callable[[Floats], Floats]:
        # Its floor and height are linear, which leaves the search two parameters.
        along = curve(shape, x)
        level, variance = along.mean(), along.var()
        height = np.mean((along - level) * y) / variance if variance > 0 else 0.0
        return lambda values: y.mean() + height * (curve(shape, values) - level)

    def errors(x: Floats, y: Floats, shape: Floats) -> Floats:
        return fitted(shape, x, y)(x) - y

    some = np.random.default_rng(0).permutation(len(target))[:_FITTED_ROWS]
    residuals = partial(errors, predicted[some], target[some])
    fits = [
        optimize.least_squares(residuals, start, bounds=((-50, 1e-3), (50, 50)), max_nfev=200)
        for start in _STARTS
    ]
    return fitted(min(fits, key=lambda fit: fit.cost).x, predicted, target)
