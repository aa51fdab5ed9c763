"""The protocols and facts that every source of frames offers."""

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
"""A plane is one array of a frame's samples."""
Times = NDArray[np.float64]

ASSUMED_RATE = Fraction(25)
"""Video that states no frame rate is taken to have this one."""
_SPREAD = 6
_ROUNDING = 0.0015
"""Matroska and FLV keep time in whole milliseconds."""
_PLANAR = re.compile(r"yuv[aj]?4(20|22|44)p(1[026]le)?")


class Frame(Protocol):
    """One picture. Planes 0, 1 and 2 are Y, U and V, and must not be written to."""

    time: float
    """The frame is shown this many seconds after the video's first frame."""

    def plane(self, index: int) -> Plane: ...

    def as_av(self) -> av.VideoFrame: ...


def read_only(plane: Plane) -> Plane:
    """Return a read-only view of a plane, since every metric of a call gets the same frames."""
    view = plane.view()
    view.flags.writeable = False
    return view


@attrs.define
class DecodedFrame:
    """A picture as FFmpeg holds it. One that is packed or RGB is converted for its planes."""

    picture: av.VideoFrame
    time: float
    stored: Frame | None = None
    """The picture was rotated, scaled or converted from this frame."""
    _views: dict[int, Plane] = attrs.field(factory=dict, init=False, repr=False, eq=False)

    def plane(self, index: int) -> Plane:
        if index in self._views:
            return self._views[index]
        picture = self.picture
        if _PLANAR.fullmatch(picture.format.name):
            return self._views.setdefault(index, read_only(plane_of(picture, index)))
        levels = {"dst_color_range": "MPEG", "dst_colorspace": "ITU601"}
        options: dict[str, Any] = levels if picture.format.is_rgb else {}
        picture = picture.reformat(format=planar_geometry(picture).pix_fmt, **options)
        return read_only(plane_of(picture, index))

    def as_av(self) -> av.VideoFrame:
        return self.picture


Frames = Generator[Frame, None, None]


def durations_of(times: Times, numbers: NDArray[np.intp], frame_seconds: float) -> Times:
    """Return the seconds that each numbered frame is on screen. The last gets the usual time."""
    steps = (np.diff(times) / np.diff(numbers)).clip(1e-6)
    if not steps.size or np.ptp(steps) < _ROUNDING:
        return np.full(len(times), frame_seconds)
    return np.append(steps, np.median(steps))


def least_hold(durations: Times) -> float:
    """Return the seconds after which a picture is seen to stop, allowing for a low frame rate."""
    return max(0.1, 2.5 * float(np.median(durations)))


def last_seconds(video: "Video") -> float:
    """Return the seconds for which a video's last frame is shown."""
    return getattr(video, "last_seconds", lambda: None)() or video.info.frame_seconds


def last_hold(video: "Video") -> float | None:
    """Return the seconds for which a video's last picture is held, if it is seen to stay."""
    seconds = last_seconds(video)
    return seconds if seconds > least_hold(np.array([video.info.frame_seconds])) else None


def rotated_size(size: tuple[int, int], orientation: tuple[str, ...]) -> tuple[int, int]:
    """Return a size after a rotation."""
    is_sideways = any(step.startswith("transpose") for step in orientation)
    return (size[1], size[0]) if is_sideways else size


@attrs.frozen(kw_only=True)
class VideoInfo:
    """The facts that a video states of itself. Colour fields are None where it does not say."""

    geometry: Geometry
    """This planar format holds the stored one without loss."""
    pix_fmt: str
    codec: str
    rate: Fraction | None = None
    frame_count: int | None = None
    """The count comes from the header, which may lie, so it suits progress but not scoring."""
    pixel_aspect: Fraction | None = None
    orientation: tuple[str, ...] = ()
    """These filters turn the stored picture into the displayed one."""
    shapes: tuple[tuple[float, float], ...] = ()
    """A video whose shape changes has a pair for each: its start in seconds, and the shape.

    Its frames all come in the widest shape, with bars.
    """
    interlaced: bool = False
    full_range: bool | None = None
    matrix: str | None = None
    range_basis: Literal["default", "tag", "caller"] = "default"
    primaries: str | None = None
    transfer: str | None = None
    icc_profile: bytes | None = attrs.field(default=None, repr=False)
    gamma: float | None = None
    """A PNG's gAMA chunk asks a display to raise the signal to this power."""
    has_alpha: bool = False
    has_alpha_layer: bool = False
    """WebM keeps alpha beside the pictures, where frames that are decoded here lack it."""
    chroma_siting: str | None = None
    container_crop: tuple[int, ...] = ()
    """The container hides this many pixels left, right, above and below; frames come cropped."""
    first_timestamp: float = 0.0
    """The first frame has this time in seconds on the container's clock, which its sound shares."""
    grey: bool = False
    rgb: bool = False
    film_grain: bool = False
    dolby_vision: str | None = None
    """Dolby Vision is given as its profile and what else its pictures are compatible with: 8.1."""
    video_streams: int = 1
    rendition: str | None = None
    """This rendition was chosen, because a manifest has several and the caller named none."""
    sound: tuple[int, ...] | None = None
    """Each audio track has its count of channels here. A format with only pictures has None."""
    luma_only: bool = False
    """The video's frames have plane 0 alone."""

    @property
    def frame_seconds(self) -> float:
        return float(1 / (self.rate or ASSUMED_RATE))

    @property
    def is_raw(self) -> bool:
        return self.codec == "raw"

    @property
    def dynamic_range(self) -> str | None:
        """Return "sdr", "pq" or "hlg", or None for raw video that states none and may be any."""
        if self.transfer in HDR_CURVES:
            return self.transfer
        return None if self.is_raw and not self.transfer else "sdr"

    def colour(self, fallback: Colour | None = None) -> Colour:
        """Return the video's colour, with unstated tags from `fallback` or a player's guess."""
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
    """Each fault is damage that was met, and tolerated, while reading."""

    def frames(self, first: int = 0) -> Frames:
        """Yield the frames from `first` on, as they are stored, without rotation."""

    def pick(self, indices: Sequence[int]) -> Frames:
        """Yield the frames at some rising indices, on one thread. This needs `can_seek`."""

    def times(self) -> Times:
        """Return each frame's time in seconds. This reads the whole file, and may decode it."""

    def can_seek(self) -> bool:
        """Tell whether `frames(first)` and `times()` are cheap."""

    def bitrate_kbps(self, frames: range | None = None) -> float | None:
        """Return the bitrate of the video packets alone, or None where it cannot be known."""

    def close(self) -> None: ...


def plane_of(picture: av.VideoFrame, index: int) -> Plane:
    """Return a view of one plane of a planar frame."""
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
    """Return a copy of a frame's samples, with no tags."""
    picture = av.VideoFrame(geometry.width, geometry.height, geometry.pix_fmt)
    for index in range(3):
        plane_of(picture, index)[:] = frame.plane(index)
    return picture


def spread_frames(
    read: Callable[[int], Frames], video: Video, length: int = 1, *, whole: bool = False
) -> Generator[list[Frame], None, None]:
    """Yield short runs of frames from all over a video.

    A video that cannot seek gives runs only from its start, unless `whole` is set.
    """
    if video.can_seek():
        count = video.info.frame_count or 1
        for first in sorted({count * n // _SPREAD for n in range(_SPREAD)}):
            with closing(read(first)) as frames:
                if run := list(islice(frames, length)):
                    yield run
    else:
        with closing(read(0)) as frames:
            runs = iter(lambda: list(islice(frames, 20))[:length], [])
            yield from islice(runs, None if whole else _SPREAD)
