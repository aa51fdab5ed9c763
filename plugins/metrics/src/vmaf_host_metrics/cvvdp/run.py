"""Feeding one encode's frames to the ColorVideoVDP kernel, a few at a time, on several threads."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from vmaf_host_media.api import Frame
from vmaf_host_metrics.cvvdp.kernel import CvvdpKernel, Pair
from vmaf_host_scoring.api import Format, FrameTable

_MOST_AT_ONCE, _BYTES_FOR_A_THREAD, _BYTES_IN_FLIGHT = 8, 100 << 20, 2 << 30


class CvvdpRun:
    """One encode's run, which holds only the frames that its filters and its threads still need."""

    def __init__(self, kernel: CvvdpKernel, format: Format, threads: int) -> None:
        self._kernel, self._lights, self._step = kernel, format.lights(), format.step
        size = 2 * format.geometry.frame_bytes
        self._at_once = min(max(_BYTES_FOR_A_THREAD // size, 1), _MOST_AT_ONCE)
        frames_of_a_task = max(self._at_once, min(self._step, kernel.taps))
        self._threads = max(1, min(threads, _BYTES_IN_FLIGHT // (size * frames_of_a_task)))
        self._pool = ThreadPoolExecutor(self._threads)
        self._recent: deque[Pair] = deque(maxlen=kernel.taps + self._at_once)
        self._scores: list[float] = []
        self._waiting: list[int] = []
        self._running: deque[tuple[list[int], Future[list[float]]]] = deque()

    def feed(self, reference: Frame, distorted: Frame) -> None:
        number, sides = len(self._scores), zip(self._lights, (reference, distorted), strict=True)
        self._recent.append([light.planes(frame)[:3] for light, frame in sides])
        self._scores.append(math.nan)
        if number % self._step == 0:
            self._waiting.append(number)
            # The first frame waits, since it is a still picture if no other follows.
            if number and number + self._step - self._waiting[0] >= self._at_once:
                self._submit()
        elif self._waiting == [0] and self._step >= self._at_once:
            self._submit()

    def finish(self) -> FrameTable:
        if len(self._scores) == 1:
            self._scores = self._kernel(self._recent, [0], is_still=True)
        elif self._waiting:
            self._submit()
        self._collect(0)
        return FrameTable({"cvvdp": np.array(self._scores)})

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _submit(self) -> None:
        numbers, self._waiting = self._waiting, []
        oldest = len(self._scores) - len(self._recent)
        first = max(0, numbers[0] - self._kernel.taps + 1)
        pairs = list(self._recent)[first - oldest : numbers[-1] - oldest + 1]
        work = self._pool.submit(self._kernel, pairs, [each - first for each in numbers])
        self._running.append((numbers, work))
        self._collect(self._threads)

    def _collect(self, most_left: int) -> None:
        while len(self._running) > most_left:
            numbers, work = self._running.popleft()
            for number, score in zip(numbers, work.result(), strict=True):
                self._scores[number] = score
