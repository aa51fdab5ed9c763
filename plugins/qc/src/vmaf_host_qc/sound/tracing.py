"""Reading the levels of a track and its source around a fault."""

import numpy as np
from numpy.typing import NDArray

from vmaf_host_qc.faults import Span, span_of
from vmaf_host_qc.sound.tracks import OCTAVE_EDGES, OCTAVE_STEP, STEP, MeasuredTrack
from vmaf_host_qc.traces import Levels, SoundTrace
from vmaf_host_scoring.api import Failure

_POINTS, _MOST_ROWS = 240, 50
_FLOOR = 1e-4
_SECONDS_FOR_SYNC = 4
_TELLING_DB = 3


def trace_of(
    source: MeasuredTrack | None,
    track: MeasuredTrack | None,
    name: str,
    whole: Span,
    failure: Failure | None = None,
) -> SoundTrace | None:
    """Return the levels in the channel and band where a track differs most from its source."""
    sides = [each if each and each.rows else None for each in (source, track)]
    if not (heard := [each for each in sides if each]):
        return None
    start, end = _window(failure, (whole[0], max(whole[1], *(each.span[1] for each in heard))))
    edges = np.linspace(start, end, _POINTS + 1)
    power = [_power(each, edges) if each else None for each in sides]
    channels: slice | int = slice(None)
    band = 0
    if power[0] is not None and power[1] is not None and heard[0].layout == heard[1].layout:
        channels, band = _most_different(_decibels(power[0]), _decibels(power[1]))
    if isinstance(channels, int):
        name += f", channel {heard[-1].channel_names[channels]}"
    if band:
        name += f", from {OCTAVE_EDGES[band - 1]} to {OCTAVE_EDGES[band]} Hz"

    def levels(side: NDArray[np.float64] | None) -> Levels | None:
        if side is None:
            return None
        own = _decibels(side[:, channels, band].reshape(_POINTS, -1).mean(axis=1))
        return tuple(None if np.isnan(each) else round(each, 1) for each in own.tolist())

    return SoundTrace(
        subject=name, start=start, end=end, master=levels(power[0]), encode=levels(power[1])
    )


def _window(failure: Failure | None, whole: Span) -> Span:
    start, end = span_of(failure) if failure else whole
    # An offset of a few frames is seen only from close by.
    if failure and failure.code == "audio_offset" and end - start > _SECONDS_FOR_SYNC:
        return end - _SECONDS_FOR_SYNC, end
    margin = max(1, (end - start) / 2)
    return max(whole[0], start - margin), max(min(whole[1], end + margin), end, start + STEP)


def _power(track: MeasuredTrack, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the power between each two edges, by channel: first in all, then in each octave."""
    power = np.full((len(edges) - 1, track.channels, len(OCTAVE_EDGES)), np.nan)
    seconds, gaps = edges[1] - edges[0], list(track.gaps())
    for point, time in enumerate(edges[:-1]):
        content = track.content(time)
        if not 0 <= content < track.seconds or any(a <= time < b for a, b in gaps):
            continue
        rows = []
        for spool, step in ((track.levels, STEP), (track.octaves, OCTAVE_STEP)):
            first = min(int(content / step), max(0, len(spool) - 1))
            count = min(max(1, round(seconds / step)), _MOST_ROWS)
            rows.append(np.square(spool.read(first, first + count)) if len(spool) else None)
        if rows[0] is not None:
            power[point, :, 0] = rows[0][..., 0].mean(axis=0)
        if rows[1] is not None:
            power[point, :, 1:] = rows[1].mean(axis=0)
    return power


def _most_different(had: NDArray[np.float64], has: NDArray[np.float64]) -> tuple[slice | int, int]:
    """Return one channel, and one band, but only if it shows far more than the whole does."""
    gaps = np.nan_to_num(abs(had - has)).mean(axis=0)
    band = int(gaps.max(axis=0).argmax())
    if gaps[:, band].max() < 2 * gaps[:, 0].max() + _TELLING_DB / 2:
        band = 0
    is_of_one = np.ptp(gaps[:, band]) > _TELLING_DB / 2
    return int(gaps[:, band].argmax()) if is_of_one else slice(None), band


def _decibels(power: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(10 * np.log10(np.maximum(power, _FLOOR**2)))
