"""Which videos and tables each file in the home's shared folders was made from."""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SHARED_FOLDERS = ("pictures", "outputs")
_VERSION = 1


class Origins:
    """The records in the home's `origins`, one for each file, named by a digest of its path."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / "origins"

    def covers(self, path: Path) -> bool:
        """Say whether a resolved path is in one of the shared folders."""
        return any(path.is_relative_to(self._home / name) for name in SHARED_FOLDERS)

    def of(self, path: Path) -> list[Path] | None:
        """Return what a file was made from, or None if that is not known."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._record(path).read_bytes())
            if record["version"] == _VERSION:
                return list(map(Path, record["sources"]))
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, so that a file never gets the record of another."""
        import filelock

        self._folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self._folder / "lock"):
            yield

    def note(self, path: Path, sources: Collection[Path] | None, *, is_cached: bool) -> None:
        """Record a file's sources. The record of a cached file goes some time after the file."""
        record = self._record(path)
        record.parent.mkdir(exist_ok=True)
        self._prune(record.parent)
        if sources is None:
            record.unlink(missing_ok=True)
            return
        facts = {"version": _VERSION, "path": self._name(path), "cached": is_cached}
        new = self._folder / "new"
        new.write_text(json.dumps(facts | {"sources": sorted(map(str, sources))}), "ascii")
        new.replace(record)

    def _prune(self, shard: Path) -> None:
        # Other records outlive their files, which reports and jobs may still be about.
        for path in shard.iterdir():
            with suppress(OSError, ValueError, LookupError, TypeError):
                record = json.loads(path.read_bytes())
                if record["cached"] and not (self._home / record["path"]).exists():
                    path.unlink()

    def _name(self, path: Path) -> str:
        return path.relative_to(self._home).as_posix()

    def _record(self, path: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(self._name(path))).hexdigest()
        return self._folder / digest[:2] / f"{digest[2:32]}.json"
