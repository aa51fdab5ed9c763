"""Finding the highest CRF that still meets a target."""

import math
from collections.abc import Callable, Mapping

import attrs

from vmaf_host_scoring.api import Scale
from vmaf_host_sidecars.tuning.encoders import Encoder

WINDOW = 0.5
_MOST_PROBES = 12
_LEVELS_IN_A_POINT = math.log(10) / 40  # a quarter of a decibel of squared error
_LONGEST_STRIDE = 0.35
"""Of the CRF range, beyond the probes so far."""


@attrs.frozen
class Found:
    crf: float
    """The answer; or, if the target is not met, the best that was seen."""
    is_met: bool


def search(
    score_at: Callable[[float], float],
    known: Mapping[float, float],
    target: float,
    encoder: Encoder,
    step: float,
    start: float | None = None,
    scale: Scale | None = None,
) -> Found:
    """Interpolate on the log of the distance from a perfect score, which is near linear in CRF.

    `scale` is that of a metric other than VMAF.
    """
    sign, point = (scale.sign, scale.point) if scale else (1, 1.0)
    points, target = {crf: sign * score for crf, score in known.items()}, sign * target
    lowest, highest = encoder.crf_range
    # Close to the top of the scale, half a point would be a great many bits.
    window = min(WINDOW * point, max(0.05 * point, abs(_perfect(scale) - target) / 3))
    for tried in range(_MOST_PROBES + 1):
        passing = max((crf for crf in points if points[crf] >= target), default=None)
        failing = min((crf for crf in points if passing is None or crf > passing), default=None)
        if passing is not None:
            is_next_to_failing = failing is not None and failing - passing < 1.5 * step
            if (
                points[passing] <= target + window
                or is_next_to_failing
                or passing >= highest
                or tried == _MOST_PROBES
            ):
                return Found(passing, True)
        elif failing is not None and (failing <= lowest or tried == _MOST_PROBES):
            return Found(max(points, key=lambda crf: (round(points[crf] / point, 2), crf)), False)
        guess = (
            start
            if start is not None and not points
            else _guess(points, passing, failing, target + window / 2, encoder, scale)
        )
        low = lowest if passing is None else passing + step
        high = highest if failing is None else failing - step
        crf = round(min(high, max(low, round(guess / step) * step)), 2)
        crf = lowest if tried == _MOST_PROBES - 1 and passing is None else crf
        points[crf] = sign * score_at(crf)
    raise AssertionError("the last round returns")


def _perfect(scale: Scale | None) -> float:
    if scale is None:
        return 100
    return max(scale.sign * end for end in scale.range) if scale.range else math.inf


def _guess(
    points: Mapping[float, float],
    passing: float | None,
    failing: float | None,
    aim: float,
    encoder: Encoder,
    scale: Scale | None,
) -> float:
    top = 101.0 if max([aim, *points.values()]) <= 100.5 else 111.0

    def level(score: float) -> float:
        if scale is None:
            # Towards zero the curve flattens again, as a logit does.
            return math.log(max(0.1, top - score) / (max(score, 0) + 5))
        if scale.unit == "dB" or not scale.range:
            return -score / scale.point * _LEVELS_IN_A_POINT
        return math.log(max(scale.point / 100, _perfect(scale) - score))

    if not points:
        return encoder.usual_crf + (0 if scale else (level(aim) - level(93)) / encoder.slope)
    closest = sorted(points, key=lambda crf: abs(level(points[crf]) - level(aim)))[:3]
    levels = [level(points[crf]) for crf in closest]
    if passing is not None and failing is not None:
        is_monotone = len(closest) == 3 and all(
            (closest[a] - closest[b]) * (levels[a] - levels[b]) > 0
            for a, b in ((0, 1), (0, 2), (1, 2))
        )
        if is_monotone and passing < (curved := _through(levels, closest, level(aim))) < failing:
            return curved
        return _through(
            [level(points[passing]), level(points[failing])], [passing, failing], level(aim)
        )
    edge = passing if passing is not None else failing
    assert edge is not None
    slope = encoder.slope
    if others := [crf for crf in points if abs(crf - edge) >= 0.5]:
        other = min(others, key=lambda crf: abs(crf - edge))
        slope = (level(points[edge]) - level(points[other])) / (edge - other)
        if slope < encoder.slope / 6 and passing is None:
            return encoder.crf_range[0]  # more bits have stopped helping, so try the most
    stride = _LONGEST_STRIDE * (encoder.crf_range[1] - encoder.crf_range[0])
    return edge + min(
        stride, max(-stride, (level(aim) - level(points[edge])) / max(slope, encoder.slope / 6))
    )


def _through(xs: list[float], ys: list[float], x: float) -> float:
    """The polynomial through the points, at x."""
    return sum(
        y * math.prod((x - other) / (own - other) for other in xs if other != own)
        for own, y in zip(xs, ys, strict=True)
    )
