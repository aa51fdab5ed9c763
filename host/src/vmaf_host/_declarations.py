"""The plain values that a pack hands to the host."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol

import attrs

APP_TYPE = "text/html;profile=mcp-app"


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
    """The caller asked for everything, so the reply limit does not apply."""
    failure: str = attrs.field(default="", kw_only=True)
    """Why nothing was achieved, where the data has the details. `vmaf-host call` exits with 3."""
    _inputs: tuple[str, ...] = attrs.field(default=(), repr=False, eq=False, kw_only=True)
    """The host lists the files that the call read here, so that its command replaces none."""


@attrs.frozen(kw_only=True)
class Request:
    """A request for a route, which has passed the transport's checks."""

    id: str
    body: bytes
    query: Mapping[str, str]
    call: Callable[[str, Mapping[str, Any]], Reply]
    """Run a tool. It is cancelled if the client leaves."""


RouteFunction = Callable[[Request], tuple[int, Mapping[str, Any]]]


@attrs.frozen(kw_only=True)
class Route:
    """A path that is served beside MCP, by a transport that has paths."""

    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    run: RouteFunction | str
    """The function or "module:function". It returns a status and a JSON object."""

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
    """Other packs' tools that show this App beside their replies, if they are loaded."""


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


Call = Callable[[Mapping[str, Any]], Reply]


class ClientFilter(Protocol):
    """Changes what MCP clients see of the tools, and their calls."""

    def schema(self, tool: str, schema: dict[str, Any]) -> dict[str, Any]:
        """The schema to list. Leave the given one as it is."""

    def call(self, tool: str, arguments: Mapping[str, Any], proceed: Call) -> Reply:
        """Answer a call; `proceed(arguments)` runs the tool. Either may raise ToolError."""


def function_of(run: object) -> Any:
    """The function itself, or the one that "module:function" names."""
    return pkgutil.resolve_name(run) if isinstance(run, str) else run
