"""Where work runs."""

import math
import socket
import threading
from typing import Protocol

from vmaf_host import Host, Progress, Reply
from vmaf_host_controlplane.jobs.job import JobRequest
from vmaf_host_controlplane.settings import ControlPlaneSettings


class JobExecutor(Protocol):
    name: str

    def slots(self) -> int:
        """Return how many jobs the executor should have at once."""

    def reason_to_wait(self, request: JobRequest) -> str:
        """Return why a request cannot start now, or an empty string if it can."""

    def run(
        self, request: JobRequest, progress: Progress, cancel: threading.Event, *, lasting: bool
    ) -> tuple[Reply, str]:
        """Run a request, and return its reply and the node that made it.

        A failure raises ToolError, whose code `cancelled` means try again later.
        """


class LocalExecutor:
    def __init__(self, host: Host) -> None:
        self.name = socket.gethostname()
        self._host = host
        self._slots = min(ControlPlaneSettings().job_slots, host.settings.max_concurrent)

    def slots(self) -> int:
        return self._slots

    def reason_to_wait(self, request: JobRequest) -> str:
        return ""

    def run(
        self, request: JobRequest, progress: Progress, cancel: threading.Event, *, lasting: bool
    ) -> tuple[Reply, str]:
        return run_request(self._host, request, progress, cancel, lasting=lasting), self.name


def run_request(
    host: Host, request: JobRequest, progress: Progress, cancel: threading.Event, *, lasting: bool
) -> Reply:
    """Run a request with no time limit, and with no more access than its submitter had."""
    return host.call(
        request.tool,
        request.arguments,
        progress=progress,
        cancel=cancel,
        timeout=math.inf,
        access=request.access,
        lasting=lasting,
    )
