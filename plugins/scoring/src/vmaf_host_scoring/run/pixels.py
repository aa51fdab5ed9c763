"""Going back to the videos for what thumbnails are too small to show."""

import numpy as np

from vmaf_host_media.api import (
    Box,
    Conformed,
    Plane,
    Signatures,
    Vectors,
    changed_while_read,
    close_up,
    normalised,
)
from vmaf_host_scoring.alignment.overlay import overlaid_areas
from vmaf_host_scoring.alignment.sequence import Cells, Positions
from vmaf_host_scoring.conform.pair import Pair
from vmaf_host_scoring.run.reader import BatchReader

_OVERLAY_PAIRS, _OVERLAY_SPAN = 5, 250


class CloseUps:
    """A closer look at frames of a track. It keeps the last ones, so it never has to go back."""

    def __init__(self, reader: BatchReader, side: Conformed, first: int) -> None:
        self._reader, self._side, self._first = reader, side, first
        self._kept: dict[int, Signatures] = {}

    def __call__(self, positions: Positions) -> Vectors:
        numbers, depth = (positions + self._first).tolist(), self._side.conversion.target.depth
        self._kept = {n: each for n, each in self._kept.items() if n >= numbers[0]}
        for number in (n for n in numbers if n not in self._kept):
            self._kept[number] = close_up(_luma(self._reader, self._side, number), depth)
        return normalised(np.array([self._kept[n] for n in numbers]))


def overlays(
    reader: BatchReader, pair: Pair, cells: Cells, numbers: Positions, partners: Positions
) -> list[Box]:
    """Return where the overlaid cells lie in the compared picture, going by a few of the pairs."""
    if not cells.any():
        return []
    span = len(numbers) if pair.distorted.can_seek() else min(len(numbers), _OVERLAY_SPAN)
    rows = np.unique((np.arange(_OVERLAY_PAIRS) * 2 + 1) * span // (2 * _OVERLAY_PAIRS))
    planes = [
        (_luma(reader, pair.reference, int(n)), _luma(reader, pair.distorted, int(m)))
        for n, m in zip(numbers[rows], partners[rows], strict=True)
    ]
    return [
        Box(int(xs.stop - xs.start), int(ys.stop - ys.start), int(xs.start), int(ys.start))
        for ys, xs in overlaid_areas(cells, planes, pair.geometry.depth)
    ]


def _luma(reader: BatchReader, side: Conformed, number: int) -> Plane:
    if (frame := reader.frame(side, number)) is None:
        raise changed_while_read()
    reader.tick()
    return frame.plane(0).copy()
