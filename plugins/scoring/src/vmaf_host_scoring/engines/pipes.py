"""A named pipe that is written from a thread, so that frames never touch the disk."""

import os
import queue
import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


class PipeWriter:
    """The writing end of a named pipe.

    Once the reader has gone, what is sent is discarded; the reader's exit status tells why.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._chunks: queue.Queue[bytes | None] = queue.Queue(maxsize=2)
        if sys.platform == "win32":
            import _winapi

            self.path = rf"\\.\pipe\vmaf-host-{secrets.token_hex(8)}-{name}"
            self._handle = _winapi.CreateNamedPipe(
                self.path, _winapi.PIPE_ACCESS_DUPLEX, 0, 1, 1 << 20, 1 << 20, 0, 0
            )
        else:
            self.path = str(folder / f"{secrets.token_hex(2)}-{name}")
            os.mkfifo(self.path, 0o600)

    def start(self, reader_is_alive: Callable[[], bool]) -> None:
        threading.Thread(target=self._pump, args=(reader_is_alive,), daemon=True).start()

    def send(self, chunk: bytes | None) -> None:
        """Queue some bytes for the pipe, or end the stream with None."""
        self._chunks.put(chunk)

    def _pump(self, reader_is_alive: Callable[[], bool]) -> None:
        chunks = iter(self._chunks.get, None)
        with suppress(OSError), self._connect(reader_is_alive) as pipe:
            for chunk in chunks:
                pipe.write(chunk)
        for _ in chunks:
            pass

    def _connect(self, reader_is_alive: Callable[[], bool]) -> BinaryIO:
        if sys.platform == "win32":
            import _winapi
            import msvcrt

            with suppress(OSError):  # raised if the reader came first
                _winapi.ConnectNamedPipe(self._handle, False)
            return os.fdopen(msvcrt.open_osfhandle(self._handle, os.O_WRONLY), "wb")
        while True:
            try:
                descriptor = os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
            except OSError:
                if not reader_is_alive():
                    raise
                time.sleep(0.002)
            else:
                os.set_blocking(descriptor, True)
                return os.fdopen(descriptor, "wb")
