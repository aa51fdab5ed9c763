"""SSIM and multi-scale SSIM, as libvmaf's float_ssim and float_ms_ssim give them."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import NO_OPTIONS, Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

_PARTS = {"l": "luminance", "c": "contrast", "s": "structure"}
_LIKENESS = np.dtype([(name, np.float64) for name in ("places", "ssim", *_PARTS.values())])
_USUAL_SIDE = 256
_EXPONENTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333], np.float32).astype(float)
"""Wang, Simoncelli and Bovik found these weights of the five scales in 2003."""


class Ssim(Kernel):
    """The Python half of float_ssim in c/ssim.c."""

    OPTIONS: ClassVar = {"clip_db", "enable_db", "enable_lcs", "scale"}

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._geometry = extractions, geometry
        usual = max(1, int(min(geometry.shape(0)) / _USUAL_SIDE + 0.5))
        self._factors = np.array([each.values["scale"] or usual for each in extractions], np.int32)

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        sums = np.zeros((len(self._factors), len(planes) - 1), _LIKENESS)
        for index, row in enumerate(sums):
            call("float_ssim", planes, self._factors[index : index + 1], row)
        return sums.T

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        sums, extraction = sums[:, which], self._extractions[which]
        columns = {"float_ssim": _as_asked(_mean(sums, "ssim"), extraction, self._geometry)}
        if extraction.values["enable_lcs"]:
            columns |= {f"float_ssim_{key}": _mean(sums, part) for key, part in _PARTS.items()}
        return columns


class MultiScaleSsim(Kernel):
    """The Python half of float_ms_ssim in c/ssim.c."""

    OPTIONS: ClassVar = {"clip_db", "enable_db", "enable_lcs"}

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._geometry = extractions, geometry

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        sums = np.zeros((len(planes) - 1, len(_EXPONENTS)), _LIKENESS)
        call("float_ms_ssim", planes, NO_OPTIONS, sums)
        return sums

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        means = {key: _mean(sums, part) for key, part in _PARTS.items()}
        # A negative mean, as of an inverted picture, has no score in libvmaf either.
        with np.errstate(invalid="ignore"):
            each_scale = means["c"] ** _EXPONENTS * means["s"] ** _EXPONENTS
            score = each_scale.prod(axis=1) * means["l"][:, -1] ** _EXPONENTS[-1]
        extraction = self._extractions[which]
        columns = {"float_ms_ssim": _as_asked(score, extraction, self._geometry)}
        for key in _PARTS if extraction.values["enable_lcs"] else ():
            columns |= {f"float_ms_ssim_{key}_scale{n}": c for n, c in enumerate(means[key].T)}
        return columns


def _mean(sums: NDArray[Any], part: str) -> Column:
    return np.asarray((sums[part] / sums["places"]).astype(np.float32), float)


def _as_asked(scores: Column, extraction: Extraction, geometry: Geometry) -> Column:
    """Return the scores, or their decibels if the options ask for those."""
    if not extraction.values["enable_db"]:
        return scores
    most = math.inf
    if extraction.values["clip_db"]:
        least_error = 0.5 / (geometry.width * geometry.height)
        most = math.ceil(10 * math.log10((2**geometry.depth - 1) ** 2 / least_error))
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.fmin(-10 * np.log10(1 - scores), most))
