"""Frames in the working format: limited-range 4:2:0 of 8 or 10 bits, never changed in place."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from vmaf_host_media.api import Plane, plane_of

Pictures = Iterator[av.VideoFrame]
Change = Callable[[av.VideoFrame, int], av.VideoFrame]
"""A change takes a frame and its number in an effect's window, and returns the new frame."""

_BLACK = (16, 128, 128)
MATRIX_CODES = {"bt709": 1, "bt601": 6, "smpte240m": 7, "bt2020": 9}
_TICK = Fraction(1, 1000)


def pix_fmt(depth: int, chroma: str = "420") -> str:
    return f"yuv{chroma}p" if depth == 8 else f"yuv{chroma}p{depth}le"


def levels(values: Iterable[int], depth: int) -> list[int]:
    """Bring 8-bit sample values to a depth."""
    return [each << depth - 8 for each in values]


def black(depth: int) -> list[int]:
    return levels(_BLACK, depth)


def planes(frame: av.VideoFrame) -> list[Plane]:
    return [plane_of(frame, index) for index in range(len(frame.planes))]


def from_planes(arrays: Iterable[Plane]) -> av.VideoFrame:
    """Make a frame, of 10 bits if the luma's samples are 16-bit integers."""
    luma, *chroma = arrays
    depth = 10 if luma.dtype == np.uint16 else 8
    frame = av.VideoFrame(luma.shape[1], luma.shape[0], pix_fmt(depth))
    for target, array in zip(planes(frame), (luma, *chroma), strict=True):
        target[:] = array
    return frame


def blend(one: Plane, other: Plane | int, share: float | Plane) -> Plane:
    mixed = one + (np.asarray(other, np.float32) - one) * np.asarray(share, np.float32)
    return np.asarray(mixed + 0.5, one.dtype)


def mixed(one: av.VideoFrame, other: av.VideoFrame, share: float) -> av.VideoFrame:
    return from_planes(blend(a, b, share) for a, b in zip(planes(one), planes(other), strict=True))


class PictureFilter:
    """FFmpeg filters that give one frame for each. Only numbers and our own names go in `steps`."""

    def __init__(self, *steps: str) -> None:
        self._steps = steps
        self._graph: av.filter.Graph | None = None

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        # Without tags, no filter converts colours unasked.
        frame.colorspace, frame.color_range, frame.pts, frame.time_base = 2, 0, 0, _TICK
        if hasattr(frame, "chroma_location"):  # since PyAV 19, whose filters go by it
            frame.chroma_location = 0
        if self._graph is None:
            self._graph = graph = av.filter.Graph()
            size = f"video_size={frame.width}x{frame.height}:pixel_aspect=1"
            source = f"buffer={size}:pix_fmt={frame.format.name}:time_base={_TICK}"
            steps = (source, *self._steps, "buffersink")
            graph.link_nodes(*(graph.add(*step.split("=", 1)) for step in steps)).configure()
        self._graph.vpush(frame)
        return self._graph.vpull()


def rgb_steps(matrix: str, depth: int = 8, *, planar: bool = False) -> tuple[list[str], list[str]]:
    """Return a PictureFilter's steps to RGB, and its steps back."""
    shallow, deep = ("gbrp", "gbrp10le") if planar else ("rgb24", "rgb48le")
    layout = deep if depth > 8 else shallow
    flags = "flags=bicubic+accurate_rnd+full_chroma_int"
    return (
        [f"scale=in_color_matrix={matrix}:in_range=tv:{flags}", f"format={layout}"],
        [f"scale=out_color_matrix={matrix}:out_range=tv:{flags}", f"format={pix_fmt(depth)}"],
    )


def to_image(frame: av.VideoFrame, matrix: str) -> Image.Image:
    return Image.fromarray(PictureFilter(*rgb_steps(matrix)[0])(frame).to_ndarray())


def from_image(image: Image.Image, matrix: str, depth: int) -> list[Plane]:
    """Return an image's Y, U, V and alpha planes, all at the image's size."""
    frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgba")
    scale = f"scale=out_color_matrix={matrix}:out_range=tv:flags=bicubic+accurate_rnd"
    converted = PictureFilter(scale, f"format={pix_fmt(depth, '444')}")(frame)
    return [*planes(converted), np.asarray(image)[..., 3]]
