"""PSNR: each plane's mean squared error, in decibels."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import NO_OPTIONS, Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

_PLANE_NAMES = "y", "cb", "cr"
_LEAST_ERROR = 1e-16


class Psnr(Kernel):
    """The Python half of the PSNR kernel in c/psnr.c."""

    OPTIONS: ClassVar = {"enable_chroma", "enable_mse", "reduced_hbd_peak"}

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._depth = extractions, geometry.depth
        has_chroma = any(each.values["enable_chroma"] for each in extractions)
        self.components = range(3 if has_chroma else 1)
        # libvmaf leaves out the last chroma row and column of an odd size.
        across, down = geometry.chroma_shift
        chroma = geometry.height >> down, geometry.width >> across
        self._shapes = geometry.shape(0), chroma, chroma

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        count = len(self.components)
        sums = np.zeros((count, len(planes) // count - 1), np.uint64)
        for index, (rows, columns) in enumerate(self._shapes[:count]):
            alike = [each[:rows, :columns] for each in planes[index::count]]
            call("psnr", alike, NO_OPTIONS, sums[index])
        return sums.T

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        values, depth = self._extractions[which].values, self._depth
        peak = 255 << depth - 8 if values["reduced_hbd_peak"] else 2**depth - 1
        columns = {}
        for index, name in enumerate(_PLANE_NAMES[: 3 if values["enable_chroma"] else 1]):
            error = sums[:, index] / np.prod(self._shapes[index])
            decibels = 10 * np.log10(peak**2 / np.maximum(error, _LEAST_ERROR))
            columns[f"psnr_{name}"] = np.minimum(decibels, 6 * depth + 12)
            if values["enable_mse"]:
                columns[f"mse_{name}"] = error
        return columns
