"""One side of a comparison, as the caller named it, and what opens it."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import attrs

from vmaf_host import Context
from vmaf_host_scoring.arguments import RawSide
from vmaf_host_scoring.hooks import offered
from vmaf_host_scoring.media.encoded import EncodedVideo
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.guess import refuse_if_not_raw
from vmaf_host_scoring.media.raw import RawVideo
from vmaf_host_scoring.media.video import Video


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


class SourceReader(Protocol):
    """Opens one kind of source. The first that accepts a source gets it, and ours come last."""

    def accepts(self, source: Source) -> bool: ...

    def open(self, source: Source, **decoding: Any) -> Video:
        """`decoding` has the keywords of `Source.open`."""


class _RawFiles:
    """Headerless YUV, whose geometry the caller gave."""

    def accepts(self, source: Source) -> bool:
        return source.raw is not None

    def open(self, source: Source, **decoding: Any) -> Video:
        path, raw = source.paths[0], source.raw
        assert raw
        refuse_if_not_raw(path)
        rate = Fraction(raw.fps).limit_denominator(1001) if raw.fps else None
        return RawVideo(path, Geometry(raw.width, raw.height, raw.pixfmt, raw.bitdepth), rate)


class EncodedFiles:
    """Everything else."""

    def accepts(self, source: Source) -> bool:
        return True

    def open(self, source: Source, **decoding: Any) -> Video:
        return EncodedVideo(source.paths, hardware=source.hardware, **decoding)


def own_readers() -> list[SourceReader]:
    return [_RawFiles(), EncodedFiles()]


def reader_of(source: Source) -> SourceReader:
    readers = offered("scoring__sources", own_readers, Context.current(), "accepts")
    return next(each for each in readers if each.accepts(source))
