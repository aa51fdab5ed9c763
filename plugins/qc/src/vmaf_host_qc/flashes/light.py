"""The light that a screen gives off for some of a frame's pixels."""

from functools import cache

import numpy as np

from vmaf_host_media.api import (
    HDR_CURVES,
    HLG_PEAK,
    Colour,
    Frame,
    Samples,
    gamut_map,
    hlg_scene_light,
    light_of,
    to_rgb,
)

_FULL_HD = 1920, 1080
_FIELD = 256, 341
"""WCAG takes this many rows and columns of a screen for the middle ten degrees of sight."""
_WHITE, _PQ_PEAK = 200, 10_000
"""BT.1702 puts SDR's white at 200 cd/m2, so that its 20 cd/m2 are WCAG's tenth of white."""
_STEPS = 255 * 16


class SampleGrid:
    """Every so many pixels of a picture that fills a screen of 1920x1080."""

    def __init__(self, width: int, height: int, screen_pixels: int) -> None:
        """The samples lie about `screen_pixels` of that screen apart."""
        scale = max(max(width, height) / _FULL_HD[0], min(width, height) / _FULL_HD[1])
        step = max(1, min(width, height, round(screen_pixels * scale)))
        self.shape = height // step, width // step
        self.field = tuple(
            max(1, min(most, round(side * scale / step)))
            for side, most in zip(_FIELD, self.shape, strict=True)
        )
        # Each sample has its own place in its cell, so that no regular pattern slips between them.
        offsets = np.random.default_rng(0).integers(step, size=(2, *self.shape), dtype=np.int32)
        self._rows, self._columns = np.indices(self.shape, np.int32) * step + offsets

    def light(self, frame: Frame, depth: int, colour: Colour, *, luma_only: bool) -> Samples:
        """Return the linear red, green and blue of a frame's samples. SDR's white is 1."""
        luma = frame.plane(0)
        yuv = np.full((3, *self.shape), 1 << depth - 1, np.float32)
        for index in range(1 if luma_only else 3):
            plane = frame.plane(index)
            down, across = (int(a < b) for a, b in zip(plane.shape, luma.shape, strict=True))
            yuv[index] = plane[self._rows >> down, self._columns >> across]
        return _light(to_rgb(yuv, depth, colour), colour)

    def light_of_rgb(self, frame: Frame, colour: Colour) -> Samples:
        """Return the light of a frame that is stored as RGB, which YUV would round."""
        picture = frame.as_av()
        is_deep = max(each.bits for each in picture.format.components) > 8
        pixels = picture.to_ndarray(format="rgb48le" if is_deep else "rgb24")
        own = np.moveaxis(pixels[self._rows, self._columns], 2, 0)
        return _light(own / np.float32(np.iinfo(own.dtype).max), colour)


def _light(signal: Samples, colour: Colour) -> Samples:
    curve = colour.transfer if colour.transfer in HDR_CURVES else "srgb"
    light: Samples = _table(curve).take((signal * _STEPS + 0.5).astype(np.int32), mode="clip")
    if colour.primaries in ("bt2020", "p3"):
        to_srgb = gamut_map(colour.primaries, "bt709").astype(np.float32)
        light = np.einsum("ij,j...->i...", to_srgb, light).clip(0)
    return light


@cache
def _table(curve: str) -> Samples:
    signal = np.linspace(0, 1, _STEPS + 1, dtype=np.float32)
    if curve == "hlg":
        light = hlg_scene_light(signal.astype(np.float64).clip(1e-6)) ** 1.2 * HLG_PEAK / _WHITE
        return light.astype(np.float32)
    return light_of(signal, curve) * np.float32(_PQ_PEAK / _WHITE if curve == "pq" else 1)
