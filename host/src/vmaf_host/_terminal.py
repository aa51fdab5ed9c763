"""A command, and what it can ask of the host."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs

from vmaf_host._declarations import Reply
from vmaf_host._envelope import dumps, plain
from vmaf_host._host import Host

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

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


@attrs.frozen(kw_only=True)
class Command:
    """A subcommand of `vmaf-host`. `run` returns the exit status."""

    name: str
    help: str
    run: Callable[[Namespace, Terminal], int]
    configure: Callable[[ArgumentParser], object] = lambda parser: None
    guarded: bool = False
    """It serves other people, so the allowlist and the time-out apply."""


def _draw_bar(done: float, total: float | None, message: str) -> None:
    if not total:
        _draw_line(f"{done:g} {message}")
        return
    share = min(1.0, done / total)
    _draw_line(f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {message}")


def _draw_line(text: str) -> None:
    width = shutil.get_terminal_size().columns - 1
    print(f"\r{text[:width]:<{width}}\r", end="", file=sys.stderr, flush=True)
