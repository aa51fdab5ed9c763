"""The get_report tool."""

import bisect
import csv
import io
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, Image, Reply, ToolError, open_regular
from vmaf_host_scoring.arguments import GetReport
from vmaf_host_scoring.metrics.registry import no_such_column
from vmaf_host_scoring.render.formats import Precision, frame_entries
from vmaf_host_scoring.render.page import html_page
from vmaf_host_scoring.render.plot import MOST_PLOTS, plot_over_time
from vmaf_host_scoring.reports.report import Report, finite
from vmaf_host_scoring.reports.store import load_report
from vmaf_host_scoring.reports.summary import worst_seconds

_PAGE_CHARACTERS = 16_000


def get_report(arguments: GetReport, context: Context) -> Reply:
    report = load_report(arguments.report_id, context)
    named = [name for name in arguments.metrics if name != "all"]
    report = report.by(_deciding_metric(report, named, arguments))
    if "all" in arguments.metrics or not (named or report.key):
        named = list(report.played)
    names = named or [str(report.key)]
    rows = _rows_in_range(report, arguments.start, arguments.end)
    data: dict[str, Any] = {"report_id": report.id}
    images: tuple[Image, ...] = ()
    if report.estimate:
        data["estimate"] = attrs.asdict(report.estimate)
    if arguments.export or arguments.output:
        data["output"] = _export(report, rows, arguments, context)
    if arguments.start is not None or arguments.end is not None:
        data["range"] = _range_summary(report, rows)
    if arguments.view == "frames":
        data |= _page(report, rows, names, arguments)
    elif arguments.view == "worst":
        data |= {"metric": report.key, "worst": _worst(report, rows, named, arguments.n)}
    elif arguments.view == "plot":
        names.sort(key=lambda name: name != report.key)
        data |= {"summary": report.summary.as_json(), "plotted": names[:MOST_PLOTS]}
        if len(names) > MOST_PLOTS:
            data["not_plotted"] = names[MOST_PLOTS:]
        images = tuple(Image(plot_over_time(report, rows, name)) for name in data["plotted"])
    elif "output" not in data:
        data |= _overview(report)
    return Reply(Precision().rounded(data), images)


def _deciding_metric(report: Report, named: list[str], arguments: GetReport) -> str | None:
    """Check the named columns, and return the one to decide by, or None for the report's own."""
    for name in named:
        if name not in report.played:
            raise no_such_column(name, report.played)
    if not (arguments.view == "worst" or (arguments.view == "plot" and named)):
        return arguments.metric
    ranking = [name for name in named if report.scales[name].higher_is_better is not None]
    if not ranking and arguments.view == "worst":
        ranking = named  # which `Report.by` refuses, as none of them can decide
    return arguments.metric or next(iter(ranking), None)


def _overview(report: Report) -> dict[str, Any]:
    return report.facts() | {
        "reference": str(report.pair.reference.paths[0]),
        "distorted": str(report.pair.distorted.paths[0]),
        "created": report.created,
        "pooled_metrics": report.pooled_metrics,
        "aggregate_metrics": report.aggregate_metrics,
    }


def _rows_in_range(report: Report, start: float | None, end: float | None) -> range:
    times, slack = report.rows.time, report.frame_seconds / 20
    first = bisect.bisect_left(times, (start or 0) - slack)
    rows = range(first, len(times) if end is None else bisect.bisect_left(times, end - slack))
    if not rows:
        raise ToolError(
            "no_frames",
            "No scored frame lies in that range",
            f"The report runs from {times[0]:.3f} to {times[-1]:.3f} seconds.",
        )
    return rows


def _range_summary(report: Report, rows: range) -> dict[str, Any]:
    part = slice(rows.start, rows.stop)
    within = report.rows.part(part)
    found: dict[str, Any] = {"frames": len(rows), "coverage": float(1 - within.held.mean())}
    if report.key:
        found |= report.figures(part)
        found["worst_second"] = found["worst_second"] and attrs.asdict(found["worst_second"])
    return found


def _page(report: Report, rows: range, names: list[str], arguments: GetReport) -> dict[str, Any]:
    size = (
        arguments.page_size or _PAGE_CHARACTERS // (90 + sum(len(name) + 15 for name in names)) or 1
    )
    pages = -(-len(rows) // size)
    if arguments.page > pages:
        raise ToolError(
            "invalid_arguments", f"There is no page {arguments.page}", f"There are {pages}."
        )
    frames = [
        {"frameNum": report.frame_number(row), "time": round(report.rows.time.item(row), 3)}
        | ({"missing": True} if report.rows.held[row] else {})
        | {"metrics": {name: report.played[name].item(row) for name in names}}
        for row in rows[(arguments.page - 1) * size :][:size]
    ]
    return {"page": arguments.page, "pages": pages, "total_frames": len(rows), "frames": frames}


def _worst(report: Report, rows: range, names: list[str], count: int) -> list[dict[str, Any]]:
    scale, scores, every = report.scale, report.on_screen(), np.array(rows)
    known, found = every[np.isfinite(scores[every])], []
    if not known.size:
        raise ToolError("no_scores", f"{report.key} has no score in that range", "Widen the range.")
    times, durations = report.rows.time[known], report.durations()[known]
    for second, part in worst_seconds(scores[known], times, durations, count, scale):
        worst = known[part][(scores[known[part]] * scale.sign).argmin()]
        entry = attrs.asdict(second) | {
            "min" if scale.higher_is_better else "max": float(scores[worst]),
            "worst_frame": report.frame_number(worst),
            "missing_frames": int(report.rows.held[known[part]].sum()),
        }
        means = {name: float(report.played[name][known[part]].mean()) for name in names}
        found.append(entry | ({"means": means} if means else {}))
    return found


def _export(report: Report, rows: range, arguments: GetReport, context: Context) -> Path:
    path: Path | None = arguments.output
    kind = arguments.export or Path(str(path)).suffix.lower().lstrip(".")
    if kind not in ("csv", "json", "html"):
        raise ToolError(
            "invalid_arguments",
            f"{path} does not say its format",
            "Pass export: csv, json or html.",
        )
    is_whole = len(rows) == len(report.rows.time)
    if kind != "csv" and not is_whole:
        raise ToolError(
            "invalid_arguments",
            f"The {kind} export is of the whole report",
            "Leave out start and end.",
        )
    if kind == "csv":
        is_chosen = arguments.view == "summary" and "all" not in arguments.metrics
        names = arguments.metrics if is_chosen and arguments.metrics else list(report.played)
        text = _csv(report, rows, names)
    elif kind == "json":
        whole = _overview(report) | {"frames": list(frame_entries(report, Precision("max")))}
        text = json.dumps({"report_id": report.id} | whole, indent=1)
    else:
        text = html_page(report, context)
    data = text.encode("utf-8", "replace")
    if path is None:
        stem = report.id if is_whole else f"{report.id}-{rows.start}-{rows.stop}"
        path = _default_name(stem, kind, data, arguments.overwrite, context)
        if path.exists() and not arguments.overwrite:
            return path
    with context.write(path, overwrite=arguments.overwrite) as temporary:
        temporary.write_bytes(data)
    return path


def _default_name(stem: str, kind: str, data: bytes, overwrite: bool, context: Context) -> Path:
    """Return a name in the home's outputs that is free, or that holds this very export.

    A file with other bytes may have been edited, so it is passed over unless it may be replaced.
    """
    path, number = context.home / "outputs" / f"{stem}.{kind}", 1
    while os.path.lexists(path) and not (
        context.guard.allows(path) and (overwrite or _holds(path, data))
    ):
        number += 1
        path = path.with_name(f"{stem}_{number}.{kind}")
    return path


def _holds(path: Path, data: bytes) -> bool:
    with suppress(ToolError, OSError), open_regular(path) as file:
        return file.read(len(data) + 1) == data
    return False


def _csv(report: Report, rows: range, names: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["frame", "time", "distorted_frame", "missing", *names])
    for row in rows:
        place = report.frame_number(row), report.rows.time[row], report.rows.distorted[row]
        values = (finite(report.played[name].item(row)) for name in names)
        writer.writerow([*place, int(report.rows.held[row]), *values])
    return text.getvalue()
