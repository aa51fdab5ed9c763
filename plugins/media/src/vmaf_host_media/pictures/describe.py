"""A stream's properties, taken from decoded frames because headers lie."""

import math
import re
import struct
from collections.abc import Iterable
from fractions import Fraction

import av
from av.container import Container

from vmaf_host import ToolError
from vmaf_host_media.container import video_streams
from vmaf_host_media.pictures.colour import CURVES, MATRICES, PRIMARIES
from vmaf_host_media.pictures.header import Header
from vmaf_host_media.pictures.side_data import side_data
from vmaf_host_media.pictures.video import VideoInfo, planar_geometry

_FULL_RANGE = 2
_ONLY_PICTURES = ("yuv4mpeg", "ivf", "h26", "hevc", "vvc", "obu", "av1", "m4v", "mpegvideo", "gif")
# The signs of a display matrix's a, b, c and d, and the filters that apply it.
_ORIENTATIONS = {
    (1, 0, 0, 1): (),
    (-1, 0, 0, 1): ("hflip",),
    (1, 0, 0, -1): ("vflip",),
    (-1, 0, 0, -1): ("hflip", "vflip"),
    (0, 1, -1, 0): ("transpose=clock",),
    (0, -1, 1, 0): ("transpose=cclock",),
    (0, 1, 1, 0): ("transpose=cclock_flip",),
    (0, -1, -1, 0): ("transpose=clock_flip",),
}


def describe_stream(
    stream: av.VideoStream, frames: list[av.VideoFrame], header: Header, name: str
) -> VideoInfo:
    first = frames[0]
    layout = first.format
    rgb = layout.is_rgb or layout.has_palette
    grey = not rgb and len(layout.components) < 3
    rate = _rate(stream, frames)
    return VideoInfo(
        geometry=planar_geometry(first),
        pix_fmt=layout.name,
        codec=stream.codec_context.codec.canonical_name,
        rate=rate,
        frame_count=stream.frames or _estimated_count(stream, rate),
        pixel_aspect=Fraction(stream.sample_aspect_ratio or 0) or None,
        orientation=_orientation(first, name),
        interlaced=any(frame.interlaced_frame for frame in frames),
        full_range=is_full_range(first),
        range_basis="tag" if first.color_range or is_full_range(first) else "default",
        matrix=None if rgb or grey else MATRICES.get(first.colorspace),
        primaries=None if grey else PRIMARIES.get(first.color_primaries),
        transfer=CURVES.get(first.color_trc),
        icc_profile=side_data(first, "ICC_PROFILE").get("ICC_PROFILE"),
        gamma=_gamma(first),
        has_alpha=layout.has_palette or any(each.is_alpha for each in layout.components),
        has_alpha_layer="1" in (stream.metadata.get(k) for k in ("alpha_mode", "ALPHA_MODE")),
        chroma_siting=header.chroma_siting,
        container_crop=header.crop,
        dolby_vision=header.dolby_vision,
        first_timestamp=(first.time or 0.0) if has_clock(stream.container) else 0.0,
        grey=grey,
        rgb=rgb,
        video_streams=len(video_streams(stream.container)),
        sound=channels_in(stream.container),
        film_grain=has_film_grain(frames),
    )


def channels_in(container: Container) -> tuple[int, ...] | None:
    """Return each audio track's channels, or None for a format that cannot hold sound."""
    if container.format.name.startswith(_ONLY_PICTURES) or container.format.name.endswith("_pipe"):
        return None
    return tuple(
        each.codec_context.channels if each.codec_context else 1 for each in container.streams.audio
    )


def has_clock(container: Container) -> bool:
    """Tell whether a container stores presentation times.

    AVI does not, and those that FFmpeg makes up are out of order.
    """
    return container.format.name != "avi"


def has_film_grain(frames: Iterable[av.VideoFrame]) -> bool:
    return any(side_data(frame, "FILM_GRAIN_PARAMS") for frame in frames)


def is_full_range(frame: av.VideoFrame) -> bool:
    layout = frame.format
    return not layout.is_rgb and (
        frame.color_range == _FULL_RANGE or layout.name.startswith("yuvj")
    )


def _rate(stream: av.VideoStream, frames: list[av.VideoFrame]) -> Fraction | None:
    stated = stream.guessed_rate, stream.average_rate
    claims = [Fraction(rate) for rate in stated if rate and rate < 1000]
    stamps = [frame.pts for frame in frames if frame.pts is not None]
    if len(stamps) > 2 and stamps[-1] > stamps[0] and stream.time_base:
        # Interlaced streams often claim their field rate.
        seen = (len(stamps) - 1) / ((stamps[-1] - stamps[0]) * stream.time_base)
        # An AVI with sound often has a gap after its first frame.
        last = (stamps[-1] - stamps[-2]) * stream.time_base
        fits = [rate for rate in claims if abs(rate / seen - 1) < 0.3]
        fits += [rate for rate in claims if abs(rate * last - 1) < 0.05]
        return fits[0] if fits else seen
    return claims[0] if claims else None


def _gamma(frame: av.VideoFrame) -> float | None:
    stated = re.fullmatch(r"([1-9]\d{3,5})/100000", frame.metadata.get("gamma", ""))
    return 100_000 / int(stated[1]) if stated else None


def _estimated_count(stream: av.VideoStream, rate: Fraction | None) -> int | None:
    if stream.duration and stream.time_base:
        seconds = float(stream.duration * stream.time_base)
    else:
        seconds = (getattr(stream.container, "duration", None) or 0) / av.time_base
    return round(seconds * rate) if rate and seconds > 0 else None


def _orientation(frame: av.VideoFrame, name: str) -> tuple[str, ...]:
    matrix = side_data(frame, "DISPLAYMATRIX").get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    scale = max(map(abs, (a, b, c, d)))
    if not scale:
        return ()
    signs = tuple(
        0 if abs(each) < scale / 50 else int(math.copysign(1, each)) for each in (a, b, c, d)
    )
    for known, filters in _ORIENTATIONS.items():
        if signs == known:
            return filters
    raise ToolError(
        "unsupported_rotation",
        f"{name} is tagged with a rotation of {frame.rotation} degrees",
        "Only quarter turns can be compared; remove the tag or bake the rotation in.",
    )
