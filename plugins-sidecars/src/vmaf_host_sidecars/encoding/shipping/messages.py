"""Putting HDR metadata and closed captions into encoded video.

PyAV cannot hand them to an encoder, and a pipe cannot carry them to ffmpeg. Adding them afterwards
works alike for every encoder.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import av

from vmaf_host_media.api import CAPTIONS, PictureFacts, open_container
from vmaf_host_sidecars.encoding.shipping.boxes import add_video_boxes, video_boxes
from vmaf_host_sidecars.encoding.shipping.dynamic_hdr import (
    AMBIENT_LIGHT,
    HDR10_PLUS,
    RPU,
    ambient_light_message,
    hdr10_plus_message,
)

_MASTERING, _LIGHT_LEVELS, _AMBIENT_LIGHT, _USER_DATA = 137, 144, 148, 4
_RPU_HEADER = b"\x7c\x01"
_ATSC_CAPTIONS = b"\xb5\x00\x31GA94\x03"
_MOST_CAPTION_BYTES = 31 * 3
_AV1_METADATA, _AV1_FRAMES = 5, (3, 6)


FrameData = Mapping[str, bytes]
"""A frame's side data is given by FFmpeg's name for each kind."""


def add_messages(path: Path, facts: PictureFacts, captions: Mapping[int, bytes]) -> None:
    """Rewrite a video-only MP4 file. The captions are by the number of their frame."""
    add_frame_data(path, facts, {number: {CAPTIONS: said} for number, said in captions.items()})


def add_frame_data(
    path: Path, facts: PictureFacts, frames: Mapping[int, FrameData], dolby_record: bytes = b""
) -> None:
    """Rewrite a video-only MP4 file with the static metadata, and each numbered frame's own."""
    static = _static_payloads(facts)
    if not (static or frames):
        return
    new = path.with_suffix(".new")
    with open_container([path]) as source:
        times = sorted(each.pts or 0 for each in source.demux(video=0) if each.size)
    by_time = {times[n]: data for n, data in frames.items() if n < len(times)}
    with open_container([path]) as source, av.open(new, "w", format="mp4") as output:
        stream = output.add_stream_from_template(source.streams.video[0], opaque=True)
        codec = stream.codec_context.codec.canonical_name
        for packet in (each for each in source.demux(video=0) if each.size):
            data, own = bytes(packet), by_time.get(packet.pts or 0, {})
            messages = [*(static.items() if packet.is_keyframe else ()), *_frame_payloads(own)]
            if messages and codec in ("h264", "hevc", "vvc"):
                data = _with_sei(data, codec, messages)
            elif packet.is_keyframe and codec == "av1":
                data = _with_obus(data, facts)
            if rpu := own.get(RPU):
                data += (len(_RPU_HEADER) + len(rpu)).to_bytes(4) + _RPU_HEADER + rpu
            copy = av.Packet(data)
            for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
                setattr(copy, name, stream if name == "stream" else getattr(packet, name))
            output.mux(copy)
    # From here FFmpeg takes them into any container, and VP9 has no other place for them.
    names, present = {_MASTERING: b"mdcv", _LIGHT_LEVELS: b"clli"}, video_boxes(new)
    wanted = {names[k]: v for k, v in static.items()} | {b"dvvC": dolby_record}
    add_video_boxes(new, {name: v for name, v in wanted.items() if v and name not in present})
    new.replace(path)


def _frame_payloads(own: FrameData) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the payload of each SEI message that carries a frame's side data."""
    if said := own.get(CAPTIONS, b"")[:_MOST_CAPTION_BYTES]:
        yield _USER_DATA, _ATSC_CAPTIONS + bytes([0x40 | len(said) // 3, 0xFF]) + said + b"\xff"
    if HDR10_PLUS in own and (message := hdr10_plus_message(own[HDR10_PLUS])):
        yield _USER_DATA, message
    if AMBIENT_LIGHT in own:
        yield _AMBIENT_LIGHT, ambient_light_message(own[AMBIENT_LIGHT])


def _static_payloads(facts: PictureFacts) -> dict[int, bytes]:
    payloads = {}
    if display := facts.mastering:
        xy = [min(0xFFFF, round(each * 50_000)) for each in display.chromaticities]
        luminances = (round(each * 10_000) % 2**32 for each in (display.brightest, display.darkest))
        payloads[_MASTERING] = struct.pack(">8H2I", *xy[2:6], *xy[:2], *xy[6:], *luminances)
    if facts.light_levels:
        payloads[_LIGHT_LEVELS] = struct.pack(">2H", *(min(0xFFFF, n) for n in facts.light_levels))
    return payloads


def _with_sei(data: bytes, codec: str, messages: Sequence[tuple[int, bytes]]) -> bytes:
    """Insert SEI messages into a packet, each in a unit of its own, before the first slice."""
    at = 0
    while at < len(data):
        first, second = data[at + 4 : at + 6].ljust(2, b"\0")
        is_slice, header = {
            "h264": (1 <= first & 31 <= 5, [6]),
            "hevc": (first >> 1 & 63 < 32, [39 << 1, second & 7]),
            "vvc": (second >> 3 < 12, [0, 23 << 3 | second & 7]),
        }[codec]
        if is_slice:
            bodies = (bytes([kind, len(said)]) + said + b"\x80" for kind, said in messages)
            units = [bytes(header) + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", b) for b in bodies]
            return data[:at] + b"".join(len(u).to_bytes(4) + u for u in units) + data[at:]
        at += 4 + int.from_bytes(data[at : at + 4])
    return data


def _with_obus(data: bytes, facts: PictureFacts) -> bytes:
    bodies = []
    if display := facts.mastering:
        xy = (min(0xFFFF, round(each * 2**16)) for each in display.chromaticities)
        luminances = round(display.brightest * 2**8), round(display.darkest * 2**14)
        bodies.append(struct.pack(">B8H2IB", 2, *xy, *(n % 2**32 for n in luminances), 0x80))
    if facts.light_levels:
        bodies.append(b"\x01" + _static_payloads(facts)[_LIGHT_LEVELS] + b"\x80")
    added = b"".join(bytes([_AV1_METADATA << 3 | 2, len(each)]) + each for each in bodies)
    at = next((at for at, kind in _obus(data) if kind in _AV1_FRAMES), len(data))
    return data[:at] + added + data[at:]


def _obus(data: bytes) -> Iterator[tuple[int, int]]:
    at = 0
    while at < len(data):
        yield at, data[at] >> 3 & 15
        has_extension = data[at] >> 2 & 1
        at += 2 if has_extension else 1
        size = 0
        for shift in range(0, 56, 7):
            size |= (data[at] & 127) << shift
            at += 1
            if data[at - 1] < 128:
                break
        at += size
