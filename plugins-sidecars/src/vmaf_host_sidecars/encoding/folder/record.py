"""A tuned folder's record, which says which files there are ours, and what made them."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import cattrs

from vmaf_host import ToolError, open_regular
from vmaf_host_sidecars.encoding.arguments import USUAL_TARGET, Tune
from vmaf_host_sidecars.encoding.files import sha256_of

RECORD = ".vmaf-host-tune.jsonl"
_VERSION = 2
_converter = cattrs.Converter()


@attrs.frozen(kw_only=True)
class Outcome:
    """The result of tuning one file."""

    source: str
    status: str
    """The status is done, skipped or failed, or in a dry run, predicted.

    A record may also hold started, which proves nothing.
    """
    source_bytes: int
    output: str | None = None
    size_bytes: int | None = None
    score: float | None = None
    crf: float | None = None
    reason: str | None = None
    notes: list[str] = attrs.Factory(list)
    dropped: list[dict[str, str]] = attrs.Factory(list)
    resumed: bool = False
    copied: bool = False
    """The source was copied as it is, to `output`."""
    seconds: float | None = None
    """A dry run predicts that the file takes so many seconds."""

    def __attrs_post_init__(self) -> None:
        facts = self.output, self.size_bytes, self.score, self.crf
        if self.status == "done" and (None in facts or not self.source_bytes):
            raise ValueError("a finished file lacks one of its facts")


@attrs.frozen(kw_only=True)
class RecordEntry:
    """One line of the record."""

    version: int = _VERSION
    stamp: str
    settings: dict[str, Any]
    found: int | None
    """This is the encode's modification time, in nanoseconds."""
    sha256: str | None = None
    outcome: Outcome

    def has_settings(self, settings: Mapping[str, Any]) -> bool:
        """Tell whether the entry was made with some settings, of which none is a default."""
        own = without_defaults(self.settings)
        if self.version == 1:
            # It named x264 where the user named no encoder, and left out what was false or zero.
            settings = {"encoders": "libx264"} | {k: v for k, v in settings.items() if v}
        return own == settings


class Record:
    """The latest entry for each source. A line that cannot be read is passed over, and counted."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / RECORD
        self.entries: dict[str, RecordEntry] = {}
        self.damaged_lines = 0
        self._is_own_file = False
        if self.path.is_dir() and not self.path.is_symlink():
            message = f"{self.path} is a folder, where the record of the run belongs"
            raise ToolError("not_a_file", message, "Remove it, or give -o another folder.")
        lines: list[bytes] = []
        with suppress(ToolError, OSError), open_regular(self.path) as file:
            lines = file.read().removeprefix(b"\xef\xbb\xbf").splitlines()
        for line in filter(bytes.strip, lines):
            if entry := self._parsed(line):
                self.entries[entry.outcome.source] = entry
            else:
                self.damaged_lines += 1

    def add(self, outcome: Outcome, stamp: str, settings: Mapping[str, Any]) -> None:
        encode = self._folder / outcome.output if outcome.output else None
        entry = self.entries[outcome.source] = RecordEntry(
            stamp=stamp,
            settings=dict(settings),
            found=encode.stat().st_mtime_ns if encode else None,
            sha256=sha256_of(encode) if encode else None,
            outcome=outcome,
        )
        if self._is_own_file:
            with open(self.path, "a", encoding="ascii", opener=_not_following) as file:
                file.write(_line(entry))
        else:
            self._write_anew()

    def is_as_written(self, entry: RecordEntry) -> bool:
        """Tell whether the file at an entry's output is provably the encode that it tells of."""
        with suppress(OSError, ToolError):
            if encode := self._of_its_size(entry):
                # A copy of the folder may have lost the times.
                return encode.stat().st_mtime_ns == entry.found or entry.sha256 == sha256_of(encode)
        return False

    def is_finished(self, entry: RecordEntry) -> bool:
        """Tell whether an entry leaves nothing to do.

        One with no digest has only a size to go by.
        """
        if entry.outcome.status != "done":
            return entry.outcome.status == "skipped"
        return self.is_as_written(entry) if entry.sha256 else bool(self._of_its_size(entry))

    def _of_its_size(self, entry: RecordEntry) -> Path | None:
        encode = self._folder / (entry.outcome.output or "")
        is_there = (entry.outcome.status == "done" or entry.outcome.copied) and encode.is_file()
        return encode if is_there and encode.stat().st_size == entry.outcome.size_bytes else None

    def _write_anew(self) -> None:
        """Write the whole record to a new file, and rename that into place.

        A rename replaces a link that has the record's name, where a write would go through it.
        """
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{RECORD}.", dir=self._folder) as scratch:
            new = Path(scratch, RECORD)
            new.write_text("".join(map(_line, self.entries.values())), "ascii")
            new.replace(self.path)
        self._is_own_file = True

    def _parsed(self, line: bytes) -> RecordEntry | None:
        with suppress(ValueError, TypeError, LookupError, RecursionError, ExceptionGroup):
            document = json.loads(line)
            if isinstance(version := document["version"], int) and version > _VERSION:
                message = f"{self.path} was written by a later version"
                raise ToolError(
                    "unsupported_format", message, "Upgrade, or give -o another folder."
                )
            return _converter.structure(document, RecordEntry)
        return None


def without_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that shape an encode, as JSON holds them."""
    defaults = attrs.asdict(Tune(src="", target=USUAL_TARGET))
    given, usual = json.loads(json.dumps([arguments, defaults]))
    given = {key: value for key, value in given.items() if value != usual.get(key)}
    return {key: value for key, value in given.items() if key not in ("overwrite", "dry_run")}


def _line(entry: RecordEntry) -> str:
    # The line break comes first, since the line before may have been cut short.
    return "\n" + json.dumps(attrs.asdict(entry))


def _not_following(name: str, flags: int) -> int:
    return os.open(name, flags | getattr(os, "O_NOFOLLOW", 0), 0o666)
