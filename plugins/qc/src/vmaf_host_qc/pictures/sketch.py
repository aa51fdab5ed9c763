"""A frame reduced to the few thousand numbers by which it is held to its master."""

from collections.abc import Sequence
from functools import cache

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Frame, Plane

Grid = NDArray[np.float32]
CELL = 4
"""A cell has this many blocks along each side."""
_CELLS = 576


@attrs.frozen
class Sketch:
    """A reduced frame, with all its numbers in 8-bit levels.

    A cell is a square of blocks of pixels.
    """

    luma: Grid
    """The luma grid has the mean of each block."""
    chroma: Grid
    """The chroma grid has the means of U and V, in blocks of half a cell's side."""
    detail: Grid
    """The detail of a cell is the mean step between pixels that lie close together."""


def cells_of(width: int, height: int) -> tuple[int, int]:
    """Return the rows and columns of cells, which are about square and have some pixels each."""
    side = max(2 * CELL, (width * height / _CELLS) ** 0.5)
    return max(1, int(height / side + 0.1)), max(1, int(width / side + 0.1))


def sketch_of(frame: Frame, depth: int, cells: tuple[int, int], *, luma_only: bool) -> Sketch:
    luma, unit = frame.plane(0), np.float32(2 ** (8 - depth))
    rows, columns = cells
    if luma_only:
        chroma = np.full((2, 2 * rows, 2 * columns), 128, np.float32)
    else:
        chroma = np.array([_means(frame.plane(n), 2 * rows, 2 * columns) for n in (1, 2)]) * unit
    blocks = _means(luma, CELL * rows, CELL * columns) * unit
    return Sketch(blocks, chroma, _detail(luma, rows, columns) * unit)


def stacked(sketches: Sequence[Sketch]) -> Sketch:
    """Return one sketch that has those of several frames along a new first axis."""
    parts = zip(*((each.luma, each.chroma, each.detail) for each in sketches), strict=True)
    return Sketch(*map(np.array, parts))


def pooled(grid: Grid, side: int) -> Grid:
    """Return the means of squares of `side` by `side` values, along the last two axes."""
    *others, rows, columns = grid.shape
    bands = grid.reshape(*others, rows // side, side, columns).sum(axis=-2)
    means: Grid = bands @ _averaging(columns, columns // side) / np.float32(side)
    return means


def _means(plane: Plane, rows: int, columns: int) -> Grid:
    lines = _lines(len(plane), rows)
    bands: Plane = plane[lines[:, 0]].astype(np.uint16 if plane.itemsize == 1 else np.uint32)
    for others in lines.T[1:]:
        bands += plane[others]
    return _across(bands, columns) / np.float32(lines.shape[1])


def _detail(luma: Plane, rows: int, columns: int) -> Grid:
    """Steps across and down are measured on two lines of each cell."""
    lines = np.arange(1, 4 * rows, 2) * (len(luma) - 1) // (4 * rows)
    signed = np.int16 if luma.itemsize == 1 else np.int32
    own: Plane = luma[lines].astype(signed)
    steps: Plane = abs(luma[lines + 1] - own)
    steps[:, 1:] += abs(own[:, 1:] - own[:, :-1])
    return _across(steps[::2] + steps[1::2], columns) / np.float32(4)


def _across(bands: Plane, columns: int) -> Grid:
    """Split each band into `columns` runs of values, and return the mean of each run."""
    each, spare = divmod(bands.shape[1], columns)
    if not spare:  # which is several times as fast
        runs = bands.astype(np.float32).reshape(-1, each)
        return (runs @ np.full(each, 1 / each, np.float32)).reshape(-1, columns)
    edges = _edges(bands.shape[1], columns)
    sums = np.add.reduceat(bands, edges[:-1], axis=1, dtype=np.float32)
    return np.asarray(sums / np.diff(edges).clip(1), np.float32)


@cache
def _edges(length: int, count: int) -> NDArray[np.intp]:
    return np.arange(count + 1) * length // count


@cache
def _lines(height: int, rows: int) -> NDArray[np.intp]:
    """Return the lines that stand for each row of blocks. An odd step meets both fields."""
    each = max(1, height // rows)
    step = (each // 5) | 1
    return _edges(height, rows)[:-1, None] + np.arange((each - 1) % step // 2, each, step)


@cache
def _averaging(length: int, count: int) -> Grid:
    each = length // count
    return np.asarray(np.eye(count).repeat(each, axis=0) / each, np.float32)
