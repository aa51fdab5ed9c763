"""Cheap statistics of the pictures, behind the warnings that a score cannot give."""

import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.media.video import Frame, Plane

Clues = NDArray[np.float64]
"""Sums, so that those of several stretches add up."""

DIFFERING, SAMPLED, DETAIL, OTHER_DETAIL, CONTRAST, OTHER_CONTRAST = range(6)
COLOUR, OTHER_COLOUR, COLOUR_ERROR = range(6, 9)
SAMPLE_EVERY = 24
_ROWS = 64


def no_clues() -> Clues:
    return np.zeros(COLOUR_ERROR + 1)


def are_equal(reference: Frame, distorted: Frame) -> bool:
    return all(np.array_equal(reference.plane(n), distorted.plane(n)) for n in range(3))


def sample_clues(reference: Frame, distorted: Frame, depth: int) -> Clues:
    clues = no_clues()
    clues[SAMPLED] = 1
    colours = []
    for side, frame in enumerate((reference, distorted)):
        luma = _some_rows(frame.plane(0), depth)
        clues[DETAIL + side] = (
            np.square(np.diff(luma, n=2, axis=1)).mean() if luma.shape[1] > 2 else 0
        )
        clues[CONTRAST + side] = luma.std()
        colours.append(np.stack([_some_rows(frame.plane(n), depth) - 128 for n in (1, 2)]))
        clues[COLOUR + side] = np.square(colours[side]).mean()
    clues[COLOUR_ERROR] = np.square(colours[0] - colours[1]).mean()
    return clues


def _some_rows(plane: Plane, depth: int) -> NDArray[np.float32]:
    rows: NDArray[np.float32] = plane[:: (len(plane) // _ROWS) | 1].astype(np.float32)
    return rows / np.float32(2 ** (depth - 8))
