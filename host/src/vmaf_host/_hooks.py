"""The hooks that a pack may implement. Each one is a promise, so there are few."""

from collections.abc import Iterable
from typing import Protocol

import pluggy

from vmaf_host._context import Context, Tool
from vmaf_host._declarations import Check, Prompt, Resource, Route

API_VERSION = 1
PROJECT = "vmaf_host"
OWNER_SEPARATOR = "__"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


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
        """The pack's routes, served beside MCP over HTTP."""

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
