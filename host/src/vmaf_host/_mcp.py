"""The MCP face of the host. Only serving imports this, because the SDK is slow to load."""

import asyncio
import base64
import logging
import math
import threading
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
import importlib_metadata
import mcp.types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from vmaf_host._context import Tool
from vmaf_host._declarations import APP_TYPE, Call, ClientFilter, Reply
from vmaf_host._documents import instructions, prompt_handlers, resource_handlers
from vmaf_host._envelope import dumps, fitted_error, scrubbed
from vmaf_host._errors import ToolError
from vmaf_host._host import Host
from vmaf_host._packs import Packs

_APPS = "io.modelcontextprotocol/ui"


def build_server(host: Host, packs: Packs) -> Server[Any]:
    # The lanes do the queueing; anyio's default limit would starve the stdio threads.
    threads = anyio.CapacityLimiter(math.inf)
    limit = host.settings.reply_limit
    callable_tools = packs.tools | packs.app_tools
    filters: list[ClientFilter] = packs.call_hook("vmaf_host_client_filter", tools=callable_tools)

    def schema_of(tool: str) -> dict[str, Any]:
        schema = packs.schemas[tool]
        for each in filters:
            schema = each.schema(tool, schema)
        return schema

    async def list_tools(request: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        # Other clients would show an App's tools to the model.
        tools = callable_tools if _has_apps(request) else packs.tools
        return types.ListToolsResult(tools=[_listing(t, schema_of(n)) for n, t in tools.items()])

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        cancel = threading.Event()
        try:
            if params.name not in packs.app_tools:
                host.tool(params.name)  # refuses an internal tool, which `host.call` would run
            call: Call = partial(
                host.call,
                params.name,
                progress=_ProgressRelay(request),
                cancel=cancel,
                reply_limit=limit,
            )
            for each in filters:
                call = _through(each, params.name, call)
            reply = await anyio.to_thread.run_sync(
                call, params.arguments or {}, abandon_on_cancel=True, limiter=threads
            )
        except ToolError as error:
            return _result(Reply(fitted_error(error, limit)), is_error=True)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed in the server", params.name)
            failure = ToolError("internal_error", repr(error), "See the server's stderr.")
            return _result(Reply(fitted_error(failure, limit)), is_error=True)
        finally:
            cancel.set()
        return _result(reply, is_error=False)

    server: Server[Any] = Server(
        "vmaf-host",
        version=importlib_metadata.version("vmaf-host"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        instructions=instructions(packs, host.settings),
        **prompt_handlers(packs),
        **resource_handlers(packs),
    )
    if any(each.app for each in packs.tools.values()):
        server.extensions |= {_APPS: {}}
    return server


def _has_apps(request: ServerRequestContext[Any]) -> bool:
    extensions = getattr(request.session.client_capabilities, "extensions", None) or {}
    return APP_TYPE in str(extensions.get(_APPS))


def _through(client_filter: ClientFilter, tool: str, proceed: Call) -> Call:
    return lambda arguments: client_filter.call(tool, arguments, proceed)


class _ProgressRelay:
    """A relay of progress from a lane's thread to the client, strictly rising as MCP demands."""

    def __init__(self, request: ServerRequestContext[Any]) -> None:
        self._session = request.session
        self._loop = asyncio.get_running_loop()
        self._done = -math.inf

    def __call__(self, done: float, total: float | None, message: str) -> None:
        if done > self._done:
            self._done = done
            sending = self._session.report_progress(done, total, scrubbed(message) or None)
            # A client that has stopped reading must not hold up a cancel.
            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(sending, self._loop).result(timeout=0.5)


def _listing(tool: Tool, schema: dict[str, Any]) -> types.Tool:
    shown = {"resourceUri": tool.app} if tool.app else {}
    ui = {**shown, "visibility": ["app"]} if tool.app_only else shown
    return types.Tool(
        _meta={"ui": ui} if ui else None,
        name=tool.name,
        description=tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            idempotent_hint=tool.idempotent,
            open_world_hint=tool.open_world,
        ),
    )


def _result(reply: Reply, *, is_error: bool) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=dumps(reply.data))]
    content += [
        types.ImageContent(
            type="image", data=base64.b64encode(image.data).decode(), mime_type=image.mime_type
        )
        for image in reply.images
    ]
    return types.CallToolResult(content=content, is_error=is_error)
