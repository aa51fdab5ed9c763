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
from vmaf_host._declarations import Call, ClientFilter, Image, Reply
from vmaf_host._documents import instructions, prompt_handlers, resource_handlers
from vmaf_host._envelope import dumps, fitted_error, scrubbed
from vmaf_host._errors import ToolError
from vmaf_host._host import Host
from vmaf_host._packs import Packs
from vmaf_host._served import Served

_APPS = "io.modelcontextprotocol/ui"


def build_server(host: Host, packs: Packs, served: Served) -> Server[Any]:
    # The lanes do the queueing; anyio's default limit would starve the stdio threads.
    threads = anyio.CapacityLimiter(math.inf)
    limit = host.settings.reply_limit
    run, *_ = *packs.call_hook("vmaf_host_runner", host=host, chosen=served.names), host.call
    callable_tools = packs.tools | packs.app_tools
    filters: list[ClientFilter] = packs.call_hook("vmaf_host_client_filter", tools=callable_tools)

    def schema_of(tool: str) -> dict[str, Any]:
        schema = served.schema(tool)
        for each in filters:
            schema = each.schema(tool, schema)
        return schema

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = served.tools.values()
        listed = [_listing(t, served.text(t.description), schema_of(t.name)) for t in tools]
        return types.ListToolsResult(tools=listed)

    def result(reply: Reply, *, is_error: bool) -> types.CallToolResult:
        return _result(served.with_hints_in_reach(reply.data), reply.images, is_error=is_error)

    async def call_tool(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        cancel = threading.Event()
        try:
            served.check(params.name)
            call: Call = partial(
                run,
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
            return result(Reply(fitted_error(error, limit)), is_error=True)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed in the server", params.name)
            failure = ToolError("internal_error", repr(error), "See the server's stderr.")
            return result(Reply(fitted_error(failure, limit)), is_error=True)
        finally:
            cancel.set()
        return result(reply, is_error=False)

    server: Server[Any] = Server(
        "vmaf-host",
        version=importlib_metadata.version("vmaf-host"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        instructions=served.text(instructions(packs, host.settings)),
        **prompt_handlers(packs, served),
        **resource_handlers(packs),
    )
    if any(each.app for each in served.tools.values()):
        server.extensions |= {_APPS: {}}
    return server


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


def _listing(tool: Tool, description: str, schema: dict[str, Any]) -> types.Tool:
    shown = {"resourceUri": tool.app} if tool.app else {}
    ui = {**shown, "visibility": ["app"]} if tool.app_only else shown
    return types.Tool(
        _meta={"ui": ui} if ui else None,
        name=tool.name,
        description=description or tool.description,
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.read_only,
            destructive_hint=tool.destructive,
            idempotent_hint=tool.idempotent,
            open_world_hint=tool.open_world,
        ),
    )


def _result(data: Any, images: tuple[Image, ...], *, is_error: bool) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=dumps(data))]
    content += [
        types.ImageContent(
            type="image", data=base64.b64encode(image.data).decode(), mime_type=image.mime_type
        )
        for image in images
    ]
    return types.CallToolResult(content=content, is_error=is_error)
