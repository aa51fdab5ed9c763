"""A way to serve clients other than stdio, and what it can ask of the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs

from vmaf_host._host import Host
from vmaf_host._packs import Packs
from vmaf_host._served import Served

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from mcp.server.lowlevel import Server


class Serving:
    """What a transport serves, and the flags that it was started with."""

    def __init__(self, host: Host, options: Namespace, _packs: Packs) -> None:
        self.host = host
        self.options = options
        self.routes = tuple(_packs.routes.values())
        self._packs = _packs
        self._served = Served(_packs, options.tools)

    def mcp_server(self) -> Server[Any]:
        """Return the MCP SDK's server, with the chosen tools, the prompts and the resources."""
        from vmaf_host._mcp import build_server

        return build_server(self.host, self._packs, self._served)


@attrs.frozen(kw_only=True)
class Transport:
    """A choice for `--transport`."""

    name: str
    run: Callable[[Serving], object] | str
    """`run`, a function or "module:function", serves until the end, within `host.services()`."""
    configure: Callable[[ArgumentParser], object] = lambda parser: None
    """`configure` adds the transport's flags to those of `vmaf-host` itself."""
    reserved_paths: tuple[str, ...] = ()
    """The transport answers its reserved paths itself, so no route may have them."""
