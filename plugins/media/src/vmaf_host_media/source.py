"""One side of a comparison, as the caller named it, and what opens it."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.container import Sound, group_segments
from vmaf_host_media.geometry import Geometry
from vmaf_host_media.offers import collect_from_hook
from vmaf_host_media.packages.reader import Manifests
from vmaf_host_media.packages.texts import SubtitleRendition
from vmaf_host_media.pictures.encoded import EncodedVideo
from vmaf_host_media.pictures.guess import refuse_if_not_raw
from vmaf_host_media.pictures.raw import RawVideo
from vmaf_host_media.pictures.sequence import SequenceVideo, is_sequence, pictures_of
from vmaf_host_media.pictures.video import Video
from vmaf_host_media.raw_side import RawSide

SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".ts", ".m2ts", ".mts", ".mpg", ".mpeg", ".m2v",
    ".avi", ".flv", ".mxf", ".nut", ".ivf", ".obu", ".ogv", ".wmv", ".3gp", ".dv", ".y4m", ".264",
    ".h264", ".265", ".h265", ".hevc", ".266", ".vvc", ".m4s", ".cmfv", ".gif", ".f4v", ".ismv",
    ".vob", ".asf", ".qt", ".3g2", ".m2t", ".av1",
)  # fmt: skip
RAW_SUFFIXES = (".yuv", ".raw")


@attrs.frozen
class Source:
    """A file, or the segments of one stream."""

    paths: tuple[Path, ...]
    raw: RawSide | None = None
    hardware: tuple[str, str] | None = None
    """The kind and device of a hardware decoder, which must then be used."""

    def open(
        self, *, threads: int = 1, allow_errors: bool = False, film_grain: bool = True
    ) -> Video:
        return reader_of(self).open(
            self, threads=threads, allow_errors=allow_errors, film_grain=film_grain
        )

    def files(self) -> list[Path]:
        """Every file that it is read from, guarded."""
        return self._ask("files", list(self.paths))

    def sound(self) -> list[Sound]:
        return self._ask("sound", [])

    def renditions(self) -> list[dict[str, Any]]:
        """What a manifest declares of each, with the `path` that names it."""
        return self._ask("renditions", [])

    def subtitles(self, origin: float) -> list[SubtitleRendition]:
        """Return those that a manifest names, given the timestamp of the first picture."""
        return self._ask("subtitles", [], origin)

    def _ask(self, method: str, otherwise: list[Any], *arguments: object) -> list[Any]:
        answer = getattr(reader_of(self), method, None) if self.paths else None
        return list(answer(self, *arguments)) if answer else otherwise


class SourceReader(Protocol):
    """Opens one kind of source. The first that accepts a source gets it, and ours come last.

    It may also have `suffixes`, and answer `files`, `sound` and `renditions` for a Source.
    """

    def accepts(self, source: Source) -> bool: ...

    def open(self, source: Source, **decoding: Any) -> Video:
        """`decoding` has the keywords of `Source.open`."""


class _RawReader:
    """Headerless YUV, whose geometry the caller gave."""

    suffixes = RAW_SUFFIXES

    def accepts(self, source: Source) -> bool:
        return source.raw is not None

    def open(self, source: Source, **decoding: Any) -> Video:
        path, raw = source.paths[0], source.raw
        assert raw
        refuse_if_not_raw(path)
        rate = Fraction(raw.fps).limit_denominator(1001) if raw.fps else None
        return RawVideo(path, Geometry(raw.width, raw.height, raw.pixfmt, raw.bitdepth), rate)


class _SequenceReader:
    """Numbered pictures."""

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
    """Everything else."""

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
    """Whether it is one file for FFmpeg to read, and no manifest, sequence or pack's format."""
    return isinstance(reader_of(Source((path,))), EncodedReader)


def video_suffixes() -> tuple[str, ...]:
    """How the names of the files end that some reader opens."""
    return tuple(suffix for each in _readers() for suffix in getattr(each, "suffixes", ()))


def reader_of(source: Source) -> SourceReader:
    return next(each for each in _readers() if each.accepts(source))


def _readers() -> list[SourceReader]:
    return collect_from_hook("scoring__sources", own_readers, Context.current(), "accepts")
