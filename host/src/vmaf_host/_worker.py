"""The worker process: runs one call at a time, and speaks JSON lines with the server."""

import base64
import json
import logging
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn

import cattrs

from vmaf_host._context import Context, run_tool
from vmaf_host._envelope import fitted
from vmaf_host._errors import ToolError, from_os_error
from vmaf_host._packs import Packs
from vmaf_host._settings import Settings
from vmaf_host._streams import claim_stdin, claim_stdout, log_to_stderr

_HEAVY_NICENESS = 5


class _Worker:
    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._replies = replies
        self._sending = threading.Lock()
        self._calls: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._cores = 1
        hello = json.loads(requests.readline() or _end_group())
        log_to_stderr(hello["log_level"])
        _die_with_server(hello["lifeline"])
        if not hello["light"] and hasattr(os, "nice"):
            os.nice(_HEAVY_NICENESS)
        threading.Thread(target=self._listen, args=(requests,), daemon=True).start()
        self._settings = cattrs.structure(hello["settings"], Settings)
        self._packs = Packs(self._settings.packs)
        for tool in self._packs.tools.values():
            if tool.preload and tool.light == hello["light"] and self._calls.empty():
                # The call itself will report a broken import.
                with suppress(Exception):
                    tool.function()

    def serve(self) -> None:
        while True:
            call = self._calls.get()
            self._send(self._answer(call["tool"], call["arguments"], call["reply_limit"]))

    def _listen(self, requests: BinaryIO) -> None:
        for message in map(json.loads, requests):
            if "cores" in message:
                self._cores = message["cores"]
            else:
                self._calls.put(message)
        _end_group()

    def _send(self, message: dict[str, Any]) -> None:
        with self._sending:
            self._replies.write(json.dumps(message, default=float).encode() + b"\n")
            self._replies.flush()

    def _answer(self, name: str, arguments: dict[str, Any], limit: int) -> dict[str, Any]:
        context = Context(self._settings, self._packs, send=self._send, cores=lambda: self._cores)
        try:
            reply = run_tool(context, name, arguments)
            reply = fitted(reply, self._packs.tool(name).bulky, limit, context.home)
        except (Exception, SystemExit) as error:
            failure = _as_tool_error(name, error)
            return {"error": [failure.code, failure.message, failure.hint]}
        images = [[base64.b64encode(each.data).decode(), each.mime_type] for each in reply.images]
        return {"data": reply.data, "images": images}


def _as_tool_error(tool: str, error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    if isinstance(error, MemoryError):
        return ToolError("out_of_memory", f"{tool} ran out of memory", "Try a smaller input.")
    logging.getLogger("vmaf_host").error("%s failed", tool, exc_info=error)
    return ToolError(
        "internal_error",
        f"{tool} failed: {type(error).__name__}: {error}",
        "This is a fault in the tool's pack; the server's stderr has the details.",
    )


def _die_with_server(lifeline: int | None) -> None:
    """Have Linux kill the group when the server's end closes, even if C code holds the GIL."""
    if sys.platform == "linux" and lifeline is not None:
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _end_group() -> NoReturn:
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


if __name__ == "__main__":
    _Worker(claim_stdin(), claim_stdout()).serve()
