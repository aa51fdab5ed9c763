"""The probe_media tool."""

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
from vmaf_host_scoring.arguments import ProbeMedia
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.tools.folders import list_folder

_EDGES = ("left", "right", "top", "bottom")
_MOST_BYTES_TO_SCAN = 2_000_000_000


def probe_media(arguments: ProbeMedia, context: Context) -> dict[str, Any]:
    guard = context.guard
    if arguments.path is None:
        return {
            "roots": [root for root in guard.read_roots if root.is_dir()],
            "write_roots": guard.write_roots,
            "hint": "Call again with one of these as path. --allow DIR adds a folder.",
        }
    try:
        folder = guard.input_folder(arguments.path)
    except ToolError as error:
        if error.code not in ("not_a_folder", "not_found"):
            raise
        return _file(guard.input_source(arguments.path))
    return list_folder(folder, arguments.page, context, recursive=arguments.recursive)


def _file(path: Path) -> dict[str, Any]:
    source, start = Source((path,)), 0.0
    renditions = source.renditions()
    size = sum(each.stat().st_size for each in source.files())
    reply: dict[str, Any] = {"path": path, "bytes": size}
    if renditions:
        reply["renditions"] = renditions
    if path.suffix.lower() in RAW_SUFFIXES and not is_encoded(path):
        keys = "width", "height", "pixfmt", "bitdepth"
        likely = [
            dict(zip(keys, attrs.astuple(each), strict=True)) | {"frames": size // each.frame_bytes}
            for each in likely_geometries(path)[:5]
        ]
        trap = Notice("raw", "The file states no geometry; these are guesses, the best first.")
        return reply | {"container": "raw", "likely_geometries": likely, "traps": [trap]}
    reply |= {"container": re.split("[#@]", path.suffix[1:])[0], "streams": []}
    if is_plain(path):
        with open_container([path]) as container:
            reply["container"] = container.format.name
            reply["streams"] = [_stream(stream) for stream in container.streams]
            start = (container.start_time or 0) / av.time_base
    try:
        video = source.open()
    except ToolError as error:
        return reply | {"video": None, "traps": [Notice(error.code, error.message)]}
    with closing(video):
        traps = list(_traps(video, start, reply["streams"]))
        details = _video(video)
        if size <= _MOST_BYTES_TO_SCAN:
            try:
                traps += _scanned_traps(video, details)
                reply["presentation"] = _presentation(source, video, details)
            except ToolError as error:
                traps.append(Notice(error.code, error.message))
    return reply | {"video": details, "traps": traps}


def _presentation(source: Source, video: Video, details: dict[str, Any]) -> dict[str, Any]:
    """Return what a player presents of a video, and correct `details`, as a header may miscount."""
    contents = contents_of(source, video.info)
    presented = presentation_of(video, contents, picture_facts(video), video.times())
    shown = with_bitstream(presented, video).as_json()
    details |= {"frames": shown["frames"], "frames_counted": True, "seconds": shown["seconds"]}
    return shown


def _stream(stream: av.stream.Stream) -> dict[str, Any]:
    decoder = stream.codec_context
    kind = "cover art" if stream.disposition & Disposition.attached_pic else stream.type
    return {"index": stream.index, "type": kind, "codec": decoder and decoder.codec.canonical_name}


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


def _traps(video: Video, start: float, streams: list[dict[str, Any]]) -> Iterator[Notice]:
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
            any(each["type"] == "cover art" for each in streams),
            "The cover art is ignored.",
        ),
        "several_videos": (
            info.video_streams > 1,
            f"Only {info.rendition or 'the first video'} is scored.",
        ),
        "decode_errors": (video.faults, "Its first frames decode with errors."),
    }
    return (Notice(code, message) for code, (applies, message) in traps.items() if applies)


def _scanned_traps(video: Video, details: dict[str, Any]) -> list[Notice]:
    """Return the traps that only the packets and some frames show, and add to `details`."""
    traps = []
    if video.can_seek():
        times, step = video.times(), video.info.frame_seconds
        bitrate = video.bitrate_kbps()
        details["bitrate_kbps"] = bitrate and round(bitrate, 1)
        if uneven := int(np.count_nonzero(np.abs(np.diff(times) / step - 1) > 0.3)):
            traps.append(
                Notice(
                    "variable_frame_rate", f"{uneven} frames last longer or shorter than the rest."
                )
            )
    fields, samples = set(), []
    for run in spread_frames(video.frames, video, FIELD_RUN):
        fields.add(unstated_fields(run, video.info))
        samples.append(run[0])
    if "mixed" in fields:
        message = "Only some frames are flagged as interlaced; a deinterlacer may skip the others."
        traps.append(Notice("mixed_fields", message))
    elif orders := " or ".join(sorted(filter(None, fields))):
        message = f"Not flagged as interlaced, but motion is combed, in the order {orders}."
        traps.append(Notice("unflagged_fields", message))
    view = View(video, video.info.orientation)
    if (picture := find_picture(view, samples)) != view.whole:
        traps.append(Notice("black_bars", f"The picture lies in {picture} (W:H:X:Y); see crop."))
    return traps
