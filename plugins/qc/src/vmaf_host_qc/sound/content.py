"""Checking that a track in sync holds what its source does: in every channel, and all along."""

from collections.abc import Callable, Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_qc.faults import Span, merged, runs_of
from vmaf_host_qc.sound.tracks import STEP, MeasuredTrack

_BLOCK, _BLOCKS_AT_ONCE = 25, 20
"""A block averages rows, so that a codec's noise and a few milliseconds do not count."""
_AUDIBLE, _MASKED, _LOST = 10 ** (-60 / 20), 10 ** (-40 / 20), 10 ** (-30 / 20)
"""These are shares of full scale, of the loudest channel, and of the source's channel."""
_LEAST_SILENT_BLOCKS, _LEAST_FOREIGN_BLOCKS = 3, 5
_CHANNEL_ERROR, _BETTER_FIT = 0.01, 0.25
_FOREIGN, _HEARD = 0.35, 0.06
_KEPT_BANDS = 16
"""This many bands reach up to 2 kHz, which even a starved codec keeps."""


@attrs.frozen
class Content:
    """The levels of a track and its source, block by block. Times are on the source's clock."""

    times: NDArray[np.float64]
    had: NDArray[np.float32]
    has: NDArray[np.float32]
    """Both arrays of levels are indexed by block, channel and kind."""
    unlikeness: NDArray[np.float32]
    names: list[str]

    @classmethod
    def of(
        cls, source: MeasuredTrack, track: MeasuredTrack, when: Callable[[float], float]
    ) -> "Content | None":
        """Compare a track with its source, or return None if they share no block.

        `when` gives the time at which the track plays a time of its source.
        """
        parts, size = [], _BLOCK * _BLOCKS_AT_ONCE
        for first in range(0, source.rows, size):
            middle = min(first + size // 2, source.rows)
            shift = round(track.content(when(source.clock(middle * STEP))) / STEP) - middle
            start, stop = max(first, -shift), min(first + size, source.rows, track.rows - shift)
            if (stop := stop - (stop - start) % _BLOCK) > start:
                sides = (source, start, stop), (track, start + shift, stop + shift)
                starts = [source.clock(row * STEP) for row in range(start, stop, _BLOCK)]
                levels = (np.sqrt(_blocks(each.levels.read(a, b) ** 2)) for each, a, b in sides)
                bands = (
                    _blocks(each.spectrogram.read(a, b)[:, :_KEPT_BANDS]) for each, a, b in sides
                )
                parts.append((np.array(starts), *levels, _unlikeness(*bands)))
        if not parts:
            return None
        times, had, has, unlikeness = map(np.concatenate, zip(*parts, strict=True))
        return cls(times, had, has, unlikeness, track.channel_names)

    def foreign(self, unmatched: list[Span]) -> list[Span]:
        """Return the spans whose spectrum differs, around the places that correlation missed."""
        spans = self._spans(self.unlikeness > _FOREIGN, 1)
        return [
            (start, end)
            for start, end in merged(spans, 2.5 * _BLOCK * STEP)
            if end - start > (_LEAST_FOREIGN_BLOCKS - 0.5) * _BLOCK * STEP
            and any(start < (a + b) / 2 < end for a, b in unmatched)
        ]

    def silences(self) -> Iterator[tuple[str | None, list[Span]]]:
        """Yield the silences of the whole track, and then of each channel while others play."""
        had, has = self.had[..., 0], self.has[..., 0]
        loudest = had.max(axis=1)
        is_gone = (loudest > _AUDIBLE) & (has.max(axis=1) < _LOST * loudest)
        yield None, self._spans(is_gone, _LEAST_SILENT_BLOCKS)
        for n in self._channels():
            is_heard = had[:, n] > np.maximum(_AUDIBLE, _MASKED * loudest)
            is_lost = is_heard & (has[:, n] < _LOST * had[:, n]) & ~is_gone
            yield self.names[n], merged(self._spans(is_lost, _LEAST_SILENT_BLOCKS), 2)

    def misplaced(self) -> dict[str, str]:
        """Map each misplaced channel to the source's channel that it is much more like."""
        found = {}
        scale = np.linalg.norm(self.had) / max(1e-9, float(np.linalg.norm(self.has)))
        for n in self._channels():
            own = self.has[:, n : n + 1] * scale
            errors = np.square(self.had - own, dtype=float).sum(axis=(0, 2))
            is_far = errors[n] > _CHANNEL_ERROR * np.square(own, dtype=float).sum()
            if own.max() > _AUDIBLE and is_far and errors.min() < _BETTER_FIT * errors[n]:
                found[self.names[n]] = self.names[errors.argmin()]
        return found

    def _channels(self) -> list[int]:
        """Return the channels to compare, without the LFE, whose higher notes codecs drop."""
        is_alike = self.had.shape == self.has.shape
        return [n for n, name in enumerate(self.names) if is_alike and name != "LFE"]

    def _spans(self, flags: NDArray[np.bool_], least: int) -> list[Span]:
        runs = (each for each in runs_of(flags) if each.stop - each.start >= least)
        return [(self.times[r.start], self.times[r.stop - 1] + _BLOCK * STEP) for r in runs]


def _blocks(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    means: NDArray[np.float32] = rows.reshape(-1, _BLOCK, *rows.shape[1:]).mean(axis=1)
    return means


def _unlikeness(had: NDArray[np.float32], has: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return how far apart the spectra's shapes are, or 0 where either is too quiet to have one."""
    shapes = [each / np.linalg.norm(each, axis=1, keepdims=True).clip(1e-9) for each in (had, has)]
    is_heard = np.minimum(had.max(axis=1), has.max(axis=1)) > _HEARD
    distances: NDArray[np.float32] = np.linalg.norm(shapes[0] - shapes[1], axis=1) * is_heard
    return distances
