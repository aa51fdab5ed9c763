"""What a pack hands to the host."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import attrs

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from vmaf_host._context import Context
    from vmaf_host._terminal import Terminal


@attrs.frozen
class Image:
    data: bytes = attrs.field(repr=False)
    mime_type: str = "image/png"


@attrs.frozen
class Reply:
    """A tool's answer. A plain dict will do where there are no images."""

    data: Mapping[str, Any]
    images: tuple[Image, ...] = ()
    uncapped: bool = False
    """The caller asked for everything, so the reply limit does not apply."""


ToolFunction = Callable[[Any, "Context"], Reply | Mapping[str, Any]]


@attrs.frozen(kw_only=True)
class Tool:
    name: str
    description: str
    arguments: type
    """A frozen attrs class; the schema and every check come from it."""
    run: ToolFunction | str
    """The function, or "module:function" to keep heavy imports out of the start."""
    light: bool = False
    """Answers at once, so it runs in a lane that never waits behind long work."""
    inline: bool = False
    """Only waits or keeps books, so it runs in a thread of the server, with no time limit."""
    internal: bool = False
    """Only packs can call it."""
    preload: bool = False
    """Import `run` while a new worker is idle, to make the first call quick."""
    bulky: Mapping[str, str] = attrs.field(factory=dict)
    """Keys that may be left out of an oversize reply, each with how to get it instead."""
    cures: Mapping[str, str] = attrs.field(factory=dict)
    """Error codes of other tools that this one cures, each with advice to add to their hint."""
    read_only: bool = True
    destructive: bool = False
    idempotent: bool = True
    open_world: bool = False

    def function(self) -> ToolFunction:
        found: ToolFunction = _function(self.run)
        return found


@attrs.frozen(kw_only=True)
class Command:
    """A subcommand of `vmaf-host`. `run` returns the exit status."""

    name: str
    help: str
    run: Callable[[Namespace, Terminal], int]
    configure: Callable[[ArgumentParser], object] = lambda parser: None
    guarded: bool = False
    """It serves other people, so the allowlist and the time-out apply."""


@attrs.frozen(kw_only=True)
class Request:
    """An HTTP request that has passed the host's checks."""

    id: str
    body: bytes
    query: Mapping[str, str]
    call: Callable[[str, Mapping[str, Any]], Reply]
    """Run a tool. It is cancelled if the client leaves."""


RouteFunction = Callable[[Request], tuple[int, Mapping[str, Any]]]


@attrs.frozen(kw_only=True)
class Route:
    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    run: RouteFunction | str
    """The function or "module:function". It returns a status and a JSON object."""

    def function(self) -> RouteFunction:
        found: RouteFunction = _function(self.run)
        return found


@attrs.frozen(kw_only=True)
class Resource:
    """A document that MCP clients can read. `read` runs in the server, when one asks."""

    uri: str
    name: str
    description: str
    read: Callable[[], str]
    mime_type: str = "application/json"


@attrs.frozen(kw_only=True)
class Prompt:
    """A workflow that a person can pick in an MCP client."""

    name: str
    description: str
    text: str
    """With `$name` for each argument, whose value goes in as quoted text."""
    arguments: Mapping[str, str] = attrs.field(factory=dict)
    """Each one's description."""
    defaults: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen
class Check:
    """One line of `vmaf-host doctor`."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str


def _function(run: object) -> Any:
    return pkgutil.resolve_name(run) if isinstance(run, str) else run
