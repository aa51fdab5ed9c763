"""The facts of a video's bitstream, by which a platform accepts or refuses it."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import av
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.bitstream.headers import H264_LEVEL_1B, PictureReader, picture_reader
from vmaf_host_media.bitstream.layout import read_layout
from vmaf_host_media.container import Piece, first_video_stream, open_container, packets_of

Seconds = NDArray[np.float64]

_MPEG2_LEVELS = {4: "High", 6: "High 1440", 8: "Main", 10: "Low", 2: "High", 5: "Main"}
_TIMED = ("mov", "matroska", "mpegts", "flv", "nut", "ivf")
"""These containers give every packet its true presentation time."""
_ROUNDING = 0.002
"""Matroska and FLV keep time in whole milliseconds."""
_ARRAYS = ("keyframe_times", "idr_times", "frame_bytes", "decode_times")


@attrs.frozen(kw_only=True, eq=False)
class Bitstream:
    """How a video is coded and stored. What its codec or container does not have is None."""

    container: str
    profile: str | None
    level: float | str | None
    tier: str | None
    sample_entry: str | None
    cabac: bool | None
    gop_frames: int
    """The longest group of pictures has this many frames, from one keyframe to the next."""
    gop_seconds: float
    shortest_gop_frames: int
    """The last group does not count here, since the end of the video cuts it short."""
    closed_gop: bool
    b_frames: int
    """At most this many B-frames follow each other."""
    index_first: bool | None
    edit_list: bool | None
    fragmented: bool | None
    seconds: float
    keyframe_times: Seconds = attrs.field(repr=False)
    idr_times: Seconds = attrs.field(repr=False)
    frame_bytes: NDArray[np.int64] = attrs.field(repr=False)
    """The sizes are in decoding order, as a player receives the frames."""
    decode_times: Seconds = attrs.field(repr=False)

    @property
    def bitrate_kbps(self) -> float:
        return 8 * int(self.frame_bytes.sum()) / 1000 / self.seconds

    def peak(self, window: float = 1.0) -> tuple[float, tuple[float, float]]:
        """Return the highest rate in kb/s over any `window` seconds, and where that is."""
        if self.seconds <= window:
            return self.bitrate_kbps, (0.0, self.seconds)
        starts, sums = self.decode_times, np.cumsum([0, *self.frame_bytes.tolist()])
        stops = np.searchsorted(starts, starts + window - _ROUNDING)
        rates = 8 * (sums[stops] - sums[:-1]) / 1000 / window
        start = float(starts[rates.argmax()])
        return float(rates.max()), (start, min(self.seconds, start + window))

    def longest_gop(self) -> tuple[float, float]:
        """Return the start and the end, in seconds, of the group that lasts longest."""
        edges = np.union1d([0, self.seconds], self.keyframe_times)
        first = np.diff(edges).round(3).argmax()
        return float(edges[first]), float(edges[first + 1])

    def as_json(self) -> dict[str, Any]:
        found = attrs.asdict(self, filter=lambda field, _: field.name not in (*_ARRAYS, "seconds"))
        rates = {"bitrate_kbps": self.bitrate_kbps, "peak_kbps": self.peak()[0]}
        return found | {name: round(rate, 1) for name, rate in rates.items()}


@attrs.define
class _Packets:
    """What the packets of a stream hold, in decoding order."""

    sizes: list[int] = attrs.Factory(list)
    is_b_frame: list[bool] = attrs.Factory(list)
    keyframes: list[int] = attrs.Factory(list)
    """Each keyframe is given by its place among the frames as they are shown."""
    is_idr: list[bool] = attrs.Factory(list)
    is_open: bool = False

    def read(self, packets: Iterable[Any], reader: PictureReader, *, is_timed: bool) -> None:
        """Add a run of packets. Without `is_timed`, their timestamps do not show reordering."""
        key_stamp, latest, may_lead = 0, 0, False
        for packet in packets:
            data, stamp = bytes(packet) if reader.knows_b_frames else b"", packet.pts or 0
            picture = reader.picture(data, packet.is_keyframe)
            is_reordered = is_timed and stamp < latest and not packet.is_keyframe
            latest = latest if is_reordered else stamp
            self.is_open |= picture.opens_gop
            is_b_frame = picture.is_b_frame if reader.knows_b_frames else is_reordered
            self.is_b_frame.append(is_b_frame)
            if packet.is_discard:
                continue
            if packet.is_keyframe and not picture.is_false_keyframe:
                self.keyframes.append(len(self.sizes))
                self.is_idr.append(picture.is_idr)
                key_stamp, may_lead = stamp, True
            elif may_lead := may_lead and (
                stamp < key_stamp if is_timed else is_b_frame and not self.is_idr[-1]
            ):
                self.keyframes[-1] += 1
                self.is_open |= not reader.knows_b_frames
            self.sizes.append(packet.size)
            if may_lead and len(self.keyframes) == 1 and not packet.is_keyframe:
                # What leads the first keyframe may never be shown, and must not stand in its place.
                self.sizes[-2:] = self.sizes[-1], self.sizes[-2]


def read_bitstream(
    groups: Sequence[Sequence[Piece]], times: Seconds, seconds: float, name: str
) -> Bitstream:
    """Read a video's bitstream, given the times of its frames and its length."""
    packets, stated = _Packets(), dict[str, Any]()
    for group in groups:
        with open_container(group) as container:
            stream, demuxer = first_video_stream(container, name), container.format.name
            decoder = stream.codec_context
            reader = picture_reader(decoder.codec.canonical_name, decoder.extradata or b"")
            own = packets_of(container, [stream.index])
            packets.read(own, reader, is_timed=demuxer.startswith(_TIMED))
            stated = stated or _stated(stream, group, reader)
    first = min(packets.keyframes, default=0)
    # An interlaced stream may hold each field in a packet of its own.
    fields = 2 if len(packets.sizes) - first > 1.5 * len(times) else 1
    # A capture may begin between keyframes, with packets that are never shown.
    unshown = min(first, max(0, len(packets.sizes) - fields * len(times)))
    sizes = np.array(packets.sizes[unshown:] or [0])
    frames = (np.arange(len(sizes)) // fields).clip(max=len(times) - 1)
    keyframes = frames[(np.array(packets.keyframes, int) - unshown).clip(max=len(sizes) - 1)]
    lengths = np.diff(np.union1d([0, len(times)], keyframes))
    runs = np.flatnonzero(np.diff(packets.is_b_frame, prepend=False, append=False))
    spans = np.diff(np.union1d([0, seconds], times[keyframes]))
    return Bitstream(
        **stated,
        gop_frames=int(lengths.max()),
        # To hundredths, so that 60 frames at 29.97 a second are the 2 s that they are called.
        gop_seconds=round(float(spans.max()), 2),
        shortest_gop_frames=int(lengths[:-1].min(initial=lengths.max())),
        closed_gop=not packets.is_open,
        b_frames=-(-int(np.diff(runs)[::2].max(initial=0)) // fields),
        seconds=seconds,
        keyframe_times=times[keyframes],
        idr_times=times[keyframes[np.array(packets.is_idr, bool)]],
        frame_bytes=sizes,
        decode_times=times[frames],
    )


def _stated(
    stream: av.VideoStream, group: Sequence[Piece], reader: PictureReader
) -> dict[str, Any]:
    """Return the fields of a Bitstream that headers state."""
    decoder, layout = stream.codec_context, read_layout(group, stream.container.format.name)
    return {
        "container": layout.container,
        "profile": decoder.profile,
        "level": level_of(
            decoder.codec.canonical_name, reader.level_code or layout.vp9_level or decoder.level
        ),
        "tier": reader.tier,
        "sample_entry": decoder.codec_tag if layout.container in ("mp4", "mov") else None,
        "cabac": reader.cabac,
        "index_first": layout.index_first,
        "edit_list": layout.edit_list,
        "fragmented": layout.fragmented,
    }


def level_of(codec: str, code: int) -> float | str | None:
    """Return a level as its standard writes it, from the number in the bitstream."""
    if code < 0 or (code == 0 and codec != "av1"):
        return None
    match codec:
        case "h264" | "vp9":
            return "1b" if code == H264_LEVEL_1B else code / 10
        case "hevc":
            return round(code / 30, 1)
        case "vvc":
            return round(code // 16 + code % 16 / 30, 1)
        case "av1":
            return round(2 + (code >> 2) + (code & 3) / 10, 1)
        case "mpeg2video":
            return _MPEG2_LEVELS.get(code)
    return None
