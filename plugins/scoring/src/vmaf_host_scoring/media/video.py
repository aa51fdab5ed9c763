"""What every source of frames offers."""

from collections.abc import Generator, Sequence
from fractions import Fraction
from typing import Any, Protocol

import attrs
import av
import numpy as np
from numpy.typing import NDArray

from vmaf_host_scoring.media.geometry import Geometry

Plane = NDArray[Any]
Times = NDArray[np.float64]

ASSUMED_RATE = Fraction(25)


class Frame(Protocol):
    time: float
    """Seconds from the video's first frame."""

    def plane(self, index: int) -> Plane: ...

    def as_av(self) -> av.VideoFrame: ...


@attrs.define
class DecodedFrame:
    picture: av.VideoFrame
    time: float

    def plane(self, index: int) -> Plane:
        return plane_of(self.picture, index)

    def as_av(self) -> av.VideoFrame:
        return self.picture


Frames = Generator[Frame, None, None]


@attrs.frozen(kw_only=True)
class VideoInfo:
    """Colour fields are None where the file does not say."""

    geometry: Geometry
    """The planar format that holds the stored one without loss."""
    pix_fmt: str
    codec: str
    rate: Fraction | None = None
    frame_count: int | None = None
    """From the header, which may lie: good for progress, not for scoring."""
    pixel_aspect: Fraction | None = None
    orientation: tuple[str, ...] = ()
    """The filters that turn the stored picture into the displayed one."""
    interlaced: bool = False
    full_range: bool | None = None
    matrix: str | None = None
    transfer: str | None = None
    """"sdr", "pq" or "hlg"."""
    rgb: bool = False
    film_grain: bool = False
    video_streams: int = 1

    @property
    def frame_seconds(self) -> float:
        return float(1 / (self.rate or ASSUMED_RATE))

    @property
    def is_raw(self) -> bool:
        return self.codec == "raw"


class Video(Protocol):
    name: str
    info: VideoInfo
    faults: list[str]
    """Damage that was met, and tolerated, while reading."""

    def frames(self, first: int = 0) -> Frames: ...

    def pick(self, indices: Sequence[int]) -> Frames:
        """These frames, in rising order, on one thread. Only where `can_seek`."""

    def times(self) -> Times:
        """When each frame is shown. This reads the whole file, and decodes it if it must."""

    def can_seek(self) -> bool:
        """Whether `frames(first)` and `times()` are cheap."""

    def bitrate_kbps(self, frames: range | None = None) -> float | None:
        """Of the video packets alone; None where it cannot be known."""

    def close(self) -> None: ...


def plane_of(picture: av.VideoFrame, index: int) -> Plane:
    """A view of one plane of a planar frame."""
    plane = picture.planes[index]
    dtype = np.dtype("<u2" if picture.format.components[0].bits > 8 else "u1")
    strides = (plane.line_size, dtype.itemsize)
    return np.ndarray((plane.height, plane.width), dtype, memoryview(plane), strides=strides)
