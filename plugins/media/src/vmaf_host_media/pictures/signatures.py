"""A thumbnail of every frame: enough to tell it from its neighbours, through any compression."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.pictures.video import Plane

Vectors = NDArray[np.float64]
Signatures = NDArray[np.uint16]

ROWS, COLUMNS = 24, 40
UNRELATED = 0.3
"""Two frames whose signatures are farther apart than this do not show the same picture."""
BLANK = 0.05
"""A normalised signature with a squared length under this shows nothing but one colour."""
_SAMPLED_ROWS = 160
LEVEL = 256
_FLAT_VARIANCE = 50.0
_CLOSE_UP_CELLS = 16_000
SIZE = ROWS * COLUMNS


def signature(luma: Plane, depth: int) -> Signatures:
    """Return the mean of each cell of a grid, in 1/256 of an 8-bit level."""
    if luma.shape[0] < ROWS or luma.shape[1] < COLUMNS:
        luma = luma.repeat(ROWS, axis=0).repeat(COLUMNS, axis=1)
    rows, lefts, scale = _grid(*luma.shape, depth)
    cells = luma[rows].reshape(ROWS, -1, luma.shape[1])
    bands = np.add.reduce(cells, axis=1, dtype=np.uint16 if depth <= 10 else np.uint32)
    sums = np.add.reduceat(bands, lefts, axis=1, dtype=np.uint32)
    return (sums * scale).astype(np.uint16).ravel()


@lru_cache(maxsize=16)
def _grid(height: int, width: int, depth: int) -> tuple[slice, NDArray[np.intp], Vectors]:
    """Return the rows that are sampled, each cell's first column, and what makes its sum a mean."""
    tops, edges = cell_edges(height, width)
    step = _row_step(height)
    scale = LEVEL / 2 ** (depth - 8) / ((tops[1] - tops[0]) // step) / np.diff(edges)
    return slice(tops[0], tops[-1], step), edges[:-1], scale


def cell_edges(height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the pixel rows and columns between which a signature's cells lie."""
    step = _row_step(height)
    each, spare = divmod(-(-height // step), ROWS)
    tops = (spare // 2 + each * np.arange(ROWS + 1)) * step
    return tops, np.arange(COLUMNS + 1) * width // COLUMNS


def _row_step(height: int) -> int:
    # An odd step meets both fields, and every row of a coding block.
    return (height // _SAMPLED_ROWS) | 1


def close_up(luma: Plane, depth: int) -> Signatures:
    """Return a signature with some sixteen times the cells, to which every pixel contributes."""
    side = min(math.ceil(math.sqrt(luma.size / _CLOSE_UP_CELLS)), *luma.shape)
    rows, columns = (each // side for each in luma.shape)
    bands = luma[: rows * side, : columns * side].reshape(rows, side, -1).sum(1, dtype=np.uint32)
    sums = bands.reshape(-1, side).sum(axis=1)
    return np.asarray(sums * (LEVEL / 2 ** (depth - 8) / side**2), np.uint16)


def normalised(signatures: Signatures) -> Vectors:
    """Remove brightness and contrast, which a conversion may change. A flat frame stays flat."""
    centred = signatures / LEVEL
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.einsum("ij,ij->i", centred, centred)[:, None] / centred.shape[1] + _FLAT_VARIANCE
    centred *= 1 / np.sqrt(spread * centred.shape[1])
    return centred


def distances(first: Vectors, second: Vectors) -> Vectors:
    """Return the distance between each signature of one set and each of another.

    It is 0 for equal pictures, and about 2 for unrelated ones.
    """
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    result: Vectors = np.maximum(lengths - 2 * first @ second.T, 0)
    return result
