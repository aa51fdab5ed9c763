"""The boxes of an MP4 or QuickTime file."""

from collections.abc import Iterator
from typing import BinaryIO

import attrs


@attrs.frozen
class Mp4Box:
    """A box's type, and the bytes of the file that it spans."""

    kind: bytes
    start: int
    end: int


def boxes_in(file: BinaryIO, start: int, end: int) -> Iterator[Mp4Box]:
    """Yield the boxes that follow each other between two offsets, without those inside them."""
    while start + 8 <= end:
        file.seek(start)
        head = file.read(16)
        size = int.from_bytes(head[:4]) or end - start
        size = max(8, int.from_bytes(head[8:]) if size == 1 else size)
        yield Mp4Box(head[4:8], start, start + size)
        start += size


def boxes_at(file: BinaryIO, parent: Mp4Box, *kinds: bytes) -> Iterator[Mp4Box]:
    """Yield the boxes that a path of types leads to, from inside a parent."""
    for box in list(boxes_in(file, parent.start + 8, parent.end)):
        if box.kind == kinds[0]:
            yield from boxes_at(file, box, *kinds[1:]) if kinds[1:] else [box]
