"""Finding a ladder's rungs with few encodes.

Each size is sketched near each target. Only the two ends are then searched closely, at the size
that suits them, and the rungs between are encoded where even steps put them.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_sidecars.encoding.tuning.hull import Point, spaced, upper_hull
from vmaf_host_sidecars.encoding.tuning.probe import Prober
from vmaf_host_sidecars.encoding.tuning.search import NEAR
from vmaf_host_sidecars.encoding.tuning.session import TuningSession

Size = tuple[int, int]
_LEVELS_A_RATE = -1.1
"""This is the usual slope of the level against the log of the bitrate."""
_REACH = 2 * NEAR
"""A curve is believed this far beyond its probes."""
_LEAST_STEP, _LEAST_PLANNED_STEP = 1.15, 1.25
_WIDE_GAP, _UNEVEN = 1.6, 1.45


class _Beaten(Exception):
    """A larger size is already better at this bitrate, so it is at all higher ones."""


@attrs.frozen
class Rungs:
    """The search of one ladder."""

    session: TuningSession
    probers: Mapping[Size, Prober]
    """The probers are in order of size, the largest first."""
    targets: list[float]
    """The targets are in order, the easiest first."""
    most: int
    by_bitrate: bool

    def points(self) -> list[Point]:
        session = self.session
        return sorted(
            Point(probe.bitrate_kbps, session.goal.merit(session.score(probe)), size, crf)
            for size, prober in self.probers.items()
            for crf, probe in prober.probes.items()
        )

    def search(self) -> None:
        for size, prober in self.probers.items():
            with suppress(_Beaten):
                for target in self.targets:
                    check = partial(self._check_unbeaten, size, target)
                    if not self.session.find(prober, target, roughly=True, check=check).is_met:
                        break
        for order in (self.targets, self.targets[::-1]):
            for target in order:
                if self._close_in(target):
                    break
        for place in self._open_places():
            self._fill(place)

    def chosen(self) -> list[Point]:
        ends = self._ends()
        inside = [
            each
            for each in self.points()
            if ends[0].bitrate <= each.bitrate <= ends[-1].bitrate and each.merit >= ends[0].merit
        ]
        hull = upper_hull(inside)
        return _apart(spaced(hull, self._count(hull[0], hull[-1]), by_bitrate=self.by_bitrate))

    def unmet(self) -> list[float]:
        best = max(each.merit for each in self.points())
        return [each for each in self.targets if self.session.goal.merit(each) > best]

    def gaps(self, rungs: list[Point]) -> Iterator[str]:
        even = (self._place(rungs[-1]) - self._place(rungs[0])) / max(1, len(rungs) - 1)
        for low, high in pairwise(rungs):
            ratio = high.bitrate / low.bitrate
            is_uneven = self._place(high) - self._place(low) > _UNEVEN * even
            if ratio > _WIDE_GAP**2 or (ratio > _WIDE_GAP and is_uneven):
                cure = "More quality_tiers" if len(rungs) == self.most else "Another resolution"
                yield (
                    f"There is a gap between the rungs of {low.bitrate:.0f} and "
                    f"{high.bitrate:.0f} kb/s, a step of {ratio:.1f} times. {cure} may fill it."
                )

    def _ends(self) -> list[Point]:
        points, goal = self.points(), self.session.goal
        cheapest = (
            next((p for p in points if p.merit >= goal.merit(t)), None) for t in self.targets
        )
        if ends := [each for each in cheapest if each]:
            return ends
        best = max(points, key=lambda each: each.merit)
        raise ToolError(
            "target_unreachable",
            f"No encode reaches {self.targets[0]:g}; the best was "
            f"{goal.scale.text(goal.merit(best.merit))}, "
            f"at {best.size[0]}x{best.size[1]} and CRF {best.crf:g}",
            "Ease the targets, add a larger resolution, or lift `maxrate`.",
        )

    def _count(self, first: Point, last: Point) -> int:
        room = math.log(last.bitrate / first.bitrate) / math.log(_LEAST_PLANNED_STEP)
        return min(self.most, max(2, 1 + int(room)))

    def _place(self, point: Point) -> float:
        return math.log(point.bitrate) if self.by_bitrate else point.merit

    def _level(self, merit: float) -> float:
        return self.session.levels.reaching([merit, *(p.merit for p in self.points())]).of(merit)

    def _curve(self, size: Size) -> np.ndarray:
        """Return the log of the bitrate, the level and the CRF, of a size's probes that rise."""
        rows: list[tuple[float, float, float]] = []
        for each in (p for p in self.points() if p.size == size):
            row = math.log(each.bitrate), self._level(each.merit), each.crf
            if not rows or (row[0] > rows[-1][0] and row[1] < rows[-1][1]):
                rows.append(row)
        return np.array(rows).reshape(-1, 3).T

    def _rates_at(self, merit: float) -> dict[Size, float]:
        """Return the log of the bitrate that each size needs for a merit, where it is known."""
        level, found = self._level(merit), dict[Size, float]()
        for size in self.probers:
            rates, levels, _ = self._curve(size)
            if len(rates) and abs(beyond := level - _within(level, levels)) <= _REACH:
                found[size] = np.interp(-level, -levels, rates) + beyond / _LEVELS_A_RATE
        return found

    def _check_unbeaten(self, size: Size, target: float, prober: Prober) -> None:
        own = [each for each in self.points() if each.size == size]
        if own and own[-1].merit < self.session.goal.merit(target):
            rates = self._rates_at(own[-1].merit)
            larger = [rate for other, rate in rates.items() if other > size]
            if larger and min(larger) < math.log(own[-1].bitrate):
                raise _Beaten

    def _close_in(self, target: float) -> bool:
        merit = self.session.goal.merit(target)
        rates = self._rates_at(merit)
        sizes = sorted(rates, key=rates.__getitem__)
        is_found = any(self.session.find(self.probers[size], target).is_met for size in sizes)
        return is_found or any(each.merit >= merit for each in self.points())

    def _open_places(self) -> list[float]:
        """Return the places, at even steps between the ends, that no rung is near."""
        rungs = self.chosen()
        places = np.linspace(
            self._place(rungs[0]), self._place(rungs[-1]), self._count(rungs[0], rungs[-1])
        )
        near = (places[-1] - places[0]) / max(1, len(places) - 1) / 6
        return [
            each for each in places[1:-1] if min(abs(self._place(r) - each) for r in rungs) > near
        ]

    def _fill(self, place: float) -> None:
        if self.by_bitrate:
            levels = dict[Size, float]()
            for size in self.probers:
                rates, own, _ = self._curve(size)
                if len(rates) and abs(beyond := place - _within(place, rates)) <= _REACH:
                    levels[size] = np.interp(place, rates, own) + beyond * _LEVELS_A_RATE
            options = {size: (level, place) for size, level in levels.items()}
        else:
            options = {size: (rate, rate) for size, rate in self._rates_at(place).items()}
        if options:
            size = min(options, key=options.__getitem__)
            rates, _, crfs = self._curve(size)
            rate = options[size][1]
            settings = self.probers[size].recipe.settings
            encoder, beyond = settings.encoder, rate - _within(rate, rates)
            crf = encoder.as_crf(float(np.interp(rate, rates, crfs)))
            crf = np.clip(crf + beyond * _LEVELS_A_RATE / encoder.slope, *encoder.quality_range)
            self.probers[size].probe(
                encoder.as_crf(round(round(crf / settings.step) * settings.step, 2))
            )


def _within(value: float, known: np.ndarray) -> float:
    return float(np.clip(value, known.min(), known.max()))


def _apart(rungs: list[Point]) -> list[Point]:
    """Drop the inner rungs that lie too close to another.

    Probes that close in on one target make no separate rungs.
    """
    kept = rungs[:1]
    for point in rungs[1:-1]:
        if min(point.bitrate / kept[-1].bitrate, rungs[-1].bitrate / point.bitrate) > _LEAST_STEP:
            kept.append(point)
    return kept + rungs[1:][-1:]
