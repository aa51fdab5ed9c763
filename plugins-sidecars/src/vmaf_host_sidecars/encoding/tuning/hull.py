"""Choosing a ladder's rungs from measured encodes."""

import math
from collections.abc import Sequence

import attrs


@attrs.frozen(order=True)
class Point:
    """One measured encode."""

    bitrate: float
    merit: float
    """The merit is the score, with the sign that makes higher better."""
    size: tuple[int, int]
    crf: float


def upper_hull(points: Sequence[Point]) -> list[Point]:
    """Return the encodes that no mix of two others beats, cheapest first."""
    hull: list[Point] = []
    for point in sorted(points, key=lambda each: (each.bitrate, -each.merit)):
        if hull and point.merit <= hull[-1].merit:
            continue
        while len(hull) > 1 and _gain(hull[-2], hull[-1]) <= _gain(hull[-1], point):
            hull.pop()
        hull.append(point)
    return hull


def spaced(hull: Sequence[Point], count: int, *, by_bitrate: bool) -> list[Point]:
    """Return both ends of a hull, and the points nearest to even steps between them."""
    if len(hull) <= count:
        return list(hull)
    if count == 1:
        return [hull[-1]]
    places = [math.log(each.bitrate) if by_bitrate else each.merit for each in hull]
    chosen = [0]
    for rung in range(1, count - 1):
        ideal = places[0] + (places[-1] - places[0]) * rung / (count - 1)
        free = range(chosen[-1] + 1, len(hull) - (count - 1 - rung))
        chosen.append(min((abs(places[index] - ideal), index) for index in free)[1])
    return [hull[index] for index in (*chosen, len(hull) - 1)]


def _gain(cheaper: Point, dearer: Point) -> float:
    return (dearer.merit - cheaper.merit) / (dearer.bitrate - cheaper.bitrate)
