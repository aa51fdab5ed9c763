"""MCP, the packs' routes and metrics over HTTP. Only serving that way imports the rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vmaf_host import Transport, hookimpl

if TYPE_CHECKING:
    from argparse import ArgumentParser


@hookimpl
def vmaf_host_transports() -> list[Transport]:
    return [
        Transport(
            name="http",
            run="vmaf_host._builtin.http.app:serve",
            configure=_configure,
            reserved_paths=("/mcp", "/healthz", "/metrics"),
        )
    ]


def _configure(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="for --transport http (default: 8080)")
    parser.set_defaults(default_port=8080)
