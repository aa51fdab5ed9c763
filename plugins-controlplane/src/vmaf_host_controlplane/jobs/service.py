"""The dispatchers that run in this process."""

from pathlib import Path

from vmaf_host import Host
from vmaf_host_controlplane.jobs.dispatcher import Dispatcher
from vmaf_host_controlplane.jobs.executor import JobExecutor, LocalExecutor

_running: dict[Host, Dispatcher] = {}


def start(host: Host, executor: JobExecutor | None = None, only: set[str] | None = None) -> None:
    _running[host] = Dispatcher(host, executor or LocalExecutor(host), only)


def stop(host: Host, grace: float = 0) -> None:
    if dispatcher := _running.pop(host, None):
        dispatcher.stop(grace)


def dispatcher_of(host: Host) -> Dispatcher:
    return _running[host]


def is_running(home: Path) -> bool:
    return any(host.settings.home == home for host in list(_running))


def wake(home: Path, *, if_idle: bool = False) -> None:
    for host, dispatcher in list(_running.items()):
        if host.settings.home == home and not (if_idle and dispatcher.is_full):
            dispatcher.wake()
