"""Running work on Dask workers, long work in parts."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import attrs
import distributed

from vmaf_host import Host, Progress, Reply, StartError, ToolError
from vmaf_host_controlplane.jobs.cluster_task import ClusterTask, run_task
from vmaf_host_controlplane.jobs.job import JobRequest
from vmaf_host_controlplane.jobs.runner_lock import RunnerLock

_PARTS_FOR_A_SLOT = 8
_CONNECT_SECONDS = 10
_WORKER_LIST_SECONDS = 1.0
_POLL_SECONDS = 0.02


class Cluster:
    def __init__(self, host: Host, address: str, tls: Sequence[str] | None) -> None:
        self.name = address
        self._tool = host.tool
        self._settings = attrs.evolve(host.settings, max_concurrent=256)
        self._tls = tls
        self._topic = f"vmaf-host-{secrets.token_hex(4)}"
        self._listeners: dict[str, Progress] = {}
        self._worker_list: tuple[float, list[Mapping[str, Any]]] = (-_WORKER_LIST_SECONDS, [])
        self._worker_list_lock = threading.Lock()
        try:
            self._client = self._connect()
        except Exception as error:
            raise StartError([f"no Dask scheduler answers at {address}: {error}"]) from None
        self._marker = RunnerLock(host.settings.home / "jobs")

    def close(self) -> None:
        self._client.close(timeout=2)
        self._marker.close()

    def slots(self, backend: str = "") -> int:
        return sum(
            int(worker["resources"].get(backend, 0) if backend else worker["nthreads"])
            for worker in self._workers()
        )

    def reason_to_wait(self, request: JobRequest) -> str:
        if self._client.status != "running":
            return f"waiting for the Dask scheduler at {self.name}"
        if self.slots(request.backend):
            return ""
        resource = f" with --resources {request.backend}=1" if request.backend else ""
        return f"waiting for a Dask worker{resource}"

    def run(
        self, request: JobRequest, progress: Progress, cancel: threading.Event, *, lasting: bool
    ) -> tuple[Reply, str]:
        nodes: set[str] = set()
        run = partial(self._run_all, request, cancel, lasting, nodes)
        if not (in_parts := self._tool(request.tool).in_parts):
            (reply,) = run(request.tool, [request.arguments], progress)
            return reply, ", ".join(nodes)
        step: dict[str, Any] = {"tool": request.tool, "arguments": request.arguments}
        step["name"] = secrets.token_hex(4)
        step["most_parts"] = _PARTS_FOR_A_SLOT * max(1, self.slots(request.backend))
        while True:
            (reply,) = run(in_parts, [step], progress)
            if "parts" not in reply.data:
                return reply, ", ".join(sorted(nodes))
            run(in_parts, [step | part for part in reply.data["parts"]], progress)
            step |= reply.data["then"]

    def _run_all(
        self,
        request: JobRequest,
        cancel: threading.Event,
        lasting: bool,
        nodes: set[str],
        tool: str,
        calls: list[dict[str, Any]],
        progress: Progress,
    ) -> list[Reply]:
        """Run calls, only as many at once as there are slots, so that each gets a free worker."""
        waiting, replies = list(enumerate(calls)), []
        tally = _CombinedProgress(len(calls))
        running: dict[Any, int] = {}
        try:
            while waiting or running:
                while waiting and len(running) < max(1, self.slots(request.backend)):
                    index, arguments = waiting.pop(0)
                    task = ClusterTask(
                        request=JobRequest(tool=tool, arguments=arguments, access=request.access),
                        settings=self._settings,
                        lasting=lasting,
                        marker=self._marker.path,
                        topic=self._topic,
                    )
                    running[self._submit(task, request.backend, tally.listener(index))] = index
                if cancel.wait(_POLL_SECONDS):
                    raise _interrupted("The work was cancelled")
                for future in [each for each in running if each.done()]:
                    reply, node = _outcome(future)
                    tally.finish(running.pop(future))
                    self._forget(future)
                    replies.append(reply)
                    nodes.add(node)
                tally.report(progress)
        finally:
            for future in running:
                self._forget(future)
        return replies

    def _submit(self, task: ClusterTask, backend: str, listener: Progress) -> Any:
        key = f"vmafhost-{secrets.token_hex(16)}"
        resources = {backend: 1} if backend else None
        try:
            future = self._client.submit(run_task, task, key=key, resources=resources)
        except Exception as error:
            raise _interrupted(f"The Dask scheduler is gone: {error}") from None
        self._listeners[key] = listener
        return future

    def _forget(self, future: Any) -> None:
        """Release a future, so that the scheduler cancels its task if that is unfinished."""
        self._listeners.pop(future.key, None)
        with suppress(Exception):
            future.release()

    def _workers(self) -> list[Mapping[str, Any]]:
        with self._worker_list_lock:
            if time.monotonic() - self._worker_list[0] > _WORKER_LIST_SECONDS:
                workers = []
                try:
                    if self._client.status == "closed":
                        self._client = self._connect()
                    if self._client.status == "running":
                        workers = list(self._client.scheduler_info(-1)["workers"].values())
                except Exception as error:
                    logging.getLogger(__name__).warning("The Dask scheduler is gone: %s", error)
                self._worker_list = time.monotonic(), workers
            return self._worker_list[1]

    def _connect(self) -> Any:
        dask: Any = distributed
        security = None
        if self._tls:
            names = ("tls_ca_file", "tls_client_cert", "tls_client_key")
            files = dict(zip(names, self._tls, strict=True))
            security = dask.Security(require_encryption=True, **files)
        client = dask.Client(
            self.name, timeout=_CONNECT_SECONDS, security=security, set_as_default=False
        )
        client.subscribe_topic(self._topic, self._on_event)
        return client

    def _on_event(self, event: tuple[float, Sequence[Any]]) -> None:
        key, *progress = event[1]
        if listener := self._listeners.get(key):
            listener(*progress)


class _CombinedProgress:
    """The combined progress of parts of equal size. Dask's thread only stores it here."""

    def __init__(self, count: int) -> None:
        self._shares = [0.0] * count
        self._message = ""
        self._reported = 0.0

    def listener(self, index: int) -> Progress:
        def on_progress(done: float, total: float | None, message: str) -> None:
            self._shares[index] = done / total if total else 0
            self._message = message

        return on_progress

    def finish(self, index: int) -> None:
        self._shares[index] = 1

    def report(self, progress: Callable[[float, float, str], None]) -> None:
        done, count = sum(self._shares), len(self._shares)
        if done != self._reported and done < count:
            self._reported = done
            parts = f", in {count} parts" if count > 1 else ""
            progress(done, count, self._message + parts)


def _outcome(future: Any) -> tuple[Reply, str]:
    try:
        reply, node = future.result(timeout=_CONNECT_SECONDS)
    except distributed.KilledWorker:
        raise ToolError(
            "worker_crashed", "The Dask workers died while they ran it", "See their logs."
        ) from None
    except Exception as error:
        if future.status != "error":
            raise _interrupted(f"Dask lost the work: {error}") from None
        raise ToolError(
            "cluster_failed",
            f"Dask could not run it: {type(error).__name__}: {error}",
            "Install the same vmaf-host, with the cluster extra, on the scheduler and the workers.",
        ) from None
    if isinstance(reply, ToolError):
        raise reply
    return reply, node


def _interrupted(message: str) -> ToolError:
    return ToolError("cancelled", message, "Call again.")
