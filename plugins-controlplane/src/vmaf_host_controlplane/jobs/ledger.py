"""Every job's state. A change of status names the status that it expects, so it happens once."""

import base64
import hashlib
import json
import os
import re
import sqlite3
import time
import uuid
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import attrs
import cattrs

from vmaf_host import Guard, Image, Journal, Reply, ToolError
from vmaf_host_controlplane.jobs.database import Database
from vmaf_host_controlplane.jobs.job import DAMAGED, Job, JobRequest
from vmaf_host_controlplane.settings import ControlPlaneSettings

Visible = Callable[[str], bool]
"""A `Visible` says from a job's `files` column whether the caller may see the job."""

_PAGE = 256
_DIGEST_KEY = "_sha256"
"""A stored result has its digest under this key, unless the first release stored it."""
_ID = re.compile(r"[\w-]+")
_converter = cattrs.Converter()
_converter.register_unstructure_hook(Path, str)


class Ledger:
    """The jobs of one home."""

    def __init__(self, home: Path) -> None:
        elsewhere = ControlPlaneSettings().ledger_folder
        self.folder = Path(elsewhere).expanduser().absolute() if elsewhere else home / "jobs"
        self.journals = home / "jobs/journals"
        """Journals are always in the home, because a cluster's workers write them."""
        self._database = Database(self.folder / "ledger.sqlite3")

    def exists(self) -> bool:
        return self._database.exists()

    def create(self) -> None:
        with self._database.writing():
            pass

    def add(self, request: JobRequest, files: Sequence[str], most_pending: int) -> str:
        job_id = new_job_id()
        with self._database.writing() as db:
            (pending,) = db.execute("SELECT count(*) FROM jobs WHERE status = 'PENDING'").fetchone()
            if pending >= most_pending:
                raise ToolError(
                    "busy",
                    f"{pending} jobs are waiting already",
                    "Submit again when some have run, or raise VMAF_HOST_MAX_QUEUED.",
                )
            _insert(db, job_id, request, files)
        return job_id

    def add_running(
        self, job_id: str, request: JobRequest, files: Sequence[str], runner: str, node: str
    ) -> None:
        """Record work that has started already, so that no other server may take it."""
        with self._database.writing() as db:
            _insert(db, job_id, request, files)
            running = {"status": "RUNNING", "runner": runner, "node": node, "attempts": 1}
            _update(db, job_id, None, running)

    def find(self, job_id: str, visible: Visible) -> Job | None:
        rows = self._rows("SELECT * FROM jobs WHERE id = ?", _text(job_id))
        return _job(rows[0]) if rows and visible(rows[0]["files"]) else None

    def result(self, job_id: str) -> Reply | None:
        """Return a job's stored result, or None if that is missing or damaged."""
        rows = self._rows("SELECT data, images FROM results WHERE id = ?", job_id)
        try:
            ((data, images),) = rows
            pictures = (Image(base64.b64decode(text), kind) for text, kind in json.loads(images))
            result = {**json.loads(data)}
            digest = result.pop(_DIGEST_KEY, None)
            return Reply(result, tuple(pictures)) if digest in (None, _digest(result)) else None
        except (ValueError, TypeError):
            return None

    def newest_first(
        self, statuses: Collection[str], visible: Visible
    ) -> Generator[Job, None, None]:
        wanted = list(set(statuses))
        among = f"AND status IN ({', '.join('?' * len(wanted))})" if wanted else ""
        query = f"SELECT * FROM jobs WHERE number < ? {among} ORDER BY number DESC LIMIT {_PAGE}"
        before = 2**62
        while rows := self._rows(query, before, *wanted):
            yield from (_job(row) for row in rows if visible(row["files"]))
            before = rows[-1]["number"]

    def pending(self, visible: Visible) -> Generator[str, None, None]:
        """Yield the ids of the visible pending jobs, oldest first."""
        query = "SELECT number, id, files FROM jobs WHERE status = 'PENDING' AND number > ?"
        after = 0
        while rows := self._rows(f"{query} ORDER BY number LIMIT ?", after, _PAGE if after else 4):
            yield from (row["id"] for row in rows if visible(row["files"]))
            after = rows[-1]["number"]

    def running(self) -> dict[str, str]:
        """Return the runner of each running job, by the job's id."""
        rows = self._rows("SELECT id, runner FROM jobs WHERE status = 'RUNNING'")
        return {row["id"]: row["runner"] for row in rows}

    def claim(self, job_id: str, runner: str, node: str) -> bool:
        with self._database.writing() as db:
            changes = {"status": "RUNNING", "runner": runner, "node": node, "stage": ""}
            if claimed := _update(db, job_id, None, changes):
                db.execute("UPDATE jobs SET attempts = attempts + 1 WHERE id = ?", [job_id])
            return claimed

    def note(self, job_id: str, runner: str | None, **changes: Any) -> None:
        """Update the columns of a runner's running job or, with no runner, of a pending job."""
        with self._database.writing() as db:
            _update(db, job_id, runner, changes)

    def give_back(self, job_id: str, runner: str) -> None:
        fresh = {"node": "", "stage": "", "progress": 0, "seconds_left": None}
        with self._database.writing() as db:
            self._add_files(db, job_id)
            _update(db, job_id, runner, {"status": "PENDING", "runner": None, **fresh})

    def complete(self, job_id: str, runner: str, reply: Reply, **changes: Any) -> None:
        images = [[base64.b64encode(each.data).decode(), each.mime_type] for each in reply.images]
        changes |= {"status": "COMPLETED", "progress": 1, "seconds_left": 0, "stage": ""}
        with self._database.writing() as db:
            self._add_files(db, job_id)
            if _update(db, job_id, runner, changes):
                row = (
                    job_id,
                    json.dumps({**reply.data, _DIGEST_KEY: _digest(reply.data)}),
                    json.dumps(images),
                )
                db.execute("INSERT INTO results VALUES (?, ?, ?)", row)

    def fail(self, job_id: str, runner: str, error: ToolError) -> None:
        body = error.as_json()
        reason = {"error": body["error"], "error_code": error.code, "hint": body["hint"]}
        with self._database.writing() as db:
            self._add_files(db, job_id)
            _update(db, job_id, runner, {"status": "FAILED", "seconds_left": None, **reason})

    def set_aside(self, job_id: str) -> None:
        """End a job whose row is damaged, so that the queue goes on."""
        with self._database.writing() as db:
            db.execute(
                "UPDATE jobs SET status = 'FAILED', error = ?, error_code = ?, hint = ? "
                "WHERE id = ?",
                [DAMAGED.message, DAMAGED.code, DAMAGED.hint, job_id],
            )

    def forget_journal(self, job_id: str) -> None:
        """Drop the journal of a job that has ended, and if it was cancelled, its new files too."""
        query = "SELECT status FROM jobs WHERE id = ? AND status NOT IN ('PENDING', 'RUNNING')"
        with suppress(OSError, ToolError):
            for (status,) in self._rows(query, job_id):
                if status == "CANCELLED":
                    Journal(self.journals / job_id).withdraw()
                (self.journals / job_id).unlink()

    def cancel(self, job_id: str) -> bool:
        """Cancel a job, and return False if it had ended already."""
        with self._database.writing() as db:
            changed = db.execute(
                "UPDATE jobs SET status = 'CANCELLED', seconds_left = NULL, updated_at = ? "
                "WHERE id = ? AND status IN ('PENDING', 'RUNNING')",
                [time.time(), job_id],
            )
            return changed.rowcount == 1

    def _add_files(self, db: sqlite3.Connection, job_id: str) -> None:
        """Add the files that a job reached through a report or a list to its row.

        They too decide who may see the job.
        """
        row = db.execute("SELECT files FROM jobs WHERE id = ?", [job_id]).fetchone()
        touched = Journal(self.journals / job_id).touched if _ID.fullmatch(job_id) else {}
        if touched and row and (known := _paths(row["files"])) is not None:
            files = json.dumps(list(dict.fromkeys([*known, *touched])))
            db.execute("UPDATE jobs SET files = ? WHERE id = ?", [files, job_id])

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        if not self.exists():
            return []
        with self._database.reading() as db:
            return db.execute(query, values).fetchall()


@cache
def ledger_in(home: Path) -> Ledger:
    return Ledger(home)


def visible_to(guard: Guard) -> Visible:
    """Return the test of whether a guard's caller may see a job.

    Stored paths are resolved already, so their text decides, and a long list stays quick.
    """
    roots = tuple(os.path.join(root, "") for root in guard.access.read_roots)
    home = tuple({os.path.join(root, "") for root in guard.read_roots} - {*roots})

    def is_visible(name: str) -> bool:
        if (name + os.sep).startswith(home):
            return guard.allows(name)  # there, each file has readers of its own
        return (name + os.sep).startswith(roots)

    def visible(files: str) -> bool:
        # A damaged row is shown to all, as it is shown with nothing that it held.
        names = () if guard.trusted else _paths(files) or ()
        return all(map(is_visible, names))

    return visible


def new_job_id() -> str:
    return str(uuid.uuid4())


def _insert(db: sqlite3.Connection, job_id: str, request: JobRequest, files: Sequence[str]) -> None:
    now = time.time()
    row = job_id, json.dumps(files), now, now, json.dumps(_converter.unstructure(request))
    columns = "id, files, created_at, updated_at, request"
    db.execute(f"INSERT INTO jobs ({columns}) VALUES (?, ?, ?, ?, ?)", row)


def _update(
    db: sqlite3.Connection, job_id: str, runner: str | None, changes: dict[str, Any]
) -> bool:
    changes = changes | {"updated_at": time.time()}
    columns = ", ".join(f"{name} = ?" for name in changes)
    values = [_text(each) if isinstance(each, str) else each for each in changes.values()]
    changed = db.execute(
        f"UPDATE jobs SET {columns} WHERE id = ? AND status = ? AND runner IS ?",
        [*values, job_id, "RUNNING" if runner else "PENDING", runner],
    )
    return changed.rowcount == 1


def _digest(result: Mapping[str, Any]) -> str:
    # As it reads back, where every key is text.
    return hashlib.sha256(json.dumps(json.loads(json.dumps(result))).encode()).hexdigest()


def _text(text: str) -> str:
    """Replace the lone surrogates of a file name that is not UTF-8, which SQLite refuses."""
    return text.encode("utf-8", "replace").decode()


def _paths(files: str) -> list[str] | None:
    try:
        names = json.loads(files)
    except (ValueError, TypeError):
        return None
    return names if isinstance(names, list) and all(type(each) is str for each in names) else None


def _job(row: sqlite3.Row) -> Job:
    values = {field.name: row[field.name] for field in attrs.fields(Job)}
    with suppress(ValueError, TypeError, cattrs.BaseValidationError):
        if _paths(row["files"]) is not None:
            return _converter.structure(values | {"request": json.loads(row["request"])}, Job)
    return Job.damaged(str(row["id"]))
