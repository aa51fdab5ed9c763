"""Which rows are judged, by VMAFx's split of their keys, and which of them are independent."""

from hashlib import sha256

import attrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_tinyai.evaluation.table import Rows, Table

_SALT = b"vmaf-train-splits-v1:"
_BANDS = {"test": (0, 0.1), "val": (0.1, 0.2), "train": (0.2, 2)}


@attrs.frozen
class SplitRows:
    rows: Rows
    clips: Rows
    """Each row has a clip number, shared by the rows of its source, or else of its key."""


def select(table: Table, split: str, key_column: str | None, sources: str | None) -> SplitRows:
    """Choose a split's rows. `sources` is the header that says which were made from one video."""
    if split == "all" and not (key_column or table.find("key")):
        selection = SplitRows(np.arange(table.size), np.arange(table.size))
    else:
        hint = 'A split needs one: name it in key_column, or pass split: "all".'
        hint = "key_column must name one." if key_column else hint
        selection = _by_key(table, table.require(key_column or "key", hint, "no_key_column"), split)
    if len(selection.rows) < 2:
        raise ToolError(
            "too_few_rows",
            f"The split {split!r} has {len(selection.rows)} of the table's {table.size} rows",
            'A correlation needs at least 2; test and val get a tenth each. Try split: "all".',
        )
    # Whichever makes fewer groups claims less independence.
    candidates = [by_source(table, sources, selection.rows), selection] if sources else [selection]
    return min(candidates, key=lambda each: np.count_nonzero(np.bincount(each.clips)))


def source_column(table: Table, named: str | None) -> str | None:
    """Return the header of the column that says which source each clip was made from, if any."""
    if named:
        return table.require(named, "source_column must name one.")
    return table.find("source", "src", "reference", "content")


def by_source(table: Table, header: str, rows: Rows) -> SplitRows:
    names, places = table.groups(header)
    if "" in names:
        empty = rows[places[rows] == names.index("")]
        if empty.size:
            raise table.gap(header, empty)
    return SplitRows(rows, places[rows])


def _by_key(table: Table, header: str, split: str) -> SplitRows:
    keys, clips = table.categories(header)
    if b"" in keys:
        raise table.gap(header, np.flatnonzero(clips == keys.index(b"")))
    if split == "all":
        return SplitRows(np.arange(table.size), clips)
    digests = b"".join([sha256(_SALT + key).digest() for key in keys])
    place = np.frombuffer(digests, ">u8")[::4] / 2.0**64
    low, high = _BANDS[split]
    rows = np.flatnonzero(((low <= place) & (place < high))[clips])
    return SplitRows(rows, clips[rows])
