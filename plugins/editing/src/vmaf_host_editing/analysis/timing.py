"""When a source's frames are shown, and the constant rate that loses none of them."""

from fractions import Fraction

import attrs
import numpy as np

from vmaf_host_media.api import ASSUMED_RATE, Video, last_hold

_HIGHEST_RATE = 120


@attrs.frozen
class FrameTiming:
    times: list[float]
    """The times are the second at which each frame starts, and then at which the last ends."""
    rate: Fraction
    longest_hold: float
    """The longest hold is the most seconds that one frame shows, or 0 unless the rate varies."""


def read_timing(video: Video, count: int, nominal: Fraction | None) -> FrameTiming:
    """Return the timing of a video's `count` decoded frames. Its packets may promise more."""
    times = video.times()
    if len(times) != count:
        times = np.array([frame.time for frame in video.frames()])
    rate = video.info.rate or ASSUMED_RATE
    steps = np.diff(times)
    varies = bool((abs(steps * float(rate) - 1) > 0.3).any())
    if varies and (fastest := 1 / np.percentile(steps, 10, method="lower")) > 1.1 * rate:
        if nominal and 0.9 * fastest < nominal <= _HIGHEST_RATE:
            rate = nominal
        else:
            rate = Fraction(min(_HIGHEST_RATE, round(fastest)) or 1)
    ends = [*times.tolist(), float(times[-1] + (last_hold(video) or 1 / rate))]
    return FrameTiming(ends, rate, float(steps.max()) if varies else 0)
