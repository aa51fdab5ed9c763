"""The baseline file, which holds no folder of anybody's and changes only when a figure does."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import attrs
import cattrs

from vmaf_host import ToolError
from vmaf_host_qc.delivery.row import Figures, Row
from vmaf_host_qc.delivery.text import read_text
from vmaf_host_qc.delivery.titles import Delivery

_FORMAT, _VERSION = "vmaf-host baseline", 1
_converter = cattrs.Converter()


@attrs.frozen(kw_only=True)
class Entry:
    """One encode of a build."""

    name: str
    master: str | None
    size: tuple[int, int]
    as_played: float | None
    bitrate_kbps: float | None
    figures: Figures

    @classmethod
    def of(cls, name: str, row: Row) -> "Entry | None":
        """Return a row's entry, or None if its file could not be read."""
        if not (row.figures and row.size):
            return None
        return cls(
            name=name,
            master=Path(row.reference).name if row.reference else None,
            size=row.size,
            as_played=None if row.as_played is None else round(row.as_played, 4),
            bitrate_kbps=row.bitrate_kbps,
            figures=row.figures,
        )


def named_rows(rows: Sequence[Row], delivery: Delivery) -> dict[str, Row]:
    """Name each encode's row by its path within the folder that was given, which builds share.

    Rows that would have the same name get as many folders above as tell them apart.
    """
    roots = {str(each.path): each.root for title in delivery.titles for each in title.encodes}
    own = [(row, Path(row.path)) for row in rows if row.path]
    depths = [max(1, len(path.parts) - len(roots.get(str(path), path).parts)) for _, path in own]
    while True:
        names = ["/".join(path.parts[-n:]) for (_, path), n in zip(own, depths, strict=True)]
        counts = Counter(name for name, _ in {*zip(names, (path for _, path in own), strict=True)})
        if max(counts.values(), default=1) == 1:
            break
        depths = [n + (counts[name] > 1) for name, n in zip(names, depths, strict=True)]
    # A pairs file may hold one encode to several masters.
    counts = Counter(names)
    return {
        f"{name} of {Path(row.reference or '').name}" if counts[name] > 1 else name: row
        for name, (row, _) in zip(names, own, strict=True)
    }


def write_baseline(path: Path, rows: Mapping[str, Row]) -> None:
    """Write one line for each named row, so that a diff shows which encodes changed."""
    entries = [each for name, row in rows.items() if (each := Entry.of(name, row))]
    lines = [json.dumps(_converter.unstructure(e)) for e in sorted(entries, key=lambda e: e.name)]
    head = f'{{"format": "{_FORMAT}", "version": {_VERSION}, "rows": [\n'
    path.write_text(head + ",\n".join(lines) + "\n]}\n", "utf-8", newline="\n")


def read_baseline(path: Path) -> list[Entry]:
    hint = "Write it again with save_baseline."
    try:
        text = read_text(path, "invalid_baseline", "UTF-8 text")
        stored = json.loads(text, parse_constant=_finite, parse_float=_finite)
        if stored["format"] != _FORMAT:
            raise ValueError("it is of another format")
        if stored["version"] != _VERSION:
            message = f"{path} has version {stored['version']!r}, and this release knows {_VERSION}"
            raise ToolError("invalid_baseline", message, "Upgrade vmaf-host.")
        entries = _converter.structure(stored["rows"], list[Entry])
    except cattrs.BaseValidationError as error:
        cause = cattrs.transform_error(error, "rows")[0]
        raise ToolError("invalid_baseline", f"{path} is damaged: {cause}", hint) from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = (
            "it lacks the format's keys" if isinstance(error, KeyError | TypeError) else str(error)
        )
        raise ToolError("invalid_baseline", f"{path} is not a baseline: {cause}", hint) from None
    if not entries or len({each.name for each in entries}) < len(entries):
        raise ToolError("invalid_baseline", f"{path} has no rows, or one of them twice", hint)
    return entries


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"it holds {text}")
    return number
