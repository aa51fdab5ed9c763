"""What runs on a Dask worker: one call, through a host of that worker's own."""

import os
import threading
import time
from functools import cache
from pathlib import Path
from typing import Any

import attrs
from distributed import get_worker

from vmaf_host import Host, Reply, Settings, StartError, ToolError
from vmaf_host_controlplane.jobs.executor import run_request
from vmaf_host_controlplane.jobs.job import JobRequest

_POLL_SECONDS = 0.2
_starting = threading.Lock()


@attrs.frozen(kw_only=True)
class ClusterTask:
    request: JobRequest
    settings: Settings
    lasting: bool
    marker: Path
    """The marker is a path in the controller's home, which the worker must see too."""
    topic: str


def run_task(task: ClusterTask) -> tuple[Reply | ToolError, str]:
    """Run a task, and return its reply or its error, with the worker's name.

    An error is not raised, since Dask would log that as its own failure.
    """
    worker: Any = get_worker()
    key = worker.get_current_task()
    cancel, done = threading.Event(), threading.Event()
    reported = 0.0

    def watch() -> None:
        # Dask cannot stop a thread. It marks the task, also when its controller has died.
        while not done.wait(_POLL_SECONDS):
            state = worker.state.tasks.get(key)
            if state is None or state.state == "cancelled" or worker.status.name == "closing":
                cancel.set()

    def progress(amount: float, total: float | None, message: str) -> None:
        nonlocal reported
        if time.monotonic() - reported > 2 * _POLL_SECONDS:
            reported = time.monotonic()
            worker.log_event(task.topic, [key, amount, total, message])

    threading.Thread(target=watch, daemon=True).start()
    try:
        if not task.marker.exists():
            raise ToolError(
                "home_not_shared",
                f"The Dask worker {worker.name} cannot see {task.settings.home}",
                "Put the controller's VMAF_HOST_HOME where every worker has it at that path.",
            )
        with _starting:
            host = _host(task.settings)
        reply = run_request(host, task.request, progress, cancel, lasting=task.lasting)
        return reply, str(worker.name)
    except StartError as error:
        hint = "Install the same packs on every worker."
        return ToolError("pack_missing", f"On {worker.name}: {error}", hint), str(worker.name)
    except ToolError as error:
        return error, str(worker.name)
    finally:
        done.set()


@cache
def _host(settings: Settings) -> Host:
    # Dask's nanny sets this for its own process; it makes every frame a fresh mapping.
    os.environ.pop("MALLOC_TRIM_THRESHOLD_", None)
    return Host(settings)
