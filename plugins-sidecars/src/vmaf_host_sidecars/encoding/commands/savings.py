"""The table that `tune` ends a folder with."""

from collections.abc import Iterator, Mapping
from typing import Any

from vmaf_host_media import plural
from vmaf_host_sidecars.encoding.tuning.cost import in_bytes, in_time

_LISTED = 5


def savings(reply: Mapping[str, Any], label: str) -> Iterator[str]:
    """Yield the lines of the table, after those that say what was copied and what is missing."""
    rows, totals = reply["rows"], reply["totals"]
    is_dry = "seconds" in totals
    copied = "to be copied" if is_dry else "copied"
    yield from _other_files(reply, copied)
    width = max(len("total"), *(len(row["source"]) for row in rows))

    def line(name: str, before: int, after: int | None) -> str:
        sizes = f"{name:<{width}}  {in_bytes(before):>9}"
        if after is None or not before:
            return sizes
        return f"{sizes}  {in_bytes(after):>9}  {1 - after / before:>6.0%}"

    yield f"{'file':<{width}}  {'source':>9}  {'encode':>9}  {'saved':>6}  {label:>7}  {'CRF':>6}"
    for row in rows:
        text, score = line(row["source"], row["source_bytes"], row["size_bytes"]), row["score"]
        if score is None:
            status = f"{row['status']}, and {copied} as it is" if row["copied"] else row["status"]
            yield f"{text}  {status}: {row['reason']}"
            continue
        text += f"  {score:>7.{2 if abs(score) > 2 else 4}f}  {row['crf']:>6g}"
        if row["resumed"]:
            text += "  (from an earlier run)"
        elif is_dry:
            text += f"  about {in_time(row['seconds'])}"
        yield text
    if sized := [row for row in rows if row["size_bytes"] is not None]:
        total = line("total", totals["source_bytes"], totals["size_bytes"])
        total += f"  for {len(sized)} of {len(rows)} files"
        if is_dry:
            total += f", in about {in_time(totals['seconds'])}. This is a prediction."
        yield total


def _other_files(reply: Mapping[str, Any], copied: str) -> Iterator[str]:
    if others := reply["copied"]:
        yield f"{plural(len(others), 'other file')} {copied}: {_some_of(others)}"
    if left_out := reply["left_out"]:
        yield f"not in the output, so keep the originals: {_some_of(left_out)}"


def _some_of(names: list[str]) -> str:
    more = ", ..." if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
