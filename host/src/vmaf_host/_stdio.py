"""Serving MCP over stdin and stdout."""

import io
import json
import os
import re
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, BinaryIO

import anyio
import mcp.types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from vmaf_host._host import Host
from vmaf_host._settings import MAX_REQUEST_BYTES

_WARM_UP_DELAY = 0.05
_EDGE_BYTES = 200
# Clients put the id before the parameters or after them.
_ID = rb'"id"\s*:\s*(?:(-?\d{1,18})|"([\w.:-]{1,100})")'
_ID_AT_START, _ID_AT_END = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^{}]*\}\s*$")


def serve_stdio(
    host: Host,
    server: Server[Any],
    stdin: BinaryIO,
    stdout: BinaryIO,
    shut_down: Callable[[], None],
) -> None:
    def on_signal(number: int, _: object) -> None:
        # The SDK's stdin thread cannot be interrupted, so an orderly return would hang.
        def end() -> None:
            shut_down()
            os._exit(128 + number)

        threading.Thread(target=end).start()

    async def serve() -> None:
        async def refuse(error: types.JSONRPCError) -> None:
            await outbox.send(SessionMessage(error))

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, on_signal)
        reader: Any = _lines(stdin, refuse)
        writer = io.TextIOWrapper(stdout, encoding="utf-8", newline="\n")
        async with stdio_server(reader, anyio.wrap_file(writer)) as (inbox, outbox):
            await server.run(inbox, outbox, server.create_initialization_options())

    warming = threading.Timer(_WARM_UP_DELAY, host.warm_up)
    warming.start()
    try:
        anyio.run(serve)
    finally:
        warming.cancel()


async def _lines(
    stdin: BinaryIO, refuse: Callable[[types.JSONRPCError], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yield stdin's lines, refusing the malformed and the oversize.

    The SDK would hold a line of any length in memory.
    """
    while line := await anyio.to_thread.run_sync(stdin.readline, MAX_REQUEST_BYTES + 1):
        if len(line) > MAX_REQUEST_BYTES:
            await refuse(await anyio.to_thread.run_sync(_skip, line, stdin))
        elif text := line.decode(errors="replace").strip():
            if fault := _fault_of(text):
                await refuse(fault)
            else:
                yield text


def _fault_of(line: str) -> types.JSONRPCError | None:
    """Return the error for a malformed line, unless the SDK will answer it.

    The SDK answers only those malformed lines that hold a request's id.
    """
    try:
        types.jsonrpc_message_adapter.validate_json(line, by_name=False)
        return None
    except ValueError:
        pass
    try:
        sent = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, types.PARSE_ERROR, "The line is not JSON; send one message a line")
    fields = sent if isinstance(sent, dict) else {}
    if "method" not in fields and fields.keys() & {"result", "error"}:
        return None  # a reply to a reply could go on for ever
    request_id = fields.get("id") if type(fields.get("id")) in (int, str) else None
    if request_id is not None and "method" in fields:
        return None
    message = 'The line is not one JSON-RPC message, with "jsonrpc": "2.0" and a "method"'
    return _error(request_id, types.INVALID_REQUEST, message)


def _error(request_id: int | str | None, code: int, message: str) -> types.JSONRPCError:
    error = types.ErrorData(code=code, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)


def _skip(start: bytes, stdin: BinaryIO) -> types.JSONRPCError:
    end = start[-_EDGE_BYTES:]
    while not end.endswith(b"\n") and (more := stdin.readline(MAX_REQUEST_BYTES)):
        end = (end + more)[-_EDGE_BYTES:]
    found = _ID_AT_START.match(start[:_EDGE_BYTES]) or _ID_AT_END.search(end)
    request_id: int | str | None = None
    if found:
        request_id = int(found[1]) if found[1] else found[2].decode()
    message = f"The request is larger than {MAX_REQUEST_BYTES} bytes; split it"
    return _error(request_id, types.INVALID_REQUEST, message)
