"""Carrying the source's other streams over: copied, encoded, or converted to another text."""

import math
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from fractions import Fraction
from typing import Any, Protocol

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from vmaf_host_media.api import (
    LONGEST_PRIMING,
    Contents,
    MonoJoiner,
    Resampler,
    SoundDecoder,
    Track,
    ass_header,
    cues_in,
    open_container,
    timed_packets,
    usual_layout,
)
from vmaf_host_sidecars.encoding.shipping.cues import CueWriter
from vmaf_host_sidecars.encoding.shipping.stream_map import (
    WITH_EDIT_LISTS,
    OutputTrack,
    add_audio_encoder,
)

_JITTER = 0.03
_OPUS_PRE_SKIP = slice(10, 12)  # of its header


class _Writer(Protocol):
    """A writer that turns the packets of a track's sources into those of its stream."""

    stream: Any

    def take(self, place: int, packet: Any) -> Iterator[Any]: ...

    def end(self) -> Iterator[Any]: ...


class TrackMuxer(ExitStack):
    """A muxer that adds streams to their outputs, and reads each part of the source only once."""

    def __init__(
        self,
        contents: Contents,
        outputs: Mapping[OutputTrack, OutputContainer],
        lead: float,
        *,
        is_package: bool = False,
    ) -> None:
        super().__init__()
        self._lead, self._contents = lead, contents
        parts = dict.fromkeys(track.part for each in outputs for track in each.sources)
        self._sources = {each: self.enter_context(open_container(each.groups[0])) for each in parts}
        self._writers: dict[OutputTrack, _Writer] = {}
        self.damaged: dict[Track, int] = {}
        """This counts each track's packets that could not be decoded."""
        for track, output in outputs.items():
            source = self._sources[track.first.part].streams[track.first.index]
            if not track.encoder:
                self._writers[track] = _StreamCopier(output, source, track.first, lead, is_package)
            elif track.first.kind == "audio":
                self._writers[track] = _AudioEncoder(output, track, lead, is_package)
            else:
                self._writers[track] = _SubtitleConverter(output, source, track.encoder)
            describe(self._writers[track].stream, track.first, track.title)

    def packets(self) -> Iterator[Any]:
        """Yield every packet, with its stream set.

        The packets of one part of the source come roughly in the order of time.
        """
        for part in self._sources:
            takers = {
                track.index: (writer, place, track)
                for output, writer in self._writers.items()
                for place, track in enumerate(output.sources)
                if track.part == part
            }
            origin = self._contents.origin - self._lead
            for index, packet in timed_packets(part, list(takers), origin, trims=True):
                writer, place, track = takers[index]
                try:
                    yield from writer.take(place, packet)
                except (av.InvalidDataError, av.error.PatchWelcomeError):
                    self.damaged[track] = self.damaged.get(track, 0) + 1
        for writer in self._writers.values():
            yield from writer.end()


def describe(stream: Any, track: Track, title: str | None) -> None:
    """Give a track of a file its language, title and flags."""
    container = stream.container.format.name
    said = {
        "language": track.language_code(container),
        "title": title,
        "handler_name": container in ("mp4", "mov") and title,
    }
    stream.metadata.update(track.tags | {key: value for key, value in said.items() if value})
    stream.disposition = track.flags


class _StreamCopier:
    """A writer that copies packets, without those that an edit list keeps from playing."""

    def __init__(
        self, output: OutputContainer, source: Any, track: Track, lead: float, is_package: bool
    ) -> None:
        self.stream = output.add_stream_from_template(source, opaque=True)
        self._is_sound, self._is_package = source.type == "audio", is_package
        self._least = -math.inf if self._is_sound else 0
        self._start, self._end, self._has_begun = track.start + lead, track.end + lead, False
        # A decoder needs the packets just before the start. After a trim they hold sound that was
        # cut out, so they are kept only where the new file's edit list hides them again.
        hides_them = output.format.name in WITH_EDIT_LISTS and not is_package and self._start < 1e-3
        self._run_up = LONGEST_PRIMING if hides_them or not track.is_trimmed else 0
        # PyAV 19 states the trim as the codec's delay, and a player would skip that much again.
        codec = self.stream.codec_context
        if not self._run_up and hasattr(codec, "initial_padding"):
            pre_skip = (codec.extradata or b"")[_OPUS_PRE_SKIP] if "opus" in codec.name else b""
            codec.initial_padding = int.from_bytes(pre_skip, "little")
        # FFmpeg unwraps a transport stream's AAC by itself, except for fragments.
        is_wrapped = is_package and source.codec_context.name == "aac"
        self._unwrap = BitStreamFilterContext("aac_adtstoasc", source) if is_wrapped else None

    def take(self, place: int, packet: Any) -> Iterator[Any]:
        tick = packet.time_base
        if self._is_package and packet.pts * tick < -LONGEST_PRIMING:
            return
        if self._is_sound and not self._has_begun:
            if packet.pts * tick < self._start - self._run_up - tick:
                return
            self._has_begun = not packet.is_discard
        elif packet.is_discard:
            return
        if packet.duration and packet.pts < self._end / tick < packet.pts + packet.duration:
            packet.duration = max(1, round(self._end / tick) - packet.pts)
        if packet.pts < self._least:
            late = self._least - packet.pts
            packet.pts = packet.dts = self._least
            packet.duration = packet.duration and max(1, packet.duration - late)
        is_strict = self._is_sound or self.stream.container.format.name in WITH_EDIT_LISTS
        least_step = math.ceil(Fraction(1, 8000) / tick) if is_strict else 0
        self._least = packet.pts + least_step
        for each in self._unwrap.filter(packet) if self._unwrap else [packet]:
            each.stream, each.time_base = self.stream, tick
            yield each

    def end(self) -> Iterator[Any]:
        return iter(())


class _AudioEncoder:
    """A writer that encodes sound, and fills gaps with silence.

    In a package, the sound also begins exactly with the first picture.
    """

    def __init__(
        self, output: OutputContainer, track: OutputTrack, lead: float, is_package: bool
    ) -> None:
        self.stream = add_audio_encoder(output, track)
        self._layout, self._rate = track.layout, track.sample_rate
        joined = usual_layout(len(track.sources))
        joiner = MonoJoiner(joined, self._rate) if len(track.sources) > 1 else None
        self._decoder, channels = SoundDecoder(joiner), self.stream.layout.nb_channels
        self._end = (track.first.end + lead) * self._rate
        self._position = 0 if is_package else None
        # A track that is labelled "left" is still all of a mono one, so it is not mixed.
        # Only for whole numbers does FFmpeg lower a downmix so that it cannot clip.
        format = "s32p" if track.is_downmix else "fltp"
        self._resampler = Resampler(format, self._layout, self._rate, lambda n: n == channels <= 2)

    def take(self, place: int, packet: Any) -> Iterator[Any]:
        for frame in self._decoder.decode(packet, place):
            yield from self._resampled(frame)

    def end(self) -> Iterator[Any]:
        for frame in self._decoder.end():
            yield from self._resampled(frame)
        for frame in self._resampler.end():
            yield from self._encoded(frame.to_ndarray())
        yield from self.stream.encode(None)

    def _resampled(self, frame: av.AudioFrame) -> Iterator[Any]:
        is_first = not self._resampler.has_begun
        due = (self._position or 0) if frame.time is None else round(frame.time * self._rate)
        if self._position is None:
            self._position = due
        gap = due - self._position
        if not is_first and abs(gap) <= _JITTER * self._rate:
            gap = 0
        frame.pts = None
        for start in range(0, gap, self._rate):
            shape = self.stream.layout.nb_channels, min(self._rate, gap - start)
            yield from self._encoded(np.zeros(shape, np.float32))
        for each in self._resampler.push(frame):
            yield from self._encoded(each.to_ndarray()[:, max(0, -gap) :])
            gap = min(0, gap + each.samples)
        if is_first and gap < 0:  # all of it lay before the start
            self._resampler.end()

    def _encoded(self, samples: Any) -> Iterator[Any]:
        if samples.dtype == np.int32:
            samples = samples.astype(np.float32) / 2**31
        room = min(samples.shape[1], self._end - (self._position or 0))
        if (samples := samples[:, : max(0, round(room))]).shape[1]:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
            frame.sample_rate, frame.time_base = self._rate, Fraction(1, self._rate)
            frame.pts = self._position
            self._position = (self._position or 0) + frame.samples
            yield from self.stream.encode(frame)


class _SubtitleConverter:
    """A writer that converts text subtitles to another format."""

    def __init__(self, output: OutputContainer, source: Any, encoder: str) -> None:
        self._writer = CueWriter(output, encoder, ass_header(source))
        self.stream = self._writer.stream

    def take(self, place: int, packet: Any) -> Iterator[Any]:
        if packet.is_discard:
            return
        for cue in cues_in(packet):
            yield from self._writer.add(cue)

    def end(self) -> Iterator[Any]:
        return self._writer.end()
