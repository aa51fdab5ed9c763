"""Cheap statistics of the pictures, behind the warnings that a score cannot give."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vmaf_host_media.api import Frame, Plane
from vmaf_host_scoring.metrics.protocol import Format

Evidence = NDArray[np.float64]
"""Evidence is made of sums, so that the evidence of several chunks adds up."""

DIFFERING, SAMPLED, DETAIL, OTHER_DETAIL, CONTRAST, OTHER_CONTRAST = range(6)
COLOUR, OTHER_COLOUR, COLOUR_ERROR, PATCHES, DISPLACED_PATCHES = range(6, 11)
COARSE, OTHER_COARSE, COMBED, OTHER_COMBED, FLAGS_CHANGE, OTHER_FLAGS_CHANGE = range(11, 17)
GAIN, GAIN_SAMPLES = range(17, 19)
SLOPES = slice(19, 19 + 9 * 5 * 5)
"""These sums are, for each of nine patches, the products of both sides' slopes and the error."""
COLOUR_MAP = slice(SLOPES.stop, SLOPES.stop + 16 * 7 * 7 * 7)
"""Each bin of the reference's colours has a count of blocks, and both sides' Y, U and V."""
_CHROMA_BINS = 128 + np.array([-40, -16, -5, 5, 16, 40])
_ROWS = 64
_PATCH, _REACH = 64, 8


def no_evidence() -> Evidence:
    return np.zeros(COLOUR_MAP.stop)


def is_due(frame: int) -> bool:
    """Return whether to inspect a frame. A short video needs more than its first, maybe black."""
    return frame % (24 if frame >= 24 else 6) == 0


def slope_products(found: Evidence) -> list[float]:
    """Return the sums of the reference's slopes squared, of the encode's, and of their product."""
    products = found[SLOPES].reshape(-1, 5, 5).sum(0)
    return [products[n : n + 2, m : m + 2].trace() for n, m in ((0, 0), (2, 2), (0, 2))]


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
        coarse = luma[:, :-3:2] + luma[:, 1:-2:2]
        found[COARSE + side] = np.square(np.diff(coarse, axis=1)).sum() / luma.size
        chroma = [_some_rows(frame.plane(n), depth) - 128 for n in (1, 2) if not format.luma_only]
        colours.append(np.stack(chroma) if chroma else np.zeros(1))
        found[COLOUR + side] = np.square(colours[side]).mean()
    found[COLOUR_ERROR] = np.square(colours[0] - colours[1]).mean()
    votes = list(_displacements(reference.plane(0), distorted.plane(0), depth))
    found[PATCHES], found[DISPLACED_PATCHES] = len(votes), sum(votes)
    found[SLOPES] = _slopes(reference.plane(0), distorted.plane(0), depth).ravel()
    found[COLOUR_MAP] = _colour_map(reference, distorted, format).ravel()
    return found


def _slopes(reference: Plane, distorted: Plane, depth: int) -> NDArray[np.float32]:
    """Return the products of both sides' slopes and the error, in each of nine patches.

    A displacement of less than a pixel makes the error follow the picture's slopes.
    """
    if (side := min(_PATCH, min(reference.shape) // 3)) <= 4:
        return np.zeros((9, 5, 5), np.float32)
    places = list(product(*([(n - side) * k // 10 for k in (1, 5, 9)] for n in reference.shape)))
    had, has = (
        np.array([plane[top : top + side, left : left + side] for top, left in places])
        / np.float32(2 ** (depth - 8))
        for plane in (reference, distorted)
    )
    slopes = (each for patches in (had, has) for each in np.gradient(patches, axis=(1, 2)))
    terms = np.stack([*slopes, has - had], axis=1).reshape(9, 5, -1)
    terms -= terms.mean(axis=2, keepdims=True)
    return np.asarray(terms @ terms.mT)


def _colour_map(reference: Frame, distorted: Frame, format: Format) -> Evidence:
    """Return the count of blocks and the sums of both sides' colours, by the reference's colour.

    Blocks average out the noise of compression, and bins average out what is left.
    """
    means = np.array(
        [_blocks(frame, n, format) for frame in (reference, distorted) for n in range(3)]
    )
    means = means[:, abs(means[0] - means[3]) < 48]  # such as under a logo
    bins = (means[0] // 16).clip(0, 15).astype(np.intp)
    for chroma in means[1:3]:
        bins = 7 * bins + np.searchsorted(_CHROMA_BINS, chroma)
    return np.array([np.bincount(bins, each, 16 * 7 * 7) for each in (None, *means)], float)


def _blocks(frame: Frame, index: int, format: Format) -> NDArray[np.float32]:
    """Return the means of about 2,000 blocks of 8x8 pixels, on the 8-bit scale."""
    geometry = format.geometry
    rows, columns = geometry.height // 8, geometry.width // 8
    chosen = slice(None, None, max(1, round((rows * columns / 2000) ** 0.5)))
    if index and format.luma_only:
        return np.full((rows, columns), 128, np.float32)[chosen, chosen].ravel()
    across, down = (8 >> shift for shift in (geometry.chroma_shift if index else (0, 0)))
    plane = frame.plane(index)[: rows * down, : columns * across]
    blocks = plane.reshape(rows, down, columns, across)[chosen, :, chosen]
    # NumPy is slow to reduce along short axes, except in einsum.
    samples = blocks.transpose(0, 2, 1, 3).astype(np.float32, order="C").reshape(-1, down * across)
    return np.asarray(np.einsum("ij->i", samples) / (down * across * 2 ** (geometry.depth - 8)))


def _displacements(reference: Plane, distorted: Plane, depth: int) -> Iterator[bool]:
    """Yield, for each patch with some texture, whether it fits far better a few pixels away."""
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
        gaps = np.concatenate([windows[_REACH], windows[:, _REACH]]).reshape(-1, patch.size)
        gaps -= patch.ravel()
        gaps -= gaps.mean(axis=1, keepdims=True)
        errors = np.einsum("ij,ij->i", gaps, gaps) / patch.size
        if errors.max() > 2 * errors.min() + 8:
            yield bool(errors[_REACH] > 1.5 * errors.min() + 2)


def _some_rows(plane: Plane, depth: int) -> NDArray[np.float32]:
    rows: NDArray[np.float32] = plane[:: (len(plane) // _ROWS) | 1].astype(np.float32)
    return rows / np.float32(2 ** (depth - 8))
