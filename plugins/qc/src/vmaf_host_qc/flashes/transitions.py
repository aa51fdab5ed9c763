"""The changes of light that count as half a flash, pixel by pixel."""

import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Samples

Transitions = NDArray[np.int8]
"""A pixel has 2 where a rise has just become large enough, and 1 while it goes on.

A fall has -2 and -1. Rises and falls take turns.
"""

_LEAST_CHANGE, _BRIGHT = 0.1, 0.8
_GOES_ON = 0.02
_RED_SHARE, _LEAST_RED, _COLOUR_CHANGE = 0.8, 1 / 16, 0.2
_COLOURLESS, _CUT = 0.01, 0.15
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)
# From linear sRGB to 4X, 9Y and X + 15Y + 3Z, whose ratios are CIE 1976's u' and v'.
_TO_UV = np.array(
    [[1.6496, 1.4304, 0.722], [1.9134, 6.4368, 0.6498], [3.6593, 11.4432, 4.115]], np.float32
)
_PURE_RED = (_TO_UV[:2, 0] / _TO_UV[2, 0])[:, None, None]


class LuminanceTransitions:
    """Changes by a tenth of white, unless even the darker state is very bright."""

    def __init__(self, *, is_hdr: bool, ease: float) -> None:
        """`ease` multiplies each threshold, so that under 1 finds more."""
        self._is_hdr, self._ease = is_hdr, ease
        self._direction: Transitions | None = None

    def of(self, light: Samples) -> Transitions:
        luminance = np.einsum("i,i...->...", _LUMINANCE, light)
        if self._direction is None:
            self._direction = np.zeros(luminance.shape, np.int8)
            self._low, self._high = luminance.copy(), luminance.copy()
        direction, low, high = self._direction, self._low, self._high
        rises = (direction <= 0) & self._is_enough(low, luminance)
        falls = (direction >= 0) & self._is_enough(luminance, high)
        goes_up = (direction > 0) & (luminance > high + _GOES_ON)
        goes_down = (direction < 0) & (luminance < low - _GOES_ON)
        turns = rises.view(np.int8) - falls.view(np.int8)
        has_turned = turns != 0
        self._direction = np.where(has_turned, turns, direction)
        self._low = np.where(has_turned, luminance, np.minimum(low, luminance))
        self._high = np.where(has_turned, luminance, np.maximum(high, luminance))
        return np.asarray(2 * turns + goes_up.view(np.int8) - goes_down.view(np.int8))

    def _is_enough(self, darker: Samples, brighter: Samples) -> NDArray[np.bool_]:
        change = brighter - darker
        if self._is_hdr:  # from 160 cd/m2 up, a Michelson contrast of 1/17
            return change >= self._ease * np.maximum(_LEAST_CHANGE, darker / 8)
        return (change >= self._ease * _LEAST_CHANGE) & (darker < _BRIGHT / self._ease)


class RedTransitions:
    """Changes to or from a saturated red, by over 0.2 in the CIE 1976 chromaticity diagram."""

    def __init__(self, *, ease: float) -> None:
        self._ease, self._has_had_red = ease, False
        self._redless: Samples | None = None
        """This is the light of the last frame before any red."""
        self._was_red: NDArray[np.bool_] | None = None
        self._colour: Samples
        self._last: tuple[NDArray[np.bool_], Samples]

    def of(self, light: Samples) -> Transitions:
        red, total = light[0], light.sum(axis=0)
        is_red = (red >= self._ease * _RED_SHARE * total) & (red >= self._ease * _LEAST_RED)
        self._has_had_red |= bool(is_red.any())
        if not self._has_had_red:  # which spares most videos the rest
            self._redless = light
            return np.zeros(red.shape, np.int8)
        colour = _chromaticity(light)
        if self._was_red is None:
            self._was_red = is_red if self._redless is None else np.zeros_like(is_red)
            self._colour = colour if self._redless is None else _chromaticity(self._redless)
            self._last = self._was_red, self._colour
        # A state may waver. Where it ends in a cut, the frames on either side are the two states.
        is_cut = (_squared(colour - self._last[1]) > _CUT**2) & (self._last[0] == self._was_red)
        before, self._last = np.where(is_cut, self._last[1], self._colour), (is_red, colour)
        is_far = _squared(colour - before) > (self._ease * _COLOUR_CHANGE) ** 2
        has_turned = is_far & (is_red != self._was_red)
        # A state is remembered at its extreme, so that a change in small steps adds up.
        is_redder = _squared(colour - _PURE_RED) < _squared(before - _PURE_RED)
        self._colour = np.where(has_turned | (is_redder == self._was_red), colour, before)
        self._was_red = self._was_red ^ has_turned
        return np.asarray(has_turned * np.where(is_red, np.int8(2), np.int8(-2)))


def _chromaticity(light: Samples) -> Samples:
    # What is nearly black has no colour that can be seen.
    seen = np.where(light.sum(axis=0) < _COLOURLESS, np.float32(1), light)
    mixed = np.einsum("ij,j...->i...", _TO_UV, seen)
    return np.asarray(mixed[:2] / mixed[2])


def _squared(vectors: Samples) -> Samples:
    return np.asarray(np.square(vectors).sum(axis=0))
