"""One pass over a source's sound: each track's loudness, silences, spectra and waveform."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from itertools import islice
from typing import Any

import av
import numpy as np

from vmaf_host_media.api import (
    MonoJoiner,
    Resampler,
    SoundDecoder,
    Times,
    Track,
    layout_of,
    timed_packets,
)
from vmaf_host_qc.faults import Span
from vmaf_host_qc.sound.meters import Branches, Windows, resampled, samples_of, weighted_as_bs1770
from vmaf_host_qc.sound.spool import Rows, RowSpool

STEP, OCTAVE_STEP = 0.004, 0.02
"""These are the seconds between rows: of the spectrogram and the levels, and of the octaves."""
WAVE_RATE = 4000
OCTAVE_EDGES = (25, 150, 300, 600, 1200, 2400, 4000, 6000, 14_000)
"""The edges of the octaves are in Hz."""
BANDS = 32
_RATE, _HOP, _WINDOW = 8000, 32, 256
_OCTAVE_RATE, _OCTAVE_HOP = 32_000, 640
_JITTER = 0.004
_LEAST_SILENCE = 0.1
_GATED = -70


class MeasuredTrack:
    """The measures of one audio track.

    Content time counts the samples that were decoded, and `clock` says when they play.
    """

    def __init__(self, track: Track, closer: ExitStack) -> None:
        self.language = track.language and track.language.lower()
        self.has_decoder, self.is_declared = track.is_decodable, track.part.is_declared
        self.bits_per_second = 8 * track.size / track.seconds if track.seconds else 0.0
        self.channels, self.layout = 0, "undecodable"
        self.channel_names: list[str] = []
        self.seconds = 0.0
        self.figures: dict[str, float] = {}
        self.silences: list[Span] = []
        """The silences are in content time."""
        self.errors: list[float] = []
        self.restarts: list[float] = []
        """Restarts are the content times of the discontinuities that a manifest declares."""
        self.spectrogram = RowSpool(closer)
        """Each row has the square roots of the amplitudes in narrow bands, over all channels."""
        self.levels = RowSpool(closer)
        """Each row has the RMS of each channel's samples and of their differences.

        The rows are at the same times as the spectrogram's.
        """
        self.octaves = RowSpool(closer)
        """Each row has the RMS of each channel in each of a few wide bands."""
        self.wave = RowSpool(closer)
        """The wave has each channel's low notes, whose very shape a codec keeps."""
        self._anchors: list[tuple[float, float]] = []
        self._branches: Branches | None = None
        self._samples = 0
        self._silent_since: float | None = None

    @property
    def rows(self) -> int:
        return len(self.levels)

    @property
    def span(self) -> Span:
        return self.clock(0), self.clock(self.seconds)

    @property
    def loudness(self) -> float | None:
        """Return the integrated loudness in LUFS, to EBU R 128.

        Sound that is too quiet or too short gives None.
        """
        return value if (value := self.figures.get("I", _GATED)) > _GATED else None

    @property
    def true_peak(self) -> float | None:
        return 20 * math.log10(peak) if (peak := self.figures.get("true_peak")) else None

    def clock(self, content: float) -> float:
        place = max(0, bisect_right(self._anchors, (content, math.inf)) - 1)
        return content + self._anchors[place][1] if self._anchors else content

    def content(self, clock: float) -> float:
        place = max(0, bisect_right(self._anchors, clock, key=sum) - 1)
        return clock - self._anchors[place][1] if self._anchors else clock

    def clocks(self, contents: Times) -> Times:
        starts, shifts = self._shifts
        return np.asarray(contents + shifts[(np.searchsorted(starts, contents) - 1).clip(0)])

    def contents(self, clocks: Times) -> Times:
        starts, shifts = self._shifts
        return np.asarray(clocks - shifts[(np.searchsorted(starts + shifts, clocks) - 1).clip(0)])

    def gaps(self, least: float = _LEAST_SILENCE) -> Iterator[Span]:
        """Yield the spans, by the clock, in which the timestamps leave nothing to play."""
        for (_, before), (content, after) in zip(self._anchors, self._anchors[1:], strict=False):
            if after - before >= least:
                yield content + before, content + after

    def hear(self, frame: av.AudioFrame) -> None:
        if (time := frame.time) is not None and (
            not self._anchors or abs(time - self.clock(self.seconds)) > _JITTER
        ):
            self._anchors.append((self.seconds, time - self.seconds))
        branches = self._branches = self._branches or self._begin(frame)
        frame.pts = None
        for piece in self._resampler.push(frame):
            piece.pts, piece.time_base = self._samples, Fraction(1, self._rate)
            self._samples += piece.samples
            branches.push(piece)
        self.seconds = self._samples / self._rate

    def end(self) -> None:
        if self._branches:
            self._branches.push(None)
        if self._silent_since is not None:
            self.silences.append((self._silent_since, self.seconds))
        self._branches = None
        self._shifts = np.array(self._anchors or [(0, 0)]).T

    def _begin(self, frame: av.AudioFrame) -> Branches:
        self._rate, self._layout = frame.sample_rate, frame.layout
        self._resampler = Resampler("dbl", self._layout, self._rate)
        self.channels = frame.layout.nb_channels
        self.layout = layout_of(frame.layout.name, self.channels)
        self.channel_names = [each.name for each in av.AudioLayout(self.layout).channels]
        if len(set(self.channel_names)) < self.channels:
            self.channel_names = [str(n + 1) for n in range(self.channels)]
        self._windows = Windows(_WINDOW, _HOP, self.channels)
        self._long_windows = Windows(2 * _OCTAVE_HOP, _OCTAVE_HOP, self.channels)
        meters = [
            *weighted_as_bs1770(self.channel_names),
            ("ebur128", "metadata=1:peak=true"),
            ("silencedetect", f"n=-60dB:d={_LEAST_SILENCE}"),
        ]
        branches = [
            (meters, self._read_meters),
            (resampled(_RATE), self._add_rows),
            (resampled(_OCTAVE_RATE), self._add_octaves),
            (resampled(WAVE_RATE, 0.8), lambda each: self.wave.add(samples_of(each))),
        ]
        return Branches(self._layout, self._rate, branches)

    def _read_meters(self, frame: Any) -> None:
        said = frame.metadata
        for name in ("I", "LRA", "true_peak"):
            if value := said.get(f"lavfi.r128.{name}"):
                self.figures[name] = float(value)
        events = (
            (float(said[key]), key)
            for key in ("lavfi.silence_start", "lavfi.silence_end")
            if key in said
        )
        for time, key in sorted(events):
            if key.endswith("start"):
                self._silent_since = max(0.0, time)
            elif self._silent_since is not None:
                self.silences.append((self._silent_since, time))
                self._silent_since = None

    def _add_rows(self, frame: Any) -> None:
        windows = self._windows.add(frame)
        power = _power(windows.mean(axis=0), self._windows.taper)[:, 1:]
        self.spectrogram.add(power.reshape(-1, BANDS, _WINDOW // 2 // BANDS).sum(axis=2) ** 0.25)
        hops = windows[..., :_HOP]
        self.levels.add(np.sqrt([np.square(each).mean(axis=2) for each in (hops, np.diff(hops))]).T)

    def _add_octaves(self, frame: Any) -> None:
        power = _power(self._long_windows.add(frame), self._long_windows.taper)
        bins = np.array(OCTAVE_EDGES) * 2 * _OCTAVE_HOP // _OCTAVE_RATE
        # A Hann window spreads a note over one and a half bins, and its RMS is of half its power.
        self.octaves.add(np.sqrt(np.add.reduceat(power, bins, 2)[..., :-1] / 3).swapaxes(0, 1))


def _power(windows: Rows, taper: Rows) -> Rows:
    spectra = np.fft.rfft(windows * taper)
    return np.asarray(spectra.real**2 + spectra.imag**2, np.float32)


def measure_tracks(
    tracks: Sequence[Track],
    origin: float,
    closer: ExitStack,
    tick: Callable[[float], None],
    joins: Sequence[int] = (),
) -> list[MeasuredTrack]:
    """Measure audio tracks that are stored together. `closer` removes what is kept of them.

    `joins` says how many mono tracks in a row are heard as each one.
    """
    left = iter(tracks)
    runs = [list(islice(left, count)) for count in joins or [1] * len(tracks)]
    measured = {MeasuredTrack(run[0], closer): run for run in runs if run}
    known = {
        each.index: (own, channel)
        for own, run in measured.items()
        for channel, each in enumerate(run)
        if each.is_decodable
    }
    decoders = {
        own: SoundDecoder(MonoJoiner(f"{len(run)}c", run[0].sample_rate) if run[1:] else None)
        for own, run in measured.items()
    }
    containers: dict[MeasuredTrack, object] = {}
    packets = timed_packets(tracks[0].part, list(known), origin) if known else ()
    for index, packet in packets:
        own, channel = known[index]
        if containers.setdefault(own, packet.stream.container) is not packet.stream.container:
            containers[own] = packet.stream.container
            own.restarts.append(own.seconds)
        try:
            frames = decoders[own].decode(packet, channel)
        except MemoryError:
            raise
        except av.FFmpegError:
            # A capture may begin in the middle of a packet.
            if own.seconds:
                own.errors.append(own.span[1])
            continue
        for frame in frames:
            own.hear(frame)
        tick(own.seconds)
    for own in measured:
        own.end()
    return list(measured)
