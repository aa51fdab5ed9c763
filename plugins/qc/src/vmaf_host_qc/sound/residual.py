"""The difference that is left between a track and its source, once the two are in step.

A codec keeps each channel's level, its coarse spectrum and the shape of its low notes, so a change
of any of those is something else's doing.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vmaf_host_media.api import Times
from vmaf_host_qc.faults import Span, runs_of
from vmaf_host_qc.sound.residues import CLICKS, DROPS_OUT, INVERTED, Residue
from vmaf_host_qc.sound.spool import Rows
from vmaf_host_qc.sound.tracks import OCTAVE_EDGES, OCTAVE_STEP, STEP, WAVE_RATE, MeasuredTrack

_SECONDS_AT_ONCE, _EDGE_SECONDS = 20.0, 0.06
"""_EDGE_SECONDS are left out at each end, where an encoder's priming and padding lie."""
_AUDIBLE, _CLICK = 10 ** (-52 / 20), 10 ** (-40 / 20)
_FAINT = 10 ** (-62 / 10)
_APART = abs(np.subtract.outer(*[np.arange(len(OCTAVE_EDGES) - 1)] * 2))
_MASKED = (10 ** (-(20 + 6 * _APART) / 10)).astype(np.float32)
"""One octave hides this share of its own power in each other octave."""
_LIMITS = (2, 6.5, np.inf), (7, 4.0, 9.0), (35, 3.0, 4.5)
"""Each limit has a count of rows, and the decibels by which a channel and an octave may change."""
_UNEVEN_DB = 3.0
_CODED_WITH = (20_000, 2400, 0.6), (48_000, 6000, 0.75), (np.inf, 6000, 0.85)
"""Each row has a channel's most bits a second, the frequency up to which a codec then keeps the
octaves, and how alike it keeps the waveform of even noise."""
_LIKE_ENOUGH, _TIMES_AS_UNLIKE = 0.88, 5
_DROPOUT, _BURST, _LEAST_GAP = 6.0, 4.0, 0.015
_WINDOW, _REACH, _FINER = 1024, 96, 4
_LEAST_SHARE, _NARROWED, _INVERTED = 0.12, 0.1, -0.7
_DOWNMIX_SLACK = 2.5
"""Downmixes differ in their weights, and channels that share a sound add up unevenly."""
_LEFT = {"FL": 1.0, "FC": 0.707, "BL": 0.707, "SL": 0.707, "BC": 0.5, "FLC": 1.0}
_RIGHT = {name.replace("L", "R") if name != "FLC" else "FRC": w for name, w in _LEFT.items()}


def downmix_of(source: MeasuredTrack, track: MeasuredTrack) -> Rows | None:
    """Return the weights of ITU-R BS.775, by the track's channel, or None if it is no downmix."""
    sides = np.array([[e.get(name, 0) for name in source.channel_names] for e in (_LEFT, _RIGHT)])
    if track.channels >= source.channels or track.channels > 2 or not sides.any(axis=1).all():
        return None
    return np.asarray(sides if track.channels == 2 else [sides.mean(axis=0)], np.float32)


class SoundResidual:
    """A comparison of every window of a track with the moment of its source that it should play."""

    def __init__(
        self, source: MeasuredTrack, track: MeasuredTrack, source_time: Callable[[Times], Times]
    ) -> None:
        """`source_time` gives the source's times for some of the track's."""
        self._source, self._track, self._source_time = source, track, source_time
        mix = downmix_of(source, track)
        self._mix = np.eye(track.channels, dtype=np.float32) if mix is None else mix
        self._slack = 1.0 if mix is None else _DOWNMIX_SLACK
        bits = track.bits_per_second / track.channels
        self._kept_hz, self._least_likeness = next(e[1:] for e in _CODED_WITH if bits < e[0])
        # Codecs keep only the lowest notes of the LFE.
        self._is_lfe = np.array([each.startswith("LFE") for each in track.channel_names])

    def residues(self) -> Iterator[Residue]:
        if (gain := self.gain) is None:
            return
        yield from self._of_gaps()
        for start in np.arange(0, self._track.seconds, _SECONDS_AT_ONCE).tolist():
            part = start, min(self._track.seconds, start + _SECONDS_AT_ONCE + 1)
            yield from self._of_levels(part, gain)
            yield from self._of_waves(part, gain)
            yield from self._of_octaves(part, gain)

    def _of_gaps(self) -> Iterator[Residue]:
        """Yield the places where packets are missing, and the source has sound."""
        restarts = self._track.clocks(np.array(self._track.restarts))
        for gap in self._track.gaps(_LEAST_GAP):
            if gap[1] - gap[0] < _EDGE_SECONDS and (abs(restarts - gap[0]) < _EDGE_SECONDS).any():
                continue
            clocks = self._source_time(np.array(gap))
            first, stop = (self._source.contents(clocks) / STEP).round().astype(int).tolist()
            had = self._source.levels.read(max(0, first), min(stop, first + 2500))[..., 0]
            is_whole = stop - first > (gap[1] - gap[0]) / STEP / 2  # or the source has that gap too
            if is_whole and had.size and had.max() > _AUDIBLE:
                yield Residue((float(clocks[0]), float(clocks[1])), DROPS_OUT)

    def _placed(
        self, contents: NDArray[Any], seconds: float
    ) -> tuple[Times, Times, NDArray[np.bool_]]:
        """Return the source's clock and content for windows, and whether both sides have them."""
        clocks = self._source_time(self._track.clocks(contents))
        own = self._source.contents(clocks)
        is_inside = (np.minimum(own, contents) >= _EDGE_SECONDS) & (
            np.minimum(self._source.seconds - own, self._track.seconds - contents)
            >= seconds + _EDGE_SECONDS
        )
        # A player starts its decoder anew at a discontinuity, so each is two more ends.
        edges = contents - _EDGE_SECONDS, contents + seconds + _EDGE_SECONDS
        before, after = (np.searchsorted(self._track.restarts, each) for each in edges)
        return clocks, own, is_inside & (before == after)

    def _powers(self, part: Span, gain: float = 1) -> tuple[Times, Rows, Rows, NDArray[np.bool_]]:
        """Return the times, and each side's power by row, channel and octave."""
        rows = np.arange(round(part[0] / OCTAVE_STEP), round(part[1] / OCTAVE_STEP) + 1)
        clocks, own, is_inside = self._placed(rows * OCTAVE_STEP, 2 * OCTAVE_STEP)
        before, share = np.divmod(own / OCTAVE_STEP, 1)
        sides = [self._source.octaves.pick(before.astype(np.intp) + n) ** 2 for n in (0, 1)]
        had = sides[0] + (sides[1] - sides[0]) * share[:, None, None].astype(np.float32)
        had, has = self._mix**2 @ had, self._track.octaves.pick(rows) ** 2
        had *= gain
        had[:, self._is_lfe, 1:] = has[:, self._is_lfe, 1:] = 0
        top = np.s_[..., OCTAVE_EDGES.index(self._kept_hz) :]
        had[top] = np.minimum(had[top], has[top])
        return clocks, had, has, is_inside

    @cached_property
    def gain(self) -> float | None:
        """Return the track's usual power over its source's, or None if either is too short."""
        if not (len(self._track.octaves) and len(self._source.octaves)):
            return None
        ratios = []
        for start in np.arange(0, self._track.seconds, 3 * _SECONDS_AT_ONCE).tolist():
            part = start, min(self._track.seconds, start + _SECONDS_AT_ONCE)
            _, had, has, is_inside = self._powers(part)
            kept = np.s_[..., : OCTAVE_EDGES.index(self._kept_hz)]
            had, has = had[kept].sum(axis=(1, 2)), has[kept].sum(axis=(1, 2))
            is_heard = is_inside & (had > _FAINT) & (has > 1e-3 * had)
            ratios += (has[is_heard] / had[is_heard]).tolist()
        return float(np.median(ratios)) if ratios else 1.0

    def _of_octaves(self, part: Span, gain: float) -> Iterator[Residue]:
        clocks, had, has, is_inside = self._powers(part, gain)
        had, has = had * is_inside[:, None, None], has * is_inside[:, None, None]
        for length, level_limit, band_limit in _LIMITS:
            if len(clocks) < length:
                continue
            was, now = (sliding_window_view(each, length, 0).mean(axis=3) for each in (had, has))
            floor = _FAINT + np.maximum(was, now).max(axis=1, keepdims=True) @ _MASKED
            floor *= self._slack**2
            bands = _change(was, now, floor)
            levels = _change(was.sum(axis=2), now.sum(axis=2), floor.sum(axis=2))
            is_odd = abs(levels).max(axis=1) > level_limit * self._slack
            is_odd |= abs(bands).max(axis=(1, 2)) > band_limit * self._slack
            for run in runs_of(is_odd):
                middle = clocks[run.start + length // 2], clocks[run.stop - 1 + length // 2]
                span = float(middle[0]), float(middle[1]) + 2 * OCTAVE_STEP
                yield Residue(span, self._in_words(levels[run], bands[run]))

    def _in_words(self, levels: Rows, bands: Rows) -> str:
        row, channel, band = np.unravel_index(abs(bands).argmax(), bands.shape)
        change, where = bands[row, channel, band], self._channel(int(channel))
        if abs(levels[row, channel]) > 0.7 * abs(change):
            change = levels[row, channel]
            is_uneven = np.ptp(levels[row, ~self._is_lfe]) > _UNEVEN_DB
            if not is_uneven:
                where = ""
        else:
            where = f" from {OCTAVE_EDGES[band]} to {OCTAVE_EDGES[band + 1]} Hz{where}"
        return f"is {abs(change):.0f} dB {'louder' if change > 0 else 'quieter'}{where}"

    def _of_levels(self, part: Span, gain: float) -> Iterator[Residue]:
        """Yield dropouts and clicks, which are too short to show in a spectrum."""
        rows = np.arange(round(part[0] / STEP), round(part[1] / STEP) + 1)
        clocks, own, is_inside = self._placed(rows * STEP, STEP)
        had = self._source.levels.pick((own / STEP).round().astype(np.intp))[..., 0] ** 2
        had = (had @ self._mix.T**2 * gain)[:, ~self._is_lfe].sum(axis=1)
        has = (self._track.levels.pick(rows)[:, ~self._is_lfe, 0] ** 2).sum(axis=1)
        least = _around(_around(had, 1).mean(axis=1), 3).min(axis=1)
        is_gone = _around(has, 1).mean(axis=1) * (_DROPOUT * self._slack) ** 2 < least
        is_added = has > (_BURST * self._slack) ** 2 * _around(had, 8).max(axis=1)
        found = {
            DROPS_OUT: is_gone & (least > _AUDIBLE**2),
            CLICKS: is_added & (has > _CLICK**2),
        }
        for what, flags in found.items():
            for run in runs_of(flags & is_inside):
                yield Residue((float(clocks[run.start]), float(clocks[run.stop - 1]) + STEP), what)

    def _of_waves(self, part: Span, gain: float) -> Iterator[Residue]:
        firsts = np.arange(round(part[0] * WAVE_RATE), round(part[1] * WAVE_RATE), _WINDOW // 2)
        middles, own, _ = self._placed((firsts + _WINDOW / 2) / WAVE_RATE, 0)
        is_inside = self._placed(firsts / WAVE_RATE, _WINDOW / WAVE_RATE)[2]
        if not is_inside.any():
            return
        firsts, middles, own = firsts[is_inside], middles[is_inside], own[is_inside]
        begins = (own * WAVE_RATE).round().astype(np.intp) - _WINDOW // 2 - _REACH
        had = self._source.wave.pick(begins[:, None] + np.arange(_WINDOW + 2 * _REACH))
        had = (had @ self._mix.T * gain**0.5).swapaxes(1, 2)
        has = self._track.wave.pick(firsts[:, None] + np.arange(_WINDOW)).swapaxes(1, 2)
        had, has = (each - each.mean(axis=2, keepdims=True) for each in (had, has))
        likeness, is_inverted = _likeness(had, has)
        power = np.square(had[..., _REACH:-_REACH]).mean(axis=2)
        rows = (own / OCTAVE_STEP).astype(np.intp)[:, None] + np.arange(-7, 5)
        whole = gain * np.square(self._source.octaves.pick(rows)).sum(3).mean(1).max(1)
        least = np.maximum(_AUDIBLE**2, _LEAST_SHARE * self._slack * whole)[:, None]
        is_heard = (power > least) & ~self._is_lfe
        unlikeness = (1 - likeness) / self._slack
        usual = float(np.median(unlikeness[is_heard])) if is_heard.any() else 1.0
        is_odd = is_heard & (unlikeness > 1 - self._least_likeness)
        # A codec can stumble in one window, so to be worse than usual it takes two in a row.
        is_worse = is_heard & (unlikeness > max(1 - _LIKE_ENOUGH, _TIMES_AS_UNLIKE * usual))
        twice = is_worse[1:] & is_worse[:-1]
        is_odd[1:] |= twice
        is_odd[:-1] |= twice
        half = _WINDOW / WAVE_RATE / 4

        def span(run: slice) -> Span:
            return float(middles[run.start] - half), float(middles[run.stop - 1] + half)

        for run in runs_of(is_odd.any(axis=1)):
            inverted = (is_inverted & is_heard)[run].mean(axis=0) > 0.5
            if inverted.any():
                where = "" if inverted.all() else self._channel(int(inverted.argmax()))
                yield Residue(span(run), INVERTED + where)
            else:
                yield Residue(span(run), "has another waveform")
        if self._track.channels == 2 and self._slack == 1:
            was, now = (
                np.square(np.diff(each, axis=1)).mean(axis=(1, 2)) / 4 for each in (had, has)
            )
            is_narrow = (was > np.maximum(_AUDIBLE**2, 0.03 * whole)) & (now < _NARROWED * was)
            for run in (each for each in runs_of(is_narrow) if each.stop - each.start > 2):
                yield Residue(span(run), "is mono")

    def _channel(self, number: int) -> str:
        name = self._track.channel_names[number]
        return f" in channel {name}" if self._track.channels > 1 else ""


def _around(values: Rows, reach: int) -> Rows:
    """Return each row with those around it, which lie along a new last axis."""
    widths = [(reach, reach)] + [(0, 0)] * (values.ndim - 1)
    return sliding_window_view(np.pad(values, widths, "edge"), 2 * reach + 1, 0)


def _change(was: Rows, now: Rows, floor: Rows) -> Rows:
    """Return the decibels by which a power is outside what the source has about then.

    A beat that falls just inside one side's window may be just outside the other's.
    """
    nearby = _around(was, 2)
    expected = now.clip(nearby.min(axis=-1), nearby.max(axis=-1))
    return np.asarray(10 * np.log10((now + floor) / (expected + floor)), np.float32)


def _likeness(had: Rows, has: Rows) -> tuple[Rows, NDArray[np.bool_]]:
    """Correlate each window's channels at the one lag that suits them best.

    Also tell which are the source's upside down, at the lag that suits them if that is allowed.
    """
    length = 2 * _WINDOW
    spectra = np.fft.rfft(had, length) * np.fft.rfft(has, length).conj()
    products = np.fft.irfft(spectra, length * _FINER)[..., : 2 * _REACH * _FINER] * _FINER
    energies = np.cumsum(np.square(had), axis=2)
    energies = (energies[..., _WINDOW:] - energies[..., :-_WINDOW]).repeat(_FINER, axis=2)
    norms = np.sqrt(energies.clip(0) * np.square(has).sum(axis=2, keepdims=True)) + 1e-9
    shares, windows = products / norms.sum(axis=1, keepdims=True), np.arange(len(had))
    signed, unsigned = (
        (products / norms)[windows, :, each.sum(axis=1).argmax(axis=1)]
        for each in (shares, abs(shares))
    )
    return signed, unsigned < _INVERTED
