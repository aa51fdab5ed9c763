"""The stretches of a recording within which its clock and its shape do not change.

Broadcast containers may start their timestamps anew at any packet, and change the picture's shape
at any keyframe. A player goes straight on there, so all that reads such a file must know where.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

import attrs
import av
import numpy as np
from av.container import Container, InputContainer

from vmaf_host_media.container import ByteRange, Piece, open_container, packets_of, video_streams
from vmaf_host_media.identity import identity

LONGEST_STEP = 10.0
"""A longer step forwards, in seconds, is a new clock where the container allows one."""
_SEQUENCE_HEADERS = {
    "mpeg2video": re.compile(rb"\0\0\x01\xb3.{4}", re.DOTALL),
    "h264": re.compile(rb"\0\0\x01[\x27\x47\x67].*?\0\0\x01", re.DOTALL),
    "hevc": re.compile(rb"\0\0\x01\x42\x01.*?\0\0\x01", re.DOTALL),
}
_HEADER_BYTES = 4096


@attrs.frozen
class ClockPart:
    """A stretch of video whose timestamps do not jump. Its times are in seconds."""

    first: float
    end: float
    shift: float = 0.0
    """Adding this many seconds brings the part's timestamps to the first part's clock."""
    shapes: tuple[tuple[int, float], ...] = ()
    """Each keyframe that states a new shape has a pair: its timestamp in ticks, and the shape."""
    tick: float = 0.0


def may_jump(container: Container) -> bool:
    return container.format.name in ("mpegts", "mpeg")


def parts_of(groups: Sequence[Sequence[Piece]]) -> list[list[ClockPart]]:
    """Return the parts of each group of pieces. This reads all their packets, once a process."""
    found: list[list[ClockPart]] = []
    end = None
    for group in groups:
        known = tuple(tuple(identity(ByteRange.of(each).path)) for each in group)
        found.append([])
        for part in _scanned(tuple(group), known):
            shift = 0.0 if end is None else end - part.first
            found[-1].append(attrs.evolve(part, shift=shift))
            end = part.end + shift
    return found


@lru_cache(maxsize=256)
def _scanned(group: tuple[Piece, ...], identities: object) -> list[ClockPart]:
    with open_container(group) as container:
        videos = [each for each in video_streams(container) if each.codec_context]
        return _scan(container, videos[0]) if videos else []


def _scan(container: InputContainer, video: av.VideoStream) -> list[ClockPart]:
    tick = float(video.time_base or 0)
    codec = video.codec_context.codec.canonical_name
    pattern = _SEQUENCE_HEADERS.get(codec) if may_jump(container) else None
    stamps: list[list[int]] = []
    shapes: list[list[tuple[int, float]]] = []
    sounds: list[float] = []
    last, header = None, b""
    sound_indexes = [each.index for each in container.streams.audio if may_jump(container)]
    for packet in packets_of(container, [video.index, *sound_indexes]):
        if packet.pts is None or packet.is_discard:
            continue
        if packet.stream.index != video.index:
            sounds.append(float(packet.pts * packet.time_base))
            continue
        time = (packet.pts if packet.dts is None else packet.dts) * tick
        if last is None or (may_jump(container) and _is_jump(last, time, sounds)):
            stamps.append([])
            shapes.append([])
        stamps[-1].append(packet.pts)
        last = time
        sounds = sounds[-1:]
        if pattern and packet.is_keyframe:
            stated = pattern.search(memoryview(packet)[:_HEADER_BYTES])
            if stated and bytes(stated[0]) != header and (shape := _shape_in(packet, video)):
                header = bytes(stated[0])
                shapes[-1].append((packet.pts, shape))
    usual = 1 / float(video.guessed_rate or 25)
    return [
        ClockPart(
            min(own) * tick, max(own) * tick + _step(own, tick, usual), 0.0, tuple(stated), tick
        )
        for own, stated in zip(stamps, shapes, strict=True)
    ]


def _is_jump(last: float, time: float, sounds: list[float]) -> bool:
    """Tell whether the clock jumps between two packets.

    A long step is only a picture that is held, if the sound went on through it.
    """
    quarter = (time - last) / 4
    is_held = any(last + quarter < each < time - quarter for each in sounds)
    return time <= last or (time - last > LONGEST_STEP and not is_held)


def _step(stamps: list[int], tick: float, otherwise: float) -> float:
    steps = np.diff(np.unique(stamps))
    return float(np.median(steps)) * tick if steps.size else otherwise


def _shape_in(keyframe: Any, video: av.VideoStream) -> float | None:
    """Return the displayed shape that a keyframe states.

    This takes a separate decoder, since a decoded frame does not say.
    """
    decoder: Any = av.CodecContext.create(video.codec_context.name, "r")
    with suppress(av.FFmpegError):
        decoder.decode(av.Packet(bytes(keyframe)))
    aspect = decoder.sample_aspect_ratio or Fraction(1)
    return float(decoder.width * aspect / decoder.height) if decoder.height else None
