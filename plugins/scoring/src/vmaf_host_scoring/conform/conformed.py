"""A video as the engine sees it: turned, cropped, scaled and converted."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_scoring.media.describe import is_full_range
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.video import DecodedFrame, Frame, Frames, Times, Video

_TICK = Fraction(1, 1_000_000)
_COLORSPACE_NAMES = {"bt601": "bt470bg", "bt2020": "bt2020nc"}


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
    """What is done to a video. No caller's text is in it, so none reaches a filter graph."""

    target: Geometry
    fields: tuple[str, ...] = ()
    """Deinterlacing filters; they need neighbouring frames, and may change the rate."""
    rate_factor: Fraction = Fraction(1)
    orientation: tuple[str, ...] = ()
    crop: Box | None = None
    full_range: bool | None = None
    """None leaves the range as it is."""
    matrix: str | None = None
    """None leaves the matrix as it is."""


class Conformed:
    """A video under a conversion."""

    def __init__(self, video: Video, conversion: Conversion, threads: int = 1) -> None:
        self.video = video
        self.conversion = conversion
        self.rate = video.info.rate and video.info.rate * conversion.rate_factor
        self.frame_seconds = video.info.frame_seconds / float(conversion.rate_factor)
        self.changes_midway = False
        """Whether the stream has switched size or format, as adaptive streams do."""
        self._threads = threads

    def with_conversion(self, conversion: Conversion) -> "Conformed":
        return Conformed(self.video, conversion, self._threads)

    def frames(self, first: int = 0, decode: Callable[[int], Frames] | None = None) -> Frames:
        """`decode` stands in for the video's own `frames`."""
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
        graph, layout = None, None
        with closing(frames):
            for frame in frames:
                if (current := _layout(frame)) != layout:
                    if graph:
                        yield from _filtered(graph, None)
                    graph, layout = self._graph_for(frame), current
                if graph:
                    picture = frame.as_av()
                    picture.pts, picture.time_base = round(frame.time / _TICK), _TICK
                    yield from _filtered(graph, picture)
                else:
                    yield frame
        if graph:
            yield from _filtered(graph, None)

    def _graph_for(self, frame: Frame) -> av.filter.Graph | None:
        info = self.video.info
        stated = info.geometry.width, info.geometry.height, info.pix_fmt, False
        width, height, pix_fmt, full_range = _layout(frame) or stated
        resized = (width, height) != (info.geometry.width, info.geometry.height)
        self.changes_midway |= resized or pix_fmt != info.pix_fmt
        steps = self._steps(resized, pix_fmt, full_range)
        if not steps:
            return None
        picture = frame.as_av()
        graph = av.filter.Graph()
        graph.threads = self._threads
        source = (
            f"video_size={width}x{height}:pix_fmt={pix_fmt}:time_base={_TICK}:pixel_aspect=1"
            f":colorspace={picture.colorspace}:range={picture.color_range}"
            f":frame_rate={info.rate or 25}"
        )
        try:
            nodes = [
                graph.add(*step.split("=", 1))
                for step in (f"buffer={source}", *steps, "buffersink")
            ]
            graph.link_nodes(*nodes).configure()
        except av.FFmpegError as error:
            raise _unconvertible(error) from None
        return graph

    def _steps(self, resized: bool, pix_fmt: str, full_range: bool) -> list[str]:
        info, wanted = self.video.info, self.conversion
        target, size = wanted.target, (info.geometry.width, info.geometry.height)
        steps = [*wanted.fields]
        if resized:
            steps.append(f"scale={size[0]}:{size[1]}:flags=bicubic")
        steps += wanted.orientation
        size = turned(size, wanted.orientation)
        if wanted.crop:
            steps.append(f"crop={wanted.crop}:exact=1")
            size = wanted.crop.width, wanted.crop.height
        to_full = full_range if wanted.full_range is None else wanted.full_range
        ranges = ["pc" if full else "tv" for full in (full_range, to_full)]
        scale = f"scale={target.width}:{target.height}:flags=bicubic:out_range={ranges[1]}"
        if info.rgb:
            return [*steps, f"{scale}:out_color_matrix={wanted.matrix}", f"format={target.pix_fmt}"]
        is_ready = size == (target.width, target.height) and full_range == to_full
        if not (
            is_ready and pix_fmt.replace("yuvj", "yuv") == target.pix_fmt and not wanted.matrix
        ):
            steps += [f"{scale}:in_range={ranges[0]}", f"format={target.pix_fmt}"]
        elif steps:
            steps.append(f"format={pix_fmt}")
        if wanted.matrix and info.matrix:
            steps += [_matrix_step(info.matrix, wanted.matrix, target, ranges[1]), steps[-1]]
        return steps


def turned(size: tuple[int, int], orientation: tuple[str, ...]) -> tuple[int, int]:
    is_sideways = any(step.startswith("transpose") for step in orientation)
    return (size[1], size[0]) if is_sideways else size


def _matrix_step(source: str, wanted: str, target: Geometry, levels: str) -> str:
    if target.width % 2 or target.height % 2 or target.depth > 12:
        # Less exact, as it goes through RGB, but `colorspace` takes neither odd sizes nor 16 bits.
        return (
            f"scale=in_color_matrix={source}:out_color_matrix={wanted}:in_range={levels}"
            f":out_range={levels}:flags=bicubic+accurate_rnd+full_chroma_int"
        )
    source, wanted = (_COLORSPACE_NAMES.get(name, name) for name in (source, wanted))
    return (
        f"colorspace=iall=bt709:all=bt709:ispace={source}:space={wanted}:fast=1"
        f":irange={levels}:range={levels}"
    )


def _layout(frame: Frame) -> tuple[int, int, str, bool] | tuple[()]:
    """Empty for a raw frame, whose layout cannot change."""
    if not isinstance(frame, DecodedFrame):
        return ()
    picture = frame.picture
    return picture.width, picture.height, picture.format.name, is_full_range(picture)


def _filtered(graph: av.filter.Graph, picture: av.VideoFrame | None) -> Iterator[Frame]:
    try:
        graph.vpush(picture)
        while True:
            result = graph.vpull()
            yield DecodedFrame(result, result.time)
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
