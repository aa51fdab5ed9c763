"""Decoding chosen frames, each checked against the timeline."""

from collections import deque
from collections.abc import Container, Sequence
from itertools import chain

import av
from av.container import InputContainer

from vmaf_host_media.pictures.timeline import Packets, Timeline
from vmaf_host_media.pictures.video import DecodedFrame, Frames

# For these, "no other frame refers to this one" is reliable enough to skip on.
_CAN_SKIP_UNREFERENCED = ("h264", "mpeg2video")


class SeekFailed(Exception):
    """The decoder did not give the frame that the timeline promised."""


class Seeker:
    def __init__(
        self, container: InputContainer, stream: av.VideoStream, timeline: Timeline
    ) -> None:
        self._container = container
        self._stream = stream
        self._timeline = timeline
        self._packets: Packets = iter(())
        self._decoded: deque[av.VideoFrame] = deque()
        self._key_stamp = 0
        self._last_stamp: int | None = None

    def frames(self, indices: Sequence[int]) -> Frames:
        """Yield the frames at some rising indices, and decode as little else as possible."""
        stamps = self._timeline.stamps
        decoder = self._stream.codec_context
        can_skip = not isinstance(indices, range) and decoder.name in _CAN_SKIP_UNREFERENCED
        wanted = set(stamps[list(indices)].tolist()) if can_skip else None
        for index in indices:
            stamp = int(stamps[index])
            key_stamp, key_decode_stamp = self._timeline.keyframe_before(index)
            is_on_the_way = index and self._last_stamp == stamps[index - 1]
            if self._last_stamp is None or not (
                is_on_the_way or key_stamp <= self._last_stamp < stamp
            ):
                self._seek(key_stamp, key_decode_stamp)
            picture = self._decode_until(stamp, wanted)
            self._last_stamp = stamp
            yield DecodedFrame(picture, (stamp - int(stamps[0])) * self._timeline.tick)

    def _seek(self, key_stamp: int, key_decode_stamp: int) -> None:
        self._decoded.clear()
        self._key_stamp = key_stamp
        # Demuxers index by one stamp or the other, and some land just after their target.
        early = key_decode_stamp - round(1 / self._timeline.tick)
        for target in (key_stamp, key_decode_stamp, early):
            try:
                self._container.seek(target, stream=self._stream)
                packets = self._container.demux(self._stream)
                for packet in packets:
                    if packet.pts == key_stamp:
                        self._packets = chain([packet], packets)
                        return
                    if packet.dts is not None and packet.dts > key_stamp:
                        break
            except (av.FFmpegError, IndexError):
                continue
        raise SeekFailed

    def _decode_until(self, stamp: int, wanted: Container[int] | None) -> av.VideoFrame:
        while True:
            while self._decoded:
                picture = self._decoded.popleft()
                if picture.pts is not None and picture.pts < self._key_stamp:
                    continue  # leads an open group of pictures, and lacks its references
                if picture.pts is None or picture.pts > stamp or picture.is_corrupt:
                    raise SeekFailed
                if picture.pts == stamp:
                    return picture
            self._decode_packet(wanted)

    def _decode_packet(self, wanted: Container[int] | None) -> None:
        try:
            packet = next(self._packets)
        except (StopIteration, av.FFmpegError, IndexError):
            raise SeekFailed from None
        if wanted is not None:
            self._stream.codec_context.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
        try:
            self._decoded.extend(packet.decode())
        except av.FFmpegError:
            if packet.pts is None or packet.pts >= self._key_stamp:
                raise SeekFailed from None
