"""The signatures of a whole video."""

import copy
import tempfile
from array import array

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import SIZE, Signatures, Times, Vectors, normalised

Positions = NDArray[np.intp]
Cells = NDArray[np.bool_]
TIMED_SIGNATURE = np.dtype([("signature", np.uint16, SIZE), ("time", np.float64)])
TimedSignatures = NDArray[np.void]
"""Timed signatures have a row of TIMED_SIGNATURE for each frame."""
_KEPT_IN_MEMORY = 1 << 22


class SignatureSequence:
    """The signatures and times of consecutive frames. A long one moves to a temporary file."""

    def __init__(self, first: int, frame_seconds: float) -> None:
        self.first = first
        """The sequence starts at this frame of its video."""
        self.frame_seconds = frame_seconds
        self._hidden = np.zeros(SIZE, bool)
        self._times = array("d")
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY)  # noqa: SIM115

    def __len__(self) -> int:
        return len(self._times)

    @property
    def stop(self) -> int:
        return self.first + len(self)

    @property
    def times(self) -> Times:
        return np.array(self._times)

    def extend(self, first: int, frames: TimedSignatures) -> None:
        """Add the frames, numbered from `first`, that the sequence does not have yet."""
        new = frames[self.stop - first :]
        self._file.seek(len(self) * SIZE * 2)
        self._file.write(new["signature"].tobytes())
        self._times.extend(new["time"].tolist())

    def head(self, length: int) -> "SignatureSequence":
        """Return a view of the first frames, which is not to be extended or closed."""
        view = copy.copy(self)
        view._times = self._times[:length]
        return view

    def without(self, cells: Cells) -> "SignatureSequence":
        """Return a view whose vectors leave some cells out. It is not to be extended or closed."""
        view = copy.copy(self)
        view._hidden = cells
        return view

    def raw(self, start: int, stop: int) -> Signatures:
        self._file.seek(start * SIZE * 2)
        data = self._file.read(max(0, min(stop, len(self)) - start) * SIZE * 2)
        return np.frombuffer(data, np.uint16).reshape(-1, SIZE)

    def vectors(self, start: int, stop: int) -> Vectors:
        return self._normalised(self.raw(start, stop))

    def pick(self, positions: Positions) -> Vectors:
        low, high = int(positions.min()), int(positions.max())
        if high - low < 4 * len(positions):
            return self._normalised(self.raw(low, high + 1)[positions - low])
        return self._normalised(np.concatenate([self.raw(n, n + 1) for n in positions.tolist()]))

    def close(self) -> None:
        self._file.close()

    def _normalised(self, signatures: Signatures) -> Vectors:
        return normalised(signatures[:, ~self._hidden] if self._hidden.any() else signatures)


def paired_distances(
    first: SignatureSequence, at: Positions, second: SignatureSequence, other_at: Positions
) -> Vectors:
    result = np.zeros(len(at))
    for start in range(0, len(at), 256):
        part = slice(start, start + 256)
        gap = first.pick(at[part]) - second.pick(other_at[part])
        result[part] = np.square(gap).sum(axis=1)
    return result
