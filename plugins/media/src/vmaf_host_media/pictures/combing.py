"""Telling interlaced pictures from progressive ones, whatever their flags say."""

from collections.abc import Sequence

import numpy as np

from vmaf_host_media.pictures.video import Plane

_STEP, _LEAST_SHARE = 7, 0.002
_SAMPLED_LINES = 160
_SMALL_LINES, _WHEN_SMALL = 240, 10
"""A picture of at most this many lines needs this many times the combing to count as combed.

No interlaced format is so small, and scaling down to it turns ordinary detail into stripes.
"""


def is_combed(luma: Plane, depth: int) -> bool:
    """Tell whether rows zigzag far more than columns do; noise and texture would make both."""
    if min(luma.shape) < 8:
        return False
    down = _zigzags(luma, depth)
    least = _LEAST_SHARE * (1 if len(luma) > _SMALL_LINES else _WHEN_SMALL)
    return down > least and down > 4 * _zigzags(luma.T, depth)


def field_order(lumas: Sequence[Plane]) -> str | None:
    """Return the field order of consecutive frames: "tff" or "bff".

    Return None if both fields show one moment, as with fine stripes.
    """
    frames = np.array([luma[: len(luma) // 2 * 2, ::4] for luma in lumas], np.float32)
    top, bottom = frames[:, ::2], frames[:, 1::2]
    # A frame's second field is close in time to the next frame's first.
    gaps = {"tff": abs(bottom[:-1] - top[1:]).sum(), "bff": abs(top[:-1] - bottom[1:]).sum()}
    near, far = sorted(gaps, key=gaps.__getitem__)
    return near if gaps[near] < 0.9 * gaps[far] else None


def _zigzags(luma: Plane, depth: int) -> float:
    lines = (luma[:, :: 1 + luma.shape[1] // _SAMPLED_LINES] >> depth - 8).astype(np.int16)
    steps = np.diff(lines, axis=0)
    rises, falls = steps > _STEP, steps < -_STEP
    turns = (rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:])
    return float((turns[:-2] & turns[1:-1] & turns[2:]).mean())
