"""One pass over a video, read by several threads in step."""

import threading
from collections import deque

from vmaf_host_scoring.media.video import Frame, Frames

_MOST_AHEAD = 8


class Broadcast:
    def __init__(self, frames: Frames, listeners: int) -> None:
        self._frames = frames
        self._changed = threading.Condition()
        self._buffer: deque[Frame] = deque()
        self._first = 0
        self._positions = dict.fromkeys(range(listeners), 0)
        self._is_decoding = self._has_ended = False
        self._error: Exception | None = None
        self.listeners = [Listener(self, number) for number in range(listeners)]

    def next_for(self, listener: int) -> Frame | None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._can_go_on(listener))
                ahead = self._positions[listener] - self._first
                if ahead < len(self._buffer):
                    frame = self._buffer[ahead]
                    self._positions[listener] += 1
                    self._forget()
                    return frame
                if self._error:
                    raise self._error
                if self._has_ended:
                    return None
                self._is_decoding = True
            self._decode()

    def leave(self, listener: int) -> None:
        with self._changed:
            self._positions.pop(listener, None)
            self._forget()

    def _can_go_on(self, listener: int) -> bool:
        is_waiting = self._positions[listener] - self._first < len(self._buffer)
        has_room = not self._is_decoding and len(self._buffer) < _MOST_AHEAD
        return is_waiting or has_room or self._has_ended

    def _decode(self) -> None:
        frame = None
        try:
            frame = next(self._frames, None)
        except Exception as error:
            self._error = error
        with self._changed:
            self._buffer.extend([frame] if frame else [])
            self._is_decoding, self._has_ended = False, frame is None
            self._changed.notify_all()

    def _forget(self) -> None:
        while self._buffer and self._first < min(self._positions.values(), default=0):
            self._buffer.popleft()
            self._first += 1
        self._changed.notify_all()


class Listener:
    """Every listener must close, or the others will wait for it."""

    def __init__(self, broadcast: Broadcast, number: int) -> None:
        self._broadcast, self._number = broadcast, number
        self.is_open = True

    def frames(self) -> Frames:
        try:
            while frame := self._broadcast.next_for(self._number):
                yield frame
        finally:
            self.close()

    def close(self) -> None:
        self.is_open = False
        self._broadcast.leave(self._number)
