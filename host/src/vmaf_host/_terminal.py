"""What a command can ask of the host."""

import shutil
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

from vmaf_host._declarations import Reply
from vmaf_host._envelope import dumps, plain
from vmaf_host._host import Host

_BAR_WIDTH = 24


class Terminal:
    """The only way to stdout: a bare `print` goes to stderr, like all other output of packs."""

    def __init__(self, host: Host, stdout: BinaryIO) -> None:
        self.host = host
        self._stdout = stdout

    def print(self, text: str = "") -> None:
        self._stdout.write(text.encode("utf-8", "replace") + b"\n")
        self._stdout.flush()

    def print_json(self, data: Any) -> None:
        self.print(dumps(plain(data), indent=2))

    def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        """Run a tool, with a progress bar if a person is watching. Raises ToolError."""
        if not sys.stderr.isatty():
            return self.host.call(tool, arguments)
        try:
            return self.host.call(tool, arguments, progress=_draw_bar)
        finally:
            _draw_line("")


def _draw_bar(done: float, total: float | None, message: str) -> None:
    if not total:
        _draw_line(f"{done:g} {message}")
        return
    share = min(1.0, done / total)
    _draw_line(f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {message}")


def _draw_line(text: str) -> None:
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{text[:width]:<{width}}\r", end="", file=sys.stderr, flush=True)
