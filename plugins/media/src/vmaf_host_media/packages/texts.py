"""Subtitles that lie in files of their own: beside a video, or named by its manifest."""

import io
import re
from contextlib import suppress
from pathlib import Path

import attrs
import av

from vmaf_host import open_regular
from vmaf_host_media.container import ByteRange
from vmaf_host_media.packages.manifest import MOST_BYTES, Stream
from vmaf_host_media.subtitles import Cue, ass_header, cues_in

_FORMATS = {".srt": "srt", ".vtt": "webvtt", ".ass": "ass", ".ssa": "ass"}
SUBTITLE_SUFFIXES = (*_FORMATS, ".ttml", ".dfxp", ".itt", ".stl", ".scc", ".sup", ".sub", ".smi")
_TIME_MAP = re.compile(rb"X-TIMESTAMP-MAP=(?=.*MPEGTS:(\d+))(?=.*LOCAL:([\d:]+\.\d+))")


@attrs.frozen
class SubtitleRendition:
    """A subtitle track that a manifest names."""

    language: str | None
    cues: tuple[Cue, ...] | None
    """The cues are timed from the first picture, or are None if they cannot be read here."""
    is_forced: bool = False
    early_by: float = 0.0
    """The cues come this many seconds early because nothing ties them to the video's clock."""


def subtitles_of(stream: Stream, origin: float, *, is_hls: bool) -> SubtitleRendition:
    """Read a stream's subtitles. `origin` is the first picture's time on the cues' clock."""
    cues: dict[Cue, None] = {}
    early_by = 0.0
    # Past a discontinuity or a period, each run has a clock of its own.
    if any(each.begins_anew for each in stream.segments[1:]):
        return SubtitleRendition(stream.language, None, stream.is_forced)
    for segment in stream.segments:
        data = _read(segment.member.guarded())
        shift = -origin - stream.origin
        if b"WEBVTT" not in data[:10] or (own := _cues(data, "webvtt")) is None:
            return SubtitleRendition(stream.language, None, stream.is_forced)
        if is_hls and (tie := _TIME_MAP.search(data[:1024])):
            local = sum(float(n) * 60**place for place, n in enumerate(tie[2].split(b":")[::-1]))
            shift += int(tie[1]) / 90_000 - local
        elif is_hls and own:
            early_by = origin
        moved = round(shift * 1000)
        cues |= {Cue(each.start + moved, each.end + moved, each.line): None for each in own}
    return SubtitleRendition(stream.language, tuple(cues), stream.is_forced, early_by)


def cues_in_file(path: Path) -> tuple[Cue, ...] | None:
    """Return the cues of a subtitle file, or None if its format or encoding cannot be read."""
    format = _FORMATS.get(path.suffix.lower())
    return _cues(_read(ByteRange.of(path)), format) if format else None


def _read(piece: ByteRange) -> bytes:
    with open_regular(piece.path) as file:
        file.seek(piece.start)
        return file.read(min(piece.size, MOST_BYTES))


def _cues(data: bytes, format: str) -> tuple[Cue, ...] | None:
    with suppress(av.FFmpegError), av.open(io.BytesIO(data), "r", format=format) as container:
        ass_header(container.streams[0])
        return tuple(cue for each in container.demux() if each.size for cue in cues_in(each))
    return None
