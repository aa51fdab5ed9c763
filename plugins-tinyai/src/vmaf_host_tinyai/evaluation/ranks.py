"""Ranks, and Kendall's correlation, for tables of millions of rows."""

import math

import numpy as np
from numpy.typing import NDArray

from vmaf_host_tinyai.models.model import Floats

_Levels = NDArray[np.int64]


def ranks(values: Floats) -> Floats:
    """Return each value's rank, from 1. Equal values share the mean of theirs."""
    _, levels, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - (counts - 1) / 2)[levels])


def kendall(first: Floats, second: Floats) -> float:
    """Return Kendall's tau-b, which allows for ties, or NaN if one side is all ties."""
    one, other = (np.unique(each, return_inverse=True)[1] for each in (first, second))
    both = np.sort(one * len(one) + other)
    pairs, ties = math.comb(len(one), 2), (_tied_pairs(one), _tied_pairs(other))
    untied = pairs - sum(ties) + _tied_pairs(both)
    scale = math.sqrt((pairs - ties[0]) * (pairs - ties[1]))
    return (untied - 2 * _inversions(both % len(one))) / scale if scale else math.nan


def _tied_pairs(levels: _Levels) -> int:
    counts = np.unique(levels, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2


def _inversions(levels: _Levels) -> int:
    """Count the pairs that are in falling order, by a merge sort."""
    places, total, length = np.arange(len(levels)), 0, 1
    while length < len(levels):
        is_later = places & length > 0
        # One sort merges each two neighbouring runs. A later value moves up past those above it.
        keys = np.sort((places // (2 * length) * len(levels) + levels) * 2 + is_later)
        total += int(places @ is_later - places @ (keys & 1))
        levels, length = (keys >> 1) % len(levels), 2 * length
    return total
