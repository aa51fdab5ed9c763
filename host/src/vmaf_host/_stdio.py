"""Serving MCP over stdin and stdout."""

import io
import os
import re
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, BinaryIO

import anyio
import mcp.types as types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from vmaf_host._host import Host
from vmaf_host._mcp import build_server
from vmaf_host._packs import Packs
from vmaf_host._settings import MAX_REQUEST_BYTES

_WARM_UP_DELAY = 0.05
_EDGE_BYTES = 200
# Clients put the id before the parameters or after them.
_ID = rb'"id"\s*:\s*(?:(-?\d{1,18})|"([\w.:-]{1,100})")'
_ID_AT_START, _ID_AT_END = re.compile(rb"\s*\{[^{]*?" + _ID), re.compile(_ID + rb"[^{}]*\}\s*$")


def serve_stdio(
    host: Host, packs: Packs, stdin: BinaryIO, stdout: BinaryIO, shut_down: Callable[[], None]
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

    server = build_server(host, packs)
    warming = threading.Timer(_WARM_UP_DELAY, host.warm_up)
    warming.start()
    try:
        anyio.run(serve)
    finally:
        warming.cancel()


async def _lines(
    stdin: BinaryIO, refuse: Callable[[types.JSONRPCError], Awaitable[None]]
) -> AsyncIterator[str]:
    """The SDK would hold a line of any length in memory."""
    while line := await anyio.to_thread.run_sync(stdin.readline, MAX_REQUEST_BYTES + 1):
        if len(line) <= MAX_REQUEST_BYTES:
            yield line.decode(errors="replace")
        else:
            await refuse(await anyio.to_thread.run_sync(_skip, line, stdin))


def _skip(start: bytes, stdin: BinaryIO) -> types.JSONRPCError:
    end = start[-_EDGE_BYTES:]
    while not end.endswith(b"\n") and (more := stdin.readline(MAX_REQUEST_BYTES)):
        end = (end + more)[-_EDGE_BYTES:]
    found = _ID_AT_START.match(start[:_EDGE_BYTES]) or _ID_AT_END.search(end)
    request_id = None if not found else int(found[1]) if found[1] else found[2].decode()
    message = f"The request is larger than {MAX_REQUEST_BYTES} bytes; split it"
    error = types.ErrorData(code=types.INVALID_REQUEST, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error)
