"""Bjontegaard's delta rate, with the monotone cubic that the JVET and AOM test conditions use."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.metrics.protocol import Scale

Curve = Sequence[tuple[float, float]]
"""A curve's points are pairs of bitrate and quality."""
_Values = NDArray[np.float64]

FEWEST_POINTS = 3


def bd_rates(curves: Mapping[str, Curve], scale: Scale) -> Iterator[dict[str, Any]]:
    """Yield the BD-rate of each curve against the first, as replies give it."""
    anchor, *others = curves or [""]
    for group in others:
        entry: dict[str, Any] = {
            "anchor": anchor,
            "group": group,
            "points": [len(curves[anchor]), len(curves[group])],
        }
        rising = (
            [(rate, scale.sign * score) for rate, score in curves[g]] for g in (anchor, group)
        )
        try:
            percent, *ends = bd_rate(*rising)
        except ValueError as error:
            yield entry | {"percent": None, "error": str(error)}
        else:
            span = sorted(scale.sign * end for end in ends)
            yield entry | {"percent": percent, "vmaf_range" if scale.is_vmaf else "range": span}


def bd_rate(anchor: Curve, test: Curve) -> tuple[float, float, float]:
    """Return the percentage more bits that `test` needs, and the range of quality it is over.

    Raises ValueError where the figure would mean nothing.
    """
    curves = [np.array(sorted(curve), np.float64).reshape(-1, 2).T for curve in (anchor, test)]
    for rates, qualities in curves:
        if len(rates) < FEWEST_POINTS:
            raise ValueError(
                f"each group needs {FEWEST_POINTS} scored encodes or more; 4 are usual"
            )
        falls = np.flatnonzero((np.diff(qualities) <= 0) | (np.diff(rates) <= 0))
        if falls.size:
            first, second = rates[falls[0] :][:2]
            raise ValueError(
                f"quality must rise with bitrate, unlike from {first:.0f} to {second:.0f} kb/s"
            )
    low, high = max(q[0] for _, q in curves), min(q[-1] for _, q in curves)
    if high <= low:
        raise ValueError("the groups have no range of quality in common")
    areas = [_area(qualities, np.log(rates), low, high) for rates, qualities in curves]
    return 100 * math.expm1((areas[1] - areas[0]) / (high - low)), float(low), float(high)


def _area(x: _Values, y: _Values, low: float, high: float) -> float:
    widths = np.diff(x)
    chords = np.diff(y) / widths
    slopes = _slopes(widths, chords)
    square = (3 * chords - 2 * slopes[:-1] - slopes[1:]) / widths
    cube = (slopes[:-1] + slopes[1:] - 2 * chords) / widths**2

    def up_to(limit: float) -> float:
        t = (limit - x[:-1]).clip(0, widths)
        return float(
            (y[:-1] * t + slopes[:-1] * t**2 / 2 + square * t**3 / 3 + cube * t**4 / 4).sum()
        )

    return up_to(high) - up_to(low)


def _slopes(widths: _Values, chords: _Values) -> _Values:
    """Return Fritsch and Butland's slopes at the points of a rising curve."""
    left, right = 2 * widths[1:] + widths[:-1], widths[1:] + 2 * widths[:-1]
    inner = (left + right) / (left / chords[:-1] + right / chords[1:])
    first, last = (
        max(0.0, ((2 * w[0] + w[1]) * c[0] - w[0] * c[1]) / (w[0] + w[1]))
        for w, c in ((widths, chords), (widths[::-1], chords[::-1]))
    )
    return np.array([first, *inner, last])
