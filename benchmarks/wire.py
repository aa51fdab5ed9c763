"""A bare MCP client, so that every server is timed with the same small overhead."""

import itertools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

COMMAND = str(Path(sys.executable).with_name("vmaf-host"))


class PeakMemory:
    """The most that a process and its descendants held at once, during the block."""

    def __init__(self, pid: int) -> None:
        self.megabytes = 0.0
        self._root = psutil.Process(pid)
        self._over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def _watch(self) -> None:
        while not self._over.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                family = [self._root, *self._root.children(recursive=True)]
                held = sum(each.memory_info().rss for each in family)
                self.megabytes = max(self.megabytes, held / 1e6)


class Connection:
    def __init__(self, argv: list[str], **variables: object) -> None:
        self.process = subprocess.Popen(
            argv,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        threading.Thread(target=self._listen, daemon=True).start()
        client = {"name": "benchmark", "version": "1"}
        self.request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        ).result(60)
        self._send({"method": "notifications/initialized"})

    def request(self, method: str, **params: object) -> Future[Any]:
        number = next(self._numbers)
        future = self._waiting[number] = Future()
        self._send({"id": number, "method": method, "params": params})
        return future

    def call(self, tool: str, **arguments: object) -> Any:
        result = self.request("tools/call", name=tool, arguments=arguments).result(3600)
        if result.get("isError"):
            raise RuntimeError(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.wait()

    def _send(self, message: dict[str, object]) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, default=str)
        with self._sending:
            print(line, file=self.process.stdin, flush=True)

    def _listen(self) -> None:
        for message in map(json.loads, self.process.stdout or ()):
            if future := self._waiting.pop(message.get("id"), None):
                future.set_result(message["result"])
