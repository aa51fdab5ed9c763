"""Reading a video by frame number, mostly forwards."""

from collections import deque

from vmaf_host_scoring.media.broadcast import Listener
from vmaf_host_scoring.media.conformed import Conformed
from vmaf_host_scoring.media.video import Frame, Frames

_REMEMBERED = 6
_WORTH_A_SEEK = 300


class Cursor:
    def __init__(self, video: Conformed, shared: Listener | None = None) -> None:
        """`shared` serves the first pass, if that starts at the first frame."""
        self._shared = shared
        self._video = video
        self._frames: Frames | None = None
        self._next = 0
        self._recent: deque[Frame] = deque(maxlen=_REMEMBERED)

    def get(self, index: int) -> Frame | None:
        """None beyond the end."""
        is_behind = index < self._next - len(self._recent)
        is_far_ahead = index > self._next + _WORTH_A_SEEK and self._video.can_seek()
        if self._frames is None and index == 0 and self._shared and self._shared.is_open:
            self._frames = self._video.convert(self._shared.frames())
        elif self._frames is None or is_behind or is_far_ahead:
            self.close()
            self._frames, self._next = self._video.frames(index), index
        while self._next <= index:
            frame = next(self._frames, None)
            if frame is None:
                return None
            self._recent.append(frame)
            self._next += 1
        return self._recent[index - self._next]

    def close(self) -> None:
        if self._shared:
            self._shared.close()
        if self._frames is not None:
            self._frames.close()
        self._frames = None
        self._recent.clear()
