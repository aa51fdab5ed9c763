"""Where in time the warnings apply."""

import numpy as np

from vmaf_host_scoring.alignment.pairing import consecutive_runs
from vmaf_host_scoring.alignment.sequence import Positions
from vmaf_host_scoring.diagnose.pictures import wrong_pictures
from vmaf_host_scoring.run.comparison import Result, Sampling

Span = tuple[float, float]


def places_of(result: Result) -> dict[str, list[Span]]:
    """Return the spans of each warning by its code, in seconds of the reference.

    What only the encode has is on the encode's clock.
    """
    rows, pair, window = result.rows, result.comparison.pair, result.comparison.window
    step, own_step = pair.reference.frame_seconds, pair.distorted.frame_seconds

    def time_of(frame: int) -> float:
        return float(np.interp(frame, rows.reference, rows.time))

    def of_reference(frames: Positions) -> list[Span]:
        runs = consecutive_runs(frames) if frames.size else []
        return [(time_of(run[0]), time_of(run[-1]) + step) for run in runs]

    def of_encode(frames: Positions) -> list[Span]:
        runs = consecutive_runs(frames) if frames.size else []
        return [(float(run[0] * own_step), float((run[-1] + 1) * own_step)) for run in runs]

    damaged = np.unique(getattr(pair.distorted.video, "damaged_frames", [])).astype(np.intp)
    found = {"decode_errors": of_encode(damaged)}
    if pair.has_reference and not isinstance(result.method, Sampling):
        pairing, first = result.method[0], window.reference.start
        count, shown = len(pairing.matched), np.arange(len(pairing.positions))
        found |= {
            "wrong_pictures": of_reference(wrong_pictures(result)),
            "stall": [(time_of(s.frame), time_of(s.frame) + s.seconds) for s in result.stalls],
            "dropped_frames": of_reference(pairing.dropped + first),
            "duplicated_frames": of_encode(pairing.duplicated + window.distorted.start),
            "frame_offset": of_reference(np.arange(pairing.body.start) + first)
            or of_encode(shown[pairing.positions < 0]),
            "length_mismatch": of_reference(np.arange(pairing.body.stop, count) + first)
            or of_encode(shown[pairing.positions >= count]),
        }
    return {code: sorted(spans) for code, spans in found.items() if spans}
