"""One pass over a source's sound: each track's loudness, silences and spectrogram."""

import math
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import islice
from typing import Any

import av
import numpy as np
from av.stream import Discard
from numpy.typing import NDArray

from vmaf_host_media.api import MonoJoiner, Sound, open_container
from vmaf_host_qc.faults import Span

STEP = 0.004
"""Seconds between the spectrogram's rows."""
BANDS = 32
_RATE, _HOP, _WINDOW = 8000, 32, 256
_TAPER = np.hanning(_WINDOW).astype(np.float32) * np.float32(4 / _WINDOW)
_JITTER, _NEW_CLOCK = 0.004, 0.5
_LEAST_SILENCE = 0.1
_GATED = -70


class Track:
    """Content time counts the samples that were decoded; `clock` says when they play."""

    def __init__(self, stream: av.AudioStream, language: str | None, spool: Any) -> None:
        stated = (language or stream.language or "und").lower()
        self.language = None if stated == "und" else stated
        self.channels, self.layout = 0, "undecodable"
        self.channel_names: list[str] = []
        self.seconds = 0.0
        self.figures: dict[str, float] = {}
        self.silences: list[Span] = []
        """In content time."""
        self.errors: list[float] = []
        self.rows = 0
        self._spool = spool
        self._anchors: list[tuple[float, float]] = []
        self._graph: av.filter.Graph | None = None
        self._kind: tuple[object, ...] = ()
        self._samples, self._restart = 0, 0.0
        self._silent_since: float | None = None

    @property
    def span(self) -> Span:
        return self.clock(0), self.clock(self.seconds)

    @property
    def loudness(self) -> float | None:
        """Integrated, to EBU R 128; None for sound that is too quiet or too short."""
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

    def gaps(self) -> Iterator[Span]:
        """Where the timestamps leave nothing to play, by the clock."""
        for (_, before), (content, after) in zip(self._anchors, self._anchors[1:], strict=False):
            if after - before >= _LEAST_SILENCE:
                yield content + before, content + after

    def bands(self, first: int, stop: int) -> NDArray[np.float32]:
        """Rows of the spectrogram, as the square roots of amplitudes."""
        return self._read(first, stop)[:, :BANDS]

    def levels(self, first: int, stop: int) -> NDArray[np.float32]:
        """For those rows and each channel, the RMS of its samples and of their differences."""
        return self._read(first, stop)[:, BANDS:].reshape(-1, self.channels, 2)

    def _read(self, first: int, stop: int) -> NDArray[np.float32]:
        width = BANDS + 2 * self.channels
        self._spool.seek(first * width * 2)
        data = self._spool.read(max(0, stop - first) * width * 2)
        return np.frombuffer(data, np.float16).reshape(-1, width).astype(np.float32)

    def hear(self, frame: av.AudioFrame, shift: float) -> None:
        if frame.time is not None:
            self._note_time(frame.time + shift)
        if not self._graph:
            self._begin(frame)
        if self._kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
            self._kind, self._resampler = kind, av.AudioResampler("dbl", self._layout, self._rate)
        frame.pts = None
        for piece in self._resampler.resample(frame):
            piece.pts, piece.time_base = self._samples, Fraction(1, self._rate)
            self._samples += piece.samples
            self._push(piece)
        self.seconds = self._samples / self._rate

    def end(self) -> None:
        if self._graph:
            self._push(None)
        if self._silent_since is not None:
            self.silences.append((self._silent_since, self.seconds))
        self._graph = None

    def _note_time(self, time: float) -> None:
        late = time + self._restart - self.clock(self.seconds)
        if self._anchors and late < -_NEW_CLOCK:  # the video's clock goes on there too
            self._restart -= late
        elif abs(late) > _JITTER or not self._anchors:
            self._anchors.append((self.seconds, time + self._restart - self.seconds))

    def _begin(self, frame: av.AudioFrame) -> None:
        self.channels, self._rate, self._layout = (
            frame.layout.nb_channels,
            frame.sample_rate,
            frame.layout,
        )
        usual = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}.get(self.channels, frame.layout.name)
        # PCM often states only a count, and codecs differ on where they put the surrounds.
        self.layout = (
            usual if "channels" in frame.layout.name else frame.layout.name.replace("(side)", "")
        )
        self.channel_names = [each.name for each in av.AudioLayout(self.layout).channels]
        if len(set(self.channel_names)) < self.channels:
            self.channel_names = [str(n + 1) for n in range(self.channels)]
        self._rest = np.zeros((self.channels, 0), np.float32)
        graph = self._graph = av.filter.Graph()
        graph.threads = 1
        self._source = graph.add_abuffer(
            format="dbl",
            layout=self._layout.name,
            sample_rate=self._rate,
            time_base=Fraction(1, self._rate),
        )
        self._source.link_to(split := graph.add("asplit"))
        branches = (
            [("ebur128", "metadata=1:peak=true"), ("silencedetect", f"n=-60dB:d={_LEAST_SILENCE}")],
            [
                ("aresample", str(_RATE)),
                ("aformat", "sample_fmts=flt"),
                ("asetnsamples", f"n={_RATE}:p=0"),
            ],
        )
        self._sinks = []
        for number, steps in enumerate(branches):
            nodes = [*(graph.add(*step) for step in steps), graph.add("abuffersink")]
            split.link_to(nodes[0], number)
            graph.link_nodes(*nodes)
            self._sinks.append(nodes[-1])
        graph.configure()

    def _push(self, piece: av.AudioFrame | None) -> None:
        self._source.push(piece)
        for sink, take in zip(self._sinks, (self._read_meters, self._add_rows), strict=True):
            with suppress(av.error.BlockingIOError, av.error.EOFError):
                while True:
                    take(sink.pull())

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
        new = np.nan_to_num(frame.to_ndarray().reshape(-1, self.channels).T).clip(-8, 8)
        samples = np.concatenate([self._rest, new], axis=1)
        if count := max(0, (samples.shape[1] - _WINDOW) // _HOP + 1):
            mono = samples.mean(axis=0)
            windows = np.lib.stride_tricks.sliding_window_view(mono, _WINDOW)[::_HOP]
            power = np.abs(np.fft.rfft(windows * _TAPER)[:, 1:]) ** 2
            bands = power.reshape(count, BANDS, -1).sum(axis=2) ** 0.25
            hops = samples[:, : count * _HOP].reshape(self.channels, count, _HOP)
            levels = np.sqrt([np.square(each).mean(axis=2) for each in (hops, np.diff(hops))]).T
            self._spool.write(np.hstack([bands, levels.reshape(count, -1)]).astype("f2").tobytes())
        self._rest, self.rows = samples[:, count * _HOP :], self.rows + count


def listen(
    sound: Sound, closer: ExitStack, tick: Callable[[float], None], joins: Sequence[int] = ()
) -> list[Track]:
    """Their spectrograms are in temporary files, which `closer` removes.

    `joins` says how many mono tracks in a row are heard as each one.
    """
    tracks: list[Track] = []
    for number, group in enumerate(sound.groups):
        shift = sound.shifts[number] if sound.shifts else 0.0
        with open_container(group) as container:
            streams = list(container.streams.audio)
            left = iter(streams)
            runs = [list(islice(left, count)) for count in joins or [1] * len(streams)]
            for run in filter(None, runs[len(tracks) :]):
                spool = closer.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                tracks.append(Track(run[0], sound.language, spool))
            known = {
                stream.index: (track, channel)
                for run, track in zip(runs, tracks, strict=False)
                for channel, stream in enumerate(run)
                if stream.codec_context
            }
            joiners = {
                track: MonoJoiner(f"{len(run)}c", run[0].sample_rate)
                for run, track in zip(runs, tracks, strict=False)
                if len(run) > 1
            }
            for each in container.streams:
                each.discard = Discard.default if each.index in known else Discard.all
            # Damage to the container is met by the video's reader too, which reports it.
            with suppress(av.InvalidDataError, IndexError):
                for packet in (
                    container.demux([s for s in streams if s.index in known]) if known else ()
                ):
                    track, channel = known[packet.stream.index]
                    try:
                        frames: list[Any] = packet.decode()
                    except MemoryError:
                        raise
                    except av.FFmpegError:
                        # A capture may begin in the middle of a packet.
                        track.errors += [track.span[1]] * bool(track.seconds)
                        continue
                    for frame in frames:
                        joiner = joiners.get(track)
                        for heard in joiner.push(channel, frame) if joiner else [frame]:
                            track.hear(heard, shift)
                    tick(track.seconds)
    for track in tracks:
        track.end()
    return tracks
