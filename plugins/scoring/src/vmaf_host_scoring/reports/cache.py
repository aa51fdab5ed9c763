"""Answers that were given before. An entry only points at a report, so a hit always has one."""

import hashlib
import os
from contextlib import suppress

from vmaf_host import Context, ToolError, trim_folder
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.store import parse_report, report_path, save_report

_FOLDER = "cache/scores"
_MAX_BYTES = 400_000  # about 5,000 entries


def find_cached(key: str, context: Context) -> Report | None:
    entry = context.home / _FOLDER / key
    try:
        report_id, digest = entry.read_text(encoding="ascii").split()
        path = report_path(report_id, context)
        text = path.read_bytes()
        if _digest(key, text) != digest:
            return None
        report = parse_report(text, report_id)
    except (OSError, ValueError, ToolError):
        return None
    # What is in use is not the oldest.
    with suppress(OSError):
        os.utime(path)
        os.utime(entry)
    return report


def remember(key: str | None, report: Report, context: Context) -> None:
    text = save_report(report, context)
    if key:
        with context.store(_FOLDER, key) as temporary:
            size = temporary.write_text(f"{report.id} {_digest(key, text.encode())}")
        trim_folder(context.home / _FOLDER, _MAX_BYTES, added=size)


def _digest(key: str, text: bytes) -> str:
    return hashlib.sha256(key.encode() + text).hexdigest()
