"""Measuring how blocky and how blurred one picture is, from some of its rows and columns."""

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Plane

Lines = NDArray[np.float32]

_LINES = 96
_GRID = 8
_BUSY_STEP, _QUIET_STEP = 16.0, 0.25
_EDGE_SPAN, _EDGE_SHARE, _LEAST_EDGE = 24, 0.002, 24.0
_USUAL_SIDE = 720


def _lines_of(luma: Plane, depth: int) -> tuple[Lines, Lines]:
    """Return some rows, and some columns laid as rows, on the 8-bit scale.

    The step between them is odd, so that it beats with no grid of blocks.
    """
    steps = [side // _LINES | 1 for side in luma.shape]
    scale = np.float32(2 ** (8 - depth))
    return luma[:: steps[0]] * scale, luma[:, :: steps[1]].T * scale


def blocking(luma: Plane, depth: int) -> float:
    """Return how many times larger steps are on an 8-pixel grid than between, or 1 with no grid."""
    ratios = []
    for each in _lines_of(luma, depth):
        # Capped, so that the scene's own edges weigh no more than those of blocks.
        steps = np.minimum(np.abs(np.diff(each)), _BUSY_STEP).mean(axis=0)
        if (count := len(steps) // _GRID) < 4:
            return 1.0
        phases = steps[: count * _GRID].reshape(count, _GRID)
        # A few strong lines, such as the edges of black bars, are no grid.
        phases = np.sort(phases, axis=0)[: count - max(2, count // 10)].mean(axis=0)
        ratios.append((phases.max() + _QUIET_STEP) / (np.median(phases) + _QUIET_STEP))
    return float(min(ratios))


def blur(luma: Plane, depth: int) -> float:
    """Return the width in pixels of the sharpest edges, as if at 720p or less, or 0 with none."""
    lines = _lines_of(luma, depth)
    widths, scale = [], max(1.0, min(each.shape[1] for each in lines) / _USUAL_SIDE)
    span = round(_EDGE_SPAN * scale)
    for each in (each for each in lines if each.shape[1] > 2 * span):
        if (height := _highest(each[:, span:] - each[:, :-span])) >= _LEAST_EDGE:
            widths.append(height / _highest(np.diff(each)))
    # Motion blurs only one way.
    return min(widths, default=0.0) / scale


def _highest(steps: Lines) -> float:
    count = max(1, round(steps.size * _EDGE_SHARE))
    return float(np.partition(np.abs(steps).ravel(), -count)[-count:].mean())
