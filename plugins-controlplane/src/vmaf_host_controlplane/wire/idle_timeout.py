"""A deadline for each wait on a streaming client."""

import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any


class IdleTimeout:
    """A timer that cancels a call whose client has neither sent nor read for some seconds."""

    def __init__(self, call: Any, seconds: float) -> None:
        self._call, self._seconds = call, seconds
        self._deadline = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def for_writer(self, requests: Iterator[Any]) -> Iterator[Any]:
        self._begin()
        for request in requests:
            self._deadline = math.inf
            yield request
            self._begin()
        self._deadline = math.inf

    def for_reader(self, responses: Generator[Any, None, None]) -> Iterator[Any]:
        with closing(responses):
            for response in responses:
                self._begin()
                yield response
                self._deadline = math.inf

    def close(self) -> None:
        self._closed.set()

    def _begin(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def _watch(self) -> None:
        while not self._closed.wait(0.25):
            if time.monotonic() > self._deadline:
                self._call.cancel()
                return
