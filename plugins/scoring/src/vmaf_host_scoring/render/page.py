"""A report as one HTML page that needs no other file and runs no script."""

import math
from typing import Any

import numpy as np

from vmaf_host import Context, Image
from vmaf_host_media import moment, plural
from vmaf_host_scoring.diagnose.pairing import without_runs
from vmaf_host_scoring.notices import Notice, headline, in_words
from vmaf_host_scoring.render.html import TEMPLATES, filled_page
from vmaf_host_scoring.render.paths import PathShortener, short_model
from vmaf_host_scoring.render.plot import MOST_PLOTS, chart_over_time
from vmaf_host_scoring.render.sheet import make_panels
from vmaf_host_scoring.render.stills import stills
from vmaf_host_scoring.render.worst import describe, title, worst_rows
from vmaf_host_scoring.reports.report import Report

_WORST_FRAMES = 4
_PICTURE_BYTES = 4_000_000
_FIGURES = {
    "as_played": "As played",
    "mean": "Mean",
    "harmonic_mean": "Harmonic mean",
    **dict.fromkeys(("p5", "p95"), "Worst 5% begin at"),
    **dict.fromkeys(("p1", "p99"), "Worst 1% begin at"),
    **dict.fromkeys(("min", "max"), "Worst frame"),
}


def html_page(report: Report, context: Context) -> str:
    files = [str(each.paths[0]) for each in (report.pair.reference, report.pair.distorted)]
    plotted = [report.key] if report.key else list(report.played)[:MOST_PLOTS]
    every_row = range(len(report.rows.time))
    short, in_flags = PathShortener(files, context), context.in_flags("score")
    page = filled_page(
        TEMPLATES / "score.html",
        {"short": short, "said": lambda text: short(in_flags(text))},
        report=report,
        reference=files[0],
        distorted=files[1],
        model=short_model(report.model or ""),
        warnings=[_warning(each, report) for each in report.warnings],
        figures=_figures(report),
        plots=[chart_over_time(report, every_row, name) for name in plotted],
        worst_frames=_worst_frames(report, context) if report.key else [],
    )
    return "".join(page)


def _warning(notice: Notice, report: Report) -> dict[str, Any]:
    """Return a warning with every place that it is about."""
    counts_frames = notice.code == "dropped_frames" and not report.skips_frames
    places = []
    for start, end in report.places.get(notice.code, ()):
        places.append(f"{moment(start)} to {moment(end)}")
        if counts_frames:
            times = np.subtract((start, end), report.frame_seconds / 2)
            first, stop = np.searchsorted(report.rows.time, times).tolist()
            if stop > first:
                places[-1] += f": {plural(stop - first)} from frame {report.frame_number(first)}"
    message = without_runs(notice.message) if places else notice.message
    return {
        "code": notice.code,
        "heading": in_words(notice.code),
        "message": message,
        "places": places,
    }


def _figures(report: Report) -> dict[str, str]:
    """Return the headline figures. Like the plot, they count the frames that the encode lacks."""
    summary, figures = report.summary.as_json(), {}
    lacks_frames = report.rows.held.any()
    if lacks_frames and report.key:
        shown = report.on_screen()
        shown = shown[np.isfinite(shown)]
        summary |= {f"p{n}": np.percentile(shown, n) for n in (1, 5, 95, 99)}
        summary |= {"min": shown.min(), "max": shown.max(), "harmonic_mean": None}
    for name in headline(summary):
        label = _FIGURES[name]
        if name == "mean" and lacks_frames:
            label = "Mean of the frames that it has"
        elif label == "Worst frame" and report.skips_frames:
            label = "Worst of the sample"
        figures[label] = report.scale.text(summary[name])
    if 0 < summary["coverage"] < 1:
        figures["Frames that it has"] = f"{math.floor(summary['coverage'] * 1000) / 10:g}%"
    if summary["bitrate_kbps"]:
        figures["Bitrate"] = f"{summary['bitrate_kbps']:.0f} kb/s"
    return figures


def _worst_frames(
    report: Report, context: Context
) -> list[tuple[str, dict[str, Any], dict[str, Image]]]:
    """Return each worst frame's title, description and pictures, the worst first."""
    rows, by_row = worst_rows(report, _WORST_FRAMES, distinct=True, missing=True), {}
    for pair in stills(report, rows, context):
        entry = describe(report, pair)
        by_row[pair.row] = title(report, entry), entry, make_panels(pair, _PICTURE_BYTES)
    return [by_row[row] for row in rows]
