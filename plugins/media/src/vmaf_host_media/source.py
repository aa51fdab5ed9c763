"""One side of a comparison, as the caller named it, and what opens it."""

from pathlib import Path
from typing import Any, Protocol

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.container import Sound, group_segments
from vmaf_host_media.offers import collect_from_hook
from vmaf_host_media.packages.reader import Manifests
from vmaf_host_media.packages.texts import SubtitleRendition
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_media.pictures.guess import refuse_if_not_raw
from vmaf_host_media.pictures.raw import RawVideo
from vmaf_host_media.pictures.sequence import SequenceVideo, is_sequence, pictures_of
from vmaf_host_media.pictures.video import Video
from vmaf_host_media.raw_side import RAW_SUFFIXES, RawSide

SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".m2ts", ".mts", ".mpg", ".mpeg", ".m2v",
    ".avi", ".flv", ".mxf", ".nut", ".ivf", ".obu", ".ogv", ".wmv", ".3gp", ".dv", ".y4m", ".264",
    ".h264", ".265", ".h265", ".hevc", ".266", ".vvc", ".m4s", ".cmfv", ".gif", ".f4v", ".ismv",
    ".vob", ".asf", ".qt", ".3g2", ".m2t", ".av1",
)  # fmt: skip


@attrs.frozen
class Source:
    """A file, or the segments of one stream."""

    paths: tuple[Path, ...]
    raw: RawSide | None = None
    hardware: tuple[str, str] | None = None
    """The pair is the kind and device of a hardware decoder, which must then be used."""

    def open(
        self, *, threads: int = 1, allow_errors: bool = False, film_grain: bool = True
    ) -> Video:
        """Open the source with the first reader that accepts it."""
        return reader_of(self).open(
            self, threads=threads, allow_errors=allow_errors, film_grain=film_grain
        )

    def files(self) -> list[Path]:
        """Return every file that the source is read from, guarded."""
        return self._call_reader("files", list(self.paths))

    def sound(self) -> list[Sound]:
        """Return the parts that hold the source's audio."""
        return self._call_reader("sound", [])

    def renditions(self) -> list[dict[str, Any]]:
        """Return what a manifest declares of each rendition, with the `path` that names it."""
        return self._call_reader("renditions", [])

    def subtitles(self, origin: float) -> list[SubtitleRendition]:
        """Return the subtitles that a manifest names, given the first picture's timestamp."""
        return self._call_reader("subtitles", [], origin)

    def _call_reader(self, method: str, otherwise: list[Any], *arguments: object) -> list[Any]:
        answer = getattr(reader_of(self), method, None) if self.paths else None
        return list(answer(self, *arguments)) if answer else otherwise


class SourceReader(Protocol):
    """A reader of one kind of source. The first that accepts a source gets it; ours come last.

    It may also have `suffixes`, and answer `files`, `sound` and `renditions` for a Source.
    """

    def accepts(self, source: Source) -> bool: ...

    def open(self, source: Source, **decoding: Any) -> Video:
        """Open a source. `decoding` has the keywords of `Source.open`."""


class _RawReader:
    """The reader of headerless YUV, whose geometry the caller gave."""

    suffixes = RAW_SUFFIXES

    def accepts(self, source: Source) -> bool:
        return source.raw is not None

    def open(self, source: Source, **decoding: Any) -> Video:
        path, raw = source.paths[0], source.raw
        assert raw
        refuse_if_not_raw(path)
        return RawVideo(path, raw)


class _SequenceReader:
    """The reader of sequences of numbered pictures."""

    def accepts(self, source: Source) -> bool:
        return is_sequence(source.paths[0])

    def open(self, source: Source, **decoding: Any) -> Video:
        if source.hardware:
            message = f"{source.paths[0]} is a sequence of pictures, which no hardware decodes"
            raise ToolError("unsupported_codec", message, "Score it with vmaf_score_encoded.")
        return SequenceVideo(source.paths[0])

    def files(self, source: Source) -> list[Path]:
        return pictures_of(source.paths[0])


class EncodedReader:
    """The reader of every source that no other reader accepts, through FFmpeg."""

    suffixes = SUFFIXES

    def accepts(self, source: Source) -> bool:
        return True

    def open(self, source: Source, **decoding: Any) -> Video:
        return EncodedVideo(source.paths, hardware=source.hardware, **decoding)

    def sound(self, source: Source) -> list[Sound]:
        return [Sound(tuple(map(tuple, group_segments(source.paths))))]


def own_readers() -> list[SourceReader]:
    return [Manifests(), _SequenceReader(), _RawReader(), EncodedReader()]


def is_plain(path: Path) -> bool:
    """Tell whether a path is one file for FFmpeg, and no manifest, sequence or pack's format."""
    return isinstance(reader_of(Source((path,))), EncodedReader)


def video_suffixes() -> tuple[str, ...]:
    """Return the suffixes of the files that some reader opens."""
    return tuple(suffix for each in _readers() for suffix in getattr(each, "suffixes", ()))


def reader_of(source: Source) -> SourceReader:
    return next(each for each in _readers() if each.accepts(source))


def _readers() -> list[SourceReader]:
    return collect_from_hook("scoring__sources", own_readers, Context.current(), "accepts")
