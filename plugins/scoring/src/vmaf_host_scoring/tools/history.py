"""list_reports."""

import math
import os
import re
from datetime import date, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import ListReports
from vmaf_host_scoring.render.formats import Precision
from vmaf_host_scoring.reports.store import report_index, report_path

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def list_reports(arguments: ListReports, context: Context) -> dict[str, Any]:
    guard, about = context.guard, None
    if arguments.path is not None:
        # Its files may be gone, so it need not exist.
        if not guard.allows(arguments.path):
            guard.input_file(arguments.path)
        whole = guard.access.folder / os.path.expanduser(arguments.path)
        about = Path(os.path.realpath(whole))
    since = _time("since", arguments.since) if arguments.since else -math.inf
    until = _time("until", arguments.until) if arguments.until else math.inf
    allows = cache(guard.allows)
    found = report_index(context).search(
        None if guard.trusted else guard.read_roots,
        about,
        (since, until),
        lambda id, folders: all(map(allows, folders)) and report_path(id, context).exists(),
        slice(arguments.offset, arguments.offset + arguments.limit + 1),
    )
    reports = context.leading(map(Precision().rounded, found[: arguments.limit]))
    following = arguments.offset + len(reports) if len(found) > len(reports) else None
    return {"reports": reports, "count": len(reports), "next_offset": following}


def _time(name: str, given: str) -> float:
    """A day is this machine's, and `until` takes in all of it."""
    text = given.strip().lower()
    if ago := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([mhdw])", text):
        return math.floor(datetime.now().timestamp() - float(ago[1]) * _UNITS[ago[2]])
    if text in _DAYS_AGO:
        text = str(date.today() - timedelta(_DAYS_AGO[text]))
    try:
        is_day = name == "until" and len(text) <= len("2000-01-01")
        return (datetime.fromisoformat(text.upper()) + timedelta(is_day)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ToolError(
            "invalid_arguments",
            f"{name}: {given[:60]!r} is not a time",
            "Write 2026-03-01, 2026-03-01T14:00Z, today, yesterday, or an age such as 36h or 7d.",
        ) from None
