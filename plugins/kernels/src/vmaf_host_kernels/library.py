"""The compiled kernels, through ctypes, which releases the GIL. c/job.h has the other side."""

import ctypes as c
from collections.abc import Sequence
from functools import cache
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
    """Runs kernels on one thread, in scratch memory that it keeps."""

    def __init__(self, library: Library, geometry: Geometry) -> None:
        self._library, self._geometry = library, geometry
        self._scratch = np.empty(0, np.uint8)

    def __call__(
        self,
        kernel: str,
        planes: Sequence[Plane],
        options: NDArray[Any],
        sums: NDArray[Any],
    ) -> None:
        function, (height, width) = getattr(self._library.loaded, kernel), planes[0].shape
        layouts = np.array([(each.ctypes.data, each.strides[0]) for each in planes], np.intp)
        job = _KernelJob(width, height, self._geometry.depth, len(planes), len(options))
        job.planes, job.options = layouts.ctypes.data, options.ctypes.data
        job.sums = sums.ctypes.data
        needed = function(c.byref(job)) + _ALIGNMENT
        if len(self._scratch) < needed:
            self._scratch = np.zeros(needed, np.uint8)
        job.scratch = -(-self._scratch.ctypes.data // _ALIGNMENT) * _ALIGNMENT
        function(c.byref(job))


@cache
def libraries(folder: Path = COMPILED.folder, cpumask: int = 0) -> list[Library]:
    """Return the compiled libraries that this processor can run, fastest first."""
    found = attrs.evolve(COMPILED, folder=folder).libraries(cpumask)
    return [Library(*each) for each in found.items()]
