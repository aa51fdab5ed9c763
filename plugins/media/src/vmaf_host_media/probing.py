"""What a file holds, and what in it could mislead a score."""

import os
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import attrs
import av
import numpy as np
from av.stream import Disposition

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    FIELD_RUN,
    RAW_SUFFIXES,
    Presentation,
    Source,
    Video,
    View,
    contents_of,
    find_picture,
    is_encoded,
    is_plain,
    likely_geometries,
    open_container,
    picture_facts,
    presentation_of,
    spread_frames,
    unstated_fields,
    with_bitstream,
)

_EDGES = ("left", "right", "top", "bottom")
_MOST_BYTES_TO_SCAN = 2_000_000_000


@attrs.frozen
class Trap:
    """Something about a file that bears on a score of it."""

    code: str
    message: str


@attrs.frozen
class Stream:
    """One stream of a container."""

    index: int
    type: str
    codec: str | None


@attrs.frozen(kw_only=True)
class VideoFacts:
    """The video stream that a score would read, as it is displayed."""

    codec: str
    width: int
    height: int
    pix_fmt: str
    bitdepth: int
    fps: float | None
    frames: int | None
    frames_counted: bool
    """The frames were counted, and not taken from the header."""
    seconds: float | None
    range: str
    matrix: str | None
    transfer: str | None
    """The transfer is sdr, pq or hlg, and `curve` is the tag itself."""
    primaries: str | None
    curve: str | None
    chroma_siting: str | None
    audio_channels: tuple[int, ...] | None
    container_crop: dict[str, int] | None
    bitrate_kbps: float | None = None


@attrs.frozen(kw_only=True)
class Probe:
    """All that is known of a file without scoring it."""

    path: Path
    bytes: int
    container: str
    traps: list[Trap] = attrs.Factory(list)
    streams: list[Stream] = attrs.Factory(list)
    video: VideoFacts | None = None
    """There is no video if the file is raw or cannot be read, and then a trap says why."""
    presentation: Presentation | None = attrs.field(default=None, repr=False)
    renditions: list[dict[str, Any]] = attrs.Factory(list)
    likely_geometries: list[dict[str, Any]] | None = None
    """A raw file has these guesses, the best first."""

    def as_json(self) -> dict[str, Any]:
        found = attrs.asdict(self, recurse=False)
        found["presentation"] = self.presentation and self.presentation.as_json()
        is_raw = self.likely_geometries is not None
        absent = ["streams", "video"] if is_raw else ["likely_geometries"]
        absent += [name for name in ("presentation", "renditions") if not found[name]]
        return {name: value for name, value in found.items() if name not in absent}


def probe(path: str | os.PathLike[str]) -> Probe:
    """Inspect a video, a manifest or a sequence of pictures, as the tool probe_media does."""
    file = Context.current().guard.input_source(os.fspath(path))
    source, start = Source((file,)), 0.0
    found = Probe(
        path=file,
        renditions=list(source.renditions()),
        bytes=sum(each.stat().st_size for each in source.files()),
        container=re.split("[#@]", file.suffix[1:])[0],
    )
    if file.suffix.lower() in RAW_SUFFIXES and not is_encoded(file):
        return _of_raw(found)
    if is_plain(file):
        with open_container([file]) as container:
            streams = [_stream(stream) for stream in container.streams]
            found = attrs.evolve(found, container=container.format.name, streams=streams)
            start = (container.start_time or 0) / av.time_base
    try:
        video = source.open()
    except ToolError as error:
        return attrs.evolve(found, traps=[Trap(error.code, error.message)])
    with closing(video):
        traps = list(_traps(video, start, found.streams))
        details, shown = _video(video), None
        if found.bytes <= _MOST_BYTES_TO_SCAN:
            try:
                traps += _scanned_traps(video, details)
                shown = _presentation(source, video, details)
            except ToolError as error:
                traps.append(Trap(error.code, error.message))
    return attrs.evolve(found, video=VideoFacts(**details), presentation=shown, traps=traps)


def _of_raw(found: Probe) -> Probe:
    keys = "width", "height", "pixfmt", "bitdepth"
    likely = [
        dict(zip(keys, attrs.astuple(each), strict=True))
        | {"frames": found.bytes // each.frame_bytes}
        for each in likely_geometries(found.path)[:5]
    ]
    trap = Trap("raw", "The file states no geometry; these are guesses, the best first.")
    return attrs.evolve(found, container="raw", likely_geometries=likely, traps=[trap])


def _presentation(source: Source, video: Video, details: dict[str, Any]) -> Presentation:
    """Return what a player presents of a video, and correct `details`, as a header may miscount."""
    contents = contents_of(source, video.info)
    presented = presentation_of(video, contents, picture_facts(video), video.times())
    presented = with_bitstream(presented, video)
    shown = presented.as_json()
    details |= {"frames": shown["frames"], "frames_counted": True, "seconds": shown["seconds"]}
    return presented


def _stream(stream: av.stream.Stream) -> Stream:
    decoder = stream.codec_context
    kind = "cover art" if stream.disposition & Disposition.attached_pic else stream.type
    return Stream(stream.index, kind, decoder.codec.canonical_name if decoder else None)


def _video(video: Video) -> dict[str, Any]:
    info = video.info
    shown = View(video, info.orientation).whole
    return {
        "codec": info.codec,
        "width": shown.width,
        "height": shown.height,
        "pix_fmt": info.pix_fmt,
        "bitdepth": info.geometry.depth,
        "fps": info.rate and round(float(info.rate), 3),
        "frames": info.frame_count,
        "frames_counted": False,
        "seconds": info.frame_count and round(info.frame_count * info.frame_seconds, 3),
        "range": "full" if info.full_range else "limited",
        "matrix": info.matrix,
        "transfer": info.dynamic_range,
        "primaries": info.primaries,
        "curve": info.transfer,
        "chroma_siting": info.chroma_siting,
        "audio_channels": info.sound,
        "container_crop": dict(zip(_EDGES, info.container_crop, strict=False)) or None,
    }


def _traps(video: Video, start: float, streams: list[Stream]) -> Iterator[Trap]:
    info, geometry = video.info, video.info.geometry
    traps = {
        "interlaced": (
            info.interlaced,
            "Interlaced; it is deinterlaced to meet a progressive video.",
        ),
        "rotated": (info.orientation, "Tagged to be turned; it is compared as displayed."),
        "container_crop": (
            info.container_crop,
            "The container hides a border, which some programs show; it is compared as displayed.",
        ),
        "hdr_uncalibrated": (
            info.transfer in ("pq", "hlg"),
            "HDR, which VMAF's models are not trained on. The metric cvvdp is calibrated for it.",
        ),
        "full_range": (info.full_range, "Full range; the encode is converted to the reference's."),
        "rgb": (info.rgb, "RGB; it is converted to YUV."),
        "non_square_pixels": (
            info.pixel_aspect not in (None, 1),
            f"Pixels are {info.pixel_aspect} as wide as high.",
        ),
        "odd_size": (
            geometry.width % 2 or geometry.height % 2,
            "An odd size; ciede cannot be measured.",
        ),
        "frame_too_small": (min(geometry.width, geometry.height) < 33, "Too small for any model."),
        "film_grain": (info.film_grain, "Synthetic film grain counts as damage; see film_grain."),
        "late_start": (
            start > 0.1,
            f"Timestamps start at {start:.3f} s; times count from the first frame.",
        ),
        "cover_art": (
            any(each.type == "cover art" for each in streams),
            "The cover art is ignored.",
        ),
        "several_videos": (
            info.video_streams > 1,
            f"Only {info.rendition or 'the first video'} is scored.",
        ),
        "decode_errors": (video.faults, "Its first frames decode with errors."),
    }
    return (Trap(code, message) for code, (applies, message) in traps.items() if applies)


def _scanned_traps(video: Video, details: dict[str, Any]) -> list[Trap]:
    """Return the traps that only the packets and some frames show, and add to `details`."""
    traps = []
    if video.can_seek():
        times, step = video.times(), video.info.frame_seconds
        bitrate = video.bitrate_kbps()
        details["bitrate_kbps"] = bitrate and round(bitrate, 1)
        if uneven := int(np.count_nonzero(np.abs(np.diff(times) / step - 1) > 0.3)):
            traps.append(
                Trap(
                    "variable_frame_rate", f"{uneven} frames last longer or shorter than the rest."
                )
            )
    fields, samples = set(), []
    for run in spread_frames(video.frames, video, FIELD_RUN):
        fields.add(unstated_fields(run, video.info))
        samples.append(run[0])
    if "mixed" in fields:
        message = "Only some frames are flagged as interlaced; a deinterlacer may skip the others."
        traps.append(Trap("mixed_fields", message))
    elif orders := " or ".join(sorted(filter(None, fields))):
        message = f"Not flagged as interlaced, but motion is combed, in the order {orders}."
        traps.append(Trap("unflagged_fields", message))
    view = View(video, video.info.orientation)
    if (picture := find_picture(view, samples)) != view.whole:
        traps.append(Trap("black_bars", f"The picture lies in {picture} (W:H:X:Y); see crop."))
    return traps
