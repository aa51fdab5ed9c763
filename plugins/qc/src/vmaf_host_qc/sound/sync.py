"""Finding each moment of the master's sound in the encode's, by correlating their spectrograms.

Changes of level in bands survive what a waveform does not: another phase, a downmix, a codec that
substitutes noise, and a slightly different speed.
"""

from collections.abc import Callable

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_qc.faults import Span
from vmaf_host_qc.sound.tracks import STEP, MeasuredTrack

_WINDOW, _LEAST_WINDOW, _LAG = 150, 50, 2
_MOST_WINDOWS = 1500
_NEAR, _FAR = 500, 4000
"""The search covers this many rows on each side of where a moment is expected."""
_AUDIBLE, _EVENTFUL = 0.01, 0.02
_ALIKE, _NEARLY_BEST = 0.4, 0.85
_SAME_PEAK, _LEAST_REPEAT = 10, 50


@attrs.frozen
class Match:
    """One moment of the master's sound, and when the encode plays it, each by its own clock."""

    master: float
    encode: float
    likeness: float
    repeats: bool
    """This is true if the moment fits as well elsewhere, and the nearest place was taken."""


def matches(
    master: MeasuredTrack, encode: MeasuredTrack, expected: Callable[[float], float]
) -> tuple[list[Match], list[Span]]:
    """Return the matches, and the spans that were distinct enough to look for but not found.

    `expected` gives the encode's time for a time of the master, if the two were in sync.
    """
    size = min(_WINDOW, master.rows - _LAG, encode.rows - _LAG)
    if size < _LEAST_WINDOW:
        return [], []
    last = master.rows - _LAG - size
    firsts = np.linspace(0, last, min(_MOST_WINDOWS, 1 + last // (size // 2))).astype(int)
    found, missed, offset = [], [], 0.0
    for first in firsts.tolist():
        levels = master.spectrogram.read(first, first + size + _LAG)
        changes = _changes(levels)
        if levels.max() < _AUDIBLE or _size(changes) < _EVENTFUL * _size(levels[_LAG:]):
            continue  # silence, or a steady tone
        time = master.clock((first + size / 2) * STEP)
        row = round(encode.content(expected(time) + offset) / STEP - size / 2)
        for reach in (_NEAR, _FAR):
            if best := _best(changes, encode, row, reach):
                break
        if not best and 0 <= row <= encode.rows - size:
            missed.append((time - size / 2 * STEP, time + size / 2 * STEP))
        elif best and best[1]:
            found.append(Match(time, encode.clock((best[0] + size / 2) * STEP), *best[1:]))
            offset = offset if best[2] else found[-1].encode - expected(time)
    return found, missed


def _changes(levels: NDArray[np.float32]) -> NDArray[np.float32]:
    return levels[_LAG:] - levels[:-_LAG]


def _size(values: NDArray[np.float32]) -> float:
    return float(np.linalg.norm(values))


def _best(
    changes: NDArray[np.float32], encode: MeasuredTrack, row: int, reach: int
) -> tuple[float, float, bool] | None:
    """Return the best match's row, its likeness, and whether it repeats, or None with no match.

    A likeness of 0 means that the sound fits all over.
    """
    first, size = max(0, row - reach), len(changes)
    others = _changes(encode.spectrogram.read(first, min(encode.rows, row + size + reach)))
    if len(others) < size:
        return None
    length = 1 << len(others).bit_length()
    spectra = np.fft.rfft(others.T, length) * np.fft.rfft(changes.T, length).conj()
    products = np.fft.irfft(spectra.sum(axis=0), length)[: len(others) - size + 1]
    energy = np.cumsum([0, *np.square(others, dtype=float).sum(axis=1)])
    norms = np.sqrt((energy[size:] - energy[:-size]).clip(0))
    # Near silence is like nothing, however it is scaled.
    likeness = products / (_size(changes) * np.maximum(norms, _size(changes) / 8))
    if likeness.max() < _ALIKE:
        return None
    good = np.flatnonzero(likeness >= _NEARLY_BEST * likeness.max())
    peaks = np.array(
        [
            run[likeness[run].argmax()]
            for run in np.split(good, np.flatnonzero(np.diff(good) > 1) + 1)
        ]
    )
    if repeats := bool(np.ptp(peaks) > _SAME_PEAK):
        if np.diff(peaks).min() < _LEAST_REPEAT:
            return 0, 0, True
        peak = int(peaks[np.abs(peaks + first - row).argmin()])
    else:
        peak = int(likeness.argmax())
    before, top, after = likeness[np.clip([peak - 1, peak, peak + 1], 0, len(likeness) - 1)]
    is_inside = 0 < peak < len(likeness) - 1 and before + after < 2 * top
    between = (before - after) / (2 * (before - 2 * top + after)) if is_inside else 0
    return first + peak + float(between), float(top), repeats
