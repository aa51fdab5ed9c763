"""The server's handle on one worker process."""

import json
import logging
import os
import queue
import secrets
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import attrs

from vmaf_host._leftovers import remove, remove_leftovers, temporary_path
from vmaf_host._settings import Settings
from vmaf_host._windows import enclose
from vmaf_host_start import spawn_worker

_SCRATCH_PREFIX = "vmaf-host-scratch-"


class WorkerProcess:
    """A worker's process group, its pipes and its temporary folder."""

    def __init__(self, settings: Settings, *, light: bool) -> None:
        self.messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        """The queue gets the worker's messages, and then None when the worker has gone."""
        self._home = settings.home
        self._sending = threading.Lock()
        self._ending = threading.Lock()
        self._ended = False
        self._cleanup = ExitStack()
        self._scratch = Path(
            tempfile.gettempdir(), _SCRATCH_PREFIX + secrets.token_hex(8)
        ).resolve()
        self._cleanup.enter_context(temporary_path(self._home, self._scratch)).mkdir(0o700)
        self._process, self._lifeline, their_end = spawn_worker()
        self._group = ExitStack()
        enclose(self._process.pid, self._group)
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(
            {
                "settings": attrs.asdict(settings),
                "light": light,
                "lifeline": their_end,
                "scratch": self._scratch,
                "log_level": logging.getLogger().level,
            }
        )

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    def send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        line = json.dumps(message, default=os.fspath).encode() + b"\n"
        # A dead worker is reported through `messages`.
        with self._sending, suppress(OSError, ValueError):
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def tidy(self) -> None:
        """Remove what the last call left behind."""
        with suppress(OSError):
            for path in list(self._scratch.iterdir()):
                remove(path)

    def end(self) -> None:
        """Kill the worker and every process that it started."""
        with self._ending:
            if self._ended:
                return
            self._ended = True
            self._group.close()
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()  # in case that failed
            self._process.wait()
            os.close(self._lifeline)
            assert self._process.stdin is not None
            with self._sending, suppress(OSError):
                self._process.stdin.close()
            self._cleanup.close()
            remove_leftovers(self._home)

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines, suppress(ValueError):
            for message in map(json.loads, lines):
                self.messages.put(message)
        self.messages.put(None)
