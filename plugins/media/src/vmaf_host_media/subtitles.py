"""Reading text subtitles, by way of the ASS lines that FFmpeg decodes them all to."""

import re
from collections.abc import Iterator
from typing import Any

import attrs

TEXT_SUBTITLES = ("subrip", "ass", "ssa", "mov_text", "webvtt", "text")
_UNTIMED_CUE = 5000
_FIELDS_BEFORE_TEXT = 8
_NO_TAG = re.compile(rb"<(?!/?(?:[ibus]|br ?/?|font(?:\s[^>]*)?)>)", re.IGNORECASE)
_STAND_IN = b"\x1f"


@attrs.frozen
class Cue:
    """One subtitle, as an ASS line, and the milliseconds between which it shows."""

    start: int
    end: int
    line: bytes


def cues_in(packet: Any) -> Iterator[Cue]:
    start = round(packet.pts * packet.time_base * 1000)
    end = start + (round((packet.duration or 0) * packet.time_base * 1000) or _UNTIMED_CUE)
    if packet.stream.codec_context.codec.canonical_name == "subrip":
        # FFmpeg takes all from a < to the next > for a tag, and throws it away.
        packet.update(_NO_TAG.sub(_STAND_IN, bytes(packet)))
    lines = (each.ass.replace(_STAND_IN, b"<") for each in packet.decode())
    return (Cue(start, end, line) for line in lines if text_of(line).strip())


def ass_header(source: Any) -> bytes:
    """Open a subtitle stream's decoder, and return the styles that its lines refer to."""
    source.codec_context.open(strict=False)
    header: bytes = source.codec_context.subtitle_header
    return header


def text_of(line: bytes) -> bytes:
    """Return what an ASS line shows, with its overrides of style."""
    return line.split(b",", _FIELDS_BEFORE_TEXT)[-1]
