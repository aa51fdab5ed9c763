"""A report as one HTML page that needs no other file and runs no script."""

import re
from typing import Any

from vmaf_host import Context, Image
from vmaf_host_scoring.notices import headline
from vmaf_host_scoring.render.html import TEMPLATES, filled_page
from vmaf_host_scoring.render.paths import PathShortener
from vmaf_host_scoring.render.plot import MOST_PLOTS, plot_over_time
from vmaf_host_scoring.render.sheet import make_sheet
from vmaf_host_scoring.render.stills import stills
from vmaf_host_scoring.render.worst import describe, title, worst_rows
from vmaf_host_scoring.reports.report import Report

_WORST_FRAMES = 4
_SHEET_BYTES = 4_000_000


def html_page(report: Report, context: Context) -> str:
    files = [str(each.paths[0]) for each in (report.pair.reference, report.pair.distorted)]
    plotted = [report.key] if report.key else list(report.played)[:MOST_PLOTS]
    every_row = range(len(report.rows.time))
    page = filled_page(
        TEMPLATES / "score.html",
        {"short": PathShortener(files, context)},
        report=report,
        reference=files[0],
        distorted=files[1],
        model=_short_model(report.model or ""),
        figures=_figures(report),
        plots={name: Image(plot_over_time(report, every_row, name)) for name in plotted},
        worst_frames=_worst_frames(report, context) if report.key else [],
    )
    return "".join(page)


def _figures(report: Report) -> dict[str, str]:
    summary = report.summary.as_json()
    scores = {name: report.scale.text(summary[name]) for name in headline(summary)}
    others = (name for name in ("coverage", "bitrate_kbps") if summary[name])
    return scores | {name: f"{summary[name]:.2f}" for name in others}


def _short_model(model: str) -> str:
    """Leave the folders out of the paths in a model's text, wherever those files are."""
    return re.sub(r"(?<==)(?:[A-Za-z]:)?[^:=]*[\\/]", "", model)


def _worst_frames(report: Report, context: Context) -> list[tuple[str, dict[str, Any], Image]]:
    """Return each worst frame's title, description and picture, the worst first."""
    rows, by_row = worst_rows(report, _WORST_FRAMES, distinct=True), {}
    for pair in stills(report, rows, context):
        entry = describe(report, pair)
        name = title(report, entry)
        by_row[pair.row] = name, entry, make_sheet(pair, name, _SHEET_BYTES).image
    return [by_row[row] for row in rows]
