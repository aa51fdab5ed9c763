"""Resampling as VMAFx feeds its image models: point filters, with no smoothing on the way down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def resized(plane: NDArray[Any], shape: tuple[int, int], method: str) -> NDArray[np.float64]:
    for size in shape:
        taps, weights = _taps(len(plane), size, method)
        plane = np.einsum("itc,it->ci", plane[taps.clip(0, len(plane) - 1)], weights)
    return plane


def _taps(source: int, size: int, method: str) -> tuple[NDArray[Any], NDArray[np.float64]]:
    places = np.arange(size)[:, None]
    if method == "nearest":
        return places * source // size, np.ones((size, 1))
    centres = (places + 0.5) * source / size - 0.5
    taps = np.floor(centres).astype(int) + ((0, 1) if method == "bilinear" else (-1, 0, 1, 2))
    gap = abs(taps - centres)
    if method == "bilinear":
        return taps, 1 - gap
    near, far = (1.5 * gap - 2.5) * gap**2 + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    return taps, np.where(gap <= 1, near, far)  # Catmull-Rom
