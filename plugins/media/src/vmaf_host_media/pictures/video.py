"""What every source of frames offers."""

import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import islice
from typing import Any, Literal, Protocol

import attrs
import av
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.geometry import DEPTHS, Geometry
from vmaf_host_media.pictures.colour import HDR_CURVES, Colour, usual_matrix

Plane = NDArray[Any]
Times = NDArray[np.float64]

ASSUMED_RATE = Fraction(25)
_SPREAD = 6
_ROUNDING = 0.0015
"""Matroska and FLV keep time in whole milliseconds."""
_PLANAR = re.compile(r"yuv[aj]?4(20|22|44)p(1[026]le)?")


class Frame(Protocol):
    """One picture. Planes 0, 1 and 2 are Y, U and V, and must not be written to."""

    time: float
    """Seconds from the video's first frame."""

    def plane(self, index: int) -> Plane: ...

    def as_av(self) -> av.VideoFrame: ...


def read_only(plane: Plane) -> Plane:
    """Every metric of a call gets the same frames."""
    view = plane.view()
    view.flags.writeable = False
    return view


@attrs.define
class DecodedFrame:
    """A picture as FFmpeg holds it. One that is packed or RGB is converted for its planes."""

    picture: av.VideoFrame
    time: float
    stored: Frame | None = None
    """The frame that it was turned, scaled or converted from."""

    def plane(self, index: int) -> Plane:
        picture = self.picture
        if not _PLANAR.fullmatch(picture.format.name):
            levels = {"dst_color_range": "MPEG", "dst_colorspace": "ITU601"}
            options: dict[str, Any] = levels if picture.format.is_rgb else {}
            picture = picture.reformat(format=planar_geometry(picture).pix_fmt, **options)
        return read_only(plane_of(picture, index))

    def as_av(self) -> av.VideoFrame:
        return self.picture


Frames = Generator[Frame, None, None]


def durations_of(times: Times, numbers: NDArray[np.intp], frame_seconds: float) -> Times:
    """How long each of the numbered frames is on screen. The last gets the usual time."""
    steps = (np.diff(times) / np.diff(numbers)).clip(1e-6)
    if not steps.size or np.ptp(steps) < _ROUNDING:
        return np.full(len(times), frame_seconds)
    return np.append(steps, np.median(steps))


def least_hold(durations: Times) -> float:
    """A picture that stays for longer is seen to stop. A low frame rate alone is no such thing."""
    return max(0.1, 2.5 * float(np.median(durations)))


def last_seconds(video: "Video") -> float:
    """Return how long a video's last frame is shown."""
    return getattr(video, "last_seconds", lambda: None)() or video.info.frame_seconds


def last_hold(video: "Video") -> float | None:
    """Return the seconds for which a video's last picture is held, if it is seen to stay."""
    seconds = last_seconds(video)
    return seconds if seconds > least_hold(np.array([video.info.frame_seconds])) else None


def rotated_size(size: tuple[int, int], orientation: tuple[str, ...]) -> tuple[int, int]:
    is_sideways = any(step.startswith("transpose") for step in orientation)
    return (size[1], size[0]) if is_sideways else size


@attrs.frozen(kw_only=True)
class VideoInfo:
    """What a video states of itself; colour fields are None where it does not say."""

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
    shapes: tuple[tuple[float, float], ...] = ()
    """If its shape changes: from when it has each. Frames come in the widest, with bars."""
    interlaced: bool = False
    full_range: bool | None = None
    matrix: str | None = None
    range_basis: Literal["default", "tag", "caller"] = "default"
    primaries: str | None = None
    transfer: str | None = None
    icc_profile: bytes | None = attrs.field(default=None, repr=False)
    gamma: float | None = None
    """The power that a PNG's gAMA chunk asks of a display."""
    has_alpha: bool = False
    has_alpha_layer: bool = False
    """WebM keeps alpha beside the pictures, where frames that are decoded here lack it."""
    chroma_siting: str | None = None
    container_crop: tuple[int, ...] = ()
    """The pixels that the container hides left, right, above and below; frames come without."""
    first_timestamp: float = 0.0
    """The container's time for the first frame, which is that of its sound too."""
    grey: bool = False
    rgb: bool = False
    film_grain: bool = False
    dolby_vision: str | None = None
    """The profile and what else its pictures are compatible with, as in 8.1."""
    video_streams: int = 1
    rendition: str | None = None
    """The name of the one that was chosen, if a manifest has several and the caller named none."""
    sound: tuple[int, ...] | None = None
    """The channels of each audio track; None for a format that holds only pictures."""
    luma_only: bool = False
    """Its frames have plane 0 alone."""

    @property
    def frame_seconds(self) -> float:
        return float(1 / (self.rate or ASSUMED_RATE))

    @property
    def is_raw(self) -> bool:
        return self.codec == "raw"

    @property
    def dynamic_range(self) -> str | None:
        """Its kind of transfer: "sdr", "pq" or "hlg". Raw video with none stated may be any."""
        if self.transfer in HDR_CURVES:
            return self.transfer
        return None if self.is_raw and not self.transfer else "sdr"

    def colour(self, fallback: Colour | None = None) -> Colour:
        """With what it does not state taken from `fallback`, or else as a player would guess."""
        guessed = usual_matrix(self.geometry.width, self.geometry.height)
        usual = fallback or Colour(matrix="bt709" if self.rgb else guessed)
        return Colour(
            usual.full_range if self.rgb or self.full_range is None else self.full_range,
            self.matrix or usual.matrix,
            self.primaries or usual.primaries,
            self.transfer or usual.transfer,
        )


class Video(Protocol):
    """An open video, whose frames count from 0 in display order."""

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


def planar_geometry(frame: av.VideoFrame) -> Geometry:
    layout = frame.format
    bits = max(component.bits for component in layout.components)
    depth = next((depth for depth in DEPTHS if depth >= bits), 16)
    if layout.is_rgb or layout.has_palette:
        chroma = "444"
    elif len(layout.components) < 3:
        chroma = "420"
    elif layout.chroma_width(16) == 16:
        chroma = "444"
    else:
        chroma = "422" if layout.chroma_height(16) == 16 else "420"
    return Geometry(frame.width, frame.height, chroma, depth)


def picture_of(frame: Frame, geometry: Geometry) -> av.VideoFrame:
    """A copy of the samples, with no tags."""
    picture = av.VideoFrame(geometry.width, geometry.height, geometry.pix_fmt)
    for index in range(3):
        plane_of(picture, index)[:] = frame.plane(index)
    return picture


def spread_frames(
    read: Callable[[int], Frames], video: Video, length: int = 1, *, whole: bool = False
) -> Generator[list[Frame], None, None]:
    """Short runs of frames from all over a video; if it cannot seek, only with `whole`."""
    if video.can_seek():
        count = video.info.frame_count or 1
        for first in sorted({count * n // _SPREAD for n in range(_SPREAD)}):
            with closing(read(first)) as frames:
                yield from filter(None, [list(islice(frames, length))])
    else:
        with closing(read(0)) as frames:
            runs = iter(lambda: list(islice(frames, 20))[:length], [])
            yield from islice(runs, None if whole else _SPREAD)
