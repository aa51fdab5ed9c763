"""Decoding a video file, or a list of segments, frame by frame."""

import re
import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.bitstream.facts import Bitstream, read_bitstream
from vmaf_host_media.bitstream.headers import picture_reader
from vmaf_host_media.clock import PictureClock
from vmaf_host_media.container import (
    Piece,
    first_video_stream,
    group_segments,
    open_container,
    stated_size,
)
from vmaf_host_media.geometry import MAX_PIXELS
from vmaf_host_media.matroska import Clusters
from vmaf_host_media.parts import ClockPart, may_jump, parts_of
from vmaf_host_media.pictures.canvas import ShapeCanvas, shapes_in
from vmaf_host_media.pictures.describe import describe_stream, has_clock, has_film_grain
from vmaf_host_media.pictures.header import read_header
from vmaf_host_media.pictures.seeking import Seeker, SeekFailed
from vmaf_host_media.pictures.timeline import (
    Packets,
    PacketTally,
    Timeline,
    last_duration,
    read_timeline,
)
from vmaf_host_media.pictures.video import DecodedFrame, Frames, Times, VideoInfo

_PROBED_FRAMES = 3
_WORTH_A_SEEK = 24
_MAX_FAULTS = 20
_STUCK_AFTER = 3
_LARGE_PICTURE = 3840 * 1600
# Without "explode", some decoders paper over damage and report nothing.
# Without "unaligned", they leave in some columns that the stream crops off its left.
DECODER_OPTIONS = {
    "err_detect": "crccheck+explode",
    "flags": "+unaligned",
    "max_pixels": str(MAX_PIXELS),
}
_SPARE_BYTES, _SPARE_BYTES_A_PIXEL = 256 << 20, 48
_SPARE_BITS = re.compile(r"(yuva?4\d\dp|gbra?p|gray)(?P<depth>9|10|12|14)(?P<order>le|be)")
# H.264 calls its entry into an open group of pictures an error. It still marks the frames that it
# has had to conceal.
_LENIENT = {"err_detect": "crccheck"}
_MOST_BEFORE_A_KEYFRAME = 600
_WITHOUT_GRAIN = {"export_side_data": "film_grain"}


class EncodedVideo:
    """A video in any format that FFmpeg can demux and decode."""

    info: VideoInfo

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        threads: int = 1,
        allow_errors: bool = False,
        film_grain: bool = True,
        hardware: tuple[str, str] | None = None,
        groups: Sequence[Sequence[Piece]] = (),
    ) -> None:
        """Open a video from its paths, or from `groups`, in which case the paths only name it.

        Each group is a run of pieces that opens as one stream.
        """
        self.name = str(paths[0]) + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
        self.faults: list[str] = []
        self.damaged_frames: list[int] = []
        self._groups = groups or group_segments(paths)
        self._threads = threads
        self._hardware = hardware
        self._allow_errors = allow_errors
        self._options = DECODER_OPTIONS | ({} if film_grain else _WITHOUT_GRAIN)
        self._bitrate: float | None = None
        self._handover = threading.Lock()
        self._first_stamp: int | None = None
        self._parts: list[list[ClockPart]] = [[] for _ in self._groups]
        # The pass that describes the video goes on to be the first one that is asked for.
        self._first_pass: Frames | None = self._from_start()
        self._opening = list(islice(self._first_pass, 1))

    def frames(self, first: int = 0) -> Frames:
        if first >= _WORTH_A_SEEK and self.timeline:
            try:
                later = range(first, len(self.timeline.stamps))
                with closing(self.pick(later, self._threads)) as frames:
                    for frame in frames:
                        yield frame
                        first += 1
                return
            except SeekFailed:
                pass  # decoding from the start gives the same frames, or the real error
        with self._handover:
            rest, opening = self._first_pass or self._from_start(), self._opening
            self._first_pass, self._opening = None, []
        with closing(rest):
            # Popped, or the first frame would stay in memory to the end.
            yield from islice(
                chain((opening.pop() for _ in range(len(opening))), rest), first, None
            )

    def pick(self, indices: Sequence[int], threads: int = 1) -> Frames:
        if self.timeline is None:
            raise SeekFailed
        with open_container(self._groups[0], self._hardware) as container:
            stream = first_video_stream(container, self.name)
            lenient = _LENIENT if self.info.codec == "h264" else {}
            _configure(stream, threads, self._options | lenient)
            cut = self._header.cropper()
            canvas = self._new_canvas()
            for frame in Seeker(container, stream, self.timeline).frames(indices):
                self._check_samples(stream, frame.as_av())
                yield DecodedFrame(canvas.fit(cut(frame.as_av()), stream), frame.time)

    @cached_property
    def timeline(self) -> Timeline | None:
        # An interlaced stream may hold each field in a packet of its own.
        if len(self._groups) > 1 or self.info.interlaced or self.faults or self._allow_errors:
            return None
        if len(self._parts[0]) > 1 or self._new_canvas().changes:
            return None
        with open_container(self._groups[0], pictures=False) as container:
            stream = first_video_stream(container, self.name)
            timeline = read_timeline(container, stream, self._first_stamp)
            if timeline is None:
                return None
            if self._states_durations:  # while the file is open
                self._last_seconds = last_duration(container, stream)
            self._check_whole(
                self._groups[0], stream, len(timeline.stamps), timeline.tally.end_of_last_packet
            )
        with closing(Clusters(_only_file(self._groups[0]))) as clusters:
            return None if clusters.break_before() else timeline

    def times(self) -> Times:
        if self.timeline:
            return self.timeline.times
        return np.array([frame.time for frame in self.frames()])

    def last_seconds(self) -> float | None:
        """Return the seconds for which the container shows the last frame, if it says."""
        return self._last_seconds

    @cached_property
    def _last_seconds(self) -> float | None:
        if not self._states_durations:
            return None
        with open_container(self._groups[-1], pictures=False) as container:
            return last_duration(container, first_video_stream(container, self.name))

    def bitstream(self, times: Times, seconds: float) -> Bitstream:
        """Read the video's bitstream, given the times of its frames and its length."""
        return read_bitstream(self._groups, times, seconds, self.name)

    def can_seek(self) -> bool:
        return self.timeline is not None

    def bitrate_kbps(self, frames: range | None = None) -> float | None:
        if self.info.codec == "rawvideo":
            return None
        if frames is None and self._bitrate:
            return self._bitrate
        if self.timeline is None:
            return None
        part = slice(frames.start, frames.stop) if frames else slice(None)
        seconds = float(np.ptp(self.timeline.times[part])) + self.info.frame_seconds
        return int(self.timeline.sizes[part].sum()) * 8 / 1000 / seconds

    def close(self) -> None:
        if self._first_pass:
            self._first_pass.close()

    def _from_start(self) -> Frames:
        tally = PacketTally()
        for number, group in enumerate(self._groups):
            with (
                open_container(group, self._hardware) as container,
                closing(Clusters(_only_file(group))) as clusters,
            ):
                stream = first_video_stream(container, self.name)
                if not hasattr(self, "info"):
                    self._header = read_header(stream)
                    self._states_durations = container.format.name.startswith(("mov", "matroska"))
                    if may_jump(container):
                        self._parts = parts_of(self._groups)
                is_open, packets = _enters_open_gop(stream, container.demux(stream))
                _configure(stream, self._threads, self._options | (_LENIENT if is_open else {}))
                decoded = self._decode(stream, tally.count(packets), clusters)
                pictures = map(self._header.cropper(), decoded)
                opening = list(islice(pictures, _PROBED_FRAMES))
                if not hasattr(self, "info"):
                    self._describe(stream, opening)
                if not number:
                    clock = PictureClock(self.info.frame_seconds)
                    canvas = self._new_canvas()
                elif opening:
                    canvas.begin(opening[0], stream.sample_aspect_ratio)
                clock.restart(self._parts[number], by_decoding_time=not has_clock(container))
                count = 0
                while picture := opening.pop(0) if opening else next(pictures, None):
                    count += 1
                    yield DecodedFrame(canvas.fit(picture, stream), clock.time_of(picture))
                self._check_whole(group, stream, count, tally.end_of_last_packet)
        if clock.end:
            self._bitrate = tally.bytes * 8 / 1000 / clock.end

    def _describe(self, stream: av.VideoStream, frames: list[av.VideoFrame]) -> None:
        if not frames:
            raise ToolError(
                "unreadable_media",
                f"No frame of {self.name} can be decoded",
                "The file is cut short, damaged or encrypted.",
            )
        self._first_stamp = frames[0].pts
        self.info = describe_stream(stream, frames, self._header, self.name)
        size = frames[0].width, frames[0].height
        parts = list(chain(*self._parts))
        self._new_canvas = partial(ShapeCanvas, size, self.info.pixel_aspect, parts)
        if (canvas := self._new_canvas()).changes:
            shapes = shapes_in(parts, self.info.first_timestamp)
            self.info = attrs.evolve(self.info, pixel_aspect=canvas.pixel_aspect, shapes=shapes)
        if self.info.codec == "av1" and not self.info.film_grain:
            self.info = attrs.evolve(self.info, film_grain=self._has_film_grain())

    def _has_film_grain(self) -> bool:
        """Look for film grain, which the decoder reports only when asked to leave it out."""
        with open_container(self._groups[0]) as container:
            stream = first_video_stream(container, self.name)
            _configure(stream, 1, DECODER_OPTIONS | _WITHOUT_GRAIN)
            return has_film_grain(
                islice(self._decode(stream, container.demux(stream)), _PROBED_FRAMES)
            )

    def _decode(
        self, stream: av.VideoStream, packets: Packets, clusters: Clusters | None = None
    ) -> Generator[av.VideoFrame, None, None]:
        count, failures, awaits_keyframe = 0, 0, False
        while True:
            try:
                packet = next(packets, None)
            except (av.FFmpegError, IndexError) as error:
                self._damaged(f"reading stops after frame {count}: {error}", count)
                with suppress(av.FFmpegError):
                    yield from stream.decode(None)
                return
            if packet is None:
                return
            # A laced frame has no position. Only the packet that ends the stream is empty.
            if clusters and clusters.break_before((packet.pos or 0) if packet.size else None):
                self._damaged(f"its Matroska structure breaks near frame {count}", count)
            if awaits_keyframe and not packet.is_keyframe:
                continue
            awaits_keyframe = False
            try:
                pictures = packet.decode()
            except av.FFmpegError as error:
                self._damaged(f"near frame {count}: {_cause_of(error, stream)}", count)
                failures += 1
                awaits_keyframe = not count or failures > _STUCK_AFTER
                if awaits_keyframe:
                    # H.264's frame threads can go on failing on every packet.
                    stream.codec_context.flush_buffers()
                continue
            failures = 0
            if packet.is_corrupt and stream.container.format.name != "mpegts":
                # In a transport stream the flag also marks the seam between two segments.
                self._damaged(f"a packet near frame {count} is cut short", count)
            for picture in pictures:
                self._check_picture(stream, picture, count)
                count += 1
                yield picture

    def _check_picture(self, stream: av.VideoStream, picture: av.VideoFrame, number: int) -> None:
        if picture.is_corrupt:
            self._damaged(f"frame {number} is damaged", number)
        self._check_samples(stream, picture)

    def _check_samples(self, stream: av.VideoStream, picture: av.VideoFrame) -> None:
        """Refuse uncompressed samples that exceed their bit depth.

        They fill whole words, so no decoder keeps them within it.
        """
        if stream.codec_context.name != "rawvideo":
            return
        if not (layout := _SPARE_BITS.fullmatch(picture.format.name)):
            return
        depth = int(layout["depth"])
        word = "<u2" if layout["order"] == "le" else ">u2"
        for plane in picture.planes:
            rows = np.frombuffer(memoryview(plane), word).reshape(plane.height, -1)
            if (peak := int(rows[:, : plane.width].max())) >> depth:
                raise ToolError(
                    "geometry_mismatch",
                    f"{self.name} states {depth} bits, but holds the sample value {peak}",
                    "Its header has the wrong depth, or it is damaged. Write it again.",
                )

    def _damaged(self, what: str, frames_so_far: int) -> None:
        # A capture that starts between keyframes has errors before its first frame only.
        if frames_so_far and not self._allow_errors:
            raise ToolError(
                "corrupt_media",
                f"{self.name} is corrupt: {what}",
                "Get an intact copy, or use vmaf_score_encoded on what decodes.",
                {"allow_errors": "allow_errors: true scores what decodes."},
            )
        if what not in self.faults and len(self.faults) < _MAX_FAULTS:
            self.faults.append(what)
            self.damaged_frames.append(frames_so_far)

    def _check_whole(
        self, group: Sequence[Piece], stream: av.VideoStream, count: int, end_of_last_packet: int
    ) -> None:
        """Report a file that is cut short, which some demuxers take for one that ends."""
        container = stream.container
        size = getattr(container, "size", None) or 0
        if container.format.name == "yuv4mpegpipe":
            if size > end_of_last_packet:
                self._damaged(f"it ends in the middle of frame {count}", count)
        elif container.format.name.startswith("mov"):
            entries = stream.index_entries
            if len(entries) and entries[-1].pos + entries[-1].size > size:
                self._damaged(f"it is cut short after frame {count}", count)
        elif (path := _only_file(group)) and stated_size(path) > size:
            self._damaged(f"it is cut short after frame {count}", count)


def _cause_of(error: av.FFmpegError, stream: av.VideoStream) -> str | None:
    """Say why a packet did not decode, or raise MemoryError if memory is really short."""
    if not isinstance(error, MemoryError):
        return error.strerror
    # dav1d says this of some damage too. A real shortage fails here as well.
    pixels = stream.codec_context.width * stream.codec_context.height
    np.empty(_SPARE_BYTES + _SPARE_BYTES_A_PIXEL * pixels, np.uint8)
    return "a frame cannot be decoded"


def _enters_open_gop(stream: av.VideoStream, packets: Packets) -> tuple[bool, Packets]:
    """Tell whether H.264 begins at a keyframe that is no IDR, and give the packets back."""
    if stream.codec_context.name != "h264":
        return False, packets
    read = []
    with suppress(av.FFmpegError, IndexError):
        for packet in islice(packets, _MOST_BEFORE_A_KEYFRAME):
            read.append(packet)
            if packet.is_keyframe:
                reader = picture_reader("h264", stream.codec_context.extradata or b"")
                return not reader.picture(bytes(packet), True).is_idr, chain(read, packets)
    return False, chain(read, packets)


def _only_file(group: Sequence[Piece]) -> Path | None:
    return group[0] if len(group) == 1 and isinstance(group[0], Path) else None


def _configure(stream: av.VideoStream, threads: int, options: dict[str, str]) -> None:
    decoder = stream.codec_context
    decoder.options = dict(options)
    decoder.thread_count = threads
    # Each frame thread holds more pictures. Two cores are kept busy without, by the metrics.
    is_cramped = threads <= 2 and decoder.width * decoder.height >= _LARGE_PICTURE
    decoder.thread_type = "SLICE" if is_cramped else "AUTO"
