"""Feeding frames to the kernels, on several threads."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.adm import Adm
from vmaf_host_kernels.cambi import Cambi
from vmaf_host_kernels.kernel import Call, Kernel, Kernels
from vmaf_host_kernels.motion import MotionKernel
from vmaf_host_kernels.psnr import Psnr
from vmaf_host_kernels.ssim import MultiScaleSsim, Ssim
from vmaf_host_kernels.vif import Vif
from vmaf_host_kernels.workers import Workers, planes_of
from vmaf_host_media.api import Frame, Plane
from vmaf_host_scoring.api import Extraction, Format, FrameTable

KERNELS: dict[str, type[Kernel]] = {
    "adm": Adm,
    "cambi": Cambi,
    "float_ms_ssim": MultiScaleSsim,
    "float_ssim": Ssim,
    "motion": MotionKernel,
    "psnr": Psnr,
    "vif": Vif,
}
"""Each feature that the C code computes has its kernel here, by name."""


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
        self._extractions, self._format = extractions, format
        self._kernels = {
            name: kind(alike, format.geometry)
            for name, kind in KERNELS.items()
            if (alike := [each for each in extractions if each.name == name])
        }
        self._encodes = [_EncodeSums() for _ in range(encodes)]
        self._components = max((each.components for each in self._kernels.values()), key=len)
        self._workers = Workers(library, format.geometry, encodes, threads)
        self._reference: tuple[Frame, list[Plane]] | None = None

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        shown = [pair for pair in zip(self._encodes, distorted, strict=True) if pair[1]]
        first = reference or next(filter(None, distorted), None)
        if not first:
            return
        if not self._reference or self._reference[0] is not first:
            self._reference = first, self._planes(first)
        step = self._format.step
        scored = [(each, frame) for each, frame in shown if frame and each.frames % step == 0]
        frames = [self._reference[1], *(self._planes(frame) for _, frame in scored)]
        tasks = []
        for kernel in self._kernels.values():
            if isinstance(kernel, MotionKernel):
                tasks += self._motion_tasks(kernel, frames[0][0], [each for each, _ in shown])
            elif scored:
                planes = [frame[index] for frame in frames for index in kernel.components]
                tasks.append(_KernelTask(kernel, planes, [[each] for each, _ in scored]))
        for each, _ in shown:
            each.frames += 1
        self._workers.submit(partial(_measure, tasks), partial(_keep, tasks))

    def finish(self) -> list[FrameTable]:
        self._workers.finish()
        return [self._table(each) if each.frames else FrameTable({}) for each in self._encodes]

    def close(self) -> None:
        self._workers.close()

    def _planes(self, frame: Frame) -> list[Plane]:
        return planes_of(frame, self._components, self._format.geometry)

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


def _measure(tasks: list[_KernelTask], call: Call) -> list[NDArray[Any]]:
    return [task.kernel.measure(call, task.planes) for task in tasks]


def _keep(tasks: list[_KernelTask], sums: list[NDArray[Any]]) -> None:
    for task, rows in zip(tasks, sums, strict=True):
        for takers, row in zip(task.takers, rows, strict=True):
            for each in takers:
                each.sums.setdefault(task.kernel, []).append(row)
