"""Calling the SSIMULACRA 2 kernel. c/ssimulacra2.c has the other side."""

import ctypes as c
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Colour, Light
from vmaf_host_metrics.library import PICTURE, KernelFunction, KernelPicture
from vmaf_host_metrics.ssimulacra2.weights import CHANNELS, SCALES, SUMS, scores_of, weights_for

_SIGMA, _RADIUS = 1.5, 5
# The makers' program takes the sRGB curve from this ratio of polynomials, highest power first.
_SRGB = (
    (8.210152774e-01, 7.961564959e-01, 1.624820318e-01, 1.043637593e-02, 2.200248328e-04),
    (6.521209011e-03, -5.512498495e-02, 4.987528350e-01, 1.076976492e00, 2.631846970e-01),
)
_AS_SRGB = 1e-3

_COMPARISON = np.dtype(
    [
        ("sizes", "i4", 4),
        ("is_wanted", "i4", (SCALES, CHANNELS)),
        ("recurrence", "f4", (3, 3, 4)),
        ("pictures", np.intp),
        ("scratch", np.intp),
        ("sums", np.intp),
    ],
    align=True,
)


class Ssimulacra2Kernel:
    """A caller of the kernel, which scores frames on one thread in scratch memory that it keeps."""

    def __init__(self, library: c.CDLL) -> None:
        self._function = KernelFunction(library, "ssimulacra2")

    def __call__(
        self, reference: KernelPicture, encodes: Sequence[KernelPicture]
    ) -> NDArray[np.float64]:
        height, width = reference.planes[0].shape
        kept_alive: list[object] = []
        described = [_described(each, height, width, kept_alive) for each in (reference, *encodes)]
        pictures = np.array(described, PICTURE)
        sums = np.zeros((len(encodes), SCALES, CHANNELS, SUMS))
        wanted = np.asarray(weights_for(width, height).any(2))
        job = np.zeros((), _COMPARISON)
        job["sizes"] = width, height, len(wanted), len(pictures)
        job["recurrence"] = _recurrence()
        job["is_wanted"][: len(wanted)] = wanted
        job["pictures"], job["sums"] = pictures.ctypes.data, sums.ctypes.data
        self._function(job)
        return scores_of(sums, width, height)


def _described(
    picture: KernelPicture, height: int, width: int, kept_alive: list[object]
) -> tuple[object, ...]:
    light = picture.light
    curves, gamut = tables_of(light, 255 if light.rgb and light.depth == 8 else 65535)
    return picture.described((height, width), curves, gamut, kept_alive)


@lru_cache(maxsize=16)
def tables_of(light: Light, top: int) -> tuple[list[NDArray[np.float32]], NDArray[np.float64]]:
    """Return each channel's table of light by code, and the matrix to sRGB's primaries."""
    signal = np.arange(top + 1, dtype=np.float32) * np.float32(1 / top)
    curves, gamut = light.of_signal(signal.astype(np.float64))
    srgb, _ = Light(colour=Colour(transfer="srgb"), depth=8).of_signal(signal.astype(np.float64))
    # An embedded sRGB profile gives sRGB only to a few digits.
    gamut = np.eye(3) if abs(gamut - np.eye(3)).max() < _AS_SRGB else gamut
    if abs(curves - srgb).max() < _AS_SRGB / 10:
        above, below = (_fused_polynomial(each, signal) for each in _SRGB)
        curves[:] = np.where(signal > 0.04045, above / below, signal * (1 / np.float32(12.92)))
    tables = [each.astype(np.float32) for each in curves]
    if (curves == curves[0]).all():
        tables = [tables[0]] * 3
    return tables, gamut


def _fused_polynomial(factors: Sequence[float], x: NDArray[np.float32]) -> NDArray[np.float32]:
    value = np.zeros_like(x)
    for factor in np.array(factors, np.float32):
        value = (value.astype(np.float64) * x + factor).astype(np.float32)
    return value


@cache
def _recurrence() -> NDArray[np.float64]:
    """Return the coefficients of the recursive blur.

    The blur is three cosines, weighed to match a Gaussian's area, spread and spectrum.
    """
    omega, signs = np.pi / (2 * _RADIUS) * np.array([1, 3, 5]), np.array([1, -1, 1])
    areas = signs / np.tan(omega / 2)
    spreads = signs * areas**2 / np.sin(omega)
    mix = np.cross(areas, spreads)
    spectrum = np.exp(-((_SIGMA * omega) ** 2) / 2) / _RADIUS
    heights = np.linalg.solve([areas, spreads, mix], [1, _RADIUS**2 - _SIGMA**2, mix @ spectrum])
    # What a wave is after n steps from rest: y[n] = 2 cos(omega) y[n - 1] - y[n - 2].
    ringing = np.sin(np.outer(omega, np.arange(1, 6))) / np.sin(omega)[:, None]
    push = -heights * np.cos(omega * (_RADIUS + 1))
    return np.array([push[:, None] * ringing[:, :4], ringing[:, 1:], -ringing[:, :4]])
