"""The hooks that a pack may implement. Each one is a promise, so there are few."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from vmaf_host._context import Context, Tool
from vmaf_host._declarations import Check, ClientFilter, Prompt, Resource, Route, Runner
from vmaf_host._plugins import hookspec

if TYPE_CHECKING:
    from argparse import Namespace

API_VERSION = 1
"""A pack's module must set VMAF_HOST_API to this number."""
OWNER_SEPARATOR = "__"


class Named(Protocol):
    """A declaration for the command line, of which the start checks only the name."""

    @property
    def name(self) -> str: ...


class HostHooks(Protocol):
    """The hook specifications. pluggy matches an implementation to one by its names alone."""

    @hookspec
    def vmaf_host_tools(self) -> Iterable[Tool]:
        """Return the pack's tools."""

    @hookspec
    def vmaf_host_commands(self) -> Iterable[Named]:
        """Return the pack's `Command`s, which are subcommands of `vmaf-host`."""

    @hookspec
    def vmaf_host_resources(self) -> Iterable[Resource]:
        """Return the pack's MCP resources."""

    @hookspec
    def vmaf_host_prompts(self) -> Iterable[Prompt]:
        """Return the pack's MCP prompts."""

    @hookspec
    def vmaf_host_instructions(self) -> str:
        """Return a sentence or two that a model reads before it calls anything."""

    @hookspec
    def vmaf_host_routes(self) -> Iterable[Route]:
        """Return the pack's routes, for a transport to serve beside MCP."""

    @hookspec
    def vmaf_host_transports(self) -> Iterable[Named]:
        """Return the pack's `Transport`s, which are choices for `--transport`."""

    @hookspec
    def vmaf_host_client_filter(self, tools: Mapping[str, Tool]) -> ClientFilter | None:
        """Return a filter between MCP clients and the tools. A StartError stops the start."""

    @hookspec(firstresult=True)
    def vmaf_host_runner(self, host: object, chosen: Sequence[str]) -> Runner | None:
        """Return what runs MCP clients' calls, given the names that `--tools` has."""

    @hookspec
    def vmaf_host_options(self, options: Namespace) -> None:
        """Fill in or change the flags, which are parsed and not yet used."""

    @hookspec
    def vmaf_host_read_roots(self) -> Iterable[str | Path]:
        """Return more folders that clients may read."""

    @hookspec
    def vmaf_host_running(self, host: object) -> AbstractContextManager[object] | None:
        """Return a context manager to hold while a command or a server has its `Host`."""

    @hookspec
    def vmaf_host_checks(self, context: Context) -> Iterable[Check]:
        """Return health checks for `vmaf-host doctor`."""

    @hookspec
    def vmaf_host_start(self, host: object) -> None:
        """Start a service before a server's `Host` takes calls. An exception stops the start."""

    @hookspec
    def vmaf_host_stop(self, host: object) -> None:
        """Stop a service as the server ends, while workers still run."""

    @hookspec
    def vmaf_host_hookspecs(self) -> object:
        """Return a class or module with the pack's own hooks, each named `<pack>__<hook>`."""
