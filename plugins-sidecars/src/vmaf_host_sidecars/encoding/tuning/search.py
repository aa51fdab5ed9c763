"""Finding the highest CRF that still meets a target."""

import math
from collections.abc import Callable, Iterable, Mapping

import attrs
import numpy as np

from vmaf_host_scoring.api import Column, Scale
from vmaf_host_sidecars.encoding.encoders.facts import Encoder

WINDOW = 0.5
_MOST_PROBES = 12
_BELOW_ZERO = 5
_LEVELS_IN_A_POINT = math.log(10) / 40  # a quarter of a decibel of squared error
_LONGEST_STRIDE = 0.35
"""A guess lies at most this share of the CRF range beyond the probes so far."""
NEAR = 0.25
"""A probe is near within this many levels, which is about two steps of x264's CRF."""


@attrs.frozen
class Found:
    """The result of a search."""

    crf: float
    """The CRF is the answer or, if the target is not met, the best that was seen."""
    is_met: bool


@attrs.frozen
class Levels:
    """A scale of levels: the log of the distance from a perfect score, near linear in CRF."""

    scale: Scale | None = None
    """The scale is that of a metric other than VMAF, and None for VMAF."""
    top: float = 101

    @property
    def perfect(self) -> float:
        if (scale := self.scale) is None:
            return 100
        return max(scale.sign * end for end in scale.range) if scale.range else math.inf

    def of(self, merit: float) -> float:
        return float(self.of_each(np.array(merit)))

    def of_each(self, merits: Column) -> Column:
        if (scale := self.scale) is None:
            # Towards zero the curve flattens again, as a logit does.
            odds = (self.top - merits).clip(0.1) / (merits.clip(0) + _BELOW_ZERO)
            return np.asarray(np.log(odds))
        if scale.unit == "dB" or not scale.range:
            return -merits / scale.point * _LEVELS_IN_A_POINT
        return np.asarray(np.log((self.perfect - merits).clip(scale.point / 100)))

    def merits(self, levels: Column) -> Column:
        """Return the merit at each level, which undoes `of_each`."""
        if (scale := self.scale) is None:
            odds = np.exp(levels)
            return np.asarray((self.top - _BELOW_ZERO * odds) / (1 + odds))
        if scale.unit == "dB" or not scale.range:
            return -levels * scale.point / _LEVELS_IN_A_POINT
        return np.asarray(self.perfect - np.exp(levels))

    def window(self, merit: float, points: float = WINDOW) -> float:
        """Return how far above a target a result may lie.

        Close to the top of the scale, half a point would be a great many bits.
        """
        point = self.scale.point if self.scale else 1.0
        return min(points * point, max(0.05 * point, abs(self.perfect - merit) / 3))

    def reaching(self, merits: Iterable[float]) -> "Levels":
        """Return levels whose top is above all the merits, since some models go on to 110."""
        return attrs.evolve(self, top=101 if max(merits) <= 100.5 else 111)


def search(
    score_at: Callable[[float], float],
    known: Mapping[float, float],
    target: float,
    encoder: Encoder,
    step: float,
    start: float | None = None,
    scale: Scale | None = None,
    *,
    guide: Mapping[float, float] = {},
    roughly: bool = False,
    within: float = WINDOW,
) -> Found:
    """Find the highest CRF that still meets a target.

    `guide` has the scores of a like encode. `roughly` takes any probe that is NEAR. The result
    lies `within` so many points of the target.
    """
    sign, point = (scale.sign, scale.point) if scale else (1, 1.0)
    as_crf = encoder.as_crf
    lowest, highest = encoder.quality_range
    target = sign * target
    points = {as_crf(quality): sign * score for quality, score in known.items()}
    like = {as_crf(quality): sign * score for quality, score in guide.items()}
    window = Levels(scale).window(target, within)
    aim = target + window / 2
    start = None if start is None else as_crf(start)
    for tried in range(_MOST_PROBES + 1):
        levels = Levels(scale).reaching([aim, *points.values(), *like.values()])
        own = {crf: levels.of(merit) - levels.of(aim) for crf, merit in points.items()}
        passing = max((crf for crf in points if points[crf] >= target), default=None)
        failing = min((crf for crf in points if passing is None or crf > passing), default=None)
        if roughly and own and abs(own[nearest := min(own, key=lambda crf: abs(own[crf]))]) < NEAR:
            return Found(as_crf(nearest), True)
        if passing is not None:
            is_next_to_failing = failing is not None and failing - passing < 1.5 * step
            if (
                points[passing] <= target + window
                or is_next_to_failing
                or passing >= highest
                or tried == _MOST_PROBES
            ):
                return Found(as_crf(passing), True)
        elif failing is not None and (failing <= lowest or tried == _MOST_PROBES):
            best = max(points, key=lambda crf: (round(points[crf] / point, 2), crf))
            return Found(as_crf(best), False)
        hinted = {crf: levels.of(merit) - levels.of(aim) for crf, merit in like.items()}
        slope = _slope(hinted) or encoder.slope
        if own:
            guess = _guess(own, passing, failing, slope, encoder)
        elif start is not None:
            guess = start
        elif hinted:
            nearest = min(hinted, key=lambda crf: abs(hinted[crf]))
            guess = nearest - hinted[nearest] / slope
        else:
            guess = usual_crf(encoder, levels, aim)
        low = lowest if passing is None else passing + step
        high = highest if failing is None else failing - step
        crf = round(min(high, max(low, round(guess / step) * step)), 2)
        crf = lowest if tried == _MOST_PROBES - 1 and passing is None else crf
        points[crf] = sign * score_at(as_crf(crf))
    raise AssertionError("the last round returns")


def usual_crf(encoder: Encoder, levels: Levels, merit: float) -> float:
    """Return the CRF at which usual video has a merit. Only VMAF's is known to differ by merit."""
    usual = encoder.as_crf(encoder.usual_quality)
    return usual if levels.scale else usual + (levels.of(merit) - levels.of(93)) / encoder.slope


def _slope(misses: Mapping[float, float]) -> float | None:
    """Return the slope near the aim, from two probes that lie far enough apart, or None."""
    first, *others = sorted(misses, key=lambda crf: abs(misses[crf])) or [0]
    other = next((crf for crf in others if abs(misses[crf] - misses[first]) > 0.1), None)
    slope = 0 if other is None else (misses[other] - misses[first]) / (other - first)
    return slope if slope > 0 else None


def _guess(
    misses: Mapping[float, float],
    passing: float | None,
    failing: float | None,
    slope: float,
    encoder: Encoder,
) -> float:
    """Guess the CRF that hits the aim. `misses` are the probes' levels less that of the aim."""
    closest = sorted(misses, key=lambda crf: abs(misses[crf]))[:3]
    levels = [misses[crf] for crf in closest]
    if passing is not None and failing is not None:
        is_monotone = len(closest) == 3 and all(
            (closest[a] - closest[b]) * (levels[a] - levels[b]) > 0
            for a, b in ((0, 1), (0, 2), (1, 2))
        )
        if is_monotone and passing < (curved := _through(levels, closest, 0)) < failing:
            return curved
        if misses[passing] == misses[failing]:
            return (passing + failing) / 2
        return _through([misses[passing], misses[failing]], [passing, failing], 0)
    edge = passing if passing is not None else failing
    assert edge is not None
    if others := [crf for crf in misses if abs(crf - edge) >= max(0.5, 2 * encoder.quality_step)]:
        other = min(others, key=lambda crf: abs(crf - edge))
        slope = (misses[edge] - misses[other]) / (edge - other)
        if slope < encoder.slope / 6 and passing is None:
            return encoder.quality_range[0]  # more bits have stopped helping, so try the most
    stride = _LONGEST_STRIDE * (encoder.quality_range[1] - encoder.quality_range[0])
    return edge + min(stride, max(-stride, -misses[edge] / max(slope, encoder.slope / 6)))


def _through(xs: list[float], ys: list[float], x: float) -> float:
    """Return the value at x of the polynomial through some points."""
    return sum(
        y * math.prod((x - other) / (own - other) for other in xs if other != own)
        for own, y in zip(xs, ys, strict=True)
    )
