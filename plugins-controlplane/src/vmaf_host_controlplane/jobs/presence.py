"""Telling whether the process that runs a job is alive.

It holds a lock that the system drops when it dies. Unlike a lease, that cannot run out under a
server that is merely slow or suspended, so no job runs twice at once. SQLite's locks are portable.
"""

import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

_SETTLING_SECONDS = 60


class Presence:
    def __init__(self, folder: Path) -> None:
        self.name = secrets.token_hex(8)
        self._folder = folder / "runners"
        self.path = self._folder / self.name
        self._folder.mkdir(parents=True, exist_ok=True)
        for other in self._folder.iterdir():
            # A new file may be about to be locked.
            with suppress(OSError):
                if time.time() - other.stat().st_mtime > _SETTLING_SECONDS:
                    self.has_died(other.name)
        self._lock = _locked(self.path)

    def has_died(self, runner: str) -> bool:
        path = self._folder / runner
        if runner == self.name:
            return False
        try:
            with closing(_locked(path)):
                pass
        except sqlite3.Error:
            return False
        with suppress(OSError):
            path.unlink()
        return True

    def close(self) -> None:
        self._lock.close()
        with suppress(OSError):
            self.path.unlink()


def _locked(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, 0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA journal_mode = OFF")
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
