"""One side of a comparison, as the caller named it."""

from fractions import Fraction
from pathlib import Path

import attrs

from vmaf_host_scoring.arguments import RawSide
from vmaf_host_scoring.media.encoded import EncodedVideo
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.guess import refuse_if_not_raw
from vmaf_host_scoring.media.raw import RawVideo
from vmaf_host_scoring.media.video import Video


@attrs.frozen
class Source:
    paths: tuple[Path, ...]
    raw: RawSide | None = None
    hardware: tuple[str, str] | None = None
    """The kind and device of a hardware decoder, which must then be used."""

    def open(
        self, *, threads: int = 1, allow_errors: bool = False, film_grain: bool = True
    ) -> Video:
        if self.raw is None:
            return EncodedVideo(
                self.paths,
                threads=threads,
                allow_errors=allow_errors,
                film_grain=film_grain,
                hardware=self.hardware,
            )
        raw = self.raw
        refuse_if_not_raw(self.paths[0])
        rate = Fraction(raw.fps).limit_denominator(1001) if raw.fps else None
        return RawVideo(
            self.paths[0], Geometry(raw.width, raw.height, raw.pixfmt, raw.bitdepth), rate
        )
