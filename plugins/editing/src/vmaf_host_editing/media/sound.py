"""Sound at 48 kHz, in chunks with a row for each channel of each track."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError
from vmaf_host_media.api import Resampler, SoundDecoder, Track, timed_packets

Samples = NDArray[np.float32]
Sound = Iterator[Samples]
Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]

RATE = 48_000
_CHUNK = 8192
_RUN_UP_SECONDS = 1.0
_JITTER_SECONDS = 0.008
_HOP, _SEARCH = 480, 240


class SampleReader:
    """A reader that hands out exact numbers of samples, and silence after the sound's end."""

    def __init__(self, chunks: Iterable[Samples], channels: int) -> None:
        self._chunks = iter(chunks)
        self._rest = np.zeros((channels, 0), np.float32)

    def take(self, count: int) -> Sound:
        while count > 0:
            piece = self.read(min(count, _CHUNK))
            yield piece
            count -= piece.shape[1]

    def read(self, count: int) -> Samples:
        pieces, buffered = [self._rest], self._rest.shape[1]
        while buffered < count:
            chunk = next(self._chunks, None)
            if chunk is None:
                chunk = np.zeros((len(self._rest), count - buffered), np.float32)
            pieces.append(chunk)
            buffered += pieces[-1].shape[1]
        joined = np.concatenate(pieces, axis=1) if len(pieces) > 1 else self._rest
        self._rest = joined[:, count:]
        return joined[:, :count]

    def skip(self, count: int) -> None:
        for _ in self.take(count):
            pass


def silence(count: int, channels: int) -> Sound:
    return SampleReader((), channels).take(count)


def stacked(readers: Sequence[SampleReader]) -> Sound:
    """Yield the channels of several tracks as those of one, without end."""
    while readers:
        yield np.concatenate([each.read(_CHUNK) for each in readers])


def amplified(sound: Sound, gain_at: Curve) -> Sound:
    """Yield a sound multiplied by a curve. `gain_at` maps seconds to gains."""
    done = 0
    for chunk in sound:
        seconds = np.arange(done, done + chunk.shape[1]) / RATE
        done += chunk.shape[1]
        yield chunk * gain_at(seconds).astype(np.float32)


def stretched(sound: Sound, channels: int, source_at: Callable[[float], float]) -> Sound:
    """Stretch a sound without end, at the same pitch. `source_at` maps output to input seconds.

    Each grain is moved a little to where it best continues the last (WSOLA), but is placed by the
    map alone, so that even a ramp never drifts from the picture, as FFmpeg's atempo would.
    """
    reader = SampleReader(sound, channels)
    window = np.hanning(2 * _HOP + 1)[:-1].astype(np.float32)
    buffered = np.zeros((channels, _HOP + _SEARCH), np.float32)
    buffer_start = -_HOP - _SEARCH
    tail = sequel = None
    for grain_number in range(2**62):
        first = round(source_at(grain_number * _HOP / RATE) * RATE) - _HOP - _SEARCH
        missing = first + 3 * _HOP + 2 * _SEARCH - buffer_start - buffered.shape[1]
        buffered = np.concatenate([buffered, reader.read(max(0, missing))], axis=1)
        buffered = buffered[:, first - buffer_start :]
        buffer_start, shift = first, _SEARCH
        if sequel is not None and sequel.any():
            likeness = np.correlate(buffered[:, : _HOP + 2 * _SEARCH].sum(0), sequel)
            shift = int(likeness.argmax())
        grain = buffered[:, shift : shift + 2 * _HOP]
        if tail is not None:
            yield tail + grain[:, :_HOP] * window[:_HOP]
        tail, sequel = grain[:, _HOP:] * window[_HOP:], grain[:, _HOP:].sum(0)


def read_sound(
    path: Path, track: Track, layout: str, origin: float, start: float, rate: int = RATE
) -> Sound:
    """Yield a track from `start` seconds after the timestamp `origin`. Gaps become silence."""
    position = round(start * rate)
    try:
        for at, chunk in _decoded(track, layout, origin, start, rate):
            late = position - at if abs(position - at) > _JITTER_SECONDS * rate else 0
            if position == round(start * rate):
                late = position - at
            yield from silence(-late, len(chunk))
            piece = chunk[:, max(0, late) :]
            yield piece
            position += piece.shape[1] + max(0, -late)
    except av.FFmpegError as error:
        raise ToolError(
            "corrupt_media",
            f"The sound of {path} is damaged near {position / rate:.1f} s: {error.strerror}",
            "Get an intact copy, or leave that scene out.",
        ) from None


def _decoded(
    track: Track, layout: str, origin: float, start: float, rate: int
) -> Iterator[tuple[int, Samples]]:
    """Yield a track's decoded chunks, each with the number of its first sample."""
    run_up = start - _RUN_UP_SECONDS
    for seek in (run_up, 0):
        with closing(timed_packets(track.part, [track.index], origin, seek=seek)) as timed:
            packets = (packet for _, packet in timed)
            first = next(packets, None)
            if seek > 0 and (first is None or first.pts * first.time_base >= start - 0.1):
                continue  # the seek went too far
            yield from _resampled(chain([first] if first else [], packets), layout, run_up, rate)
            return


def _resampled(
    packets: Iterable[Any], layout: str, run_up: float, rate: int
) -> Iterator[tuple[int, Samples]]:
    channels = av.AudioLayout(layout).nb_channels
    # Mono is copied to both sides, where a remix would make it quieter.
    resampler = Resampler("fltp", layout, rate, lambda count: count == 1 and channels <= 2)
    decoder, clock = SoundDecoder(), 0
    for packet in packets:
        if packet.pts * packet.time_base < run_up:
            continue
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            if resampler.has_begun:
                raise
            continue  # the first packets after a cut or a seek may be partial
        for frame in frames:
            for piece in resampler.push(frame):
                clock = clock if piece.time is None else round(piece.time * rate)
                yield clock, np.broadcast_to(piece.to_ndarray(), (channels, piece.samples))
                clock += piece.samples
