"""The ffmpeg commands that make the same files."""

import base64
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from vmaf_host_media.api import VideoInfo
from vmaf_host_sidecars.encoding.encoders.runner import DECODE_IN_ORDER, UNORDERED_FRAMES
from vmaf_host_sidecars.encoding.shipping.mux import movflags
from vmaf_host_sidecars.encoding.shipping.stream_map import WITH_EDIT_LISTS, StreamMap
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.master import Master
from vmaf_host_sidecars.numbers import decimal
from vmaf_host_sidecars.sources import displayed

_SPECIFIERS = {"audio": "a", "subtitle": "s", "attachment": "t"}


def encode_command(
    recipe: EncodeRecipe,
    crf: float,
    output: object,
    streams: StreamMap | None = None,
    span: range | None = None,
) -> list[str]:
    """Return the ffmpeg command for an encode. Without `streams`, it writes the video alone."""
    master, job = recipe.master, recipe.job(crf)
    filters = [*_filters(master, span), *_conversion(recipe, job.pix_fmt)]
    if job.field_order:
        filters.append(f"setfield={job.field_order}")
    others = list(_other_streams(master, streams, 0)) if streams else []
    video = "v:0" if "-c:v:1" in others else "v"
    argv = [recipe.settings.runner.program or "ffmpeg", *_input(master)]
    argv += ["-map", f"0:V:{master.place}", "-vf" if video == "v" else "-filter:v:0"]
    argv += [",".join(filters), "-fps_mode", "passthrough", f"-c:{video}", job.encoder]
    argv += [word for key, value in job.options.items() for word in (f"-{key}:{video}", value)]
    if len(span or master.frames) <= UNORDERED_FRAMES:
        argv += [f"-bsf:{video}", DECODE_IN_ORDER]
    if recipe.codec == "hevc" and streams and streams.format in ("mp4", "mov"):
        argv += [f"-tag:{video}", "hvc1"]
    return [*argv, *others, _file(output)]


def concat_command(
    recipe: EncodeRecipe, pieces: Sequence[tuple[Path, range]], streams: StreamMap, output: Path
) -> list[str]:
    """Return the ffmpeg command that joins the pieces.

    The list of pieces travels inside the command, because a plan writes no file.
    """
    master = recipe.master
    listing = "".join(
        "file 'file:{}'\nduration {:.6f}\n".format(
            str(path).replace("'", "'\\''"), master.seconds(span)
        )
        for path, span in pieces
    )
    data = base64.b64encode(listing.encode("utf-8", "surrogateescape")).decode()
    argv = [recipe.settings.runner.program or "ffmpeg", "-itsoffset", f"{streams.lead:.6f}"]
    argv += ["-f", "concat", "-safe", "0", "-protocol_whitelist", "data,file"]
    argv += ["-i", f"data:text/plain;base64,{data}"]
    if master.stored.sound is not None:
        argv += [*_input(master), "-map", "0:v", "-map_metadata", "1", "-map_chapters", "1"]
    return [*argv, "-c", "copy", *_other_streams(master, streams, 1), _file(output)]


def _other_streams(master: Master, streams: StreamMap, source: int) -> Iterator[str]:
    for kind, letter in _SPECIFIERS.items():
        for place, track in enumerate(streams.of_kind(kind)):
            if track.first.is_trimmed and streams.format not in WITH_EDIT_LISTS:
                # ffmpeg would copy the sound that was cut out too, with nothing to hide it.
                encoder = "libopus" if streams.format == "webm" else "aac"
                track = attrs.evolve(track, encoder=track.encoder or encoder)
            names = [f"{source}:{letter}:{each.number - 1}" for each in track.sources]
            if len(names) > 1:
                inputs = "".join(
                    f"[{each}]aformat=channel_layouts=mono[m{place}_{n}];"
                    for n, each in enumerate(names)
                )
                inputs += "".join(f"[m{place}_{n}]" for n in range(len(names)))
                merge = f"amerge={len(names)},channelmap=channel_layout={track.layout}"
                yield from ("-filter_complex", f"{inputs}{merge}[a{place}]")
                names = [f"[a{place}]"]
            yield from ("-map", names[0], f"-c:{letter}:{place}", track.encoder or "copy")
            if kind != "attachment":  # or ffmpeg makes the first of each kind the default
                flags = "+".join(str(each.name) for each in track.first.flags)
                yield from (f"-disposition:{letter}:{place}", flags or "0")
            if track.encoder and kind == "audio":
                yield from (f"-b:a:{place}", str(track.bitrate))
                yield from (f"-ar:a:{place}", str(track.sample_rate))
                yield from (f"-ch_layout:a:{place}", track.layout)
    if streams.format in ("mp4", "mov"):
        for place, track in enumerate(streams.of_kind("cover"), 1):
            yield from ("-map", f"{source}:{track.first.index}", f"-c:v:{place}", "copy")
        yield from ("-movflags", movflags(master.contents, streams))
    elif streams.of_kind("cover"):
        master.note("The ffmpeg command cannot copy the cover picture; a file written here has it.")


def _filters(master: Master, span: range | None) -> Iterator[str]:
    filters = master.filters
    if filters.deinterlacer:
        yield filters.deinterlacer
    if span:
        yield from (f"trim=start_frame={span.start}:end_frame={span.stop}", "setpts=PTS-STARTPTS")
    if master.stored.container_crop:
        yield _container_crop(master.stored)
    if filters.crop:
        yield f"crop={filters.crop}:exact=1"


def _conversion(recipe: EncodeRecipe, pix_fmt: str) -> list[str]:
    info, geometry = recipe.master.stored, recipe.geometry
    scale, steps = f"scale={geometry.width}:{geometry.height}:flags=bicubic", []
    if info.rgb:
        scale += ":out_color_matrix=bt709:out_range=tv"
    elif info.grey:
        # The scaler takes grey for full range, whatever its tag says.
        steps += ["scale=in_range=pc:out_range=pc", f"format={info.geometry.pix_fmt}"]
        steps.append(f"setparams=range={'pc' if info.full_range else 'tv'}:colorspace=unknown")
    elif info.matrix not in (None, "bt601", "bt709", "bt2020"):
        # It also refuses some matrices, even where it would not convert them.
        restored = f"setparams=colorspace={recipe.pictures.tags['colorspace']}"
        return ["setparams=colorspace=unknown", scale, f"format={pix_fmt}", restored]
    return [*steps, scale, f"format={pix_fmt}"]


def _container_crop(info: VideoInfo) -> str:
    """Return a filter that applies the container's crop, for FFmpeg before 7.1.

    Later versions have cropped already, and then the filter does nothing.
    """
    left, right, top, bottom = info.container_crop
    for step in info.orientation:
        if step.startswith("transpose"):
            left, right, top, bottom = top, bottom, left, right
        if step in ("hflip", "transpose=clock", "transpose=clock_flip"):
            left, right = right, left
        if step in ("vflip", "transpose=cclock", "transpose=clock_flip"):
            top, bottom = bottom, top
    shown = displayed(info)
    return f"crop={shown.width}:{shown.height}:{left}:{top}"


def _file(path: object) -> str:
    """Return a path in a form that ffmpeg cannot take for an option or a protocol."""
    text = str(path)
    return text if text.startswith("/") else f"file:{text}"


def _input(master: Master) -> list[str]:
    before = []
    if raw := master.source.raw:
        stored = master.stored.geometry
        before = ["-f", "rawvideo", "-pix_fmt", stored.pix_fmt, "-s", stored.size]
        before += ["-r", decimal(raw.fps or 0)]
    elif not master.file.exists():
        numbered = master.source.files()[0].name[master.file.name.rindex("%") :]
        first = re.match(r"\d+", numbered)
        before = ["-framerate", str(master.rate / master.filters.rate_factor)]
        before += ["-start_number", str(int(first[0]) if first else 0)]
    return [*before, "-i", _file(master.file)]
