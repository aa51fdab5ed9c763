"""Telling whether the process that runs a job is alive.

It holds a lock that the system drops when it dies. Unlike a lease, that cannot run out under a
server that is merely slow or suspended, so no job runs twice at once. SQLite's locks are portable.
"""

import secrets
import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vmaf_host_controlplane.jobs.ledger import Ledger

_SETTLING_SECONDS = 60


class Presence:
    def __init__(self, ledger: Ledger) -> None:
        self.name = secrets.token_hex(8)
        self.path = ledger.folder / "runners" / self.name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for other in self.path.parent.iterdir():
            # A new file may be about to be locked.
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _SETTLING_SECONDS:
                    _has_died(other)
        self._lock = _locked(self.path)

    def close(self) -> None:
        self._lock.close()
        with suppress(OSError):
            self.path.unlink()


def requeue_orphans(ledger: Ledger, running: Mapping[str, str], own: str = "") -> None:
    others = set(running.values()) - {own}
    dead = {runner for runner in others if _has_died(ledger.folder / "runners" / runner)}
    for job_id, runner in running.items():
        if runner in dead:
            ledger.give_back(job_id, runner)


def _has_died(path: Path) -> bool:
    if not path.parent.exists():  # the ledger was moved without its locks
        return True
    try:
        _locked(path).close()
    except sqlite3.Error:
        return False
    with suppress(OSError):
        path.unlink()
    return True


def _locked(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, 0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
