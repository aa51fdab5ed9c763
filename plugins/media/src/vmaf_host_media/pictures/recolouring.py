"""Bringing a video's own samples to another size and colour, in the steps that zimg takes.

A picture is shrunk before its colour changes, and enlarged afterwards. Nothing is rounded between.
"""

from functools import cache

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.geometry import Geometry
from vmaf_host_media.pictures import colour as colours
from vmaf_host_media.pictures.colour import Colour, Samples
from vmaf_host_media.pictures.light import SITINGS, Light
from vmaf_host_media.pictures.resampling import Filter, Resampler
from vmaf_host_media.pictures.video import Plane

# ITU-R BT.2100 defines ICtCp by these, from BT.2020's RGB and then from PQ-coded LMS.
_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
_TO_ICTCP = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
_CODES, _HIGHEST_SIGNAL = 1 << 16, 1.5
_DROPPED_BITS, _BRIGHTEST = 12, np.float32(4)
_PIXELS_AT_ONCE = 1 << 15


@attrs.frozen
class _Grid:
    """The places of a plane's samples, in a picture of some size."""

    size: tuple[int, int]
    shifts: tuple[int, int] = (0, 0)
    siting: tuple[float, float] = (0.5, 0.5)

    def resampler_to(self, other: "_Grid", axis: int, filter: Filter) -> Resampler:
        count, first, step = self._along(axis)
        new_count, new_first, new_step = other._along(axis)
        places = (new_first + np.arange(new_count) * new_step - first) / step
        return Resampler(count, places.round(9), new_step / step, filter)

    def _along(self, axis: int) -> tuple[int, float, float]:
        """Return the samples' count, and the first's place and the step as shares of the side."""
        side, shift = self.size[axis], self.shifts[axis]
        return -(-side >> shift), (0.5 + shift * self.siting[axis]) / side, 2**shift / side


class _Resizer:
    """The resampling of a picture's three planes."""

    def __init__(self, before: _Grid, after: _Grid, filter: Filter) -> None:
        luma = [attrs.evolve(each, shifts=(0, 0)) for each in (before, after)]
        of_luma, of_chroma = (
            [first.resampler_to(second, axis, filter) for axis in (0, 1)]
            for first, second in (luma, (before, after))
        )
        self._planes = of_luma, of_chroma, of_chroma

    def __call__(self, planes: list[Samples]) -> list[Samples]:
        steps = zip(planes, self._planes, strict=True)
        return [down.down(across.across(plane)) for plane, (across, down) in steps]


class Recolouring:
    """The conversion of one video's frames, which any thread may call."""

    def __init__(
        self, light: Light, stored: Geometry, colour: Colour, target: Geometry, siting: str
    ) -> None:
        """Prepare to convert planes that `light` reads, to a colour, geometry and chroma siting."""
        self._light, self._colour, self._target = light, colour, target
        sizes = (stored.width, stored.height), (target.width, target.height)
        filter = scaling_filter(stored, target)
        before = _Grid(sizes[0], stored.chroma_shift, SITINGS[light.siting])
        after = _Grid(sizes[1], target.chroma_shift, SITINGS[siting])
        own = attrs.evolve(light.colour, full_range=colour.full_range)
        self._keeps_colour = own == colour and not light.rgb
        least = _Grid((min(stored.width, target.width), min(stored.height, target.height)))
        between = after if self._keeps_colour else least
        self._resizers = _Resizer(before, between, filter), _Resizer(between, after, filter)

    def __call__(self, planes: list[Plane]) -> list[Plane]:
        samples = self._resizers[0]([each.astype(np.float32) for each in planes[:3]])
        scales, offsets = colours.levels(self._target.depth, self._colour.full_range)
        if self._keeps_colour:
            own = zip(
                samples,
                *colours.levels(self._light.depth, self._light.colour.full_range),
                strict=True,
            )
            samples = [(plane - offset) / scale for plane, scale, offset in own]
        else:
            samples = self._resizers[1](list(self._recoloured(samples)))
        top, coded = 2**self._target.depth - 1, zip(samples, scales, offsets + 0.5, strict=True)
        return [
            (p * scale + offset).clip(0, top).astype(self._target.dtype)
            for p, scale, offset in coded
        ]

    def _recoloured(self, planes: list[Samples]) -> Samples:
        """Return a picture in the new colour, with luma from 0 to 1 and chroma around 0."""
        own, colour = self._light.colour, self._colour
        to_codes = (self._light.to_signal() * _CODES).astype(np.float32)
        gamut = colours.gamut_map(own.primaries, colour.primaries)
        is_ictcp = colour.matrix == "ictcp"
        mixing = (_TO_LMS @ gamut if is_ictcp else gamut).astype(np.float32)
        to_yuv = (_TO_ICTCP if is_ictcp else colours.from_rgb(colour.matrix)).astype(np.float32)
        lights, signals = _lights(own.transfer), _signals(colour.transfer)
        flat, made = [each.ravel() for each in planes], np.empty((3, planes[0].size), np.float32)
        for start in range(0, planes[0].size, _PIXELS_AT_ONCE):  # so that each step stays cached
            part = slice(start, start + _PIXELS_AT_ONCE)
            codes = to_codes[:, :3] @ np.array([each[part] for each in flat])
            codes += to_codes[:, 3:] + 0.5
            light = mixing @ lights.take(codes.astype(np.int32), mode="clip")
            bits = light.view(np.int32) >> _DROPPED_BITS
            np.matmul(to_yuv, signals.take(bits, mode="clip"), out=made[:, part])
        return made.reshape(3, *planes[0].shape)


def scaling_filter(stored: Geometry, target: Geometry) -> Filter:
    """Return the filter that libvmaf's makers scale with. At one size, it moves only the chroma."""
    if stored.size == target.size:
        return "bilinear"
    return "bicubic" if stored.width * stored.height < target.width * target.height else "lanczos"


@cache
def _lights(transfer: str) -> Samples:
    """Return each code's light, where 1 is PQ's peak for HDR, and white for SDR."""
    signal = np.arange(int(_CODES * _HIGHEST_SIGNAL) + 1) / _CODES
    if transfer == "hlg":  # zimg applies the system gamma to each channel alone
        light: NDArray[np.floating] = (
            colours.hlg_scene_light(signal) ** 1.2 * colours.HLG_PEAK / 1e4
        )
    else:
        light = colours.light_of(signal, transfer)  # type: ignore[arg-type]
    return light.astype(np.float32)


@cache
def _signals(transfer: str) -> Samples:
    """Return the signal of each light, by the top bits of its float."""
    steps = np.arange(_BRIGHTEST.view(np.int32) >> _DROPPED_BITS, dtype=np.int32)
    lights = (steps << _DROPPED_BITS | 1 << _DROPPED_BITS - 1).view(np.float32).astype(float)
    return colours.signal_of(lights * (steps > 0), transfer).astype(np.float32)
