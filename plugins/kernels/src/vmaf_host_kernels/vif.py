"""VIF: how much of the reference's information the encode keeps, at four scales."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host_kernels.kernel import Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

_SCALES = 4
_SUMS = np.dtype([(name, np.int64) for name in ("kept", "offered", "flat_pixels", "flat_variance")])


class Vif(Kernel):
    """The Python half of the VIF kernel in c/vif.c."""

    OPTIONS: ClassVar = {"vif_enhn_gain_limit"}

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._limits = np.array([each.values["vif_enhn_gain_limit"] for each in extractions])

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        sums = np.zeros((len(planes) - 1, len(self._limits), _SCALES), _SUMS)
        call("vif", planes, self._limits, sums)
        return sums

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        sums = sums[:, which]
        # A flat pixel counts as whole, less the variance that the encode adds there.
        flat = sums["flat_pixels"] - sums["flat_variance"] / 16384 / 65025
        kept = (sums["kept"] / 2048 + flat).astype(np.float32)
        offered = (sums["offered"] / 2048 + sums["flat_pixels"]).astype(np.float32)
        shares = (kept / offered).astype(float)
        return {f"integer_vif_scale{scale}": shares[:, scale] for scale in range(_SCALES)}
