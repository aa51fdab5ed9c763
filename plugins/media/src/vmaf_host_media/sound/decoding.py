"""Decoding a track's packets, and bringing its frames to one format."""

from collections.abc import Callable, Iterator
from typing import Any

import av

from vmaf_host_media.sound.channels import MonoJoiner


class SoundDecoder:
    """A decoder of one audio track, or of mono tracks that `joiner` makes the channels of one."""

    def __init__(self, joiner: MonoJoiner | None = None) -> None:
        self._joiner = joiner

    def decode(self, packet: Any, channel: int = 0) -> list[av.AudioFrame]:
        """Decode a packet of `timed_packets`. A damaged one raises FFmpegError, and is lost."""
        frames: list[av.AudioFrame] = []
        for frame in packet.decode():
            frame.time_base = packet.time_base
            frames += self._joiner.push(channel, frame) if self._joiner else [frame]
        return frames

    def end(self) -> Iterator[av.AudioFrame]:
        """Yield what is left of the mono tracks that lasted longer than the others."""
        return self._joiner.end() if self._joiner else iter(())


class Resampler:
    """A converter to one format, layout and rate, even of frames that change midway as on air."""

    def __init__(
        self,
        format: str,
        layout: av.AudioLayout | str,
        rate: int,
        is_unmixed: Callable[[int], bool] = lambda channels: False,
    ) -> None:
        """Frames whose number of channels `is_unmixed` accepts keep their own layout."""
        self._format, self._layout, self._rate, self._is_unmixed = format, layout, rate, is_unmixed
        self._resampler: av.AudioResampler | None = None
        self._kind: tuple[str, str, int] | None = None

    @property
    def has_begun(self) -> bool:
        return self._resampler is not None

    def push(self, frame: av.AudioFrame) -> list[av.AudioFrame]:
        kind = frame.format.name, frame.layout.name, frame.sample_rate
        if self._resampler is None or kind != self._kind:
            layout = frame.layout if self._is_unmixed(frame.layout.nb_channels) else self._layout
            self._kind, self._resampler = kind, av.AudioResampler(self._format, layout, self._rate)
        return self._resampler.resample(frame)

    def end(self) -> list[av.AudioFrame]:
        """Return the samples that are still held back, and start afresh."""
        resampler, self._resampler = self._resampler, None
        return resampler.resample(None) if resampler else []
