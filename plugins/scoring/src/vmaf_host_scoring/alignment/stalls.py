"""Where the encode holds a picture for longer than the reference does."""

import attrs
import numpy as np

from vmaf_host_media.api import least_hold
from vmaf_host_scoring.alignment.fit import NOISE_FLOOR
from vmaf_host_scoring.alignment.pairing import Pairing
from vmaf_host_scoring.alignment.sequence import SignatureSequence, paired_distances


@attrs.frozen
class Stall:
    """The reference frame that is held, when the encode shows it, and for how much too long."""

    frame: int
    time: float
    seconds: float


def find_stalls(
    reference: SignatureSequence, distorted: SignatureSequence, pairing: Pairing
) -> list[Stall]:
    """Return the encode's stalls, whether it repeats a picture or has a gap in its timestamps."""
    frames = np.flatnonzero(pairing.matched)
    if len(frames) < 2 or len(distorted) < 2:
        return []
    shown, firsts = np.unique(pairing.partners[frames], return_index=True)
    starts, times = (
        np.append(each.times, each.times[-1] + np.median(np.diff(each.times)))
        for each in (reference, distorted)
    )
    due = np.add.reduceat(np.diff(starts)[frames], firsts)
    least = least_hold(np.diff(times))
    stops = np.append(shown[1:], np.flatnonzero(pairing.positions < len(reference))[-1] + 1)
    found = []
    for n in np.flatnonzero(times[stops] - times[shown] - due > least):
        # Frames that show something else are an insert.
        run, frame = np.arange(shown[n], stops[n]), frames[firsts[n]]
        noise = paired_distances(reference, np.array([frame]), distorted, run[:1])[0]
        change = paired_distances(distorted, run, distorted, np.full_like(run, run[0]))
        stop = np.append(run[change > NOISE_FLOOR + 4 * noise], stops[n])[0]
        if (seconds := times[stop] - times[run[0]] - due[n]) > least:
            found.append(Stall(reference.first + int(frame), float(times[run[0]]), float(seconds)))
    return found
