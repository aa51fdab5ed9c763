"""The hooks that a pack may implement. Each one is a promise, so there are few."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol

import pluggy

if TYPE_CHECKING:
    from vmaf_host._context import Context
    from vmaf_host._declarations import Check, Command, Prompt, Resource, Route, Tool
    from vmaf_host._host import Host

API_VERSION = 1
PROJECT = "vmaf_host"
OWNER_SEPARATOR = "__"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class HostHooks(Protocol):
    @hookspec
    def vmaf_host_tools(self) -> Iterable[Tool]:
        """The pack's tools."""

    @hookspec
    def vmaf_host_commands(self) -> Iterable[Command]:
        """The pack's subcommands of `vmaf-host`."""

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
        """The pack's routes, served beside MCP over HTTP."""

    @hookspec
    def vmaf_host_checks(self, context: Context) -> Iterable[Check]:
        """Health checks, for `vmaf-host doctor`."""

    @hookspec
    def vmaf_host_start(self, host: Host) -> None:
        """A server is about to take calls. An exception stops the start."""

    @hookspec
    def vmaf_host_stop(self, host: Host) -> None:
        """The server is ending; workers still run."""

    @hookspec
    def vmaf_host_hookspecs(self) -> object:
        """A class or module with the pack's own hooks, each named `<pack>__<hook>`."""
