"""The compiled kernels, through ctypes, which releases the GIL. c/job.h has the other side."""

import ctypes as c
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_scoring.api import Geometry, Plane

BUILT = Path(__file__).parent / "built"
KERNELS = ("adm", "cambi", "motion", "vif")
REINSTALL = "run in the clone: pip install --force-reinstall --no-deps ./plugins/kernels"
# The bits of libvmaf's cpumask that turn each one off.
_MASKED_BY = {"vnni": 8 | 16, "avx512": 8 | 16, "avx2": 8, "neon": 1, "plain": 0}
_LEVELS = {"vnni": 3, "avx512": 2, "avx2": 1}
_ALIGNMENT = 64


class _Job(c.Structure):
    _fields_ = (
        *(
            (name, c.c_int32)
            for name in ("width", "height", "depth", "plane_count", "option_count")
        ),
        *((name, c.c_void_p) for name in ("planes", "options", "scratch", "sums")),
    )


class Library:
    """The kernels for one instruction set."""

    def __init__(self, path: Path) -> None:
        self.name, self.loaded = path.stem, c.CDLL(str(path))
        for name in KERNELS:
            getattr(self.loaded, name).restype = c.c_size_t

    def caller(self, geometry: Geometry) -> "Caller":
        return Caller(self, geometry)


class Caller:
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
        geometry, function = self._geometry, getattr(self._library.loaded, kernel)
        layouts = np.array([(each.ctypes.data, each.strides[0]) for each in planes], np.intp)
        job = _Job(geometry.width, geometry.height, geometry.depth, len(planes), len(options))
        job.planes, job.options = layouts.ctypes.data, options.ctypes.data
        job.sums = sums.ctypes.data
        needed = function(c.byref(job)) + _ALIGNMENT
        if len(self._scratch) < needed:
            self._scratch = np.zeros(needed, np.uint8)
        job.scratch = -(-self._scratch.ctypes.data // _ALIGNMENT) * _ALIGNMENT
        function(c.byref(job))


@cache
def build_record() -> dict[str, str]:
    try:
        record: dict[str, str] = json.loads((BUILT / "build.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {"failure": "this copy of the pack was not installed, but only put on the path"}
    return record


@cache
def libraries(folder: Path = BUILT) -> list[Library]:
    """Those that this processor can run, fastest first."""
    try:
        plain = Library(folder / "plain.so")
        level = plain.loaded.instruction_level() if (folder / "avx2.so").exists() else 0
        usable = (name for name in _MASKED_BY if _LEVELS.get(name, 0) <= level)
        return [Library(path) for name in usable if (path := folder / f"{name}.so").exists()]
    except OSError as error:
        failure = build_record().get("failure")
        raise ToolError(
            "engine_not_built",
            f"The native engine was not built: {failure}"
            if failure
            else f"The native engine does not load: {error}",
            f"Mend that, and then {REINSTALL}",
        ) from None


def fastest(cpumask: int = 0) -> Library:
    return next(each for each in libraries() if not cpumask & _MASKED_BY[each.name])
