"""list_reports, and the pruning that `vmaf-host reports --prune` asks for."""

import math
import os
import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import ListReports
from vmaf_host_scoring.render.formats import Precision
from vmaf_host_scoring.reports import store

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def list_reports(arguments: ListReports, context: Context) -> dict[str, Any]:
    part = slice(arguments.offset, arguments.offset + arguments.limit + 1)
    found = _search(arguments, part, context)
    reports = context.leading(map(Precision().rounded, found[: arguments.limit]))
    following = arguments.offset + len(reports) if len(found) > len(reports) else None
    return {"reports": reports, "count": len(reports), "next_offset": following}


def prune_reports(arguments: ListReports, context: Context) -> dict[str, Any]:
    """Delete the reports that the arguments choose, or with none, the oldest beyond the limit."""
    if not context.guard.trusted:
        message = "Only the command line may delete reports"
        raise ToolError("path_not_allowed", message, "Run vmaf-host reports --prune.")
    chosen = None
    if (arguments.path, arguments.since, arguments.until) != (None, None, None):
        if "" in (arguments.since, arguments.until):
            raise ToolError("invalid_arguments", "The time is empty", "Give a date, or an age.")
        chosen = [each["report_id"] for each in _search(arguments, slice(None), context)]
    return {"deleted": store.prune_reports(chosen, context)}


def _search(arguments: ListReports, part: slice, context: Context) -> list[dict[str, Any]]:
    guard, about = context.guard, None
    if arguments.path is not None:
        # Its files may be gone, so it need not exist.
        if not guard.allows(arguments.path):
            guard.input_file(arguments.path)
        whole = guard.access.folder / os.path.expanduser(arguments.path)
        about = Path(os.path.realpath(whole))
    since = _time("since", arguments.since) if arguments.since else -math.inf
    until = _time("until", arguments.until) if arguments.until else math.inf
    allows, home = cache(guard.allows), os.path.join(context.home.resolve(), "")

    def is_wanted(report_id: str, folders: list[str]) -> bool:
        if not guard.trusted and any(each.startswith(home) for each in folders):
            # In the home's shared folders, each file has readers of its own.
            with suppress(ToolError):
                return bool(store.load_report(report_id, context))
            return False
        return all(map(allows, folders)) and store.report_path(report_id, context).exists()

    roots = None if guard.trusted else guard.read_roots
    return store.report_index(context).search(roots, about, (since, until), is_wanted, part)


def _time(name: str, given: str) -> float:
    """Parse a date, time or age as a timestamp. A day is local, and `until` takes in all of it."""
    text = given.strip().lower()
    if ago := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([mhdw])", text):
        return math.floor(datetime.now().timestamp() - float(ago[1]) * _UNITS[ago[2]])
    if text in _DAYS_AGO:
        text = str(date.today() - timedelta(_DAYS_AGO[text]))
    try:
        is_day = name == "until" and len(text) <= len("2000-01-01")
        return (datetime.fromisoformat(text.upper()) + timedelta(1 if is_day else 0)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ToolError(
            "invalid_arguments",
            f"{name}: {given[:60]!r} is not a time",
            "Write 2026-03-01, 2026-03-01T14:00Z, today, yesterday, or an age such as 36h or 7d.",
        ) from None
