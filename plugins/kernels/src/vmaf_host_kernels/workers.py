"""The threads that run kernels on a video's frames."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from vmaf_host_kernels.kernel import Call, Kernels
from vmaf_host_media.api import Frame, Geometry, Plane

_BYTES_IN_FLIGHT, _BYTES_AHEAD = 1 << 30, 40 << 20


class Workers:
    """Threads that each take one frame's work, and hand back the results in the frames' order."""

    def __init__(self, library: Kernels, geometry: Geometry, encodes: int, threads: int) -> None:
        self._library, self._geometry = library, geometry
        size = geometry.frame_bytes * (1 + encodes)
        threads = max(1, min(threads, _BYTES_IN_FLIGHT // size))
        # Threads that end together would all wait for the next frame to be read.
        self._in_flight = threads + min(threads, _BYTES_AHEAD // size)
        self._pool, self._local = ThreadPoolExecutor(threads), threading.local()
        self._running: deque[tuple[Future[Any], Callable[[Any], None]]] = deque()

    def submit(self, work: Callable[[Call], Any], keep: Callable[[Any], None]) -> None:
        """Do the work on some thread. A later call on this thread gives its result to `keep`."""
        self._running.append((self._pool.submit(self._run, work), keep))
        self._collect(self._in_flight)

    def finish(self) -> None:
        self._collect(0)
        self._library.drain()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._library.release()

    def _run(self, work: Callable[[Call], Any]) -> Any:
        if not hasattr(self._local, "call"):
            self._local.call = self._library.caller(self._geometry)
        return work(self._local.call)

    def _collect(self, most_left: int) -> None:
        while len(self._running) > most_left:
            future, keep = self._running.popleft()
            keep(future.result())


def planes_of(frame: Frame, components: Sequence[int], geometry: Geometry) -> list[Plane]:
    """Return some of a frame's planes, laid out as the kernels need them."""
    planes = []
    for index in components:
        plane = frame.plane(index)
        if (plane.shape, plane.dtype) != (geometry.shape(index), geometry.dtype):
            raise ValueError("a frame does not have the run's size")
        is_in_rows = plane.strides[1] == plane.itemsize and plane.flags.aligned
        planes.append(plane if is_in_rows else plane.copy())
    return planes
