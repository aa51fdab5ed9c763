"""Frames on demand, for someone who steps back and forth."""

import threading
from collections import OrderedDict

from vmaf_host import ToolError
from vmaf_host_media.api import Conformed, Frame, Frames

_WORTH_A_SEEK = 120


class FrameCache:
    """One video's decoder, and the frames that it gave last. Any thread may ask it."""

    def __init__(self, side: Conformed, kept: int) -> None:
        self._side, self._kept, self._lock = side, kept, threading.Lock()
        self._recent: OrderedDict[int, Frame] = OrderedDict()
        self._frames: Frames | None = None
        self._next = 0

    def frame(self, number: int) -> Frame:
        with self._lock:
            if number not in self._recent:
                try:
                    self._decode_to(number)
                except BaseException:
                    self._stop()
                    raise
            self._recent.move_to_end(number)
            return self._recent[number]

    def close(self) -> None:
        with self._lock:
            self._stop()
            self._recent.clear()

    def _decode_to(self, number: int) -> None:
        is_far = number > self._next + _WORTH_A_SEEK and self._side.can_seek()
        if self._frames is None or number < self._next or is_far:
            self._stop()
            # Going back costs a decode from the last keyframe, so keep what the next steps need.
            is_stepping_back = number + 1 in self._recent
            self._next = max(0, number - (self._kept * 3 // 4 if is_stepping_back else 2))
            self._frames = self._side.frames(self._next)
        while self._next <= number:
            if (frame := next(self._frames, None)) is None:
                message = "A video lacks a frame of the report"
                raise ToolError("file_changed", message, "Score the pair again.")
            self._recent[self._next] = frame
            self._recent.move_to_end(self._next)
            self._next += 1
            if len(self._recent) > self._kept:
                self._recent.popitem(last=False)

    def _stop(self) -> None:
        if self._frames is not None:
            self._frames.close()
        self._frames = None
