"""An index of the stored reports. They are the truth: it can be deleted, and is made again."""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Self

import attrs

from vmaf_host_scoring.notices import UNTRUSTWORTHY

# No write-ahead log, since a cluster's home is on network storage.
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS reports (
    id TEXT PRIMARY KEY, time REAL, reference BLOB, distorted BLOB, folders TEXT, shown TEXT);
CREATE INDEX IF NOT EXISTS by_time ON reports (time, reference, distorted);
CREATE TABLE IF NOT EXISTS seen (only INTEGER PRIMARY KEY, state TEXT);
"""
_ADD = "INSERT OR IGNORE INTO reports VALUES (?, ?, ?, ?, ?, ?)"
_SHOWN = ("metric", "mean", "as_played", "min", "p1", "worst_second", "bitrate_kbps", "text")
_NAME = re.compile(r"[0-9a-f]{16}\.json")
_BATCH = 2000


@attrs.frozen
class IndexEntry:
    """One report's row in the index. Paths are bytes, since a name need not be text."""

    id: str
    time: float
    reference: bytes
    distorted: bytes
    folders: str
    shown: str

    @classmethod
    def of(cls, report_id: str, document: Mapping[str, Any], written: float) -> Self:
        facts, created = document["facts"], document["created"]
        sides = [document["pair"][side]["paths"][0] for side in ("reference", "distorted")]
        codes = list(dict.fromkeys(each["code"] for each in facts["warnings"]))
        summary = {key: facts["summary"][key] for key in _SHOWN if key in facts["summary"]}
        is_doubted = any(code in UNTRUSTWORTHY for code in codes)
        summary["trusted"] = facts["summary"].get("trusted", True) and not is_doubted
        shown = {"report_id": report_id, "distorted": sides[1], "created": created}
        shown["reference"] = None if facts["alignment"]["method"] == "none" else sides[0]
        shown |= {"model": facts["model"], "summary": summary, "warnings": codes}
        # A report states whole seconds, and its file's time orders those of one second.
        time = datetime.fromisoformat(created).timestamp()
        time += min(0.999, max(0.0, written - time) / 10)
        folders = json.dumps(sorted(set(map(os.path.dirname, document["sources"]))))
        reference, distorted = map(os.fsencode, sides)
        return cls(report_id, time, reference, distorted, folders, _sealed(json.dumps(shown)))


class Index:
    """An index that notices, by their folders' times, reports that came or went without it."""

    def __init__(
        self, path: Path, folders: Sequence[Path], read: Callable[[Path], IndexEntry | None]
    ) -> None:
        self._path, self._folders, self._read = path, folders, read

    @contextmanager
    def adding(self, entry: IndexEntry) -> Iterator[None]:
        """Index the report that the block writes. If that fails, the next search catches up."""
        before = self._state()
        yield
        with suppress(sqlite3.Error, OSError), closing(self._open(0.5)) as index, index:
            index.execute(_ADD, attrs.astuple(entry))
            index.execute("UPDATE seen SET state = ? WHERE state = ?", [self._state(), before])

    def search(
        self,
        roots: Sequence[Path] | None,
        about: Path | None,
        times: tuple[float, float],
        wanted: Callable[[str, list[str]], bool],
        part: slice,
    ) -> list[dict[str, Any]]:
        """Return the reports that fit a search, newest first.

        `wanted` has the last word, on a report's id and its files' folders.
        """
        tests, values = ["time >= ? AND time < ?"], list[object](times)
        if about:
            name = os.fsencode(about)
            ranges = [(name, name + b"\0"), *(_after(name + mark) for mark in (b"#", b"@"))]
            ranges.append(_under(about))
            tests.append(f"({_within('reference', ranges)} OR {_within('distorted', ranges)})")
            values += [end for each in ranges * 2 for end in each]
        if roots is not None:
            ranges = list(map(_under, roots))
            for side in ("reference", "distorted"):
                tests.append(_within(side, ranges))
                values += [end for each in ranges for end in each]
        query = (
            f"SELECT id, folders, shown FROM reports WHERE {' AND '.join(tests)} ORDER BY time DESC"
        )

        def found(index: sqlite3.Connection) -> list[dict[str, Any]]:
            with closing(index):
                self._catch_up(index)
                rows = (
                    row
                    for row in index.execute(query, values)
                    if wanted(row[0], json.loads(row[1]))
                )
                return [_opened(row[2]) for row in islice(rows, part.start, part.stop)]

        for _ in range(2):
            try:
                return found(self._open(30))
            except (sqlite3.OperationalError, OSError):
                break  # a home that is full or cannot be written
            except (sqlite3.DatabaseError, ValueError):
                with suppress(OSError):
                    self._path.unlink()
        spare = sqlite3.connect(":memory:")
        spare.executescript(_SCHEMA)
        return found(spare)

    def _open(self, timeout: float) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        index = sqlite3.connect(self._path, timeout)
        try:
            index.executescript(_SCHEMA)
        except BaseException:
            index.close()
            raise
        return index

    def _state(self) -> str:
        return str([each.stat().st_mtime_ns if each.is_dir() else 0 for each in self._folders])

    def _catch_up(self, index: sqlite3.Connection) -> None:
        state = self._state()
        if index.execute("SELECT state FROM seen").fetchone() == (state,):
            return
        known = {f"{each}.json" for (each,) in index.execute("SELECT id FROM reports")}
        stored = {n: each for each in self._folders if each.is_dir() for n in os.listdir(each)}
        new = [name for name in stored.keys() - known if _NAME.fullmatch(name)]
        for first in range(0, len(new), _BATCH):
            entries = [self._read(stored[name] / name) for name in new[first : first + _BATCH]]
            with index:
                index.executemany(_ADD, map(attrs.astuple, filter(None, entries)))
        with index:
            gone = ([name.removesuffix(".json")] for name in known - stored.keys())
            index.executemany("DELETE FROM reports WHERE id = ?", gone)
            index.execute("REPLACE INTO seen VALUES (1, ?)", [state])


def _sealed(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x}{text}"


def _opened(sealed: str) -> Any:
    if _sealed(text := sealed[8:]) != sealed:
        raise ValueError("the index is damaged")
    return json.loads(text)


def _after(start: bytes) -> tuple[bytes, bytes]:
    """Return the range of all the byte strings that begin with `start`."""
    return start, start[:-1] + bytes([start[-1] + 1])


def _under(folder: Path) -> tuple[bytes, bytes]:
    return _after(os.fsencode(os.path.join(folder, "")))


def _within(column: str, ranges: Sequence[object]) -> str:
    return f"({' OR '.join([f'{column} >= ? AND {column} < ?'] * len(ranges))})"
