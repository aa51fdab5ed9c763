"""Which frames a call is about, and how it wants them paired."""

import math

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_scoring.arguments import FrameRange, PairingOptions
from vmaf_host_scoring.media.conformed import Conformed
from vmaf_host_scoring.pipeline.pair import Pair

END = 2**31


@attrs.frozen(kw_only=True)
class Window:
    reference: range
    """The frames to score."""
    surveyed: range
    """Those and a margin, without which an edit at the edge could not be seen."""
    distorted: range
    mode: str
    """auto, index or time."""
    skipped: tuple[int, int]
    offset: int
    """The caller's own, which counts from the skipped frames."""
    seconds_apart: float
    reach: float
    """Seconds to search, either way."""

    @property
    def frames_apart(self) -> int:
        return self.skipped[0] - self.skipped[1] + self.offset

    @property
    def is_whole(self) -> bool:
        return self.reference == range(self.skipped[0], END)


def choose_window(pair: Pair, frames: FrameRange, pairing: PairingOptions) -> Window:
    reference, distorted = pair.reference, pair.distorted
    skipped = min(END, frames.frame_skip_ref or 0), min(END, frames.frame_skip_dist or 0)
    offset = max(-END, min(END, pairing.offset or 0))
    mode = pairing.align or ("index" if any(skipped) else "auto")
    if mode == "auto" and pairing.offset is not None:
        mode = "index" if have_one_rate(pair) else "time"
    if not reference.rate and (mode == "time" or pairing.start or pairing.end):
        raise ToolError(
            "invalid_arguments",
            "Times mean nothing for raw video without a frame rate",
            "Give fps in reference_raw, or count in frames.",
        )
    first = max(skipped[0], _frame_at(reference, pairing.start) if pairing.start else 0)
    stop = min(END, first + (frames.frame_cnt or END))
    if pairing.end is not None:
        stop = min(stop, _frame_at(reference, pairing.end))
    if stop <= first:
        raise nothing_to_score("The range holds no frame of the reference")
    window = Window(
        reference=range(first, stop),
        surveyed=range(first, stop),
        distorted=range(skipped[1], END),
        mode=mode,
        skipped=skipped,
        offset=offset,
        seconds_apart=_time_of(reference, skipped[0] + offset) - _time_of(distorted, skipped[1]),
        reach=pairing.max_offset,
    )
    return window if window.is_whole else _narrowed(window, pair)


def have_one_rate(pair: Pair) -> bool:
    return abs(pair.reference.frame_seconds / pair.distorted.frame_seconds - 1) < 0.01


def nothing_to_score(why: str) -> ToolError:
    return ToolError(
        "no_frames",
        why,
        "Check start, end, offset and the frame_skip arguments against probe_media.",
    )


def _narrowed(window: Window, pair: Pair) -> Window:
    """Read only as much of the distorted video as could match the reference's part."""
    ends = [window.reference.start, window.reference.stop]
    if window.mode == "auto":
        reach = math.ceil(window.reach / pair.reference.frame_seconds)
        ends = [max(window.skipped[0], ends[0] - reach), min(END, ends[1] + reach)]
    edges = [end - window.frames_apart for end in ends]
    margin = 0
    if window.mode != "index":
        times = (_time_of(pair.reference, end) - window.seconds_apart for end in ends)
        edges += [_frame_at(pair.distorted, time) for time in times]
        margin = 1 + (window.mode == "auto") * math.ceil(1 / pair.distorted.frame_seconds)
    first = max(window.skipped[1], min(edges) - margin)
    return attrs.evolve(
        window, surveyed=range(*ends), distorted=range(first, min(END, max(edges) + margin))
    )


def _frame_at(video: Conformed, seconds: float) -> int:
    """The first frame that is shown at or after a time."""
    return int(np.searchsorted(video.times(), seconds - video.frame_seconds / 20))


def _time_of(video: Conformed, frame: int) -> float:
    if frame > 0 and video.can_seek() and frame < len(times := video.times()):
        return float(times[frame])
    return frame * video.frame_seconds
