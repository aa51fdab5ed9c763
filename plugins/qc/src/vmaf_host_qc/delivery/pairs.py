"""The pairs file: a CSV that says which encode is of which master."""

import csv
import io
import os
import re
from pathlib import Path

from vmaf_host import CsvHeader, ToolError, csv_headers
from vmaf_host_qc.delivery.text import read_text

_HEADERS = {
    "master": r"masters?|ref(erence)?s?|sources?|src|originals?|mezzanine",
    "encode": r"encode[ds]?|distorted|dist?|renditions?|outputs?|path",
}
_HINT = "Give it the header master,encode, and one pair on each line."


def read_pairs(path: Path) -> list[tuple[Path | None, Path | None]]:
    """Read the pairs of a master and an encode, with None for an empty cell.

    Relative paths start at the file's folder.
    """
    lines = io.StringIO(read_text(path, "invalid_table", "CSV"), newline=None).readlines()
    header, columns = _header(path, lines)
    delimiter, width = header.delimiter, len(header.cells)
    pairs = []
    try:
        for line, cells in header.rows(lines):
            if not any(cells) or cells[0].startswith("# "):
                continue
            if any(cells[width:]):
                raise _fault(
                    path,
                    f"has too many cells in line {line}",
                    f"Quote a name that holds {delimiter!r}.",
                )
            names = [(cells + [""] * width)[each] for each in columns]
            if any("\n" in each for each in names) or any(
                each.count(delimiter) and "\n" in each for each in cells
            ):
                raise _fault(path, f"has a quote that is still open in line {line}", "Close it.")
            if any(names) and _columns(cells) != [[each] for each in columns]:
                master, encode = (_path(path.parent, each) if each else None for each in names)
                pairs.append((master, encode))
    except csv.Error as error:
        raise _fault(path, f"cannot be read: {error}", _HINT) from None
    if not pairs:
        raise _fault(path, "lists no pairs", _HINT)
    return list(dict.fromkeys(pairs))


def _header(path: Path, lines: list[str]) -> tuple[CsvHeader, list[int]]:
    """Return the header, and the places of the master's and the encode's columns."""
    for header in csv_headers(lines):
        if all(found := _columns(header.cells)):
            for name, places in zip(_HEADERS, found, strict=True):
                if len(places) > 1:
                    named = " and ".join(header.cells[each] for each in places)
                    raise _fault(path, f"has two columns for the {name}: {named}", "Keep one.")
            return header, [each[0] for each in found]
    raise _fault(path, "has no header that names a master and an encode", _HINT)


def _columns(cells: list[str]) -> list[list[int]]:
    names = [re.sub(r"[\W_]+", "", each.lower()) for each in cells]
    patterns = (f"({each})(file|filename|path|video|encoded)?" for each in _HEADERS.values())
    return [[n for n, name in enumerate(names) if re.fullmatch(each, name)] for each in patterns]


def _path(folder: Path, name: str) -> Path:
    # A spreadsheet's mark for text, and a list that was made on Windows.
    name = re.sub(r"^'(?=[=+\-@])", "", name).replace("\\", os.sep)
    return folder / os.path.expanduser(name)


def _fault(path: Path, problem: str, hint: str) -> ToolError:
    return ToolError("invalid_table", f"{path} {problem}", hint)
