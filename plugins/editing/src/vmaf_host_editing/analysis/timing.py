"""When a source's frames are shown, and the constant rate that loses none of them."""

from fractions import Fraction

import attrs
import numpy as np

from vmaf_host_editing.media.sound import LEAST_JUMP
from vmaf_host_media.api import ASSUMED_RATE, Video

_HIGHEST_RATE = 120


@attrs.frozen
class Timing:
    times: list[float]
    """Of each frame, and then of the end."""
    rate: Fraction
    restarts: list[float]
    longest_hold: float
    """0 unless the rate varies."""


def read_timing(video: Video, count: int, nominal: Fraction | None) -> Timing:
    """`count` frames have been decoded; the packets may promise more."""
    if video.can_seek() and len(video.times()) == count:
        times, restarts = video.times(), []
    else:
        times, stamps = np.array([(f.time, f.as_av().time or 0) for f in video.frames()]).T
        shifts = (times - stamps) - (times[0] - stamps[0])
        restarts = shifts[1:][(np.diff(stamps) < -LEAST_JUMP) & (stamps[1:] != 0)].tolist()
    rate, steps = video.info.rate or ASSUMED_RATE, np.diff(times)
    varies = bool((abs(steps * float(rate) - 1) > 0.3).any())
    if varies and (fastest := 1 / np.percentile(steps, 10, method="lower")) > 1.1 * rate:
        is_nominal = nominal and 0.9 * fastest < nominal <= _HIGHEST_RATE
        rate = (
            nominal if nominal and is_nominal else Fraction(min(_HIGHEST_RATE, round(fastest)) or 1)
        )
    ends = [*times.tolist(), float(times[-1] + 1 / rate)]
    return Timing(ends, rate, restarts, float(steps.max()) if varies else 0)
