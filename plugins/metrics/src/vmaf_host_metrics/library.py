"""The compiled kernels, and how a frame is described to them. c/light.h has the other side."""

import ctypes as c
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import Check, ToolError
from vmaf_host_media.api import SITINGS, Light, Plane, code_digest
from vmaf_host_scoring.api import Compiled

COMPILED = Compiled(
    Path(__file__).parent / "built",
    "The kernel of SSIMULACRA 2 and ColorVideoVDP",
    "run in the clone: pip install --force-reinstall --no-deps ./plugins/metrics",
)
_ALIGNMENT = 64
PICTURE = np.dtype(
    [
        ("planes", np.intp, (3, 2)),
        ("curves", np.intp, 3),
        ("to_codes", "f4", (3, 4)),
        ("gamut", "f4", (3, 3)),
        ("top_code", "f4"),
        ("siting", "f4", 2),
        ("shift", "i4", 2),
        ("is_8_bit", "i4"),
        ("has_gamut", "i4"),
    ],
    align=True,
)


def fastest_library(cpumask: int) -> c.CDLL:
    return next(iter(COMPILED.libraries(cpumask).values()))


def source_digest() -> str:
    return f"{code_digest('vmaf_host_metrics')} {COMPILED.record()['source']}"


def health_check(metric: str) -> Check:
    try:
        name = next(iter(COMPILED.libraries()))
    except ToolError as error:
        return Check(metric, "warn", f"{error.message}. {error.hint}")
    return Check(metric, "ok", f"{name}, built with {COMPILED.record()['compiler']}")


class KernelFunction:
    """One kernel, for one thread to call, in scratch memory that it keeps."""

    def __init__(self, library: c.CDLL, name: str) -> None:
        self._function = c.CFUNCTYPE(c.c_size_t, c.c_void_p)((name, library))
        self._scratch = np.empty(0, np.uint8)

    def __call__(self, job: NDArray[Any]) -> None:
        needed = self._function(job.ctypes.data) + _ALIGNMENT
        if len(self._scratch) < needed:
            self._scratch = np.zeros(needed, np.uint8)
        job["scratch"] = -(-self._scratch.ctypes.data // _ALIGNMENT) * _ALIGNMENT
        self._function(job.ctypes.data)


@attrs.frozen
class KernelPicture:
    """One frame's three planes, and how they are read."""

    planes: Sequence[Plane]
    light: Light

    def described(
        self,
        size: tuple[int, ...],
        curves: Sequence[NDArray[np.float32]],
        gamut: NDArray[np.float64],
        kept_alive: list[object],
    ) -> tuple[object, ...]:
        """Return the fields of a PICTURE, and add what they point to to `kept_alive`.

        `size` is the height and width, and each of the `curves` has the light of every code.
        """
        light, shape, (height, width) = self.light, self.planes[1].shape, size
        planes = [
            p if p.strides[1] == p.itemsize and p.flags.aligned else p.copy() for p in self.planes
        ]
        shift = int(shape[1] < width), int(shape[0] < height)
        halved = -(-height >> shift[1]), -(-width >> shift[0])
        dtype = np.dtype("u1" if light.depth == 8 else "<u2")
        expected = [((height, width), dtype), (halved, dtype), (halved, dtype)]
        if [(each.shape, each.dtype) for each in planes] != expected:
            raise ValueError("a frame does not have the run's format")
        top = len(curves[0]) - 1
        kept_alive += planes, curves
        return (
            [(each.ctypes.data, each.strides[0]) for each in planes],
            [each.ctypes.data for each in curves],
            light.to_signal() * top,
            gamut,
            top,
            SITINGS[light.siting],
            shift,
            light.depth == 8,
            (gamut != np.eye(3)).any(),
        )
