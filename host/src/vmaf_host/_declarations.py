"""The plain values that a pack hands to the host."""

import pkgutil
import threading
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol

import attrs

APP_TYPE = "text/html;profile=mcp-app"
"""A resource with this MIME type is an MCP App."""

Progress = Callable[[float, float | None, str], None]
"""A listener hears the work that is done, its total if that is known, and a message."""


@attrs.frozen
class Image:
    """A picture in a reply."""

    data: bytes = attrs.field(repr=False)
    mime_type: str = "image/png"


@attrs.frozen
class Reply:
    """A tool's answer. A plain dict will do where there are no images."""

    data: Mapping[str, Any]
    images: tuple[Image, ...] = ()
    uncapped: bool = False
    """An uncapped reply ignores the reply limit, because the caller asked for everything."""
    failure: str = attrs.field(default="", kw_only=True)
    """A failure says why nothing was achieved, and makes `vmaf-host call` exit with 3.

    The data has the details.
    """
    _inputs: tuple[str, ...] = attrs.field(default=(), repr=False, eq=False, kw_only=True)
    """The host lists the files that the call read here, so that its command replaces none."""


@attrs.frozen(kw_only=True)
class Request:
    """A request for a route, which has passed the transport's checks."""

    id: str
    body: bytes
    query: Mapping[str, str]
    call: Callable[[str, Mapping[str, Any]], Reply]
    """`call` runs a tool, which is cancelled if the client leaves."""


RouteFunction = Callable[[Request], tuple[int, Mapping[str, Any]]]


@attrs.frozen(kw_only=True)
class Route:
    """A path that is served beside MCP, by a transport that has paths."""

    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    run: RouteFunction | str
    """`run` is a function or "module:function", which returns a status and a JSON object."""

    def function(self) -> RouteFunction:
        found: RouteFunction = function_of(self.run)
        return found


@attrs.frozen(kw_only=True)
class Resource:
    """A document that MCP clients can read. `read` runs in the server, when one asks."""

    uri: str
    name: str
    description: str
    read: Callable[[], str]
    mime_type: str = "application/json"
    app_of: tuple[str, ...] = ()
    """`app_of` names other packs' tools that, if loaded, show this App beside their replies."""


@attrs.frozen(kw_only=True)
class Prompt:
    """A workflow that a person can pick in an MCP client."""

    name: str
    description: str
    text: str
    """The text has `$name` for each argument, whose value goes in as quoted text."""
    arguments: Mapping[str, str] = attrs.field(factory=dict)
    """`arguments` maps each argument's name to its description."""
    defaults: Mapping[str, str] = attrs.field(factory=dict)


@attrs.frozen
class Check:
    """One line of `vmaf-host doctor`."""

    name: str
    status: Literal["ok", "warn", "fail"]
    detail: str


Call = Callable[[Mapping[str, Any]], Reply]


class ClientFilter(Protocol):
    """A filter that changes what MCP clients see of the tools, and changes their calls."""

    def schema(self, tool: str, schema: dict[str, Any]) -> dict[str, Any]:
        """Return the schema to list for a tool, leaving the given schema as it is."""

    def call(self, tool: str, arguments: Mapping[str, Any], proceed: Call) -> Reply:
        """Answer a call; `proceed(arguments)` runs the tool. Either may raise ToolError."""


class Runner(Protocol):
    """A function that runs MCP clients' calls, in place of `Host.call`."""

    def __call__(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        progress: Progress,
        cancel: threading.Event,
        reply_limit: int,
    ) -> Reply: ...


def function_of(run: object) -> Any:
    """Return a function as it is, or import the one that "module:function" names."""
    return pkgutil.resolve_name(run) if isinstance(run, str) else run
