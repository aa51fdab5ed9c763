"""The list of rated videos that extract_features reads."""

from collections import Counter
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_tinyai.arguments import ExtractFeatures
from vmaf_host_tinyai.evaluation.table import Table
from vmaf_host_tinyai.models.model import short_name

Row = dict[str, Any]

_LABELS = ("key", "codec", "preset", "crf")
_GEOMETRY = {"width": int, "height": int, "pixfmt": str, "bitdepth": int, "fps": float}
_OTHER_SPELLINGS = {"pixfmt": "pix_fmt", "bitdepth": "bit_depth"}


def pairs_of(arguments: ExtractFeatures) -> list[Row]:
    """Return the rated pairs, each with key, mos, distorted and the list's other columns."""
    if arguments.pairs_file:
        pairs = _listed(arguments.pairs_file, bool(arguments.no_reference))
    else:
        pairs = [attrs.asdict(e, filter=lambda _, v: v is not None) for e in arguments.pairs]
    # Rows with one key count as one clip, so files of one name get their whole paths.
    stems = Counter(path.stem for path in {Path(pair["distorted"]) for pair in pairs})
    for pair in pairs:
        path = Path(pair["distorted"])
        pair["key"] = pair.get("key") or (path.stem if stems[path.stem] == 1 else str(path))
    return [{"key": each["key"], "mos": each["mos"]} | each for each in pairs]


def raw_geometry(pair: Row, side: str, arguments: ExtractFeatures) -> dict[str, Any]:
    """Return the geometry of a raw video, from its row and from the call's arguments.

    A list's plain `width` is often the encode's, so for a reference the call's comes first.
    """
    cells = {short_name(name): cell for name, cell in pair.items()}
    found = {}
    for name, kind in _GEOMETRY.items():
        of_side = cells.get(f"{side}_{name}")
        of_row = cells.get(name, cells.get(_OTHER_SPELLINGS.get(name, name)))
        of_call = getattr(arguments, name)
        fallbacks = (of_call, of_row) if side == "reference" else (of_row, of_call)
        value = next((each for each in (of_side, *fallbacks) if each not in (None, "")), None)
        if value is None and name != "fps":
            raise ToolError(
                "invalid_arguments",
                f"{pair[side]} is raw, so it needs {name}",
                "Give width, height, pixfmt and bitdepth, as arguments or as columns of the list.",
            )
        try:
            found[name] = value if value is None else _as(kind, value)
            if name == "pixfmt" and found[name] not in ("420", "422", "444"):
                raise ValueError
            if name == "bitdepth" and found[name] not in (8, 10, 12, 16):
                raise ValueError
        except (ValueError, OverflowError):
            hint = (
                "Sizes are whole numbers, pixfmt is 420, 422 or 444, and bitdepth 8, 10, 12 or 16."
            )
            message = f"The {name} of {pair[side]} cannot be {str(value)[:40]!r}"
            raise ToolError("invalid_table", message, hint) from None
    return found


def _as(kind: type, cell: object) -> object:
    number = float(str(cell).replace(",", "."))
    if not 0 < number < 1e5 or (kind is not float and number % 1):
        raise ValueError
    return number if kind is float else kind(int(number))


def _listed(path: Path, no_reference: bool) -> list[Row]:
    table = Table(path, "distorted")
    hint = "It needs reference, distorted and mos; or no_reference, and the last two."
    if not table.size:
        raise ToolError("invalid_table", f"{path} has no rows", "List the pairs in it.")
    used = {"mos": table.require("mos", hint)}
    columns: dict[str, Any] = {"mos": table.numbers(used["mos"], np.arange(table.size)).tolist()}
    for name in filter(table.find, _LABELS):
        used[name] = table.require(name, "")
        columns[name] = table.texts(used[name])
    sides = ["distorted"] if no_reference else ["reference", "distorted"]
    for side in sides:
        used[side] = table.require(side, hint)
        if "" in (names := table.texts(used[side])):
            raise table.gap(side, [row for row, name in enumerate(names) if not name])
        columns[side] = [path.parent / Path(name).expanduser() for name in names]
    for place, header in enumerate(table.headers):
        if header not in used.values() and any(c not in (None, "") for c in table.cells(place)):
            is_free = header and header not in columns
            columns[header if is_free else f"{header or 'column'}_{place + 1}"] = table.cells(place)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
