"""CAMBI: visible banding in the encode."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_kernels.kernel import Call, Kernel
from vmaf_host_media.api import Geometry, Plane
from vmaf_host_scoring.api import Column, Extraction

_SCALE_WEIGHTS = (16, 8, 4, 2, 1)
_STEPS = 4
_MOST_WINDOW, _MOST_SIDE, _LEAST_LONGER_SIDE = 65, 7680, 216
_BLACK, _WHITE = 64, 940
_VISIBLE_CONTRAST, _USUAL_SHARE = 0.019, 0.6
_HALVED_FROM = {1080: 1920 * 1080, 1440: 2560 * 1440, 2160: 3840 * 2160}
_FACTS = "width", "height", "is_resized", "is_dithered", "is_halved", "window", "mask_threshold"
_OPTIONS = np.dtype(
    [
        ("pooled_share", float),
        *((name, np.int32) for name in _FACTS),
        *((name, np.int32, _STEPS) for name in ("darkest", "brightest")),
        *((name, np.uint16, _MOST_SIDE) for name in ("columns", "rows")),
        ("reciprocals", np.float32, _MOST_WINDOW**2 + 1),
    ],
    align=True,
)


class Cambi(Kernel):
    """The Python half of the CAMBI kernel in c/cambi.c."""

    OPTIONS: ClassVar = {
        "cambi_high_res_speedup", "cambi_max_val", "cambi_topk", "cambi_vis_lum_threshold",
        "enc_bitdepth", "enc_height", "enc_width", "topk", "window_size",
    }  # fmt: skip

    def __init__(self, extractions: Sequence[Extraction], geometry: Geometry) -> None:
        self._extractions, self._geometry = extractions, geometry
        self._options = [_options(each, geometry) for each in extractions]

    @classmethod
    def covers(cls, extraction: Extraction, geometry: Geometry | None) -> bool:
        """Leave out the frame sizes at which libvmaf refuses, or reads outside the picture."""
        if geometry is None or not super().covers(extraction, geometry):
            return super().covers(extraction, geometry)
        options = _options(extraction, geometry)[0]
        sides, halved = (options["width"], options["height"]), options["is_halved"]
        return bool(
            max(sides) >= _LEAST_LONGER_SIDE
            and _window(extraction, geometry.width + geometry.height, halved) <= _MOST_WINDOW
            and -(-min(sides) >> len(_SCALE_WEIGHTS) - 1 + halved) >= options["window"] // 2
            and options["columns"].max() < geometry.width
            and options["rows"].max() < geometry.height
        )

    def measure(self, call: Call, planes: Sequence[Plane]) -> NDArray[Any]:
        means = np.zeros((len(self._options), len(planes) - 1, len(_SCALE_WEIGHTS)))
        for options, sums in zip(self._options, means, strict=True):
            call("cambi", planes[1:], options, sums)
        return means.swapaxes(0, 1)

    def scores(self, sums: NDArray[Any], which: int) -> dict[str, Column]:
        if np.isnan(sums).any():
            raise ToolError(
                "engine_failed",
                f"CAMBI met samples that do not fit in {self._geometry.depth} bits",
                "Check the bit depth of the distorted video.",
            )
        pixels = int(self._options[which][0]["window"]) ** 2
        scores = (sums[:, which] * _SCALE_WEIGHTS).sum(axis=1) / pixels
        return {"cambi": np.minimum(scores, self._extractions[which].values["cambi_max_val"])}


def _options(extraction: Extraction, geometry: Geometry) -> NDArray[Any]:
    values, options = extraction.values, np.zeros(1, _OPTIONS)
    width, height = values["enc_width"], values["enc_height"]
    # It judges a picture at the size that it was encoded at, but never enlarges one.
    if not (0 < width <= geometry.width and 0 < height <= geometry.height):
        width, height = geometry.width, geometry.height
    is_resized = (width, height) != (geometry.width, geometry.height)
    is_halved = width * height >= _HALVED_FROM.get(values["cambi_high_res_speedup"], np.inf)
    blocks = max(1, (width >> 6) * (height >> 6))
    facts = {
        "pooled_share": values["cambi_topk"] if values["topk"] == _USUAL_SHARE else values["topk"],
        "width": width,
        "height": height,
        "is_resized": is_resized,
        "is_dithered": (values["enc_bitdepth"] or geometry.depth) < 10,
        "is_halved": is_halved,
        "window": _window(extraction, width + height, is_halved),
        "mask_threshold": (15 + 3 * (blocks - 1).bit_length()) // 2,
        "reciprocals": _reciprocals(),
    }
    facts["darkest"], facts["brightest"] = _visible_levels(values["cambi_vis_lum_threshold"])
    for name, value in facts.items():
        options[name] = value
    if is_resized:
        options["columns"][0, :width] = _nearest(geometry.width, width)
        options["rows"][0, :height] = _nearest(geometry.height, height)
    return options


def _window(extraction: Extraction, width_and_height: int, is_halved: bool) -> int:
    """Return the window's side in pixels, scaled from `window_size`, which is for 3840x2160."""
    side = int(extraction.values["window_size"] * width_and_height // 6000)
    return ((side + 1) // 2 if is_halved else side) | 1


def _nearest(size: int, wanted: int) -> NDArray[np.intp]:
    """Return each resized pixel's source index, drifting as libvmaf's single precision does."""
    steps = np.full(wanted, np.float32(size) / np.float32(wanted))
    steps[0] = float(steps[0]) / 2 - 0.5
    return np.array(np.add.accumulate(steps).astype(float) + 0.5, np.intp)


@lru_cache(maxsize=8)
def _visible_levels(least_luminance: float) -> tuple[list[int], list[int]]:
    """Return the darkest and the brightest level at which each step of contrast is visible.

    The display is BT.1886, of 300 nits.
    """
    black, white = 0.01 ** (1 / 2.4), 300 ** (1 / 2.4)
    nits = np.linspace(black, white, _WHITE - _BLACK + 1) ** 2.4
    too_dark = int((nits < least_luminance * (1 - 1e-12)).sum())
    first_seen = _BLACK + too_dark if too_dark else 0
    steps = range(1, _STEPS + 1)
    seen = (nits[n:] - nits[:-n] > _VISIBLE_CONTRAST * nits[:-n] for n in steps)
    darkest = [first_seen - _STEPS - n + 1 for n in steps]
    brightest = [_BLACK + int(each.sum()) - 1 for each in seen]
    return darkest, brightest


@cache
def _reciprocals() -> NDArray[np.float32]:
    """Return libvmaf's table of reciprocals, whose nine digits move a few by their last bit."""
    counts = range(1, _MOST_WINDOW**2 + 1)
    return np.array([0, *(float(f"{1 / count:.9g}") for count in counts)], np.float32)
