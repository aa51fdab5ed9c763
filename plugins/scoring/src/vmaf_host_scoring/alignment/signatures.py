"""A thumbnail of every frame: enough to tell it from its neighbours, through any compression."""

import tempfile
from array import array

import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.media.video import Plane, Times

Vectors = NDArray[np.float64]
Signatures = NDArray[np.uint16]

ROWS, COLUMNS = 24, 40
UNRELATED = 0.3
"""The distance beyond which two frames do not show the same picture."""
_SAMPLED_ROWS = 160
_LEVEL = 256
_FLAT_VARIANCE = 50.0
_KEPT_IN_MEMORY = 1 << 22
_SIZE = ROWS * COLUMNS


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
    result: Vectors = centred / np.sqrt(spread * _SIZE)
    return result


def distances(first: Vectors, second: Vectors) -> Vectors:
    """Of every row to every row: 0 for equal pictures, about 2 for unrelated ones."""
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    result: Vectors = np.maximum(lengths - 2 * first @ second.T, 0)
    return result


class Track:
    """The signatures and times of consecutive frames. A long one moves to a temporary file."""

    def __init__(self, first: int, frame_seconds: float) -> None:
        self.first = first
        """The number, in its video, of the first frame here."""
        self.frame_seconds = frame_seconds
        self._times = array("d")
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115

    def __len__(self) -> int:
        return len(self._times)

    @property
    def times(self) -> Times:
        return np.array(self._times)

    def extend(self, signatures: Signatures, times: list[float]) -> None:
        self._file.seek(len(self) * _SIZE * 2)
        self._file.write(signatures.tobytes())
        self._times.extend(times)

    def raw(self, start: int, stop: int) -> Signatures:
        self._file.seek(start * _SIZE * 2)
        data = self._file.read(max(0, min(stop, len(self)) - start) * _SIZE * 2)
        return np.frombuffer(data, np.uint16).reshape(-1, _SIZE)

    def vectors(self, start: int, stop: int) -> Vectors:
        return normalised(self.raw(start, stop))

    def pick(self, positions: NDArray[np.intp]) -> Signatures:
        low, high = int(positions.min()), int(positions.max())
        if high - low < 4 * len(positions):
            return self.raw(low, high + 1)[positions - low]
        return np.concatenate([self.raw(each, each + 1) for each in positions.tolist()])

    def close(self) -> None:
        self._file.close()


def paired_distances(
    first: Track, at: NDArray[np.intp], second: Track, other_at: NDArray[np.intp]
) -> Vectors:
    result = np.zeros(len(at))
    for start in range(0, len(at), 256):
        part = slice(start, start + 256)
        gap = normalised(first.pick(at[part])) - normalised(second.pick(other_at[part]))
        result[part] = np.square(gap).sum(axis=1)
    return result
