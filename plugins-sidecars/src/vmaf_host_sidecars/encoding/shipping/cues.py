"""Writing text subtitles from the ASS lines that FFmpeg decodes them all to."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from av.container import OutputContainer
from av.subtitles.subtitle import SubtitleSet

from vmaf_host_media.api import Cue, text_of

_MILLISECOND = Fraction(1, 1000)
_OVERRIDE_OR_MARKUP = re.compile(rb"(?<!\\)\{\\[^}]*\}|[&<>]")
_ENTITIES = {b"&": b"&amp;", b"<": b"&lt;", b">": b"&gt;"}
_BLANK_LINE = re.compile(rb"(?<=\\[Nn])(?=(?:\{\\[^}]*\})*\\[Nn])")


class CueWriter:
    """A writer that adds a subtitle stream to a file, and turns cues into its packets in order."""

    def __init__(self, output: OutputContainer, encoder: str, header: bytes) -> None:
        stream: Any = output.add_stream(encoder)
        self.stream = stream
        self.stream.codec_context.subtitle_header = header
        self.stream.codec_context.time_base = self.stream.time_base = _MILLISECOND
        self._encoder = encoder
        self._showing: list[tuple[int, bytes]] = []
        self._since = 0

    def add(self, cue: Cue) -> Iterator[Any]:
        start = max(cue.start, self._since)
        yield from self._until(start)
        if cue.end <= start:
            return
        if self._encoder == "mov_text":
            self._showing.append((cue.end, cue.line))
        else:
            yield self._packet(cue.line, start, cue.end)

    def end(self) -> Iterator[Any]:
        return self._until(max((end for end, _ in self._showing), default=0))

    def _until(self, time: int) -> Iterator[Any]:
        """Yield the packets of the cues that show before a time in milliseconds.

        MP4 shows one cue at a time, so those that overlap become the lines of one.
        """
        while self._showing and self._since < time:
            end = min(time, *(end for end, _ in self._showing))
            first, *others = (line for _, line in self._showing)
            yield self._packet(b"{\\r}\\N".join([first, *map(text_of, others)]), self._since, end)
            self._since, self._showing = end, [each for each in self._showing if each[0] > end]
        self._since = max(self._since, time)

    def _packet(self, line: bytes, start: int, end: int) -> Any:
        if self._encoder == "webvtt":
            line = line.removesuffix(text_of(line)) + _for_webvtt(text_of(line))
        packet = self.stream.codec_context.encode_subtitle(SubtitleSet.create(line, 0, end - start))
        packet.stream, packet.time_base = self.stream, _MILLISECOND
        packet.pts, packet.dts, packet.duration = start, start, end - start
        return packet


def _for_webvtt(text: bytes) -> bytes:
    """Escape a cue's text for WebVTT.

    FFmpeg writes the text as it is, where `<` opens a tag and a blank line ends the cue.
    """
    escaped = _OVERRIDE_OR_MARKUP.sub(lambda found: _ENTITIES.get(found[0], found[0]), text)
    return _BLANK_LINE.sub(b"&nbsp;", re.sub(rb"^(?:\\[Nn])+", b"", escaped))
