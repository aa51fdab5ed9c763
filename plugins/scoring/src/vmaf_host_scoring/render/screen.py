"""A frame as a screen shows it: 8-bit RGB with BT.709's primaries, which needs no colour tag."""

from functools import cache

import av
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import (
    HDR_CURVES,
    HLG_PEAK,
    WHITE,
    Colour,
    Frame,
    Light,
    Samples,
    buffer_for,
    gamut_map,
    graph_of,
    hlg_scene_light,
    light_of,
    picture_of,
    plane_of,
    signal_of,
    unconvertible_tag,
)
from vmaf_host_scoring.conform.lights import lights_of
from vmaf_host_scoring.conform.pair import Pair

Pixels = NDArray[np.uint8]
"""Pixels are rows of 8-bit RGB."""

TONE_MAPPED = "The picture is HDR, tone-mapped to SDR in the same way on both sides."
"""This sentence goes with a picture that was HDR."""
_SCALERS_MATRICES = ("bt601", "bt709", "bt2020", "smpte240m", "fcc")
_EXACT = "bilinear+accurate_rnd+full_chroma_int"
_TOP = 65535
_KNEE = 0.5
"""Light under this share of SDR's white is shown as it is, and all the rest fits in above."""
_HLG_LUMINANCE = np.array([0.2627, 0.678, 0.0593], np.float32)
_ROWS = 32


class Screen:
    """A screen that shows both sides of a pair by one rule, so only their samples can differ."""

    def __init__(self, pair: Pair, threads: int = 1) -> None:
        self._threads = threads
        self._geometry, self._colour, self._lights = pair.geometry, pair.colours[0], lights_of(pair)
        self._graphs: list[tuple[av.VideoFrame, av.filter.Graph]] = []
        """Idle graphs are kept for their memory, as fresh memory costs as much as converting."""
        self.is_hdr = self._colour.transfer in HDR_CURVES

    def pixels(self, frame: Frame, *, is_reference: bool) -> Pixels:
        colour, light = self._colour, self._lights[0 if is_reference else 1]
        is_plain = not self.is_hdr and colour.on_screen() == colour
        if is_plain and light.rgb and light.colour.has_light_of(colour):
            # Its own samples, which a trip through YUV would round.
            return np.asarray(np.dstack(light.planes(frame)[:3]) >> light.depth - 8, np.uint8)
        if is_plain and colour.matrix in _SCALERS_MATRICES:
            return np.asarray(self._scaled(frame, "rgb24").to_ndarray(), np.uint8)
        codes = self._codes(frame)
        pixels = np.empty((*codes[0].shape, 3), np.uint8)
        for top in range(0, len(pixels), _ROWS):  # few enough to stay in the processor's cache
            rows = np.array([each[top : top + _ROWS] for each in codes])
            shown = (rows // 257).astype(np.uint8) if is_plain else _shown(rows, colour)
            pixels[top : top + _ROWS] = shown.transpose(1, 2, 0)
        return pixels

    def _codes(self, frame: Frame) -> list[NDArray[np.uint16]]:
        """Return a frame's R', G' and B' planes at 16 bits."""
        if self._colour.matrix in _SCALERS_MATRICES:
            picture = self._scaled(frame, "gbrp16le")
            return [plane_of(picture, n) for n in (2, 0, 1)]
        light = Light(
            colour=self._colour, depth=self._geometry.depth, siting=self._lights[0].siting
        )
        return list(np.rint(light.signal(light.planes(frame)) * _TOP).astype(np.uint16))

    def _scaled(self, frame: Frame, layout: str) -> av.VideoFrame:
        """Convert a frame with FFmpeg's scaler. A Screen must always ask for the same layout."""
        try:
            picture, graph = self._graphs.pop()
            picture.make_writable()
            for index in range(3):
                plane_of(picture, index)[:] = frame.plane(index)
        except IndexError:
            picture, colour = picture_of(frame, self._geometry), self._colour
            scale = f"scale=in_color_matrix={colour.matrix}:in_chroma_loc={self._lights[0].siting}"
            scale += f":in_range={'pc' if colour.full_range else 'tv'}:flags={_EXACT}"
            source = f"{buffer_for(picture)}:time_base=1"
            graph = graph_of(source, scale, f"format={layout}", threads=self._threads)
        graph.vpush(picture)
        result = graph.vpull()
        self._graphs.append((picture, graph))
        return result


def _shown(codes: NDArray[np.uint16], colour: Colour) -> Pixels:
    into, gamut, out = _tables(colour)
    light = into.take(codes)
    if colour.transfer == "hlg":
        light *= np.tensordot(_HLG_LUMINANCE, light, 1) ** 0.2 * (HLG_PEAK / WHITE)
    light = np.tensordot(gamut, light, 1).clip(0)
    if colour.transfer in HDR_CURVES:
        # By the brightest channel, which keeps the hue.
        peak = light.max(0).clip(_KNEE)
        light *= (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    return np.asarray(out.take((np.sqrt(light.clip(max=1)) * _TOP).astype(np.uint16)))


@cache
def _tables(colour: Colour) -> tuple[Samples, Samples, Pixels]:
    """Return the light of each code, the matrix to BT.709, and the pixel for each root of light."""
    steps = np.linspace(0, 1, _TOP + 1)
    if colour.transfer == "hlg":
        light = hlg_scene_light(steps).astype(np.float32)
    else:
        light = light_of(steps.astype(np.float32), colour.transfer)
        light *= 10_000 / WHITE if colour.transfer == "pq" else 1
    is_known = not unconvertible_tag(Colour(primaries=colour.primaries), Colour())
    gamut = gamut_map(colour.primaries if is_known else "bt709", "bt709")
    curve = colour.transfer if colour.transfer in ("srgb", "gamma22") else "bt709"
    shown = signal_of((steps**2).astype(np.float32), curve)
    return light, gamut.astype(np.float32), np.rint(shown * 255).astype(np.uint8)
