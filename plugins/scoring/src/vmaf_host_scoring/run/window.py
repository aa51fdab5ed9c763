"""Which frames a call is about, and how it wants them paired."""

import math

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Conformed
from vmaf_host_scoring.arguments import FrameRange, PairingOptions
from vmaf_host_scoring.conform.pair import Pair

END = 2**31


@attrs.frozen(kw_only=True)
class FrameWindow:
    """The frames of each video that a call reads."""

    reference: range
    """These frames of the reference are scored."""
    surveyed: range
    """The scored frames are surveyed with a margin, so that an edit at their edge can be seen."""
    distorted: range
    mode: str
    """The mode of pairing is auto, index or time."""
    skipped: tuple[int, int]
    offset: int
    """The caller gave this offset in frames, which counts from the skipped frames."""
    time_offset: float
    reach: float
    """The search reaches this many seconds either way."""

    @property
    def frame_offset(self) -> int:
        return self.skipped[0] - self.skipped[1] + self.offset

    @property
    def is_whole(self) -> bool:
        return self.reference == range(self.skipped[0], END)


def choose_window(pair: Pair, frames: FrameRange, pairing: PairingOptions) -> FrameWindow:
    reference, distorted = pair.reference, pair.distorted
    skipped = min(END, frames.frame_skip_ref or 0), min(END, frames.frame_skip_dist or 0)
    offset = max(-END, min(END, pairing.offset or 0))
    mode = pairing.align or ("index" if any(skipped) else "auto")
    if mode == "auto" and pairing.offset is not None:
        mode = "index" if pair.has_one_rate else "time"
    if not reference.rate and (mode == "time" or pairing.start or pairing.end):
        raise ToolError(
            "invalid_arguments",
            "Times mean nothing for raw video without a frame rate",
            "Give the raw video's frame rate.",
            {"reference_raw": "Give `fps` with the geometry in reference_raw."},
        )
    first = max(skipped[0], _frame_at(reference, pairing.start) if pairing.start else 0)
    stop = min(END, first + (frames.frame_cnt or END))
    if pairing.end is not None:
        stop = min(stop, _frame_at(reference, pairing.end))
    if stop <= first:
        raise nothing_to_score("The range holds no frame of the reference")
    window = FrameWindow(
        reference=range(first, stop),
        surveyed=range(first, stop),
        distorted=range(skipped[1], END),
        mode=mode,
        skipped=skipped,
        offset=offset,
        time_offset=_time_of(reference, skipped[0] + offset) - _time_of(distorted, skipped[1]),
        reach=pairing.max_offset,
    )
    return window if window.is_whole else _narrowed(window, pair)


def nothing_to_score(why: str) -> ToolError:
    advice = {"start end": "Check `start` and `end`.", "offset": "Check `offset`."}
    advice["frame_skip_ref"] = "Check frame_skip_ref and frame_skip_dist."
    return ToolError("no_frames", why, "probe_media gives each video's length.", advice)


def _narrowed(window: FrameWindow, pair: Pair) -> FrameWindow:
    """Read only as much of the distorted video as could match the reference's part."""
    ends = [window.reference.start, window.reference.stop]
    if window.mode == "auto":
        reach = math.ceil(window.reach / pair.reference.frame_seconds)
        ends = [max(window.skipped[0], ends[0] - reach), min(END, ends[1] + reach)]
    edges = [end - window.frame_offset for end in ends]
    margin = 0
    if window.mode != "index":
        times = (_time_of(pair.reference, end) - window.time_offset for end in ends)
        edges += [_frame_at(pair.distorted, time) for time in times]
        margin = 1
        if window.mode == "auto":
            margin += math.ceil(1 / pair.distorted.frame_seconds)
    first = max(window.skipped[1], min(edges) - margin)
    return attrs.evolve(
        window, surveyed=range(*ends), distorted=range(first, min(END, max(edges) + margin))
    )


def _frame_at(video: Conformed, seconds: float) -> int:
    """Return the first frame that is shown at or after a time in seconds."""
    return int(np.searchsorted(video.times(), seconds - video.frame_seconds / 20))


def _time_of(video: Conformed, frame: int) -> float:
    if frame > 0 and video.can_seek() and frame < len(times := video.times()):
        return float(times[frame])
    return frame * video.frame_seconds
