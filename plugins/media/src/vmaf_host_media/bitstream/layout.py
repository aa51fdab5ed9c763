"""The format of a container, and where it keeps its index."""

import os
from collections.abc import Sequence
from typing import BinaryIO, cast

import attrs

from vmaf_host_media.bitstream.mp4 import boxes_at, boxes_in
from vmaf_host_media.container import DEMUXERS, JoinedFiles, Piece
from vmaf_host_media.matroska import cues_come_first

_NAMES = {"yuv4mpegpipe": "y4m", "mpeg": "mpegps"}
CONTAINERS = ("mp4", "webm", *(_NAMES.get(each, each) for each in DEMUXERS.split(",")))
"""A layout names its container with one of these."""
_VIDEO_ENTRY_HEADER = 86


@attrs.frozen(kw_only=True)
class Layout:
    """What a container's own structure says. What does not apply to its format is None."""

    container: str
    index_first: bool | None = None
    edit_list: bool | None = None
    fragmented: bool | None = None
    vp9_level: int | None = None
    """VP9's pictures state no level, so MP4 states it for them, in tenths."""


def read_layout(pieces: Sequence[Piece], demuxer: str) -> Layout:
    """Read the layout of the pieces that FFmpeg has opened with the named demuxer."""
    with JoinedFiles(pieces) as joined:
        file = cast(BinaryIO, joined)
        if demuxer.startswith("mov"):
            return _of_mp4(file)
        if demuxer.startswith("matroska"):
            name = "webm" if b"webm" in file.read(64) else "matroska"
            return Layout(container=name, index_first=cues_come_first(file))
    return Layout(container=_NAMES.get(demuxer, demuxer))


def _of_mp4(file: BinaryIO) -> Layout:
    head = file.read(12)
    name = "mp4" if head[4:8] == b"ftyp" and head[8:] != b"qt  " else "mov"
    is_first = True
    for box in boxes_in(file, 0, file.seek(0, os.SEEK_END)):
        is_first &= box.kind != b"mdat"
        if box.kind != b"moov":
            continue
        level = None
        for table in boxes_at(file, box, b"trak", b"mdia", b"minf", b"stbl", b"stsd"):
            entry = next(boxes_in(file, table.start + 16, table.end), table)
            inner = boxes_in(file, entry.start + _VIDEO_ENTRY_HEADER, entry.end)
            if entry.kind == b"vp09" and (own := [e for e in inner if e.kind == b"vpcC"]):
                file.seek(own[0].start + 13)
                level = level or int.from_bytes(file.read(1))
        return Layout(
            container=name,
            index_first=is_first,
            edit_list=any(boxes_at(file, box, b"trak", b"edts", b"elst")),
            fragmented=any(boxes_at(file, box, b"mvex")),
            vp9_level=level,
        )
    return Layout(container=name)
