"""Rows of numbers that are written once and read in parts, in a file once they grow long."""

import tempfile
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
_KEPT_IN_MEMORY = 1 << 20


class RowSpool:
    """A store of half-precision numbers, in rows of one shape."""

    def __init__(self, closer: ExitStack) -> None:
        self._file = closer.enter_context(tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY))  # noqa: SIM115
        self._shape: tuple[int, ...] = ()
        self._count = self._row_bytes = 0

    def __len__(self) -> int:
        return self._count

    def add(self, rows: NDArray[np.floating]) -> None:
        self._shape, self._row_bytes = rows.shape[1:], 2 * int(np.prod(rows.shape[1:]))
        self._file.write(rows.astype(np.float16).tobytes())
        self._count += len(rows)

    def read(self, first: int, stop: int) -> Rows:
        self._file.seek(first * self._row_bytes)
        data = self._file.read(max(0, stop - first) * self._row_bytes)
        return np.frombuffer(data, np.float16).reshape(-1, *self._shape).astype(np.float32)

    def pick(self, numbers: NDArray[np.intp]) -> Rows:
        """Return rows by their numbers, which must lie close together.

        The first and the last row stand for what is beyond them.
        """
        numbers = numbers.clip(0, self._count - 1)
        first = int(numbers.min())
        return self.read(first, int(numbers.max()) + 1)[numbers - first]
