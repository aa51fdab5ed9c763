"""Finding a logo or a caption: an area where the encode differs from the reference all along."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import (
    COLUMNS,
    LEVEL,
    ROWS,
    SIZE,
    Plane,
    Vectors,
    cell_edges,
    distances,
    normalised,
)
from vmaf_host_scoring.alignment.pairing import by_index
from vmaf_host_scoring.alignment.sequence import Cells, SignatureSequence

Area = tuple[slice, slice]
"""An area is a slice of rows and a slice of columns."""

_SAMPLES, _SEARCHED = 16, 128
_LEAST_LEVELS, _TIMES_THE_NOISE = 10.0, 8.0
_OVER_COMPRESSION = 4.0
_MOST_CELLS = SIZE // 5
_SAME_PICTURE = 0.05


def overlaid_cells(
    reference: SignatureSequence, distorted: SignatureSequence, offset: int
) -> Cells:
    """Return a mask of the signature cells that an overlay covers.

    The pairing need not be known: frame N of the encode need only be near frame N + `offset`.
    """
    none = np.zeros(SIZE, bool)
    frames = np.unique(np.linspace(0, len(distorted) - 1, _SAMPLES).astype(np.intp))
    near = (by_index(reference, distorted, offset)[frames]).clip(0, len(reference) - 1)
    shown = np.concatenate([distorted.raw(n, n + 1) for n in frames])
    originals = np.concatenate([reference.raw(n, n + 1) for n in near])
    if _persistent(originals / LEVEL, shown / LEVEL).max() < _LEAST_LEVELS:
        return none
    for row, number in enumerate(near):
        around = reference.raw(max(0, number - _SEARCHED), number + _SEARCHED)
        originals[row] = around[np.abs(around - shown[row].astype(np.int32)).sum(axis=1).argmin()]
    residual = _persistent(originals / LEVEL, shown / LEVEL)
    noise = _TIMES_THE_NOISE * float(np.median(residual))
    core = (residual > max(_LEAST_LEVELS, noise)).reshape(ROWS, COLUMNS)
    # The cells along its edge are only partly covered.
    padded = np.pad(core, 1)
    beside = np.lib.stride_tricks.sliding_window_view(padded, (3, 3)).any(axis=(2, 3)).ravel()
    cells: Cells = beside & (residual > max(1.0, noise / 2))
    if not 0 < cells.sum() <= _MOST_CELLS:
        return none
    rest = distances(normalised(shown[:, ~cells]), normalised(originals[:, ~cells])).diagonal()
    return cells if np.median(rest) < _SAME_PICTURE else none


def overlaid_areas(cells: Cells, pairs: Sequence[tuple[Plane, Plane]], depth: int) -> list[Area]:
    """Return each group of cells, narrowed to the pixels that differ in pairs of luma planes."""
    height, width = pairs[0][0].shape
    tops, lefts = cell_edges(height, width)
    tops[0], tops[-1] = 0, height
    areas, unit = [], 2 ** (depth - 8)
    noise = np.mean([abs(a[::4, ::4].astype(np.float32) - b[::4, ::4]) for a, b in pairs]) / unit
    for rows, columns in _groups(cells.reshape(ROWS, COLUMNS), 0, 0):
        top, left = tops[max(0, rows.start - 1)], lefts[max(0, columns.start - 1)]
        box = np.s_[
            top : tops[min(ROWS, rows.stop + 1)], left : lefts[min(COLUMNS, columns.stop + 1)]
        ]
        gaps = [shown[box].astype(np.float32) - original[box] for original, shown in pairs]
        residual = np.median(np.abs(gaps), axis=0) / unit
        ys, xs = np.nonzero(residual > max(_LEAST_LEVELS, residual.max() / 4))
        if ys.size and residual[ys, xs].mean() > _OVER_COMPRESSION * noise:
            areas.append(
                np.s_[top + ys.min() : top + ys.max() + 1, left + xs.min() : left + xs.max() + 1]
            )
    return areas


def _persistent(originals: Vectors, shown: Vectors) -> Vectors:
    """Return how many levels each cell is off in most frames, after a change of contrast."""
    weights = np.ones(originals.shape)
    for _ in range(4):
        x, y = (each - np.average(each, 1, weights, keepdims=True) for each in (originals, shown))
        slope = ((weights * x * y).sum(axis=1) + 1) / ((weights * x * x).sum(axis=1) + 1)
        gaps = np.abs(y - slope[:, None] * x)
        weights = 1 / (1 + np.square(gaps / (2 * np.median(gaps, axis=1, keepdims=True) + 0.5)))
    return np.asarray(np.quantile(gaps, 0.35, axis=0))


def _groups(grid: NDArray[np.bool_], top: int, left: int) -> Iterator[Area]:
    """Yield the groups of a grid's cells, by cutting along empty bands until none is left."""
    rows, columns = (
        np.split(used, np.flatnonzero(np.diff(used) > 3) + 1)
        for used in (np.flatnonzero(grid.any(axis=axis)) for axis in (1, 0))
    )
    for ys in rows:
        for xs in columns:
            part = grid[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
            if part.shape == grid.shape:
                yield np.s_[top : top + len(grid), left : left + grid.shape[1]]
            elif part.any():
                yield from _groups(part, top + ys[0], left + xs[0])
