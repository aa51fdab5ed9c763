"""The hooks that a pack may implement. Each one is a promise, so there are few."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vmaf_host._context import Context, Tool
from vmaf_host._declarations import Check, ClientFilter, Prompt, Resource, Route
from vmaf_host._plugins import hookspec

if TYPE_CHECKING:
    from argparse import Namespace

API_VERSION = 1
OWNER_SEPARATOR = "__"


class Named(Protocol):
    """A declaration for the command line, of which the start checks only the name."""

    @property
    def name(self) -> str: ...


class HostHooks(Protocol):
    """The specifications. pluggy matches an implementation to one by its names alone."""

    @hookspec
    def vmaf_host_tools(self) -> Iterable[Tool]:
        """The pack's tools."""

    @hookspec
    def vmaf_host_commands(self) -> Iterable[Named]:
        """The pack's `Command`s: subcommands of `vmaf-host`."""

    @hookspec
    def vmaf_host_resources(self) -> Iterable[Resource]:
        """The pack's MCP resources."""

    @hookspec
    def vmaf_host_prompts(self) -> Iterable[Prompt]:
        """The pack's MCP prompts."""

    @hookspec
    def vmaf_host_instructions(self) -> str:
        """A sentence or two that a model reads before it calls anything."""

    @hookspec
    def vmaf_host_routes(self) -> Iterable[Route]:
        """The pack's routes, for a transport to serve beside MCP."""

    @hookspec
    def vmaf_host_transports(self) -> Iterable[Named]:
        """The pack's `Transport`s: choices for `--transport`."""

    @hookspec
    def vmaf_host_client_filter(self, tools: Mapping[str, Tool]) -> ClientFilter | None:
        """What stands between MCP clients and the tools. A StartError stops the start."""

    @hookspec
    def vmaf_host_options(self, options: Namespace) -> None:
        """The flags are parsed and not yet used; fill in or change them."""

    @hookspec
    def vmaf_host_read_roots(self) -> Iterable[str | Path]:
        """More folders that clients may read."""

    @hookspec
    def vmaf_host_running(self, host: object) -> AbstractContextManager[object] | None:
        """What to hold while `vmaf-host` has its `Host`, for a command or a server."""

    @hookspec
    def vmaf_host_checks(self, context: Context) -> Iterable[Check]:
        """Health checks, for `vmaf-host doctor`."""

    @hookspec
    def vmaf_host_start(self, host: object) -> None:
        """A server's `Host` is about to take calls. An exception stops the start."""

    @hookspec
    def vmaf_host_stop(self, host: object) -> None:
        """The server is ending; workers still run."""

    @hookspec
    def vmaf_host_hookspecs(self) -> object:
        """A class or module with the pack's own hooks, each named `<pack>__<hook>`."""
