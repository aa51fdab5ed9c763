"""The rows as a Markdown table for a pull request, in which no name can act as markup."""

import re
from collections.abc import Sequence
from pathlib import Path

from vmaf_host import Context
from vmaf_host_qc.delivery.row import Row
from vmaf_host_scoring.display import PathShortener

_FENCE = re.compile(r"`+")


def write_markdown(
    path: Path, rows: Sequence[Row], text: str, notes: Sequence[str], context: Context
) -> None:
    """Write the table, with only as much of each path as tells the files apart."""
    short = PathShortener([name for row in rows for name in (row.reference, row.path)], context)
    has_changes = any(row.change for row in rows)
    heads = ["Result", "Encode", "Master", "Score", "Video kb/s"]
    heads += ["Score change", "Size change, with sound"] if has_changes else []
    lines = [
        f"## Delivery check: {'passed' if all(row.passed for row in rows) else 'failed'}",
        "",
        _code(text),
        "",
        f"| {' | '.join(heads)} | Findings |",
        f"|---|---|---|{'---:|' * (len(heads) - 3)}---|",
    ]
    for row in rows:
        cells = ["pass" if row.passed else "**FAIL**"]
        cells += [_code(short(each)) if each else "" for each in (row.path, row.reference)]
        cells += [_score(row.as_played), f"{row.bitrate_kbps:.0f}" if row.bitrate_kbps else ""]
        if row.calibrated:
            cells[-2] += f" ({row.calibrated['metric']} {row.calibrated['mean']:.2f})"
        if has_changes:
            change = row.change or {}
            cells.append(_score(change.get("as_played"), "+", row.as_played))
            cells.append(f"{change['size_percent']:+.1f}%" if change else "")
        causes = [f"**{_code(each.rule or each.code)}**" for each in row.failures]
        causes += [_code(each.rule or each.code) for each in row.warnings]
        cells.append(" ".join(dict.fromkeys(causes)))
        lines.append("| " + " | ".join(each.replace("|", "\\|") for each in cells) + " |")
    for row in rows:
        if found := [*row.failures, *(each for each in row.warnings if each.code == "flashing")]:
            lines += ["", f"### {_code(short(row.path or row.reference or ''))}", ""]
            lines += [f"- {_code(short(f'{each.code}: {each.message}'))}" for each in found]
    for note in notes:
        lines += ["", _code(short(note))]
    path.write_text("\n".join(lines) + "\n", "utf-8", "replace", "\n")


def _score(value: float | None, sign: str = "", like: float | None = None) -> str:
    return "" if value is None else f"{value:{sign}.{2 if abs(like or value) > 2 else 4}f}"


def _code(text: str) -> str:
    """Return text as a code span. Escapes would still leave @names, #numbers and links live."""
    plain = "".join(each if each.isprintable() else " " for each in text)
    fence = "`" * (1 + max(map(len, _FENCE.findall(plain)), default=0))
    padding = " " if "`" in plain else ""
    return f"{fence}{padding}{plain}{padding}{fence}"
