"""What ColorVideoVDP knows of the eye, apart from masking, with the parameters of version 0.5.7."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

VERSION = "0.5.7"
CHANNELS = 4
"""The channels are sustained brightness, red-green, yellow-violet, and transient brightness."""
_JOD_SCALE, _JOD_EXPONENT, _LINEAR_UNDER = 0.043956939, 0.930204272, 0.1
NORM = 2 / _JOD_EXPONENT
"""Frames are pooled by this norm of their distance from 10 JOD."""
_FILTER_SECONDS, _TRANSIENT_HERTZ = 0.25, 5
_SPREADS = np.array([[5.79336], [14.1255], [6.63661], [0.12314]])
_SHAPES = np.array([[1.3314], [1.1196], [0.947901], [0.1898]])
_LUMINANCES = np.linspace(math.log10(0.005), 4, 32)
_FREQUENCIES = np.linspace(-1, math.log10(64), 32)
_CORRECTION = 10 ** (-0.27974233 / 20)
_GAINS = np.array([[1], [1.45], [1], [1]])
_FIRST_BAND_PASS, _LEAST_FREQUENCY, _BASE_FREQUENCY = 0.3228, 0.2, 0.1
_CHANNEL_WEIGHTS = np.array([1, 1, 1, 0.80811346])
_BASE_WEIGHTS = np.array([0.0036334486, 1.6627724, 4.1187453, 25.259699])
_STILL_WEIGHT, _POOLING_NORM, _OFFSET = 0.57791829, 4, 1e-5
_LEAST_BACKGROUND, _LARGEST_CONTRAST = 0.01, 1000


def lag_at(rate: float) -> int:
    """Return how many frames lie on each side of the one that the temporal filters centre on."""
    return math.ceil(_FILTER_SECONDS * rate / 2)


def temporal_filters(rate: float) -> Floats:
    """Return each channel's weights of the last frames."""
    hertz = np.linspace(0, rate / 2, lag_at(rate) + 1) ** _SHAPES
    hertz[-1] = (hertz[-1] - _TRANSIENT_HERTZ ** _SHAPES[-1]) ** 2
    filters = np.fft.irfft(np.exp(-hertz / _SPREADS), 2 * lag_at(rate) + 1)
    return np.asarray(np.fft.fftshift(filters, axes=1))


def band_frequencies(shortest_side: int, pixels_a_degree: float) -> list[float]:
    """Return the cycles a degree of each band of the pyramid, without its base."""
    frequencies = [pixels_a_degree / 2]
    while frequencies[-1] > _LEAST_FREQUENCY and len(frequencies) < shortest_side.bit_length() - 2:
        frequencies.append(pixels_a_degree * _FIRST_BAND_PASS / 2 ** len(frequencies))
    return frequencies


def band_sensitivities(frequency: float, luminances: Floats) -> Floats:
    """Return the factor that brings each channel's contrast to units of its threshold."""
    return np.asarray(_sensitivities(frequency, luminances) * _GAINS)


def _sensitivities(frequency: float, luminances: Floats) -> Floats:
    place = (math.log10(frequency) - _FREQUENCIES[0]) / (_FREQUENCIES[1] - _FREQUENCIES[0])
    column = min(max(int(place), 0), len(_FREQUENCIES) - 2)
    logs = _table()[..., column : column + 2] @ [1 - (place - column), place - column]
    found = [np.interp(np.log10(luminances), _LUMINANCES, each) for each in logs]
    return np.asarray(10 ** np.array(found) * _CORRECTION)


@cache
def _table() -> Floats:
    rows = np.loadtxt(Path(__file__).with_name("sensitivity.txt"))
    return rows.reshape(CHANNELS, len(_LUMINANCES), len(_FREQUENCIES))


def jod_of(mean_squares: Floats, base: Floats, *, is_still: bool) -> float:
    """Return a frame's score from its bands' mean squares, and both videos' pyramids' bases.

    The first is by band and channel, and the second by video, channel and pixel.
    """
    backgrounds = base[:, 0].clip(_LEAST_BACKGROUND).mean(axis=1)
    had, has = (base / backgrounds[:, None, None]).clip(max=_LARGEST_CONTRAST)
    seen = abs(has - had) * _sensitivities(_BASE_FREQUENCY, backgrounds[:1])
    of_base = _power(_power(seen, 2).mean(axis=1), 1 / 2) * _BASE_WEIGHTS
    errors = np.vstack([_power(mean_squares, 1 / 2), of_base]) * _CHANNEL_WEIGHTS
    for _ in ("bands", "channels"):
        errors = _power(_power(errors, _POOLING_NORM).sum(axis=0), 1 / _POOLING_NORM)
    error = float(errors * _STILL_WEIGHT if is_still else _power(_power(errors, 2), 1 / 2))
    return 10 - _JOD_SCALE * error * math.pow(max(error, _LINEAR_UNDER), _JOD_EXPONENT - 1)


def _power(values: Floats, exponent: float) -> Floats:
    """Return a power with a finite slope at zero, with which the metric was calibrated."""
    return np.asarray((values + _OFFSET) ** exponent - np.float64(_OFFSET) ** exponent).clip(0)
