"""Finding freezes, which shift nothing after them and so are too cheap for the path."""

import numpy as np

from vmaf_host_scoring.alignment.fit import FAITHFUL, FOLLOWS, NOISE_FLOOR, paired_motion
from vmaf_host_scoring.alignment.pairing import consecutive_runs
from vmaf_host_scoring.alignment.sequence import Positions, SignatureSequence, paired_distances

_STOPPED = 8
"""A frozen frame moves at least this many times less than the reference does."""
_CERTAIN_RATIO, _LIKELY_RATIO = 25, 3
_AROUND = 8


def with_freezes(
    reference: SignatureSequence, distorted: SignatureSequence, positions: Positions
) -> Positions:
    frames = np.flatnonzero((positions[:-1] >= 0) & (positions[1:] < len(reference))) + 1
    own_motion = paired_distances(distorted, frames, distorted, frames - 1)
    true_motion = paired_distances(reference, positions[frames], reference, positions[frames - 1])
    stopped = frames[own_motion * _STOPPED + NOISE_FLOOR < true_motion]
    result, done = positions.copy(), 0
    for run in consecutive_runs(stopped):
        if run[0] < done:
            continue
        # Compression smears a freeze's last frames towards what follows, so they can seem to move.
        reach = np.arange(run[0], min(run[-1] + _AROUND, frames[-1]) + 1)
        frozen = positions[run[0] - 1]
        held = paired_distances(reference, np.full(len(reach), frozen), distorted, reach)
        ratios = paired_distances(reference, positions[reach], distorted, reach)
        ratios /= held + NOISE_FLOOR
        goes_on = (ratios > _LIKELY_RATIO) | (reach <= run[-1])
        length = int(np.append(goes_on, False).argmin())
        start, stop, ratio = int(run[0]), int(run[0]) + length, ratios[:length].max()
        contrast = np.square(distorted.vectors(start, start + 1)).sum()
        if ratio < _LIKELY_RATIO or held[:length].max() >= FAITHFUL * contrast:
            continue
        # An encoder also skips frames, when the motion is not far above its own noise.
        around = np.r_[start - _AROUND : start, stop + 1 : stop + 1 + _AROUND]
        around = around[(around >= frames[0]) & (around <= frames[-1])]
        motion = paired_motion(reference, positions[around], distorted, around)
        is_exact = held[:length].max() < 10 * NOISE_FLOOR
        is_lively = around.size and np.median(motion) > FOLLOWS
        if (ratio > _CERTAIN_RATIO and (is_exact or motion.max(initial=0) > FOLLOWS)) or is_lively:
            result[start:stop], done = frozen, stop
    return result
