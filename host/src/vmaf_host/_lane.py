"""A queue of calls in front of a bounded set of warm workers."""

import base64
import queue
import signal
import threading
import time
from collections import deque
from typing import Any

from vmaf_host._cores import usable_cores
from vmaf_host._declarations import Image, Progress, Reply
from vmaf_host._errors import ToolError, busy, cancelled
from vmaf_host._process import WorkerProcess
from vmaf_host._settings import Settings

MAX_WAITING = 256
_LIGHT_WORKERS = 4
_IDLE_WORKERS = 2
_POLL_SECONDS = 0.05


class Lane:
    """The workers of one kind, light or heavy, and the calls that wait for them."""

    def __init__(self, settings: Settings, *, light: bool) -> None:
        self._settings = settings
        self._light = light
        self._width = _LIGHT_WORKERS if light else settings.max_concurrent
        self._cores = usable_cores()
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._idle: list[WorkerProcess] = []
        self._busy: list[WorkerProcess] = []
        self._keep_warm = False
        self._closed = False

    def keep_warm(self) -> None:
        with self._changed:
            self._keep_warm = True
            if not (self._closed or self._idle or self._busy):
                self._idle.append(WorkerProcess(self._settings, light=self._light))

    def run(
        self, call: dict[str, Any], progress: Progress, cancel: threading.Event, timeout: float
    ) -> Reply:
        worker = self._acquire(cancel)
        try:
            worker.send(call)
            answer = _await_answer(worker, call["tool"], progress, cancel, timeout)
        except BaseException as error:
            worker.end()
            if self._closed and isinstance(error, ToolError):  # we ended it ourselves
                raise cancelled() from None
            raise
        finally:
            self._release(worker)
        if "error" in answer:
            raise ToolError(*answer["error"])
        images = (Image(base64.b64decode(data), kind) for data, kind in answer["images"])
        inputs = tuple(answer["inputs"])
        return Reply(answer["data"], tuple(images), failure=answer["failure"], inputs=inputs)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            workers = [*self._idle, *self._busy]
            self._idle = []
        for worker in workers:
            worker.end()

    def _acquire(self, cancel: threading.Event) -> WorkerProcess:
        ticket = object()
        with self._changed:
            if len(self._waiting) >= MAX_WAITING:
                raise busy(MAX_WAITING)
            self._waiting.append(ticket)
            try:
                while not (cancel.is_set() or self._closed):
                    if self._waiting[0] is ticket and len(self._busy) < self._width:
                        self._busy.append(self._live_worker())
                        self._share_cores()
                        return self._busy[-1]
                    self._changed.wait(_POLL_SECONDS)
                raise cancelled()
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()

    def _live_worker(self) -> WorkerProcess:
        while self._idle:
            worker = self._idle.pop()
            if worker.exit_status is None:
                return worker
            worker.end()
        return WorkerProcess(self._settings, light=self._light)

    def _release(self, worker: WorkerProcess) -> None:
        worker.tidy()
        with self._changed:
            self._busy.remove(worker)
            wanted = not self._closed and len(self._idle) < _IDLE_WORKERS + len(self._waiting)
            kept = wanted and worker.exit_status is None
            if kept:
                self._idle.append(worker)
            self._share_cores()
            self._changed.notify_all()
        if not kept:
            worker.end()
            if self._keep_warm:
                self.keep_warm()

    def _share_cores(self) -> None:
        for worker in self._busy:
            worker.send({"cores": -(-self._cores // len(self._busy))})


def _await_answer(
    worker: WorkerProcess, tool: str, progress: Progress, cancel: threading.Event, timeout: float
) -> dict[str, Any]:
    deadline = time.monotonic() + timeout
    while not cancel.is_set():
        if time.monotonic() > deadline:
            raise ToolError(
                "timeout",
                f"{tool} was stopped after {timeout:g} s",
                "Ask for less work, or raise VMAF_MCP_SUBPROCESS_TIMEOUT_S.",
            )
        try:
            message = worker.messages.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            # A forked child can keep the pipe open after the worker has died.
            if worker.exit_status is not None:
                worker.end()
            continue
        if message is None:
            worker.end()
            raise _crashed(tool, worker.exit_status)
        if "progress" not in message:
            return message
        progress(*message["progress"])
    raise cancelled()


def _crashed(tool: str, status: int | None) -> ToolError:
    how = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
    return ToolError(
        "worker_crashed",
        f"The process that ran {tool} ended ({how})",
        "The server is unharmed. If this repeats, the input crashes a library or exhausts memory.",
    )
