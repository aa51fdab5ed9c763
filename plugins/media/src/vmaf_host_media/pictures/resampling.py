"""Resizing a plane of floats with zimg's filters, which FFmpeg's own scaler does not match."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.pictures.colour import Samples

Filter = Literal["bilinear", "bicubic", "lanczos"]

_BLOCK = 48


def _catmull_rom(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)


_FILTERS: dict[Filter, tuple[int, Callable[[NDArray[np.float64]], NDArray[np.float64]]]] = {
    "bilinear": (1, lambda x: 1 - x),
    "bicubic": (2, _catmull_rom),
    "lanczos": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
}


class Resampler:
    """The resampling of one axis, as small matrices that each make a block of the output."""

    def __init__(self, size: int, places: NDArray[np.float64], step: float, filter: Filter) -> None:
        """Prepare to take samples at `places`, which lie `step` apart, among `size` samples."""
        self._count = len(places)
        self._is_kept = np.array_equal(places, np.arange(size))
        reach, shape = _FILTERS[filter]
        widening = max(1.0, step)
        half = math.ceil(reach * widening)
        taken = np.floor(places).astype(int)[:, None] + np.arange(1 - half, half + 1)
        distances = abs(taken - places[:, None]) / widening
        weights = np.where(distances < reach, shape(distances), 0)
        weights /= weights.sum(axis=1, keepdims=True)
        mirrored = np.minimum(np.maximum(taken, -1 - taken), 2 * size - 1 - taken).clip(0, size - 1)
        self._blocks: list[tuple[slice, slice, Samples]] = []
        for first in range(0, self._count, _BLOCK):
            own = slice(first, first + _BLOCK)
            read = slice(mirrored[own].min(), mirrored[own].max() + 1)
            matrix = np.zeros((len(mirrored[own]), read.stop - read.start), np.float32)
            rows = np.arange(len(matrix))[:, None]
            np.add.at(matrix, (rows, mirrored[own] - read.start), weights[own])
            self._blocks.append((own, read, matrix))

    def down(self, plane: Samples) -> Samples:
        if self._is_kept:
            return plane
        made = np.empty((self._count, plane.shape[1]), np.float32)
        for own, read, matrix in self._blocks:
            np.matmul(matrix, plane[read], out=made[own])
        return made

    def across(self, plane: Samples) -> Samples:
        if self._is_kept:
            return plane
        made = np.empty((len(plane), self._count), np.float32)
        for own, read, matrix in self._blocks:
            np.matmul(plane[:, read], matrix.T, out=made[:, own])
        return made
