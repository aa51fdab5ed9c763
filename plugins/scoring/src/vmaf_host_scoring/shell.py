"""Replies, for a person at a terminal."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from vmaf_host_scoring.notices import headline, is_inner


def readable(reply: Mapping[str, Any]) -> Iterator[str]:
    summary, alignment = reply["summary"], reply["alignment"]
    yield textwrap.fill(summary["text"], 100)
    rows = []
    if names := headline(summary):
        digits = 2 if abs(summary["mean"]) > 2 else 4
        rows.append(("scores", ", ".join(f"{n} {summary[n]:.{digits}f}" for n in names)))
    means = {name: values["mean"] for name, values in reply.get("pooled_metrics", {}).items()}
    means.pop(summary.get("metric"), None)
    others = {name: mean for name, mean in means.items() if not is_inner(name)}
    others = others if others or names else means
    if others:
        listed = (
            f"{name} {math.inf if mean is None else mean:.4g}" for name, mean in others.items()
        )
        rows.append(("features", ", ".join(listed)))
    if summary["bitrate_kbps"]:
        rows.append(("bitrate", f"{summary['bitrate_kbps']:.0f} kb/s"))
    if reply["model"]:
        rows.append(("model", reply["model"]))
    if note := reply.get("engine_note"):
        rows.append(
            ("engine", note if note.startswith(reply["engine"]) else f"{reply['engine']}. {note}")
        )
    rows.append(("pairing", alignment["note"]))
    rows += [("converted", step) for step in reply["conversions"]]
    if "mismatched_model_warning" in reply:
        rows.append(("note", reply["mismatched_model_warning"]))
    rows += [("warning", f"{each['code']}: {each['message']}") for each in reply["warnings"]]
    if "passed" in reply:
        rows.append(("rules", "passed" if reply["passed"] else "FAILED"))
    origin = ", from the cache" if reply["cached"] else ""
    rows.append(("report", reply["report_id"] + origin))
    for label, text in rows:
        yield textwrap.fill(text, 100, initial_indent=f"  {label:<10}", subsequent_indent=" " * 12)


def listed(reply: Mapping[str, Any]) -> Iterator[str]:
    """Yield the lines that show a reply of list_reports."""
    for report in reply["reports"]:
        when = datetime.fromisoformat(report["created"]).astimezone().strftime("%Y-%m-%d %H:%M")
        against = f" against {report['reference']}" if report["reference"] else ""
        yield f"{report['report_id']}  {when}  {report['distorted']}{against}"
        yield textwrap.fill(
            report["summary"]["text"], 100, initial_indent="  ", subsequent_indent="  "
        )
    if reply["next_offset"]:
        yield f"There are more: --offset {reply['next_offset']}"
    elif not reply["reports"]:
        yield "No stored report fits."
