"""The ledger's SQLite file. docs/reference/formats.md describes its versions."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import filelock

from vmaf_host import ToolError

VERSION = 1
_BUSY_SECONDS = 20
_SCHEMA = (
    """CREATE TABLE jobs (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        status TEXT NOT NULL DEFAULT 'PENDING',
        files TEXT NOT NULL,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        runner TEXT,
        node TEXT NOT NULL DEFAULT '',
        attempts INTEGER NOT NULL DEFAULT 0,
        progress REAL DEFAULT 0,
        seconds_left REAL,
        stage TEXT NOT NULL DEFAULT '',
        final_score REAL,
        error TEXT NOT NULL DEFAULT '',
        error_code TEXT NOT NULL DEFAULT '',
        hint TEXT NOT NULL DEFAULT '',
        request TEXT NOT NULL
    )""",
    "CREATE INDEX jobs_by_status ON jobs (status, number)",
    "CREATE TABLE results (id TEXT PRIMARY KEY, data TEXT NOT NULL, images TEXT NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
)
_Inode = tuple[int, int] | None
_log = logging.getLogger(__name__)


class Database:
    """One connection, shared by threads and opened when it is first needed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[_Inode, _Inode] | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._opened != self._files():
                    self._disconnect()
                self._connection = self._connection or self._connect()
                yield self._connection
            except sqlite3.Error as error:
                raise self._explained(error) from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection for one transaction, which is on the disk when the block ends."""
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def exists(self) -> bool:
        with self._lock:
            if self._opened != (files := self._files()):
                self._disconnect()
            return files[0] is not None

    def _files(self) -> tuple[_Inode, _Inode]:
        """Return the inodes of the database and of its log, to tell when either is replaced.

        A connection follows a file that is moved or deleted, and writes where nobody looks.
        """
        return _inode(self.path, least_bytes=1), _inode(Path(f"{self.path}-wal"), least_bytes=0)

    def _disconnect(self) -> None:
        if self._connection:
            _log.warning("The job ledger %s was moved, emptied or deleted", self.path)
            # Its latest changes are in the log, which did not move with it.
            with closing(self._connection), suppress(sqlite3.Error):
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._connection = self._opened = None

    def _connect(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{self.path}.lock"), ExitStack() as unless_ready:
            if not self._files()[0]:
                for suffix in ("-wal", "-shm"):  # those of an earlier ledger
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
            connection = sqlite3.connect(
                self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            unless_ready.callback(connection.close)
            connection.row_factory = sqlite3.Row
            connection.text_factory = partial(bytes.decode, errors="replace")
            connection.execute("PRAGMA synchronous = FULL")
            if self._version(connection) < VERSION:
                connection.execute("PRAGMA journal_mode = WAL")
                with connection:
                    connection.execute("BEGIN IMMEDIATE")
                    if not self._version(connection):
                        for statement in _SCHEMA:
                            connection.execute(statement)
            self._opened = self._files()
            unless_ready.pop_all()
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise ToolError(
                "ledger_too_new",
                f"{self.path} has format version {version}; this release knows {VERSION}",
                "Upgrade vmaf-host-controlplane. The ledger was not changed.",
            )
        return version

    def _explained(self, error: sqlite3.Error) -> ToolError:
        message = f"The job ledger {self.path} cannot be used: {error}"
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return ToolError("disk_full", message, "Check its disk, free some space, call again.")
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return ToolError("busy", message, "Another program holds it; call again.")
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            hint = "Give the server's user access, or set VMAF_HOST_LEDGER_DIR."
            return ToolError("permission_denied", message, hint)
        return ToolError("ledger_damaged", message, "Restore it, or move it aside to start anew.")


def _inode(path: Path, least_bytes: int) -> _Inode:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_size >= least_bytes else None
