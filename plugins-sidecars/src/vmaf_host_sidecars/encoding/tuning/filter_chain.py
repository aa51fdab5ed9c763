"""The source as it is to be encoded and scored: deinterlaced, cropped and scaled."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from typing import Any

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import (
    Box,
    Conformed,
    Conversion,
    Geometry,
    Source,
    Video,
    VideoInfo,
    area_of,
    last_hold,
    rotated_size,
)
from vmaf_host_scoring.api import Column
from vmaf_host_sidecars.encoding.arguments import Tuning
from vmaf_host_sidecars.sources import displayed

_OTHER_SHAPE = 0.05


@attrs.frozen(kw_only=True)
class FilterChain:
    """The filters for a source, in their order. The crop is of the picture as it is displayed."""

    deinterlacer: str | None = None
    rate_factor: int = 1
    crop: Box | None = None
    size: tuple[int, int] | None = None

    def __bool__(self) -> bool:
        return bool(self.deinterlacer or self.crop or self.size)

    def steps(self) -> Iterator[str]:
        if self.deinterlacer:
            unit = "field" if self.rate_factor > 1 else "frame"
            yield f"deinterlaced with bwdif, one frame for each {unit}"
        if self.crop:
            yield f"cropped to {self.crop} (W:H:X:Y)"
        if self.size:
            yield f"scaled to {self.size[0]}x{self.size[1]}, bicubic"


def choose_filters(arguments: Tuning, video: Video, fields: str | None) -> FilterChain:
    mode, shown = arguments.deinterlace, displayed(video.info)
    if mode == "auto":
        mode = "frame" if fields else "off"
    parity = f":parity={fields}" if fields in ("tff", "bff") else ""
    whole = Box(shown.width, shown.height)
    area = area_of(video, arguments.crop) if arguments.crop else whole
    area = _even(area) if arguments.crop == "auto" else area
    size = getattr(arguments, "size", None)
    size = size and _size(size, area, _upright_aspect(video.info))
    return FilterChain(
        deinterlacer=None if mode == "off" else f"bwdif=mode=send_{mode}{parity}",
        rate_factor=2 if mode == "field" else 1,
        crop=None if area == whole else area,
        size=None if size == (area.width, area.height) else size or None,
    )


def pixel_aspect(info: VideoInfo, size: Geometry, area: Box | None = None) -> Fraction:
    """Return the pixel aspect that keeps the shape of a video, or of an area, at another size."""
    shown = area or displayed(info)
    stretch = Fraction(shown.width * size.height, shown.height * size.width)
    return (_upright_aspect(info) * stretch).limit_denominator(2000)


def shape_note(size: Geometry, aspect: Fraction) -> str | None:
    """Return a note if a size needs pixels that are not square.

    Raise if the size lies across the source, as portrait does across landscape.
    """
    shape = size.width / size.height
    if (shape - 1) * (shape * aspect - 1) < -0.1:
        raise ToolError(
            "shape_mismatch",
            f"{size.size} lies across the source as it is displayed",
            f"Give {size.height}x{size.width}; probe_media shows the displayed size.",
        )
    is_other = abs(aspect - 1) > _OTHER_SHAPE
    return f"{size.size} keeps the source's shape with pixels of {aspect}." if is_other else None


@attrs.frozen(kw_only=True)
class FilteredSource(Source):
    """A source with its filters applied, which both the encoder and the metric read."""

    filters: FilterChain

    def open(self, **decoding: Any) -> Video:
        return FilteredVideo(super().open(**decoding), self.filters, decoding.get("threads", 1))


class FilteredVideo:
    """A Video whose frames are upright and planar, with the filters applied."""

    def __init__(self, video: Video, filters: FilterChain, threads: int) -> None:
        self._video, self._filters = video, filters
        self.name, self.faults = video.name, video.faults
        info, colour, factor = video.info, video.info.colour(), filters.rate_factor
        area = filters.crop or displayed(info)
        width, height = filters.size or (area.width, area.height)
        geometry = attrs.evolve(info.geometry, width=width, height=height)
        conversion = attrs.evolve(
            Conversion.of(info, geometry, colour),
            fields=(filters.deinterlacer,) if filters.deinterlacer else (),
            crop=filters.crop,
        )
        self._conformed = Conformed(video, conversion, threads)
        self.info = attrs.evolve(
            info,
            geometry=geometry,
            pix_fmt=geometry.pix_fmt,
            rate=info.rate and info.rate * factor,
            frame_count=info.frame_count and info.frame_count * factor,
            pixel_aspect=pixel_aspect(info, geometry, filters.crop),
            shapes=(),
            has_alpha=False,
            has_alpha_layer=False,
            orientation=(),
            container_crop=(),
            interlaced=info.interlaced and not filters.deinterlacer,
            full_range=colour.full_range,
            range_basis="caller",
            matrix=colour.matrix if info.rgb else info.matrix,
            rgb=False,
            grey=False,
        )

    def frames(self, first: int = 0) -> Any:
        # A deinterlacer looks at the frame before.
        factor = self._filters.rate_factor
        before = 1 if self._filters.deinterlacer else 0
        start = max(0, first // factor - before)
        with closing(self._conformed.convert(self._video.frames(start))) as frames:
            yield from islice(frames, first - start * factor, None)

    def pick(self, indices: Sequence[int]) -> Any:
        return self._conformed.pick(indices)

    def times(self) -> Column:
        times = self._video.times()
        if self._filters.rate_factor == 1:
            return times
        ends = np.append(times[1:], times[-1] + self._video.info.frame_seconds)
        return np.column_stack([times, (times + ends) / 2]).ravel()

    def last_seconds(self) -> float | None:
        return last_hold(self._video)

    def can_seek(self) -> bool:
        return self._conformed.can_seek()

    def bitrate_kbps(self, frames: range | None = None) -> float | None:
        return None

    def close(self) -> None:
        self._video.close()


def _upright_aspect(info: VideoInfo) -> Fraction:
    aspect = info.pixel_aspect or Fraction(1)
    return Fraction(*rotated_size((aspect.numerator, aspect.denominator), info.orientation))


def _even(area: Box) -> Box:
    """Shrink an area to even edges. Compression blurs a bar's edge, so an odd line is the bar's."""
    x, y = area.x + area.x % 2, area.y + area.y % 2
    return Box((area.x + area.width - x) // 2 * 2, (area.y + area.height - y) // 2 * 2, x, y)


def _size(text: str, area: Box, aspect: Fraction) -> tuple[int, int]:
    shape, side = area.width * aspect / area.height, r"([1-9]\d{1,4}|-[12])"
    if lines := re.fullmatch(r"([1-9]\d{1,4})p", text.strip(), re.ASCII):
        if int(lines[1]) >= min(area.width, area.height):
            return area.width, area.height
        width, height = (-2, int(lines[1])) if shape >= 1 else (int(lines[1]), -2)
    else:
        found = re.fullmatch(rf"{side} ?[x:X] ?{side}", text.strip(), re.ASCII)
        width, height = map(int, found.groups()) if found else (-2, -2)
    if max(width, height) < 0:
        message = f"`size` cannot be {text[:40]!r}"
        hint = "Give 1280x720; 1280x-2 to keep the shape; or 720p for the most on the short side."
        raise ToolError("invalid_arguments", message, hint)
    return (
        width if width > 0 else max(2, round(height * shape / 2) * 2),
        height if height > 0 else max(2, round(width / shape / 2) * 2),
    )
