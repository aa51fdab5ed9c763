"""The shaders as one run's kernels, each checked against the CPU's on its first frame."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_gpu.device import shared_device
from vmaf_host_gpu.queue import Queue
from vmaf_host_kernels.api import Call, Kernels
from vmaf_host_media.api import Geometry, Plane

# Without doubles, a rare pixel's logarithm is a step off. All else is equal.
_KEPT_STEPS, _KEPT_SHARE = 8, 1e-7
_CALLS_BEFORE_THE_CHECK = 200  # by when the CPU is done, so that the GPU need not wait


class Shaders(Kernels):
    """The GPU's kernels, checked so that a driver's fault ends the run and gives no score."""

    def __init__(self, cpu: Kernels) -> None:
        self._cpu, self._device = cpu, shared_device()
        self.name = self._device.name
        self._queue: Queue | None = None
        self._checked: set[str] = set()
        self._checks: list[tuple[str, NDArray[Any], Future[NDArray[Any]]]] = []
        self._cpu_pool = ThreadPoolExecutor(3)
        self._calls = 0

    def caller(self, geometry: Geometry) -> Call:
        with self._device.failing():
            queue = self._queue = Queue(self._device, geometry)

        def call(
            kernel: str, planes: Sequence[Plane], options: NDArray[Any], sums: NDArray[Any]
        ) -> None:
            if kernel not in self._checked:
                self._checked.add(kernel)
                cpu_sums = np.zeros_like(sums[:1])
                work = self._cpu_pool.submit(
                    self._on_cpu, geometry, kernel, planes[:2], options, cpu_sums
                )
                self._checks.append((kernel, sums[:1], work))
            with self._device.failing():
                queue.call(kernel, planes, options, sums)
            self._calls += 1
            if self._calls == _CALLS_BEFORE_THE_CHECK:
                self.drain()

        return call

    def drain(self) -> None:
        if self._queue:
            with self._device.failing():
                self._queue.drain()
        while self._checks:
            kernel, ours, theirs = self._checks.pop()
            if not _agree(kernel, ours, theirs.result()):
                raise ToolError(
                    "gpu_mismatch",
                    f"{self.name} computes {kernel} wrongly: its first frame is not the CPU's",
                    'Update the GPU\'s driver, and use backend: "cpu" until then.',
                )

    def release(self) -> None:
        self._cpu_pool.shutdown()
        if self._queue:
            self._queue.close()

    def _on_cpu(
        self,
        geometry: Geometry,
        kernel: str,
        planes: Sequence[Plane],
        options: NDArray[Any],
        sums: NDArray[Any],
    ) -> NDArray[Any]:
        self._cpu.caller(geometry)(kernel, planes, options, sums)
        return sums


def _agree(kernel: str, ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    if kernel == "vif":
        ours = ours.copy()
        slack = _KEPT_STEPS + _KEPT_SHARE * theirs["kept"]
        is_near = abs(ours["kept"] - theirs["kept"]) <= slack
        ours["kept"][is_near] = theirs["kept"][is_near]
    return ours.tobytes() == theirs.tobytes()
