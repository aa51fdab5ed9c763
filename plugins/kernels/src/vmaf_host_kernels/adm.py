"""ADM: the detail that the encode keeps, and the impairment (AIM) that it adds."""

import ctypes as c
import math
import sys
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels import sensitivity
from vmaf_host_kernels.kernel import Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

_SCALES = 4
_OPTIONS = np.dtype([("gain_limit", float), ("weights", np.uint32, (_SCALES, 3))])
_SUMS = np.dtype([("restored", np.int64, 3), ("added", np.int64, 3), ("reference", np.uint64, 3)])
# The fraction bits of a cube at each scale, before the shifts that keep its sums in 64 bits.
_VISIBLE_BITS = ((56, 56, 60), (45,) * 3, (39,) * 3, (36,) * 3)
_REFERENCE_BITS = (18, 32, 27, 23)
_LEAST_NOISE = 1e-6
"""ADM needs at least this noise weight, since without noise a flat picture gives 0 / 0."""

if sys.platform == "win32":

    def _cube_root(value: float) -> float:
        """Round a cube root correctly, as MinGW's powf does for libvmaf on Windows."""
        return math.pow(c.c_float(value).value, c.c_float(1 / 3).value) if value >= 0 else math.nan

else:
    _powf = c.CDLL(None).powf
    _powf.restype, _powf.argtypes = c.c_float, (c.c_float, c.c_float)

    def _cube_root(value: float) -> float:
        """Take a cube root with C's powf, as libvmaf does; others can differ in the last bit."""
        return float(_powf(value, 1 / 3))


def _viewing(extraction: Extraction) -> tuple[int, int, float]:
    values = extraction.values
    return values["adm_csf_mode"], values["adm_ref_display_height"], values["adm_norm_view_dist"]


class Adm(Kernel):
    """The Python half of the ADM kernel in c/adm.c."""

    OPTIONS: ClassVar = {
        "adm_csf_mode", "adm_dlm_weight", "adm_enhn_gain_limit", "adm_min_val", "adm_noise_weight",
        "adm_norm_view_dist", "adm_ref_display_height",
    }  # fmt: skip

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._geometry = extractions, geometry
        self._weights, self._options = [], np.zeros(len(extractions), _OPTIONS)
        for row, each in enumerate(extractions):
            weights = sensitivity.weights(*_viewing(each))
            assert weights is not None
            self._weights.append(weights)
            whole = sensitivity.fixed_point(weights, *_viewing(each))
            self._options[row] = each.values["adm_enhn_gain_limit"], whole

    @classmethod
    def covers(cls, extraction: Extraction, geometry: Geometry | None) -> bool:
        return (
            super().covers(extraction, geometry)
            and extraction.values["adm_noise_weight"] >= _LEAST_NOISE
            and sensitivity.weights(*_viewing(extraction)) is not None
        )

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        sums = np.zeros((len(planes) - 1, len(self._options), _SCALES), _SUMS)
        call("adm", planes, self._options, sums)
        return sums

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        values = self._extractions[which].values
        norms = [self._norms(sums[:, which, scale], which, scale) for scale in range(_SCALES)]
        restored, added, reference = np.array(norms).sum(axis=0)
        detail = restored / reference
        impairment = added / reference
        share = values["adm_dlm_weight"]
        blend = np.fmax(detail * share + (1 - impairment) * (1 - share), values["adm_min_val"])
        return {"integer_adm2": detail, "integer_aim": impairment, "integer_adm3": blend} | {
            f"integer_adm_scale{scale}": each[0] / each[2] for scale, each in enumerate(norms)
        }

    def _norms(self, sums: NDArray[Any], which: int, scale: int) -> list[Column]:
        """Return the cubic norms of what is restored, what is added, and the reference."""
        sizes = [-(-n >> scale + 1) for n in (self._geometry.width, self._geometry.height)]
        width, height = (size - 2 * int(size * 0.1 - 0.5) for size in sizes)
        noise = width * height * self._extractions[which].values["adm_noise_weight"]

        shifts = sum(map(_ceil_log2, sizes))
        unit = np.ldexp(np.float32(1), shifts - np.array(_VISIBLE_BITS[scale]))
        # libvmaf goes through a double at the first scale only.
        parts = (
            sums[name] if scale else sums[name].astype(float) for name in ("restored", "added")
        )
        restored, added = (each.astype(np.float32) * unit for each in parts)

        if scale:
            shifts = _ceil_log2(width) + _ceil_log2(height)
        else:
            shifts = max(0, _ceil_log2(width * height) - 20)
        cubes = [float(each) ** 3 for each in self._weights[which][scale]]
        reference = sums["reference"] / 2.0 ** (_REFERENCE_BITS[scale] - shifts) * cubes
        return [_norm(restored, noise), _norm(added, 0), _norm(reference, noise)]


def _norm(cubes: NDArray[Any], noise: float) -> Column:
    roots = np.array([_cube_root(each) for each in cubes.ravel().tolist()], np.float32)
    bands = roots.reshape(-1, 3) + np.float32(_cube_root(noise))
    norms: Column = (bands[:, 0] + bands[:, 1] + bands[:, 2]).astype(float)
    return norms


def _ceil_log2(value: int) -> int:
    return (value - 1).bit_length()
