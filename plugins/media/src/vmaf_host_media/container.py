"""Opening media so that it can never make FFmpeg open anything else."""

import bisect
import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import attrs
import av
from av.codec.hwaccel import HWAccel
from av.container import Container, InputContainer
from av.stream import Discard, Disposition

from vmaf_host import ToolError, open_regular
from vmaf_host_media.geometry import Geometry
from vmaf_host_media.matroska import CLUSTER, segment_end
from vmaf_host_media.raw_side import RAW_SUFFIXES

# FFmpeg gets a nameless byte stream, no protocols, and only demuxers that read nothing but it.
DEMUXERS = (
    "mov,matroska,mpegts,mpeg,avi,flv,mxf,nut,ivf,ogg,asf,dv,gxf,wtv,rm,yuv4mpegpipe,h264,hevc,"
    "vvc,obu,av1,m4v,mpegvideo,vc1,h263,dirac,dnxhd,apv,gif,apng,mjpeg,"
    "dpx_pipe,png_pipe,jpeg_pipe,bmp_pipe,tiff_pipe,webp_pipe,mp3,wav,flac,aac,ac3,eac3"
)
_OPTIONS = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none"}
_BEFORE_PYAV_19 = int(av.__version__.partition(".")[0]) < 19
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if _BEFORE_PYAV_19 else {}
_SHORT_PROBE = {"analyzeduration": "100000"}
_HAS_HEADER = re.compile(rb"....ftyp|\x1aE\xdf\xa3", re.DOTALL)
_PLAYLIST_MARKS = (b"#EXTM3U", b"ffconcat", b"<MPD", b"file '")
_CONTINUATION_BOXES = (b"styp", b"moof", b"sidx", b"emsg", b"prft")
_NO_DECODER = [
    (re.compile(rb"\xff\x0a|\0\0\0\x0cJXL "), "JPEG XL"),
    (re.compile(rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "), "a JPEG 2000 picture"),
    (re.compile(rb"v/1\x01"), "OpenEXR"),
]
Y4M_MAGIC = b"YUV4MPEG2"
TS_PACKET = 188


@attrs.frozen
class ByteRange:
    """A part of a file."""

    path: Path
    start: int
    size: int

    @classmethod
    def of(cls, piece: "Piece") -> "ByteRange":
        return piece if isinstance(piece, ByteRange) else cls(piece, 0, piece.stat().st_size)


Piece = Path | ByteRange
"""A piece is a whole file, or a part of one."""


@attrs.frozen
class Sound:
    """The place where some of a source's audio tracks are stored."""

    groups: tuple[tuple[Piece, ...], ...]
    """Each group is a run of pieces that opens as one stream. They are in playing order."""
    shifts: tuple[float, ...] = ()
    """Each group's shift, in seconds, brings its timestamps to the first picture's clock."""
    language: str | None = None
    is_declared: bool = False
    """A manifest states the sound's channels, so a downmix is known to be meant."""


class JoinedFiles(io.RawIOBase):
    """Several pieces read as one, with only one file open at a time."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.ranges = list(map(ByteRange.of, pieces))
        self._starts = [0, *accumulate(each.size for each in self.ranges)]
        self._position = 0
        self._current = self.ranges[0].path
        self._file = open_regular(self._current)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = offset + (0, self._position, self._starts[-1])[whence]
        if target < 0:
            return -1
        self._position = target
        return target

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        index = bisect.bisect_right(self._starts, self._position) - 1
        if index >= len(self.ranges):
            return b""
        piece, done = self.ranges[index], self._position - self._starts[index]
        if piece.path != self._current:
            self._file.close()
            self._file, self._current = open_regular(piece.path), piece.path
        self._file.seek(piece.start + done)
        data = self._file.read(piece.size - done if size < 0 else min(size, piece.size - done))
        if not self._position and data.startswith(Y4M_MAGIC):
            # FFmpeg refuses the legal flag for mixed fields. As "unknown", the pictures decide.
            header, end, frames = data.partition(b"\n")
            data = header.replace(b" Im", b" I?") + end + frames
        self._position += len(data)
        return data

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


@contextmanager
def open_container(
    paths: Sequence[Piece], hardware: tuple[str, str] | None = None, *, pictures: bool = True
) -> Iterator[InputContainer]:
    """Open some pieces as one container.

    Without `pictures`, no frame is decoded to describe the video, which is most of the cost.
    """
    decoder = (
        HWAccel(hardware[0], hardware[1] or None, allow_software_fallback=False)
        if hardware
        else None
    )
    with JoinedFiles(paths) as file:
        try:
            source: Any = file
            is_quick = not pictures and _HAS_HEADER.match(file.read(8))
            file.seek(0)
            container = av.open(
                source,
                "r",
                options={"skip_frame": "all"} if is_quick else {},
                container_options=_OPTIONS | (_SHORT_PROBE if is_quick else {}),
                buffer_size=1 << 18,
                hwaccel=decoder,
                **_LENIENT_TAGS,
            )
        except MemoryError:
            raise
        except av.FFmpegError as error:
            raise _unreadable(file.ranges[0].path, error) from None
        with container:
            for tags in (container.metadata, *(each.metadata for each in container.streams)):
                make_printable(tags)
            yield container


def make_printable(tags: dict[str, str]) -> dict[str, str]:
    """Replace the bytes of some tags that are not UTF-8, which PyAV gives as lone surrogates."""
    raw = [[text.encode(errors="surrogateescape") for text in pair] for pair in tags.items()]
    tags.clear()
    tags.update((key.decode(errors="replace"), text.decode(errors="replace")) for key, text in raw)
    return tags


def packets_of(container: InputContainer, indexes: Sequence[int]) -> Iterator[Any]:
    """Yield the given streams' packets up to any damage, which the video's reader reports."""
    for stream in container.streams:
        stream.discard = Discard.default if stream.index in indexes else Discard.all
    streams = [each for each in container.streams if each.index in indexes]
    with suppress(av.InvalidDataError, IndexError):
        if streams:
            yield from (each for each in container.demux(streams) if each.size)


def video_streams(container: Container) -> list[av.VideoStream]:
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & stills]


def first_video_stream(container: InputContainer, name: str) -> av.VideoStream:
    """Return a container's first video stream that is not cover art."""
    streams = video_streams(container)
    if not streams:
        art = ", only cover art" if container.streams.video else ""
        raise ToolError("no_video", f"{name} has no video{art}", "Give a file with a video stream.")
    if streams[0].codec_context is None:
        raise ToolError(
            "unsupported_codec",
            f"There is no decoder for the video in {name}",
            "Convert it to a lossless format such as FFV1 or y4m first.",
        )
    # The decoder would refuse such a frame as it does a damaged one.
    Geometry(streams[0].codec_context.width, streams[0].codec_context.height)
    return streams[0]


def stated_size(path: Path) -> int:
    """Return the least size in bytes that a Matroska or AVI header promises, or else 0."""
    with open_regular(path) as file:
        head = file.read(8)
        if not head.startswith(b"RIFF"):
            return segment_end(file)
    size = int.from_bytes(head[4:], "little")
    return 0 if size == 2**32 - 1 else size


def group_segments(paths: Sequence[Path]) -> list[list[Path]]:
    """Join each segment that cannot stand alone to the ones before it."""
    groups: list[list[Path]] = []
    in_transport_stream = False
    for path in paths:
        with open_regular(path) as file:
            head = file.read(TS_PACKET + 1)
        is_transport_stream = head[::TS_PACKET] == b"GG"
        continues = head[4:8] in _CONTINUATION_BOXES or head.startswith(CLUSTER)
        if groups and (continues or (is_transport_stream and in_transport_stream)):
            groups[-1].append(path)
        else:
            groups.append([path])
        in_transport_stream = is_transport_stream
    return groups


def _unreadable(path: Path, error: av.FFmpegError) -> ToolError:
    with open_regular(path) as file:
        head = file.read(2048)
    if any(mark in head for mark in _PLAYLIST_MARKS):
        return ToolError(
            "playlist_refused",
            f"{path} is a playlist, which could name files outside the allowed folders",
            "HLS and DASH manifests are read if their names end in .m3u8 or .mpd. Otherwise "
            "vmaf_score_encoded takes the media files, in order and init segment first.",
            {"distorted_segments": "List them in reference_segments or distorted_segments."},
        )
    if named := next((name for mark, name in _NO_DECODER if mark.match(head)), None):
        message = f"{path} is {named}, which cannot be read here"
        return ToolError("unsupported_codec", message, "Convert it to PNG, FFV1 or y4m first.")
    hint, advice = "The file is cut short, damaged or not video.", {}
    if head[4:8] in _CONTINUATION_BOXES:
        hint = "This is a media segment: list it after its init segment."
    elif path.suffix.lower() in RAW_SUFFIXES:
        hint = "Raw YUV needs its geometry, which vmaf_score takes."
        advice = {"distorted_raw": "Give reference_raw or distorted_raw."}
    message = f"{path} cannot be read as video: {error.strerror}"
    return ToolError("unreadable_media", message, hint, advice)
