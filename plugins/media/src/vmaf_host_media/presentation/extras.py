"""What a video's pictures carry beside their samples."""

import struct
from collections.abc import Mapping
from contextlib import closing, suppress
from itertools import islice

import attrs
import av

from vmaf_host_media.pictures.filters import buffer_for, graph_of
from vmaf_host_media.pictures.side_data import side_data
from vmaf_host_media.pictures.video import Video, spread_frames

COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
CAPTIONS = "A53_CC"
EXTRAS = {
    CAPTIONS: ("closed_captions", "The closed captions"),
    "DOVI_RPU_BUFFER": ("dolby_vision", "The Dolby Vision metadata"),
    "DOVI_METADATA": ("dolby_vision", "The Dolby Vision metadata"),
    "DYNAMIC_HDR_PLUS": ("hdr10_plus", "The HDR10+ metadata"),
    "DYNAMIC_HDR_VIVID": ("hdr_vivid", "The HDR Vivid metadata"),
    "AMBIENT_VIEWING_ENVIRONMENT": ("ambient_light", "The ambient viewing environment"),
    "ICC_PROFILE": ("icc_profile", "The ICC profile"),
    "SPHERICAL": ("projection", "The 360-degree projection"),
    "STEREO3D": ("stereo_3d", "The stereoscopic layout"),
    "AFD": ("active_format", "The active format description"),
}
"""FFmpeg's name for each side data maps to its kind in `dropped`, and its subject in a message."""
_READ_FRAMES = 12
_OPAQUE = 250


@attrs.frozen
class Mastering:
    """A mastering display, as in SMPTE ST 2086. What the source leaves out is zero."""

    chromaticities: tuple[float, ...]
    """The values are the x and y of red, green, blue and white."""
    brightest: float
    darkest: float

    def __str__(self) -> str:
        return f"{self.darkest:g} to {self.brightest:g} cd/m2"

    def is_like(self, other: "Mastering | None") -> bool:
        """Tell whether two displays nearly agree, since AV1 stores the values in other units."""
        return other is not None and all(
            abs(a - b) <= 1e-4 * max(1, a)
            for a, b in zip(self._values(), other._values(), strict=True)
        )

    def _values(self) -> tuple[float, ...]:
        return *self.chromaticities, self.brightest, self.darkest


@attrs.frozen(kw_only=True)
class PictureFacts:
    """The metadata of a video's first frames.

    It is read from frames since each codec and container has its own place for it.
    """

    tags: Mapping[str, int] = attrs.Factory(dict)
    siting: str | None = None
    mastering: Mastering | None = None
    light_levels: tuple[int, int] | None = None
    """The levels are MaxCLL and MaxFALL, in cd/m2."""
    timecode: str | None = None
    extras: frozenset[str] = frozenset()
    """The pictures carry the side data with these keys of EXTRAS."""
    scan: str = "progressive"
    """The scan is "progressive", or the field order that the flags state: "tff" or "bff"."""


def picture_facts(video: Video, frames: int = _READ_FRAMES) -> PictureFacts:
    info = video.info
    found: dict[str, bytes] = {}
    first, scan = None, None
    with closing(video.frames()) as decoded:
        for frame in islice(decoded, frames):
            picture = frame.as_av()
            first = first or picture
            if info.interlaced and not scan and picture.interlaced_frame:
                scan = _field_order(picture)
            kinds = *EXTRAS, "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"
            found = side_data(picture, *kinds) | found
    assert first
    extras = found.keys() & EXTRAS.keys()
    if info.dolby_vision:
        extras.add("DOVI_METADATA")
    if not any(found.get("STEREO3D", b"")[:4]):  # a layout of zero is 2D
        extras.discard("STEREO3D")
    light = struct.unpack_from("=2I", found.get("CONTENT_LIGHT_LEVEL", bytes(8)))
    return PictureFacts(
        tags={name: int(getattr(first, name)) for name in COLOUR_TAGS},
        siting=info.chroma_siting,
        mastering=_mastering(found.get("MASTERING_DISPLAY_METADATA", bytes(88))),
        light_levels=(light[0], light[1]) if any(light) else None,
        timecode=first.metadata.get("timecode"),
        extras=frozenset(extras),
        scan=scan or ("tff" if info.interlaced else "progressive"),
    )


def uses_alpha(video: Video) -> bool:
    """Tell whether frames from all over a video have a pixel that is not opaque."""
    if not video.info.has_alpha:
        return video.info.has_alpha_layer
    with closing(spread_frames(video.frames, video, whole=True)) as runs:
        pictures = (run[0].as_av().reformat(format="rgba") for run in runs)
        return any(each.to_ndarray()[..., 3].min() < _OPAQUE for each in pictures)


def _field_order(picture: av.VideoFrame) -> str:
    """Return "tff" or "bff". PyAV does not show the flag, but a filter can select by it."""
    source = f"{buffer_for(picture)}:time_base={picture.time_base or 1}"
    graph = graph_of(source, "select=eq(interlace_type,TOPFIRST)")
    graph.vpush(picture)
    with suppress(av.error.BlockingIOError):
        graph.vpull()
        return "tff"
    return "bff"


def _mastering(data: bytes) -> Mastering | None:
    *parts, has_primaries, has_luminance = struct.unpack_from("=22i", data)
    values = [a / b if b else 0.0 for a, b in zip(parts[::2], parts[1::2], strict=True)]
    if not (has_primaries or has_luminance):
        return None
    darkest, brightest = values[8:] if has_luminance else (0.0, 0.0)
    return Mastering(tuple(values[:8] if has_primaries else [0.0] * 8), brightest, darkest)
