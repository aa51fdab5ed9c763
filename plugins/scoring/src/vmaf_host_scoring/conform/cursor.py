"""Reading a video by frame number, mostly forwards."""

from collections import deque
from collections.abc import Callable

from vmaf_host_media.api import Frame, Frames

_WORTH_A_SEEK = 300


class Cursor:
    """A place in the frames that `read(first)` gives, which remembers the last few."""

    def __init__(
        self, read: Callable[[int], Frames], can_seek: Callable[[], bool], remembered: int = 1
    ) -> None:
        self._read, self._can_seek = read, can_seek
        self._frames: Frames | None = None
        self._next = 0
        self._recent: deque[Frame] = deque(maxlen=remembered)

    def get(self, index: int) -> Frame | None:
        """Return the frame at an index, or None beyond the end."""
        is_behind = index < self._next - len(self._recent)
        is_far_ahead = index > self._next + _WORTH_A_SEEK and self._can_seek()
        if self._frames is None or is_behind or is_far_ahead:
            self.close()
            self._frames, self._next = self._read(index), index
        while self._next <= index:
            if len(self._recent) == self._recent.maxlen != 1:
                self._recent.popleft()  # now, so that the decoder can use its memory again
            frame = next(self._frames, None)
            if frame is None:
                return None
            self._recent.append(frame)
            self._next += 1
        return self._recent[index - self._next]

    def frames(self, first: int) -> Frames:
        """Yield the frames from `first` on. Iterators that keep in step share one decoding."""
        while frame := self.get(first):
            yield frame
            first += 1

    def close(self) -> None:
        if self._frames is not None:
            self._frames.close()
        self._frames = None
        self._recent.clear()
