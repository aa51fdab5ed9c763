"""Turning saliency into QP offsets, in the forms that encoders take."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.int8]
Saliency = NDArray[np.float32]

_MOST_OFFSET = 12
_QP_RANGE = 51
_SVT_BLOCK, _SVT_SEGMENTS = 64, 8
_QINDEX_PER_QP = 5


def centre_prior(width: int, height: int, cell: int) -> Saliency:
    """Return each cell's mean of a saliency that falls from 1 at the centre to 0 at the corners."""
    xs, ys = np.arange(width) - (width - 1) / 2, np.arange(height) - (height - 1) / 2
    corner = float(np.hypot(xs[0], ys[0])) or 1.0
    bands = (np.sqrt(xs**2 + ys[top : top + cell, None] ** 2) for top in range(0, height, cell))
    return np.concatenate(
        [cell_means((1 - band / corner).clip(0).astype(np.float32), cell) for band in bands]
    )


def cell_means(saliency: Saliency, cell: int) -> Saliency:
    sums = saliency.astype(np.float64)
    for axis, size in enumerate(saliency.shape):
        edges = np.arange(0, size, cell)
        counts = np.diff(edges, append=size)
        sums = np.add.reduceat(sums, edges, axis) / np.expand_dims(counts, 1 - axis)
    return sums.astype(np.float32)


def offsets_of(cells: Saliency, strength: float) -> Offsets:
    exact = strength * (1 - 2 * cells.astype(np.float64))
    return np.asarray(
        np.trunc(exact + np.copysign(0.5, exact)).clip(-_MOST_OFFSET, _MOST_OFFSET), np.int8
    )


def qpfile(offsets: Offsets, frame: int, cell: int, strength: float) -> str:
    rows, columns = offsets.shape
    lines = ["# vmaf-roi qpfile (x265, --qpfile-style)"]
    lines.append(f"# frame={frame} ctu={cell} cols={columns} rows={rows} strength={strength:.3f}")
    return "".join(
        f"{line}\n" for line in lines + [" ".join(map(str, row)) for row in offsets.tolist()]
    )


def addroi_chain(offsets: Offsets, cell: int, width: int, height: int) -> str:
    """Return a chain of addroi filters, one for each rectangle of equal cells."""
    rectangles: list[list[int]] = []
    growing: dict[tuple[int, int, int], list[int]] = {}
    for row, values in enumerate(offsets):
        edges = [0, *(np.flatnonzero(np.diff(values)) + 1).tolist(), len(values)]
        for left, right in pairwise(edges):
            key = left, right, int(values[left])
            if key in growing and growing[key][4] == row:
                growing[key][4] += 1
            elif key[2]:
                growing[key] = [*key, row, row + 1]
                rectangles.append(growing[key])
    filters = (
        f"addroi={left * cell}:{top * cell}:{min(width, right * cell) - left * cell}"
        f":{min(height, bottom * cell) - top * cell}:{offset}/{_QP_RANGE}"
        for left, right, offset, top, bottom in rectangles
    )
    return ",".join(filters) or "null"


def svt_roi_map(offsets: Offsets, cell: int, width: int, height: int) -> str:
    """Return SVT-AV1's map as one line, which holds from the first picture on.

    The offsets are rounded to at most eight values, as AV1 has only eight segments.
    """
    rows, columns = (np.arange(0, size, 4) // cell for size in (height, width))
    blocks = cell_means(offsets[rows][:, columns].astype(np.float32), _SVT_BLOCK // 4).round()
    if len(np.unique(blocks)) > _SVT_SEGMENTS:
        step = np.ptp(blocks) / (_SVT_SEGMENTS - 1)
        blocks = blocks.min() + ((blocks - blocks.min()) / step).round() * step
    return " ".join(map(str, [0, *(blocks * _QINDEX_PER_QP).round().astype(int).ravel()])) + "\n"
