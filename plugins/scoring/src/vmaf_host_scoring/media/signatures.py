"""A thumbnail of every frame: enough to tell it from its neighbours, through any compression."""

import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.media.video import Plane

Vectors = NDArray[np.float64]
Signatures = NDArray[np.uint16]

ROWS, COLUMNS = 24, 40
UNRELATED = 0.3
"""The distance beyond which two frames do not show the same picture."""
_SAMPLED_ROWS = 160
_LEVEL = 256
_FLAT_VARIANCE = 50.0
SIZE = ROWS * COLUMNS


def signature(luma: Plane, depth: int) -> Signatures:
    """The mean of each cell of a grid, in 1/256 of an 8-bit level."""
    if luma.shape[0] < ROWS or luma.shape[1] < COLUMNS:
        luma = luma.repeat(ROWS, axis=0).repeat(COLUMNS, axis=1)
    # An odd step meets both fields, and every row of a coding block.
    rows = luma[:: (luma.shape[0] // _SAMPLED_ROWS) | 1]
    height = len(rows) // ROWS
    top = (len(rows) - height * ROWS) // 2
    cells = rows[top : top + height * ROWS].reshape(ROWS, height, -1)
    bands = cells.sum(axis=1, dtype=np.uint16 if depth <= 10 else np.uint32)
    edges = np.arange(COLUMNS + 1) * luma.shape[1] // COLUMNS
    sums = np.add.reduceat(bands, edges[:-1], axis=1, dtype=np.uint32)
    means = sums * (_LEVEL / 2 ** (depth - 8) / height / np.diff(edges))
    return np.asarray(means, np.uint16).ravel()


def normalised(signatures: Signatures) -> Vectors:
    """Without brightness and contrast, which a conversion may change; a flat frame stays flat."""
    centred = signatures / _LEVEL
    centred -= centred.mean(axis=1, keepdims=True)
    spread = np.square(centred).mean(axis=1, keepdims=True) + _FLAT_VARIANCE
    result: Vectors = centred / np.sqrt(spread * SIZE)
    return result


def distances(first: Vectors, second: Vectors) -> Vectors:
    """Of every row to every row: 0 for equal pictures, about 2 for unrelated ones."""
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    result: Vectors = np.maximum(lengths - 2 * first @ second.T, 0)
    return result
