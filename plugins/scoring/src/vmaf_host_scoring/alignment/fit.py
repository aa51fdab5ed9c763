"""How well each distorted frame fits each reference frame near it, by two witnesses.

Likeness is the log of how much worse a match is than the frame's best one, less a dead zone, so
it counts in units of the encode's own noise. Motion is how well the change since the frame before
correlates with the reference's. Compression error persists from frame to frame and so cancels in
that change, which lets motion tell frames apart that likeness cannot.
"""

import math

import attrs
import numpy as np

from vmaf_host_media.api import Vectors, distances
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence

NOISE_FLOOR = 2e-6
DEAD_ZONE = math.log(2.2)
"""A starved encoder trails its source, and can fit an earlier frame twice as well."""
FAITHFUL = 0.02
"""A repeat within this distance is a freeze, and not an encoder that has run out of bits."""
MOTION_WEIGHT = 4.0
FOLLOWS = 0.9
"""An encode that follows its source from frame to frame agrees this well in motion."""
INSERT_PRICE = 3.0
_RECOGNISABLE = 0.15
_MOST_EVIDENCE, _MOST_CORRELATION = 6.0, 0.98
_REPEAT_PRICE, _OUTSIDE_PRICE = 0.4, 0.25
_FAINT = 0.3
"""Likeness has this weight within the dead zone, where motion is there to check it."""


@attrs.frozen
class Fit:
    """Tables of costs, with a row for each distorted frame and a column for each shift."""

    advancing: Vectors
    """A frame costs this much if it follows on from the one before."""
    still: Vectors
    """A frame costs this much if it is repeated or inserted at that shift."""
    motion: Vectors
    """Motion speaks this much in favour of a shift, which is already taken off `advancing`."""
    is_foreign: Vectors
    """A frame has 1 here if it is nothing that the reference shows."""


def fit(
    reference: SignatureSequence,
    distorted: SignatureSequence,
    start: int,
    wanted: Positions,
    weight: float,
    stall: float,
) -> Fit:
    """Price the distorted frames from `start` on against the reference frames in `wanted`.

    `stall` is the price of standing still on a frame that is not a repeat.
    """
    clipped = wanted.clip(0, len(reference) - 1)
    outside = wanted != clipped
    low = int(clipped.min())
    # Each side begins a frame early, for its change into the first.
    frames, others = (
        track.pick(np.arange(first - 1, stop).clip(0))
        for track, first, stop in (
            (distorted, start, start + len(wanted)),
            (reference, low, int(clipped.max()) + 1),
        )
    )
    table = distances(frames, others) + NOISE_FLOOR
    moved, expected = (_lengths(np.diff(each, axis=0)) for each in (frames, others))
    # The products of the changes follow from the distances.
    products = np.diff(np.diff(table, axis=0), axis=1) / -2
    frames, table, moved = frames[1:], table[1:, 1:], moved[:, None]
    best, motion = table.min(axis=1, keepdims=True), np.zeros(wanted.shape)
    if weight:
        products = np.take_along_axis(products, clipped - low, axis=1)
        motion = weight * agreement(products, moved, expected[clipped - low]) * ~outside
    # A blank frame fits every other blank one, which says nothing.
    is_known = best < _RECOGNISABLE * _lengths(frames)[:, None]
    unlike = np.log(np.take_along_axis(table, clipped - low, axis=1) / best)
    faint = (_FAINT if weight else 0.0) * unlike.clip(max=DEAD_ZONE)
    unlike = faint + (unlike.clip(max=_MOST_EVIDENCE) - DEAD_ZONE).clip(0)
    # A frame with a sharp best match belongs to the reference; one without may lie outside it.
    at = (table.argmin(axis=1)[:, None] + (-2, 2)).clip(0, table.shape[1] - 1)
    beside = np.take_along_axis(table, at, axis=1).min(axis=1, keepdims=True)
    away = _OUTSIDE_PRICE + np.log(beside / best).clip(0, _MOST_EVIDENCE / 2)
    costs = np.where(outside, away, unlike)
    is_repeat = (moved < best / 2) & (best < FAITHFUL)
    still = np.minimum(costs + np.where(is_repeat, _REPEAT_PRICE, stall), 1.5 * INSERT_PRICE)
    if weight:  # what comes before the first frame is a lead-in, however alike it looks
        still[wanted <= 0] = _MOST_EVIDENCE
    return Fit(
        (costs - motion) * is_known, still * is_known, motion * is_known, 1.0 - is_known[:, 0]
    )


def paired_motion(
    reference: SignatureSequence,
    positions: Positions,
    distorted: SignatureSequence,
    frames: Positions,
) -> Vectors:
    """Return how well the change into each frame agrees with the change into its position."""
    result, inside = np.zeros(len(frames)), positions.clip(0, len(reference) - 1)
    for start in range(0, len(frames), 256):
        part = slice(start, start + 256)
        first, second = (
            track.pick(at) - track.pick((at - 1).clip(0))
            for track, at in ((reference, inside[part]), (distorted, frames[part]))
        )
        result[part] = agreement((first * second).sum(axis=1), _lengths(first), _lengths(second))
    return np.where(inside == positions, result, 0)


def _lengths(vectors: Vectors) -> Vectors:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))


def agreement(products: Vectors, first: Vectors, second: Vectors) -> Vectors:
    """Return Fisher's transform of the correlation, whose noise is alike at every level."""
    floor = NOISE_FLOOR / 20
    correlation = products / np.sqrt((first + floor) * (second + floor))
    return np.asarray(np.arctanh(correlation.clip(0, _MOST_CORRELATION)))
