"""get_report."""

import bisect
import csv
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import Context, Image, Reply, ToolError, nearest
from vmaf_host_scoring.arguments import GetReport
from vmaf_host_scoring.pictures.plot import plot_over_time
from vmaf_host_scoring.reports.formats import Precision, frame_entries
from vmaf_host_scoring.reports.page import html_page
from vmaf_host_scoring.reports.store import Report, load_report
from vmaf_host_scoring.reports.summary import summarise, worst_stretches

_PAGE_CHARACTERS = 16_000


def get_report(arguments: GetReport, context: Context) -> Reply:
    report = load_report(arguments.report_id, context)
    rows = _rows_in_range(report, arguments.start, arguments.end)
    data: dict[str, Any] = {"report_id": report.id}
    images: tuple[Image, ...] = ()
    if "estimate" in report.facts:
        data["estimate"] = report.facts["estimate"]
    if arguments.export or arguments.output:
        data["output"] = _export(report, rows, arguments, context)
    if arguments.start is not None or arguments.end is not None:
        data["range"] = _range_summary(report, rows)
    if arguments.view == "frames":
        data |= _page(report, rows, arguments)
    elif arguments.view == "worst":
        data["worst"] = _worst(report, rows, arguments.n)
    elif arguments.view == "plot":
        data["summary"] = report.facts["summary"]
        images = (Image(plot_over_time(report, rows)),)
    elif "output" not in data:
        data |= _overview(report)
    return Reply(Precision().rounded(data), images)


def _overview(report: Report) -> dict[str, Any]:
    files = {side: report.pair[side]["paths"][0] for side in ("reference", "distorted")}
    metrics = {
        "pooled_metrics": report.pooled_metrics,
        "aggregate_metrics": report.aggregate_metrics,
    }
    return report.facts | files | {"created": report.created} | metrics


def _rows_in_range(report: Report, start: float | None, end: float | None) -> range:
    times, slack = report.rows["time"], report.frame_seconds / 20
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
    own = ~np.array(report.rows["held"][part])
    counts = {"frames": len(rows), "coverage": float(own.mean())}
    if report.key is None:
        return counts
    played, times = report.scores()[part], np.array(report.rows["time"][part])
    if not own.any():
        return counts | {"as_played": float(played.mean())}
    return counts | summarise(played[own], played, times, report.frame_seconds)


def _page(report: Report, rows: range, arguments: GetReport) -> dict[str, Any]:
    names = list(arguments.metrics or ([report.key] if report.key else ["all"]))
    names = list(report.metrics) if "all" in names else names
    for name in names:
        if name not in report.metrics:
            raise ToolError(
                "invalid_arguments",
                f"The report has no metric {name[:80]!r}{nearest(name, report.metrics)}",
                f"It has {', '.join(report.metrics)}.",
            )
    size = (
        arguments.page_size or _PAGE_CHARACTERS // (90 + sum(len(name) + 15 for name in names)) or 1
    )
    pages = -(-len(rows) // size)
    if arguments.page > pages:
        raise ToolError(
            "invalid_arguments", f"There is no page {arguments.page}", f"There are {pages}."
        )
    frames = [
        {"frameNum": report.frame_number(row), "time": round(report.rows["time"][row], 3)}
        | ({"missing": True} if report.rows["held"][row] else {})
        | {"metrics": {name: report.metrics[name][row] for name in names}}
        for row in rows[(arguments.page - 1) * size :][:size]
    ]
    return {"page": arguments.page, "pages": pages, "total_frames": len(rows), "frames": frames}


def _worst(report: Report, rows: range, count: int) -> list[dict[str, Any]]:
    scores = report.scores()[rows.start : rows.stop]
    times = np.array(report.rows["time"][rows.start : rows.stop])
    stretches = worst_stretches(scores, times, report.frame_seconds, count)
    for stretch in stretches:
        first, stop = stretch.pop("rows")
        lowest = first + int(scores[first:stop].argmin())
        stretch |= {
            "min": float(scores[lowest]),
            "worst_frame": report.frame_number(rows[lowest]),
            "missing_frames": sum(report.rows["held"][row] for row in rows[first:stop]),
        }
    return stretches


def _export(report: Report, rows: range, arguments: GetReport, context: Context) -> Path:
    path = arguments.output
    kind = arguments.export or Path(str(path)).suffix.lower().lstrip(".")
    if kind not in ("csv", "json", "html"):
        raise ToolError(
            "invalid_arguments",
            f"{path} does not say its format",
            "Pass export: csv, json or html.",
        )
    if str(path) in report.sources:
        raise ToolError(
            "output_exists", f"{path} is one of the scored videos", "Choose another name."
        )
    is_whole = len(rows) == len(report.rows["time"])
    if kind != "csv" and not is_whole:
        raise ToolError(
            "invalid_arguments",
            f"The {kind} export is of the whole report",
            "Leave out start and end.",
        )
    if kind == "csv":
        text = _csv(report, rows)
    elif kind == "json":
        whole = _overview(report) | {"frames": list(frame_entries(report, Precision("max")))}
        text = json.dumps({"report_id": report.id} | whole, indent=1)
    else:
        text = html_page(report, context)
    name = f"{report.id}{'' if is_whole else f'-{rows.start}-{rows.stop}'}.{kind}"
    with (
        context.write(path, overwrite=arguments.overwrite)
        if path
        else context.store("outputs", name) as temporary
    ):
        temporary.write_bytes(text.encode("utf-8", "replace"))
    return path or context.home / "outputs" / name


def _csv(report: Report, rows: range) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["frame", "time", "distorted_frame", "missing", *report.metrics])
    for row in rows:
        place = report.frame_number(row), report.rows["time"][row], report.rows["distorted"][row]
        values = (column[row] for column in report.metrics.values())
        writer.writerow([*place, int(report.rows["held"][row]), *values])
    return text.getvalue()
