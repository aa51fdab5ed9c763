"""Calls that go on as jobs when they take longer than a client would wait."""

import math
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import attrs

from vmaf_host import Host, Progress, Reply, ToolError
from vmaf_host_controlplane.jobs import service
from vmaf_host_controlplane.jobs.ledger import ledger_in, new_job_id
from vmaf_host_controlplane.jobs.queue import job_arguments, request_for
from vmaf_host_controlplane.settings import ControlPlaneSettings

_POLL_SECONDS = 0.05
_SHARE_OF_A_REPLY = 0.85
"""A job's result must leave room for what get_job puts around it."""


class LongCalls:
    """A runner that starts each call as a job would start, and records it only if it lasts."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._seconds = ControlPlaneSettings().job_after_seconds
        self._journals = ledger_in(host.settings.home).journals

    def __call__(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        progress: Progress,
        cancel: threading.Event,
        reply_limit: int,
    ) -> Reply:
        host, job_id = self._host, new_job_id()
        deadline = time.monotonic() + self._seconds
        try:
            request, files = request_for(host, tool, job_arguments(host, tool, arguments))
        except ToolError:
            # It cannot be a job. If its arguments are why, the host refuses it in the usual words.
            return host.call(
                tool, arguments, progress=progress, cancel=cancel, reply_limit=reply_limit
            )
        stop, outcome, listeners = threading.Event(), Future[Reply](), [progress]

        def work() -> None:
            try:
                reply = host.call(
                    tool,
                    request.arguments,
                    progress=lambda *news: listeners[-1](*news),
                    cancel=stop,
                    timeout=math.inf,
                    reply_limit=int(reply_limit * _SHARE_OF_A_REPLY),
                    access=attrs.evolve(request.access, journal=self._journals / job_id),
                )
            except Exception as error:
                outcome.set_exception(error)
            else:
                outcome.set_result(reply)

        threading.Thread(target=work, daemon=True).start()
        while not (outcome.done() or cancel.is_set() or time.monotonic() > deadline):
            wait([outcome], _POLL_SECONDS)
        if not (outcome.done() or cancel.is_set()):
            dispatcher = service.dispatcher_of(host)
            try:
                listeners.append(dispatcher.adopt(job_id, request, files, stop, outcome.result))
            except Exception:
                stop.set()
                raise
            return self._how_to_wait(tool, job_id)
        stop.set()
        try:
            return outcome.result()
        finally:
            with suppress(OSError):
                (self._journals / job_id).unlink()

    def _how_to_wait(self, tool: str, job_id: str) -> Reply:
        text = (
            f"{tool} has no result yet. After {self._seconds} s it goes on as a job, so do not "
            "call it again. Call get_job with this job_id and wait: 50 until status is not "
            "RUNNING or PENDING; then read result."
        )
        return Reply({"text": text, "job_id": job_id, "status": "RUNNING", "tool": tool})
