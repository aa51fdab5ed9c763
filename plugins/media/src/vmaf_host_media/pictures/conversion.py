"""A video as the engine sees it: rotated, cropped, scaled and converted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from typing import Any, Self

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.geometry import Geometry
from vmaf_host_media.pictures.colour import Colour, converted, unconvertible_tag
from vmaf_host_media.pictures.combing import is_combed
from vmaf_host_media.pictures.describe import is_full_range
from vmaf_host_media.pictures.filters import buffer_for, graph_of
from vmaf_host_media.pictures.video import (
    DecodedFrame,
    Frame,
    Frames,
    Times,
    Video,
    VideoInfo,
    plane_of,
    rotated_size,
)

_TICK = Fraction(1, 1_000_000)
# The matrices that FFmpeg's filters convert between, by the names that `colorspace` has for them.
_FILTERED = {"bt601": "bt470bg", "bt709": "bt709", "bt2020": "bt2020nc", "smpte240m": "smpte240m"}
_WATCHED_FRAMES = 12


@attrs.frozen
class Box:
    """An area of a picture."""

    width: int
    height: int
    x: int = 0
    y: int = 0

    def __str__(self) -> str:
        return f"{self.width}:{self.height}:{self.x}:{self.y}"


@attrs.frozen(kw_only=True)
class Conversion:
    """The changes made to a video. They hold no caller's text, so none reaches a filter graph."""

    target: Geometry
    fields: tuple[str, ...] = ()
    """These filters deinterlace. They need neighbouring frames, and may change the rate."""
    rate_factor: Fraction = Fraction(1)
    orientation: tuple[str, ...] = ()
    crop: Box | None = None
    full_range: bool | None = None
    """None leaves the range as it is."""
    matrix: str | None = None
    """None leaves the matrix as it is."""
    source_matrix: str | None = None
    """The video is converted from this matrix, or with None from the one in its tag."""
    recolour: tuple[Colour, Colour] | None = None
    """The video goes from the first colour to the second, where FFmpeg's filters cannot do it.

    This takes the place of the range and the matrix.
    """
    chroma_siting: str | None = None
    """None leaves the chroma where it is."""

    @classmethod
    def of(
        cls, info: VideoInfo, target: Geometry, wanted: Colour, read_as: Colour | None = None
    ) -> Self:
        """Return the conversion that shows a video upright in the wanted colour.

        `read_as` overrules a player's guess of the video's own colour.
        """
        own = read_as or info.colour(wanted if info.rgb else None)
        if info.grey or info.rgb:
            own = attrs.evolve(own, matrix=wanted.matrix)
        if info.rgb and own.matrix not in _FILTERED:
            own = attrs.evolve(own, matrix="bt709")
        if tag := unconvertible_tag(own, wanted):
            raise ToolError(
                "unsupported_colour",
                f"The videos differ in colour, and {tag} cannot be converted",
                "Convert one to the other's colour first, or mend a wrong tag.",
                {"distorted_matrix": "The distorted_ and reference_ arguments overrule a tag."},
            )
        is_plain = own.matrix == wanted.matrix or {own.matrix, wanted.matrix} <= _FILTERED.keys()
        if not (own.has_light_of(wanted) and is_plain):
            matrix = own.matrix if info.rgb else None
            levels = own.full_range if info.rgb else None
            colours: dict[str, Any] = {"recolour": (own, wanted), "full_range": levels}
        else:
            matrix = wanted.matrix if info.rgb or own.matrix != wanted.matrix else None
            colours = {"full_range": None if info.full_range is None else wanted.full_range}
            colours["source_matrix"] = own.matrix if matrix else None
        return cls(target=target, orientation=info.orientation, matrix=matrix, **colours)


class Conformed:
    """A video under a conversion."""

    def __init__(self, video: Video, conversion: Conversion, threads: int = 1) -> None:
        self.video = video
        self.conversion = conversion
        self.rate = video.info.rate and video.info.rate * conversion.rate_factor
        self.frame_seconds = video.info.frame_seconds / float(conversion.rate_factor)
        self.changes_midway = False
        """The stream has switched size or format, as adaptive streams do."""
        self.flags_change = self.is_combed = self.watches_combing = False
        """The frames read so far set `flags_change`, and with `watches_combing` `is_combed`."""
        self._threads = threads

    def with_conversion(self, conversion: Conversion) -> "Conformed":
        return Conformed(self.video, conversion, self._threads)

    def frames(self, first: int = 0, decode: Callable[[int], Frames] | None = None) -> Frames:
        """Yield the converted frames. `decode` stands in for the video's own `frames`."""
        skipped = 0 if self.conversion.fields else first
        with closing(self.convert((decode or self.video.frames)(skipped))) as frames:
            yield from islice(frames, first - skipped, None)

    def pick(self, indices: Sequence[int]) -> Frames:
        return self.convert(self.video.pick(indices))

    def can_seek(self) -> bool:
        return not self.conversion.fields and self.video.can_seek()

    def times(self) -> Times:
        if self.conversion.fields:
            return np.array([frame.time for frame in self.frames()])
        return self.video.times()

    def convert(self, frames: Frames) -> Frames:
        with closing(self._filtered(frames)) as filtered:
            if recolour := self.conversion.recolour:
                yield from (self._recoloured(each, *recolour) for each in filtered)
            else:
                yield from filtered

    def _filtered(self, frames: Frames) -> Frames:
        info = self.video.info
        graph, layout = None, None
        with closing(frames):
            for count, frame in enumerate(frames):
                if (current := _layout(frame)) != layout:
                    if graph:
                        yield from _push_and_pull(graph, None)
                    graph, layout = self._graph_for(frame), current
                self.flags_change |= (
                    bool(current) and frame.as_av().interlaced_frame != info.interlaced
                )
                if self.watches_combing and not (self.is_combed or count % _WATCHED_FRAMES):
                    self.is_combed = is_combed(frame.plane(0), info.geometry.depth)
                if graph:
                    picture = frame.as_av()
                    picture.pts, picture.time_base = round(frame.time / _TICK), _TICK
                    yield from _push_and_pull(
                        graph, picture, None if self.conversion.fields else frame
                    )
                else:
                    yield frame
        if graph:
            yield from _push_and_pull(graph, None)

    def _recoloured(self, frame: Frame, source: Colour, wanted: Colour) -> Frame:
        target = self.conversion.target
        yuv = np.array([frame.plane(n) for n in range(3)], np.float32)
        yuv = (converted(yuv, target.depth, source, wanted) + 0.5).clip(0, 2**target.depth - 1)
        picture = av.VideoFrame(
            target.width, target.height, attrs.evolve(target, chroma="444").pix_fmt
        )
        for index, plane in enumerate(yuv):
            plane_of(picture, index)[:] = plane
        picture = picture.reformat(format=target.pix_fmt, interpolation="BICUBIC")
        return DecodedFrame(picture, frame.time, getattr(frame, "stored", None) or frame)

    def _graph_for(self, frame: Frame) -> av.filter.Graph | None:
        info = self.video.info
        stated = info.geometry.width, info.geometry.height, info.pix_fmt, bool(info.full_range)
        width, height, pix_fmt, full_range = _layout(frame) or stated
        resized = (width, height) != (info.geometry.width, info.geometry.height)
        self.changes_midway |= resized or pix_fmt != info.pix_fmt
        if info.range_basis == "caller":
            full_range = bool(info.full_range)
        if not (steps := self._steps(resized, pix_fmt, full_range)):
            return None
        source = f"{buffer_for(frame.as_av())}:time_base={_TICK}:frame_rate={info.rate or 25}"
        try:
            return graph_of(source, *steps, threads=self._threads)
        except av.FFmpegError as error:
            raise _unconvertible(error) from None

    def _steps(self, resized: bool, pix_fmt: str, full_range: bool) -> list[str]:
        info, wanted = self.video.info, self.conversion
        size = info.geometry.width, info.geometry.height
        target = attrs.evolve(wanted.target, chroma="444") if wanted.recolour else wanted.target
        steps = [*wanted.fields]
        if info.matrix and info.matrix not in _FILTERED:
            steps.append("setparams=colorspace=unknown")  # the scaler refuses some that it keeps
        if info.grey or (pix_fmt.startswith("yuvj") and not full_range):
            # The scaler takes these formats for full range, whatever it is told.
            pix_fmt = info.geometry.pix_fmt
            levels = "pc" if full_range else "tv"
            steps += ["scale=in_range=pc:out_range=pc", f"format={pix_fmt}"]
            steps.append(f"setparams=range={levels}")
        if resized:
            steps.append(f"scale={size[0]}:{size[1]}:flags=bicubic")
        steps += wanted.orientation
        size = rotated_size(size, wanted.orientation)
        if wanted.crop:
            steps.append(f"crop={wanted.crop}:exact=1")
            size = wanted.crop.width, wanted.crop.height
        to_full = full_range if wanted.full_range is None else wanted.full_range
        ranges = ["pc" if full else "tv" for full in (full_range, to_full)]
        scale = f"scale={target.width}:{target.height}:flags=bicubic:out_range={ranges[1]}"
        if info.rgb:
            return [*steps, f"{scale}:out_color_matrix={wanted.matrix}", f"format={target.pix_fmt}"]
        if wanted.chroma_siting:
            # By way of 4:4:4, since the scaler does nothing where only the siting differs.
            steps.append(
                f"scale=in_chroma_loc={info.chroma_siting}:in_range={ranges[0]}:out_range={ranges[0]}"
            )
            steps.append(f"format={attrs.evolve(target, chroma='444').pix_fmt}")
            scale += f":out_chroma_loc={wanted.chroma_siting}"
        is_ready = size == (target.width, target.height) and full_range == to_full
        is_ready &= pix_fmt.replace("yuvj", "yuv") == target.pix_fmt
        if not is_ready or wanted.matrix or wanted.chroma_siting:
            steps += [f"{scale}:in_range={ranges[0]}", f"format={target.pix_fmt}"]
        elif steps:
            steps.append(f"format={pix_fmt}")
        if wanted.matrix and (matrix := wanted.source_matrix or info.matrix):
            steps += [_matrix_step(matrix, wanted.matrix, target, ranges[1]), steps[-1]]
        return steps


def _matrix_step(source: str, wanted: str, target: Geometry, levels: str) -> str:
    if target.width % 2 or target.height % 2 or target.depth > 12:
        # Less exact, as it goes through RGB, but `colorspace` takes neither odd sizes nor 16 bits.
        return (
            f"scale=in_color_matrix={source}:out_color_matrix={wanted}:in_range={levels}"
            f":out_range={levels}:flags=bicubic+accurate_rnd+full_chroma_int"
        )
    source, wanted = (_FILTERED.get(name, name) for name in (source, wanted))
    return (
        f"colorspace=iall=bt709:all=bt709:ispace={source}:space={wanted}:fast=1"
        f":irange={levels}:range={levels}"
    )


def _layout(frame: Frame) -> tuple[int, int, str, bool] | tuple[()]:
    """Return a frame's width, height, pixel format and whether its range is full.

    A raw frame, whose layout cannot change, gives an empty tuple.
    """
    if not isinstance(frame, DecodedFrame):
        return ()
    picture = frame.picture
    return picture.width, picture.height, picture.format.name, is_full_range(picture)


def _push_and_pull(
    graph: av.filter.Graph, picture: av.VideoFrame | None, stored: Frame | None = None
) -> Iterator[Frame]:
    try:
        graph.vpush(picture)
        while True:
            result = graph.vpull()
            yield DecodedFrame(result, result.time, stored)
    except (av.error.BlockingIOError, av.error.EOFError):
        return
    except av.FFmpegError as error:
        raise _unconvertible(error) from None


def _unconvertible(error: av.FFmpegError) -> ToolError:
    return ToolError(
        "conversion_failed",
        f"FFmpeg cannot bring the two videos to one format: {error.strerror}",
        "probe_media shows their formats; convert the unusual one to planar YUV first.",
    )
