"""The structure of a Matroska or WebM file, for the damage that FFmpeg steps over.

Where a cluster breaks, FFmpeg only writes to its log and goes on at the next one. The frame before
the break is often damaged too, in a way that its decoder need not notice.
"""

import math
from collections.abc import Generator
from pathlib import Path
from typing import BinaryIO

from vmaf_host import open_regular

MATROSKA_MAGIC = b"\x1a\x45\xdf\xa3"
CLUSTER = b"\x1f\x43\xb6\x75"
_SEGMENT = b"\x18\x53\x80\x67"
_CUES = b"\x1c\x53\xbb\x6b"
# Seek head, info, tracks, cues, attachments, chapters and tags.
_OTHER_SECTIONS = "114d9b74 1549a966 1654ae6b 1c53bb6b 1941a469 1043a770 1254c367"
_SECTIONS = {CLUSTER, MATROSKA_MAGIC, *map(bytes.fromhex, _OTHER_SECTIONS.split())}
_VOID = b"\xec"
_LONGEST_HEADER = 12

# An ID, and where its body starts and ends. A live recording leaves the end open.
_Element = tuple[bytes, int, int | None]


class Clusters:
    """A lazy walk over a file's clusters, which goes only as far as it is asked to."""

    def __init__(self, path: Path | None) -> None:
        self._steps = _walk(path)
        self._reached = 0

    def break_before(self, position: int | None = None) -> bool:
        """Tell whether the first break lies before a byte, or with None anywhere.

        A break is reported only once.
        """
        while position is None or self._reached < position:
            self._reached, is_broken = next(self._steps, (-1, False))
            if is_broken or self._reached < 0:
                return is_broken
        return False

    def close(self) -> None:
        self._steps.close()


def segment_end(file: BinaryIO) -> int:
    """Return the file size in bytes that a Matroska header promises, or 0 if it promises none."""
    segment = _segment(file)
    if segment is None:
        return 0
    _, _, end = segment
    return end or 0


def cues_come_first(file: BinaryIO) -> bool:
    """Tell whether a Matroska file has its index before its first cluster."""
    segment = _segment(file)
    at = segment[1] if segment else None
    while at and (element := _element(file, at)) and element[0] != CLUSTER:
        if element[0] == _CUES:
            return True
        at = element[2]
    return False


def _walk(path: Path | None) -> Generator[tuple[int, bool], None, None]:
    """Yield the byte at which each element ends, and whether the clusters break there."""
    if path is None:
        return
    with open_regular(path) as file:
        if not (segment := _segment(file)):
            return
        _, at, end = segment
        # A file that is merely cut short has no break.
        last = min(end or math.inf, file.seek(0, 2) - _LONGEST_HEADER)
        cluster_end: float = 0
        while at < last:
            name, body, after = _element(file, at) or (b"", at, None)
            if cluster_end == math.inf and name in _SECTIONS:
                cluster_end = at
            if at < cluster_end:
                is_sound = after is not None and after <= cluster_end
            else:
                is_sound = name in _SECTIONS or name == _VOID or at != cluster_end
            if not is_sound:
                yield at, True
                return
            if name == CLUSTER:
                at, cluster_end = body, after or math.inf
            elif after is None:
                return
            else:
                at = after
            yield at - 1, False


def _segment(file: BinaryIO) -> _Element | None:
    element = _element(file, 0)
    if not element or element[0] != MATROSKA_MAGIC:
        return None
    while element and element[0] in (MATROSKA_MAGIC, _VOID) and element[2]:
        element = _element(file, element[2])
    return element if element and element[0] == _SEGMENT else None


def _element(file: BinaryIO, at: int) -> _Element | None:
    file.seek(min(at, file.seek(0, 2)))  # a damaged size can be more than a system seeks to
    head = file.read(_LONGEST_HEADER).ljust(_LONGEST_HEADER, b"\0")
    name_length = 9 - head[0].bit_length()
    if name_length > 4 or not head[name_length]:
        return None
    length = 9 - head[name_length].bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(head[name_length : name_length + length]) & unknown
    body = at + name_length + length
    return head[:name_length], body, None if size == unknown else body + size
