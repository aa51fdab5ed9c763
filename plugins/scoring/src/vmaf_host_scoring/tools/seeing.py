"""The describe_worst_frames and view_frame tools."""

from pathlib import Path
from typing import Any

import attrs

from vmaf_host import MAX_IMAGE_BYTES, Context, Reply, ToolError, trim_folder
from vmaf_host_media.api import Source, at_rate, is_encoded, is_plain, is_y4m
from vmaf_host_scoring.arguments import DescribeWorstFrames, ScoredPair, ViewFrame
from vmaf_host_scoring.render.sheet import encoded, make_sheet
from vmaf_host_scoring.render.stills import stills
from vmaf_host_scoring.render.worst import describe, title, worst_rows
from vmaf_host_scoring.reports.measure import measure, only
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.store import load_report
from vmaf_host_scoring.run.request import ScoreRequest
from vmaf_host_scoring.tools.requests import raw_request, raw_source

_PICTURE_BYTES = 1_000_000_000
_MOST_SHEETS = 3
"""More sheets than this in one reply would be too small to show anything."""
_LAYOUT = "Columns: reference, distorted, error. Top: whole frame. Bottom: the worst region at 1:1."


def describe_worst_frames(arguments: DescribeWorstFrames, context: Context) -> Reply:
    report = _report(arguments, context)
    rows = worst_rows(report, arguments.n, distinct=arguments.distinct)
    entries, images = {}, {}
    for pair in stills(report, rows, context):
        entry = entries[pair.row] = describe(report, pair)
        data = encoded(pair.distorted.picture, compress_level=1)
        entry["png"] = _keep(data, f"{report.id}/frame_{entry['frame_index']:06d}.png", context)
        if arguments.images:
            budget = _budget(context, min(len(rows), _MOST_SHEETS))
            images[pair.row] = make_sheet(pair, title(report, entry), budget).image
    trim_folder(
        context.home / "pictures", _PICTURE_BYTES, keep=[e["png"] for e in entries.values()]
    )
    data_of_reply: dict[str, Any] = {"model_id": None, "frames": [entries[row] for row in rows]}
    if images:
        data_of_reply["images"] = f"One for each frame, in order. {_layout(report)}"
    return Reply(data_of_reply | _about(report), tuple(images[row] for row in rows if images))


def view_frame(arguments: ViewFrame, context: Context) -> Reply:
    report = _report(arguments, context)
    if arguments.frame is None:
        row = worst_rows(report, 1, distinct=False)[0]
    else:
        row = _row_of(report, arguments.frame)
    (pair,) = stills(report, [row], context)
    entry = describe(report, pair)
    sheet = make_sheet(pair, title(report, entry), _budget(context, 1))
    suffix = sheet.image.mime_type.rpartition("/")[2]
    path = _keep(sheet.image.data, f"{report.id}/view_{entry['frame_index']:06d}.{suffix}", context)
    trim_folder(context.home / "pictures", _PICTURE_BYTES, keep=[path])
    shown = {"crop": attrs.asdict(sheet.crop), "layout": _layout(report), "file": path}
    return Reply(entry | shown | _about(report), (sheet.image,))


def _budget(context: Context, sheets: int) -> int | None:
    """Return each sheet's share of a reply. A job's result may be sent to a client later."""
    return MAX_IMAGE_BYTES // sheets if context.reply_limit or context.lasting else None


def _layout(report: Report) -> str:
    alone = "The encode alone, whole and at 1:1. Without a reference, region locates nothing."
    return _LAYOUT if report.has_reference else alone


def _about(report: Report) -> dict[str, Any]:
    about = {"report_id": report.id, "warnings": report.warnings}
    if report.is_sampled:
        about["note"] = "The report is an estimate, so only its sampled frames are known."
    return about


def _report(arguments: ScoredPair, context: Context) -> Report:
    if arguments.report_id is not None:
        return load_report(arguments.report_id, context).by(arguments.metric)
    assert arguments.ref and arguments.dis
    paths = arguments.ref, arguments.dis
    has_geometry = arguments.width or arguments.height
    are_raw = [
        is_y4m(path)
        or (is_plain(path) and not is_encoded(path) and bool(has_geometry or path.suffix == ".yuv"))
        for path in paths
    ]
    if all(are_raw) and has_geometry:
        return only(measure(raw_request(*paths, arguments), context))
    reference, distorted = (
        raw_source(path, arguments, path) if is_raw else Source((at_rate(path, arguments.fps),))
        for path, is_raw in zip(paths, are_raw, strict=True)
    )
    return only(measure(ScoreRequest.of(reference, [distorted], arguments), context))


def _row_of(report: Report, frame: int) -> int:
    closest = int(abs(report.rows.reference - float(frame + report.frame_base)).argmin())
    if report.frame_number(closest) != frame:
        raise ToolError(
            "no_frames",
            f"Frame {frame} was not scored in report {report.id}",
            f"The nearest is frame {report.frame_number(closest)}.",
        )
    return closest


def _keep(data: bytes, name: str, context: Context) -> Path:
    with context.store("pictures", name) as temporary:
        temporary.write_bytes(data)
    return context.home / "pictures" / name
