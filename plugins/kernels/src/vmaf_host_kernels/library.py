"""The compiled kernels, through ctypes, which releases the GIL. c/job.h has the other side."""

import ctypes as c
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import Kernels
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Compiled

KERNELS = ("adm", "cambi", "float_ms_ssim", "float_ssim", "motion", "psnr", "vif", "xpsnr")
COMPILED = Compiled(
    Path(__file__).parent / "built",
    "The native engine",
    "run in the clone: pip install --force-reinstall --no-deps ./plugins/kernels",
)
_ALIGNMENT = 64


class _KernelJob(c.Structure):
    _fields_ = (
        *(
            (name, c.c_int32)
            for name in ("width", "height", "depth", "plane_count", "option_count")
        ),
        *((name, c.c_void_p) for name in ("planes", "options", "scratch", "sums")),
    )


class Library(Kernels):
    """The kernels for one instruction set."""

    def __init__(self, name: str, loaded: c.CDLL) -> None:
        self.name, self.loaded = name, loaded
        for kernel in KERNELS:
            getattr(loaded, kernel).restype = c.c_size_t

    def caller(self, geometry: Geometry) -> "KernelRunner":
        return KernelRunner(self, geometry)


class KernelRunner:
    """Runs kernels on one thread, in scratch memory that it keeps.

    It makes each kind of job once, since no other thread runs Python meanwhile.
    """

    def __init__(self, library: Library, geometry: Geometry) -> None:
        self._library, self._depth = library, geometry.depth
        self._scratch, self._address = np.empty(0, np.uint8), 0
        self._jobs: dict[object, tuple[Callable[[], object], _KernelJob, Any, Any]] = {}

    def __call__(
        self,
        kernel: str,
        planes: Sequence[Plane],
        options: NDArray[Any],
        sums: NDArray[Any],
    ) -> None:
        kind = kernel, planes[0].shape, len(planes), options.tobytes()
        if kind not in self._jobs:
            self._jobs[kind] = self._prepare(kernel, planes, options.copy())
        run, job, layouts, _ = self._jobs[kind]
        layouts[:] = [n for each in planes for n in (_address_of(each), each.strides[0])]
        job.scratch, job.sums = self._address, _address_of(sums)
        run()

    def _prepare(
        self, kernel: str, planes: Sequence[Plane], options: NDArray[Any]
    ) -> tuple[Callable[[], object], _KernelJob, Any, Any]:
        """Return a call of the kernel, its job, and the arrays that the job points to."""
        height, width = planes[0].shape
        layouts = (c.c_ssize_t * (2 * len(planes)))()
        job = _KernelJob(width, height, self._depth, len(planes), len(options))
        job.planes, job.options = c.addressof(layouts), _address_of(options)
        run = partial(getattr(self._library.loaded, kernel), c.byref(job))
        if len(self._scratch) < (needed := run() + _ALIGNMENT):
            self._scratch = np.zeros(needed, np.uint8)
            self._address = -(-_address_of(self._scratch) // _ALIGNMENT) * _ALIGNMENT
        return run, job, layouts, options


def _address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


@cache
def libraries(folder: Path = COMPILED.folder, cpumask: int = 0) -> list[Library]:
    """Return the compiled libraries that this processor can run, fastest first."""
    found = attrs.evolve(COMPILED, folder=folder).libraries(cpumask)
    return [Library(*each) for each in found.items()]
