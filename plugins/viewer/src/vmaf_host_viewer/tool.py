"""viewer_data, which the viewer calls when it is an MCP App. Models do not see it."""

import base64
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from vmaf_host import MAX_IMAGE_BYTES, Context, Image, Reply, ToolError
from vmaf_host_viewer.arguments import ViewerData
from vmaf_host_viewer.content import ViewerContent
from vmaf_host_viewer.lossless import small_png

_IDLE_SECONDS = 60
_TEXT_BYTES = 16_000
_SPARE_CHARACTERS = 100


class _LastContent:
    """The content last viewed, whose decoders stay open until nobody has looked for a while."""

    def __init__(self) -> None:
        self._lock, self._key = threading.RLock(), object()
        self._content: ViewerContent | None = None
        self._timer = threading.Timer(0, self._close)

    @contextmanager
    def of(self, report_ids: tuple[str, ...], context: Context) -> Iterator[ViewerContent]:
        with self._lock:
            self._timer.cancel()
            # The next caller may be allowed fewer folders.
            if (key := (report_ids, context.guard.access)) != self._key or not self._content:
                self._close()
                self._content, self._key = ViewerContent(report_ids, context), key
            self._timer = threading.Timer(_IDLE_SECONDS, self._close)
            self._timer.daemon = True
            self._timer.start()
            yield self._content

    def _close(self) -> None:
        with self._lock:
            _strips.cache_clear()
            _document.cache_clear()
            if self._content:
                self._content.close()
            self._content = None


_last = _LastContent()


def viewer_data(arguments: ViewerData, context: Context) -> Reply:
    """Return one strip of a picture or one piece of a document, within clients' limits."""
    part = arguments.part
    with _last.of(arguments.report_ids, context) as content:
        if arguments.name.startswith("picture/"):
            strips = _strips(content, arguments.name)
            parts = _count(len(strips), 1, part)
            top, strip = strips[part]
            return Reply({"parts": parts, "y": top}, (Image(strip),))
        data = _document(content, arguments.name)
    fitting = (context.reply_limit - _SPARE_CHARACTERS) * 3 // 4
    size = min(_TEXT_BYTES, fitting) if context.reply_limit else _TEXT_BYTES
    piece = base64.b64encode(data[part * size : (part + 1) * size]).decode()
    return Reply({"parts": _count(len(data), size, part), "data": piece})


def _count(length: int, size: int, part: int) -> int:
    if part >= (parts := -(-length // size)):
        raise ToolError("no_frames", f"There are only {parts} parts", "Ask for a lower part.")
    return parts


@lru_cache(maxsize=4)
def _strips(content: ViewerContent, name: str) -> list[tuple[int, bytes]]:
    """Cut a picture into PNG strips that each fit in a reply, and give each one's top row."""
    pixels = content.picture(name)
    strips: list[tuple[int, bytes]] = []
    top, height = 0, max(1, MAX_IMAGE_BYTES // pixels[0].size)
    while top < len(pixels):
        strip = small_png(pixels[top : top + height])
        rows, fits = height, len(strip) <= MAX_IMAGE_BYTES or height == 1
        # The next strip probably compresses as this one did.
        height = max(1, min(4 * rows, int(0.9 * rows * MAX_IMAGE_BYTES / len(strip))))
        if fits:
            strips.append((top, strip))
            top += rows
    return strips


@lru_cache(maxsize=16)
def _document(content: ViewerContent, name: str) -> bytes:
    return content.document(name)
