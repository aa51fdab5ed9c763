"""Answers that were given before. An entry only points at a report, so a hit always has one."""

import hashlib
import os
from contextlib import suppress

from vmaf_host import Cache, Context, ToolError
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.store import parse_report, report_path, save_report

_MOST_BYTES = 560_000  # about 5,000 entries


def find_cached(key: str, context: Context) -> Report | None:
    if not (entry := _cache(context).get(key)):
        return None
    report_id, digest = entry.decode().split()
    try:
        path = report_path(report_id, context)
        text = path.read_bytes()
        if hashlib.sha256(text).hexdigest() != digest:
            return None
        report = parse_report(text, report_id)
    except (OSError, ValueError, ToolError):
        return None
    with suppress(OSError):  # a report that is in use is not the oldest
        os.utime(path)
    return report


def remember(key: str | None, report: Report, context: Context) -> None:
    digest = hashlib.sha256(save_report(report, context).encode()).hexdigest()
    if key:
        _cache(context).put(key, f"{report.id} {digest}".encode())


def _cache(context: Context) -> Cache:
    return Cache(context, "scores", _MOST_BYTES)
