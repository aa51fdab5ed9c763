"""Telling whether the process that runs a job is alive.

It holds a lock that the system drops when it dies. Unlike a lease, that cannot run out under a
server that is merely slow or suspended, so no job runs twice at once.
"""

import re
import secrets
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import filelock

from vmaf_host_controlplane.jobs.ledger import Ledger

_SETTLING_SECONDS = 60


class RunnerLock:
    """A folder with a lock in it, which one process holds for as long as it runs jobs."""

    def __init__(self, folder: Path) -> None:
        self.name = secrets.token_hex(8)
        self.path = folder / "runners" / self.name
        self.path.mkdir(parents=True)
        self._lock = filelock.FileLock(self.path / "lock", thread_local=False)
        self._lock.acquire()
        for other in self.path.parent.iterdir():
            # A new one may be about to be locked.
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _SETTLING_SECONDS:
                    _has_died(other)

    def close(self) -> None:
        self._lock.release()
        shutil.rmtree(self.path, ignore_errors=True)


def requeue_orphans(ledger: Ledger, running: Mapping[str, str], own: str = "") -> None:
    for job_id, runner in running.items():
        if not re.fullmatch(r"\w+", runner or ""):
            ledger.set_aside(job_id)
        elif runner != own and _has_died(ledger.folder / "runners" / runner):
            ledger.give_back(job_id, runner)


def _has_died(path: Path) -> bool:
    try:
        if path.is_dir():
            with filelock.FileLock(path / "lock", blocking=False):
                pass
            shutil.rmtree(path, ignore_errors=True)
    except OSError:
        return False
    return True
