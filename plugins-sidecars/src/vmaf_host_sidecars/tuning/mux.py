"""Joining encoded pieces, with the source's audio, into a finished file."""

import heapq
import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from vmaf_host import ToolError
from vmaf_host_scoring.api import open_container
from vmaf_host_sidecars.tuning.encoders import Encoder
from vmaf_host_sidecars.tuning.master import Master

Piece = tuple[Path, float]
"""A video-only file, and the time that it starts at."""

_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_STREAMABLE_AUDIO = ("aac", "ac3", "eac3", "mp3", "opus", "flac")
_LONGEST_PRIMING = 0.1
_FRAGMENTED = "frag_keyframe+delay_moov+default_base_moof+global_sidx+dash+skip_trailer"


def check_output(path: Path, master: Master, encoder: Encoder) -> None:
    """Refuse now what could not be written after the search."""
    if path.exists() and any(map(path.samefile, master.source.files())):
        raise ToolError("output_exists", f"{path} is the source", "Choose another name.")
    if path.suffix.lower() not in _FORMATS:
        raise ToolError(
            "invalid_arguments",
            f"{path.name} has no known container",
            f"End it in {', '.join(_FORMATS)}.",
        )
    if misfits := unsupported_codecs(path.suffix.lower(), master, encoder):
        raise ToolError(
            "unsupported_format",
            f"A {path.suffix} file cannot hold {' or '.join(misfits)}",
            "Write a .mkv file, which holds the source's audio as it is.",
        )


def unsupported_codecs(suffix: str, master: Master, encoder: Encoder) -> list[str]:
    codecs = [av.Codec(encoder.name, "w").canonical_name, *audio_codecs(master)]
    with av.open(io.BytesIO(), "w", format=_FORMATS[suffix]) as container:
        held = set(container.supported_codecs)
    if encoder.name in held:  # the list may name a codec by its encoder
        held.add(codecs[0])
    if suffix == ".mov":
        held -= {"av1", "vp9", "opus", "flac"}
    return [codec for codec in codecs if codec not in held]


def audio_codecs(master: Master) -> list[str]:
    if not master.video.info.sound:
        return []
    with master.open_sound() as (container, _):
        return [each.codec_context.codec.canonical_name for each in container.streams.audio]


def needs_aac(master: Master) -> bool:
    """Whether the first audio track is one that HLS and DASH players do not take."""
    return any(codec not in _STREAMABLE_AUDIO for codec in audio_codecs(master)[:1])


def audio_lead(master: Master) -> float:
    """The seconds of sound before the first picture; an encoder's priming does not count."""
    if not audio_codecs(master):
        return 0.0
    with master.open_sound() as (source, start):
        lead = start - (source.start_time or 0) / av.time_base
    return lead if lead > _LONGEST_PRIMING else 0.0


def mux(
    pieces: Sequence[Piece],
    master: Master,
    path: Path,
    *,
    audio: bool = True,
    fragment_seconds: float | None = None,
) -> None:
    """With no pieces, the audio alone. A fragmented file gets only the first audio track."""
    # Segments count from the first picture; a plain file keeps any sound before it.
    lead = 0.0 if fragment_seconds else audio_lead(master)
    options = {}
    if fragment_seconds:
        options = {"movflags": _FRAGMENTED} | (
            {} if pieces else {"frag_duration": str(round(fragment_seconds * 1e6))}
        )
    elif _FORMATS[path.suffix.lower()] in ("mp4", "mov"):
        options = {"movflags": "faststart"}
    with ExitStack() as stack:
        output = stack.enter_context(
            av.open(
                f"file:{path}", "w", format=_FORMATS[path.suffix.lower()], container_options=options
            )
        )
        feeds = []
        if pieces:
            with open_container([pieces[0][0]]) as first:
                stream = output.add_stream_from_template(first.streams.video[0], opaque=True)
                if (
                    first.streams.video[0].codec_context.name == "hevc"
                    and output.format.name != "matroska"
                ):
                    stream.codec_context.codec_tag = "hvc1"
            feeds.append(_video_packets([(piece, at + lead) for piece, at in pieces], stream))
        if audio and master.video.info.sound:
            source, start = stack.enter_context(master.open_sound())
            start -= lead
            tracks = source.streams.audio[: 1 if fragment_seconds else None]
            if tracks and fragment_seconds and needs_aac(master):
                feeds.append(
                    _as_aac(source.decode(tracks[0]), _aac_stream(output, tracks[0]), start)
                )
            elif tracks:
                copies = {each.index: _copied_stream(output, each) for each in tracks}
                packets = source.demux(tracks)
                if fragment_seconds and tracks[0].codec_context.name == "aac":
                    # FFmpeg unwraps a transport stream's AAC by itself, except in this layout.
                    unwrap = BitStreamFilterContext("aac_adtstoasc", tracks[0])
                    packets = (
                        out
                        for each in packets
                        for out in unwrap.filter(each if each.size else None)
                    )
                feeds.append(_audio_packets(packets, copies, tracks[0].time_base, start))
        for packet in heapq.merge(*feeds, key=lambda each: each.dts * each.time_base):
            output.mux(packet)


def _video_packets(pieces: Sequence[Piece], stream: Any) -> Iterator[Any]:
    """Pieces may reorder by different depths, so decoding times are made anew."""

    def packets() -> Iterator[Any]:
        for path, start in pieces:
            with open_container([path]) as container:
                for packet in container.demux(video=0):
                    if packet.size and packet.pts is not None and packet.time_base:
                        packet.pts += round(start / packet.time_base)
                        yield packet

    timing = [(packet.pts, packet.duration) for packet in packets()]
    shown = sorted(stamp for stamp, _ in timing)
    rank = {stamp: index for index, stamp in enumerate(shown)}
    delay = max(index - rank[stamp] for index, (stamp, _) in enumerate(timing))
    step = shown[1] - shown[0] if len(shown) > 1 else 1
    decoded = [shown[0] - step * (delay - n) for n in range(delay)] + shown
    for packet, stamp in zip(packets(), decoded, strict=False):
        packet.dts, packet.stream = stamp, stream
        yield packet


def _copied_stream(output: OutputContainer, track: av.AudioStream) -> av.AudioStream:
    stream = output.add_stream_from_template(track, opaque=True)
    stream.metadata.update({k: v for k, v in track.metadata.items() if k in ("language", "title")})
    return stream


def _audio_packets(
    packets: Iterator[Any], copies: dict[int, Any], usual_time_base: Fraction | None, start: float
) -> Iterator[Any]:
    for packet in packets:
        if packet.size and packet.pts is not None and packet.dts is not None:
            packet.time_base = packet.time_base or usual_time_base
            shift = round(start / packet.time_base)
            packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
            packet.stream = copies[packet.stream_index]
            yield packet


def _aac_stream(output: OutputContainer, track: av.AudioStream) -> av.AudioStream:
    layout = {1: "mono", 6: "5.1"}.get(track.layout.nb_channels, "stereo")
    stream = output.add_stream("aac", rate=48_000, layout=layout)
    stream.bit_rate = 64_000 * stream.layout.nb_channels
    return stream


def _as_aac(frames: Iterator[av.AudioFrame], stream: av.AudioStream, start: float) -> Iterator[Any]:
    for frame in frames:
        if frame.pts is not None and frame.time_base:
            frame.pts -= round(start / frame.time_base)
        yield from stream.encode(frame)
    yield from stream.encode(None)
