"""What one piece of work has touched and written, over all its attempts."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

_CREATED = "created"


class Journal:
    """A file of JSON lines, which is only ever added to. A kill can cut the last one short."""

    def __init__(self, path: Path) -> None:
        self._path = path
        entries = []
        with suppress(FileNotFoundError):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):
                    entries.append(json.loads(line))
        self.touched = dict.fromkeys(str(entry[0]) for entry in entries)
        """The touched paths are those that the work has asked the guard about."""
        self._written_before = [entry[:3] for entry in entries if len(entry) > 1]
        self._created = {entry[0] for entry in entries if entry[3:] == [_CREATED]}

    def note_touch(self, path: Path) -> None:
        if str(path) not in self.touched:
            self.touched[str(path)] = None
            self._add([str(path)])

    def note_write(self, path: Path, temporary: Path) -> None:
        """Record an output before its temporary file is renamed, which keeps size and time."""
        entry = _entry(path, temporary)
        self._add(entry if os.path.lexists(path) else [*entry, _CREATED])

    def wrote(self, path: Path) -> bool:
        """Say whether an earlier attempt made a file, and nobody has changed it since."""
        try:
            return _entry(path, path) in self._written_before
        except OSError:
            return False

    def withdraw(self) -> None:
        """Remove the files that the work created, unless somebody has changed them since.

        A file that replaced an older one stays, since nothing would be left of either.
        """
        for path in filter(self.wrote, map(Path, self._created)):
            path.unlink(missing_ok=True)

    def _add(self, entry: list[Any]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="ascii") as file:
            file.write(f"\n{json.dumps(entry)}")


def _entry(path: Path, content: Path) -> list[Any]:
    status = os.lstat(content)
    return [str(path), status.st_size, status.st_mtime_ns]
