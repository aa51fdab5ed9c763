"""Cheap statistics of the pictures, behind the warnings that a score cannot give."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vmaf_host_scoring.media.video import Frame, Plane
from vmaf_host_scoring.metrics.protocol import Format

Evidence = NDArray[np.float64]
"""Sums, so that those of several chunks add up."""

DIFFERING, SAMPLED, DETAIL, OTHER_DETAIL, CONTRAST, OTHER_CONTRAST = range(6)
COLOUR, OTHER_COLOUR, COLOUR_ERROR, PATCHES, DISPLACED_PATCHES = range(6, 11)
SAMPLE_EVERY = 24
_ROWS = 64
_PATCH, _REACH = 64, 8


def no_evidence() -> Evidence:
    return np.zeros(DISPLACED_PATCHES + 1)


def are_equal(reference: Frame, distorted: Frame, format: Format) -> bool:
    planes = range(1 if format.luma_only else 3)
    return all(np.array_equal(reference.plane(n), distorted.plane(n)) for n in planes)


def inspect(reference: Frame, distorted: Frame, format: Format) -> Evidence:
    found, depth = no_evidence(), format.geometry.depth
    found[SAMPLED] = 1
    colours = []
    for side, frame in enumerate((reference, distorted)):
        luma = _some_rows(frame.plane(0), depth)
        found[DETAIL + side] = (
            np.square(np.diff(luma, n=2, axis=1)).mean() if luma.shape[1] > 2 else 0
        )
        found[CONTRAST + side] = luma.std()
        chroma = [_some_rows(frame.plane(n), depth) - 128 for n in (1, 2) if not format.luma_only]
        colours.append(np.stack(chroma) if chroma else np.zeros(1))
        found[COLOUR + side] = np.square(colours[side]).mean()
    found[COLOUR_ERROR] = np.square(colours[0] - colours[1]).mean()
    votes = list(_displacements(reference.plane(0), distorted.plane(0), depth))
    found[PATCHES], found[DISPLACED_PATCHES] = len(votes), sum(votes)
    return found


def _displacements(reference: Plane, distorted: Plane, depth: int) -> Iterator[bool]:
    """For each patch with some texture, whether it fits far better a few pixels away."""
    side = _PATCH + 2 * _REACH
    height, width = reference.shape
    if min(height, width) < side:
        return
    for top, left in product(
        *(((size - side) // 5, (size - side) * 4 // 5) for size in (height, width))
    ):
        area, wanted = (
            plane[top : top + side, left : left + side].astype(np.float32) / 2 ** (depth - 8)
            for plane in (reference, distorted)
        )
        patch = wanted[_REACH:-_REACH, _REACH:-_REACH]
        windows = sliding_window_view(area, patch.shape)
        errors = np.concatenate(
            [(line - patch).var(axis=(1, 2)) for line in (windows[_REACH], windows[:, _REACH])]
        )
        if errors.max() > 2 * errors.min() + 8:
            yield bool(errors[_REACH] > 1.5 * errors.min() + 2)


def _some_rows(plane: Plane, depth: int) -> NDArray[np.float32]:
    rows: NDArray[np.float32] = plane[:: (len(plane) // _ROWS) | 1].astype(np.float32)
    return rows / np.float32(2 ** (depth - 8))
