"""The worker process: runs one call at a time, and speaks JSON lines with the server."""

import base64
import gc
import json
import os
import queue
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn

import cattrs

from vmaf_host._context import Context, answer
from vmaf_host._errors import ToolError
from vmaf_host._packs import Packs
from vmaf_host._settings import Access, Settings, named_packs
from vmaf_host._streams import claim_stdin, claim_stdout, log_to_stderr

_HEAVY_NICENESS = 10
_GREETING_SECONDS = 0.005


class _Worker:
    """The loop that answers the server's calls."""

    def __init__(self, requests: BinaryIO, replies: BinaryIO) -> None:
        self._replies = replies
        self._sending = threading.Lock()
        self._calls: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._cores = 1
        self._hello: dict[str, Any] = {}
        self._greeted = threading.Event()
        threading.Thread(target=self._listen, args=(requests,), daemon=True).start()
        # Imports make many objects and no garbage; collecting meanwhile only slows the start.
        gc.disable()
        guessed = None
        if not self._greeted.wait(_GREETING_SECONDS):
            # The host is still starting, and will report any fault of the packs itself.
            with suppress(Exception):
                guessed = Packs(named_packs(), checked=False)
                self._preload(guessed)
        self._greeted.wait()
        self._settings = self._settle(self._hello)
        is_right = guessed and tuple(guessed.loaded) == self._settings.packs
        self._packs = (
            guessed if guessed and is_right else Packs(self._settings.packs, checked=False)
        )
        self._preload(self._packs)
        gc.freeze()
        gc.enable()

    def _settle(self, hello: dict[str, Any]) -> Settings:
        log_to_stderr(hello["log_level"])
        os.environ["TMPDIR"], tempfile.tempdir = hello["scratch"], None
        if not hello["light"] and hasattr(os, "nice"):
            os.nice(_HEAVY_NICENESS)
        return cattrs.structure(hello["settings"], Settings)

    def _preload(self, packs: Packs) -> None:
        for tool in packs.tools.values():
            is_ours = tool.light == self._hello.get("light", False)
            if tool.preload and is_ours and self._calls.empty():
                # The call itself will report a broken import.
                with suppress(Exception):
                    tool.function()

    def serve(self) -> None:
        while True:
            self._send(self._answer(self._calls.get()))

    def _listen(self, requests: BinaryIO) -> None:
        for message in map(json.loads, requests):
            if "settings" in message:
                _die_with_server(message["lifeline"])
                self._hello = message
                self._greeted.set()
            elif "cores" in message:
                self._cores = message["cores"]
            else:
                self._calls.put(message)
        _end_group()

    def _send(self, message: dict[str, Any]) -> None:
        with self._sending:
            self._replies.write(json.dumps(message, default=float).encode() + b"\n")
            self._replies.flush()

    def _answer(self, call: dict[str, Any]) -> dict[str, Any]:
        settings = self._settings
        if call["access"]:
            settings = settings.within(cattrs.structure(call["access"], Access))
        context = Context(
            settings,
            self._packs,
            send=self._send,
            cores=lambda: self._cores,
            reply_limit=call["reply_limit"],
            lasting=call["lasting"],
        )._for_one_call()
        Context._of_process = context
        try:
            reply = answer(context, call["tool"], call["arguments"])
        except ToolError as failure:
            return {"error": [failure.code, failure.message, failure.hint, failure.advice]}
        images = [[base64.b64encode(each.data).decode(), each.mime_type] for each in reply.images]
        files = context.guard._call
        inputs = list(map(str, files.inputs.values())) if files and settings.trusted else []
        return {"data": reply.data, "images": images, "failure": reply.failure, "inputs": inputs}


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
