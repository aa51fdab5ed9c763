"""Where each frame is, from the packets alone, so that a seek can be exact."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import attrs
import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from vmaf_host_media.container import packets_of
from vmaf_host_media.pictures.video import Times

Packets = Iterator["av.Packet[av.VideoStream]"]

# These hold one frame in each packet, with a true presentation time.
_CONTAINERS = ("mov", "matroska", "mpegts", "yuv4mpegpipe", "ivf", "nut", "mxf")
_CODECS = (
    "h264", "hevc", "av1", "vp9", "mpeg2video", "prores", "dnxhd", "ffv1", "ffvhuff", "huffyuv",
    "utvideo", "v210", "rawvideo", "mjpeg", "jpeg2000",
)  # fmt: skip
_FAR_END = 2**60


class PacketTally:
    def __init__(self) -> None:
        self.bytes = 0
        """Only the packets that are shown count."""
        self.end_of_last_packet = 0
        self._has_keyframe = False

    def count(self, packets: Packets) -> Packets:
        for packet in packets:
            if packet.size:
                if packet.is_keyframe and not self._has_keyframe:
                    self.bytes, self._has_keyframe = 0, True
                self.bytes += 0 if packet.is_discard else packet.size
                self.end_of_last_packet = (packet.pos or 0) + packet.size
            yield packet


@attrs.frozen
class Timeline:
    stamps: NDArray[np.int64]
    """The frames' presentation timestamps are in ticks, and in display order."""
    sizes: NDArray[np.int64]
    key_stamps: NDArray[np.int64]
    key_decode_stamps: NDArray[np.int64]
    tick: float
    tally: PacketTally

    @cached_property
    def times(self) -> Times:
        return np.asarray((self.stamps - self.stamps[0]) * self.tick)

    def keyframe_before(self, index: int) -> tuple[int, int]:
        """Return the presentation and decoding stamps of the keyframe that a frame needs."""
        key = max(0, int(np.searchsorted(self.key_stamps, self.stamps[index], "right")) - 1)
        return int(self.key_stamps[key]), int(self.key_decode_stamps[key])


def last_duration(container: InputContainer, stream: av.VideoStream) -> float | None:
    """Return the seconds for which the last frame is shown, reading only the end if it can."""
    with suppress(av.FFmpegError):
        container.seek(_FAR_END, stream=stream)
    shown = (each for each in packets_of(container, [stream.index]) if not each.is_discard)
    stamps = [(each.pts, each.duration or 0) for each in shown if each.pts is not None]
    stamp, duration = max(stamps, default=(0, 0))
    if container.format.name.startswith("mov") and stream.duration and stamps:
        # Its packets last from one decoding time to the next, and an edit list may end sooner.
        longest = max(each for _, each in stamps)
        duration = min(longest, (stream.start_time or 0) + stream.duration - stamp)
    return float(duration * (stream.time_base or 0)) if duration > 0 else None


def read_timeline(
    container: InputContainer, stream: av.VideoStream, first_stamp: int | None
) -> Timeline | None:
    """Read a stream's timeline, or return None if its packets cannot be trusted as frames."""
    codec = stream.codec_context.codec.canonical_name
    if not (
        container.format.name.startswith(_CONTAINERS) and codec in _CODECS and stream.time_base
    ):
        return None
    tally = PacketTally()
    index = _index_packets(container, stream, tally)
    if index is None:
        return None
    stamps, sizes, keys = index
    if first_stamp == keys[0][0]:
        # Frames that lead the first keyframe lack their references, and are never shown.
        sizes = [size for size, stamp in zip(sizes, stamps, strict=True) if stamp >= keys[0][0]]
        stamps = [each for each in stamps if each >= keys[0][0]]
    ordered = np.unique(stamps)
    key_stamps, key_decode_stamps = np.array(keys).T
    reordering = np.abs(np.searchsorted(ordered, stamps) - np.arange(len(stamps))).max()
    if len(ordered) != len(stamps) or ordered[0] != first_stamp or reordering > 32:
        return None
    if (np.diff(key_stamps) <= 0).any():
        return None
    return Timeline(
        ordered,
        np.array(sizes)[np.argsort(stamps)],
        key_stamps,
        key_decode_stamps,
        float(stream.time_base),
        tally,
    )


def _index_packets(
    container: InputContainer, stream: av.VideoStream, tally: PacketTally
) -> tuple[list[int], list[int], list[tuple[int, int]]] | None:
    """Return the shown frames' stamps and sizes, and each keyframe's pts and dts.

    Return None if a packet is untimed or unreadable, or if there is no keyframe or nothing to show.
    """
    stamps, sizes, keys = [], [], []
    try:
        for packet in tally.count(container.demux(stream)):
            if not packet.size:
                continue
            if packet.pts is None:
                return None
            if packet.is_keyframe:
                keys.append((packet.pts, packet.pts if packet.dts is None else packet.dts))
            if not packet.is_discard:
                stamps.append(packet.pts)
                sizes.append(packet.size)
    except (av.FFmpegError, IndexError):
        return None
    return (stamps, sizes, keys) if keys and stamps else None
