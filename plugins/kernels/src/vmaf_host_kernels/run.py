"""Feeding frames to the kernels, on several threads."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.adm import Adm
from vmaf_host_kernels.cambi import Cambi
from vmaf_host_kernels.kernel import Kernel, Kernels
from vmaf_host_kernels.motion import MotionKernel
from vmaf_host_kernels.vif import Vif
from vmaf_host_media.api import Frame, Plane
from vmaf_host_scoring.api import Extraction, Format, FrameTable

KERNELS: dict[str, type[Kernel]] = {"adm": Adm, "cambi": Cambi, "motion": MotionKernel, "vif": Vif}
_BYTES_IN_FLIGHT, _BYTES_AHEAD = 1 << 30, 40 << 20


@attrs.define
class _EncodeSums:
    """The frame count and the sums so far of one encode."""

    frames: int = 0
    references: tuple[Plane, ...] = ()
    """Motion keeps the reference's recent luma planes here, the latest first."""
    sums: dict[Kernel, list[NDArray[Any]]] = attrs.field(factory=dict)


@attrs.frozen
class _KernelTask:
    """One kernel on one frame. Each of its rows of sums is for a list of encodes."""

    kernel: Kernel
    planes: Sequence[Plane]
    takers: list[list[_EncodeSums]]


class NativeRun:
    """A run of the kernels.

    Each frame is one piece of work for all encodes and kernels, so its samples stay cached.
    """

    def __init__(
        self,
        library: Kernels,
        extractions: Sequence[Extraction],
        format: Format,
        encodes: int,
        threads: int,
    ) -> None:
        self._library, self._extractions, self._format = library, extractions, format
        self._kernels = {
            name: kind(alike, format.geometry)
            for name, kind in KERNELS.items()
            if (alike := [each for each in extractions if each.name == name])
        }
        self._encodes = [_EncodeSums() for _ in range(encodes)]
        size = format.geometry.frame_bytes * (1 + encodes)
        threads = max(1, min(threads, _BYTES_IN_FLIGHT // size))
        # Threads that end together would all wait for the next frame to be read.
        self._in_flight = threads + min(threads, _BYTES_AHEAD // size)
        self._pool, self._local = ThreadPoolExecutor(threads), threading.local()
        self._running: deque[tuple[list[_KernelTask], Future[list[NDArray[Any]]]]] = deque()
        self._reference: tuple[Frame, Plane] | None = None

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        shown = [pair for pair in zip(self._encodes, distorted, strict=True) if pair[1]]
        first = reference or next(filter(None, distorted), None)
        if not first:
            return
        if not self._reference or self._reference[0] is not first:
            self._reference = first, self._luma(first)
        luma, step = self._reference[1], self._format.step
        scored = [(each, frame) for each, frame in shown if frame and each.frames % step == 0]
        planes = [luma, *(self._luma(frame) for _, frame in scored)]
        tasks = []
        for kernel in self._kernels.values():
            if isinstance(kernel, MotionKernel):
                tasks += self._motion_tasks(kernel, luma, [each for each, _ in shown])
            elif scored:
                tasks.append(_KernelTask(kernel, planes, [[each] for each, _ in scored]))
        for each, _ in shown:
            each.frames += 1
        self._running.append((tasks, self._pool.submit(self._work, tasks)))
        self._collect(self._in_flight)

    def finish(self) -> list[FrameTable]:
        self._collect(0)
        self._library.drain()
        return [self._table(each) if each.frames else FrameTable({}) for each in self._encodes]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._library.release()

    def _luma(self, frame: Frame) -> Plane:
        plane, geometry = frame.plane(0), self._format.geometry
        if (plane.shape, plane.dtype) != (geometry.shape(0), geometry.dtype):
            raise ValueError("a frame does not have the run's size")
        is_in_rows = plane.strides[1] == plane.itemsize and plane.flags.aligned
        return plane if is_in_rows else plane.copy()

    def _motion_tasks(
        self, kernel: MotionKernel, luma: Plane, encodes: list[_EncodeSums]
    ) -> list[_KernelTask]:
        """Return the motion tasks. Encodes that were fed the same reference frames share one."""
        tasks: dict[tuple[int, ...], _KernelTask] = {}
        for each in encodes:
            history = luma, *each.references
            each.references = history[: kernel.farthest]
            planes = history if kernel.is_needed(each.frames, self._format.step) else ()
            task = tasks.setdefault(tuple(map(id, planes)), _KernelTask(kernel, planes, [[]]))
            task.takers[0].append(each)
        return list(tasks.values())

    def _work(self, tasks: list[_KernelTask]) -> list[NDArray[Any]]:
        if not hasattr(self._local, "call"):
            self._local.call = self._library.caller(self._format.geometry)
        return [task.kernel.measure(self._local.call, task.planes) for task in tasks]

    def _collect(self, most_left: int) -> None:
        while len(self._running) > most_left:
            tasks, future = self._running.popleft()
            for task, rows in zip(tasks, future.result(), strict=True):
                for takers, row in zip(task.takers, rows, strict=True):
                    for each in takers:
                        each.sums.setdefault(task.kernel, []).append(row)

    def _table(self, encode: _EncodeSums) -> FrameTable:
        table = FrameTable({})
        taken = slice(None, None, self._format.step)
        for place, extraction in enumerate(self._extractions):
            kernel = self._kernels[extraction.name]
            which = sum(each.name == extraction.name for each in self._extractions[:place])
            for stem, scores in kernel.scores(np.array(encode.sums[kernel]), which).items():
                column = table.columns[stem + extraction.suffix] = np.full(encode.frames, np.nan)
                column[taken] = scores[taken] if isinstance(kernel, MotionKernel) else scores
        return table
