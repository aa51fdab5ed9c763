"""The few things in an MP4 file that PyAV neither tells nor sets."""

import io
import re
from pathlib import Path
from typing import BinaryIO

from vmaf_host_media.api import Mp4Box, boxes_in

_TO_SAMPLE_ENTRY = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")
_BEFORE_ENTRIES, _BEFORE_VIDEO_BOXES = 16, 86
_ISO_6709, _ENGLISH = re.compile(rb"(?:[-+][\d.]+){2,3}\w*/"), b"\x15\xc7"


def boxes(path: Path) -> list[Mp4Box]:
    with path.open("rb") as file:
        return list(boxes_in(file, 0, path.stat().st_size))


def video_boxes(path: Path) -> dict[bytes, bytes]:
    """Return the boxes in the first track's sample entry, such as avcC, by their type."""
    with path.open("rb") as file:
        entry, found = _way_to_entry(file)[-1], {}
        for box in list(boxes_in(file, entry.start + _BEFORE_VIDEO_BOXES, entry.end)):
            file.seek(box.start + 8)
            found[box.kind] = file.read(box.end - box.start - 8)
        return found


def add_video_boxes(path: Path, contents: dict[bytes, bytes]) -> None:
    """Add boxes to the first track's sample entry.

    The file's header must follow its media, so that no offset moves.
    """
    added = b"".join((len(data) + 8).to_bytes(4) + kind + data for kind, data in contents.items())
    with path.open("r+b") as file:
        way = _way_to_entry(file)
        for box in way:
            file.seek(box.start)
            file.write((box.end - box.start + len(added)).to_bytes(4))
        file.seek(way[-1].end)
        rest = file.read()
        file.seek(way[-1].end)
        file.write(added + rest)


def state_place(path: Path, place: str) -> None:
    """Write a place as the box that phones read, where FFmpeg has written 3GPP's `loci`.

    It takes that box's room and the spare box after the header, so that no media moves.
    """
    text = place.encode()
    with path.open("r+b") as file:
        top = list(boxes_in(file, 0, file.seek(0, io.SEEK_END)))
        movie = next(each for each in top if each.kind == b"moov")
        inner = list(boxes_in(file, movie.start + 8, movie.end))
        if (user := inner[-1]).kind != b"udta":
            return
        old = [each for each in boxes_in(file, user.start + 8, user.end) if each.kind == b"loci"]
        spare = sum(e.end - e.start for e in top if (e.kind, e.start) == (b"free", movie.end))
        room = spare + sum(each.end - each.start for each in old)
        if len(old) != 1 or not _ISO_6709.fullmatch(text) or room < len(text) + 12:
            return
        file.seek(old[0].end)
        rest = file.read(user.end - old[0].end)
        box = room.to_bytes(4) + b"\xa9xyz" + len(text).to_bytes(2) + _ENGLISH + text
        file.seek(old[0].start)
        file.write(box.ljust(room, b"\0") + rest)
        for each in (movie, user):
            file.seek(each.start)
            file.write((each.end - each.start + spare).to_bytes(4))


def _way_to_entry(file: BinaryIO) -> list[Mp4Box]:
    way, start, end = [], 0, file.seek(0, io.SEEK_END)
    for kind in _TO_SAMPLE_ENTRY:
        way.append(box := next(each for each in boxes_in(file, start, end) if each.kind == kind))
        start, end = box.start + 8, box.end
    return [*way, next(boxes_in(file, way[-1].start + _BEFORE_ENTRIES, end))]
