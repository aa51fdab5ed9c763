"""The plot of quality over time."""

import numpy as np

from vmaf_host import ToolError
from vmaf_host_scoring.render.chart import COLOURS, Chart, axis_label, score_span
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.summary import over_time, worst_seconds

MOST_PLOTS = 8
_COLUMNS = 500


def plot_over_time(report: Report, rows: range, column: str) -> bytes:
    return chart_over_time(report, rows, column).png()


def chart_over_time(report: Report, rows: range, column: str) -> Chart:
    part, scale = slice(rows.start, rows.stop), report.scales[column]
    scores, times = report.on_screen(column)[part], report.rows.time[part]
    span = float(times[0]), float(times[-1] + report.frame_seconds)
    missing, known = int(report.rows.held[part].sum()), np.isfinite(scores)
    scores, times, held = scores[known], times[known], report.rows.held[part][known]
    if not scores.size:
        raise ToolError("no_scores", f"{column} has no score in that range", "Plot another range.")
    name = report.pair.distorted.paths[0].name
    chart = Chart(
        name[:90], "seconds", axis_label(scale), span, score_span(scores.min(), scores.max(), scale)
    )
    durations = report.durations()[part][known]
    ((worst, _),) = worst_seconds(scores, times, durations, 1, scale)
    has_worst_second = scale.higher_is_better is not None and not report.is_sampled
    if has_worst_second:
        chart.band(worst.start, worst.end, "#fff0d6")
    if report.skips_frames and len(scores) <= 2 * _COLUMNS:
        # A line would claim to know the frames in between.
        chart.dots(list(zip(times, scores, strict=True)), COLOURS[0], 2)
        chart.legend("sampled frames", COLOURS[0])
    elif len(scores) <= 2 * _COLUMNS:
        chart.line(list(zip(times, scores, strict=True)), COLOURS[0])
        chart.legend("each frame", COLOURS[0])
    else:
        # Averaging alone would hide a single bad frame.
        groups = np.array_split(np.arange(len(scores)), _COLUMNS)
        ends = [(times[g].mean(), end(scores[g])) for g in groups for end in (np.min, np.max)]
        chart.line(ends, "#a5c8ee", 2.5)
        chart.line([(times[group].mean(), scores[group].mean()) for group in groups], COLOURS[0])
        chart.legend("local mean", COLOURS[0])
        chart.legend(
            "lowest to highest of the sample" if report.skips_frames else "lowest to highest",
            "#a5c8ee",
        )
    mean = over_time(scores, durations, scale)
    chart.line([(time, mean) for time in span], COLOURS[2], 1)
    kind = "as played" if (held.any() or np.ptp(durations)) and known.all() else "mean"
    chart.legend(f"{kind} {scale.text(mean)}", COLOURS[2])
    if has_worst_second:
        chart.legend(f"worst second {scale.text(worst.mean, 1)}", "#ffd99a")
    if held.any():
        step = 1 + int(held.sum()) // _COLUMNS
        chart.dots(
            list(zip(times[held][::step], scores[held][::step], strict=True)), COLOURS[1], 2.5
        )
    if missing:
        unknown = "" if known.all() else f", {np.count_nonzero(~known)} not measured"
        chart.legend(f"missing from the encode ({missing}{unknown})", COLOURS[1])
    return chart
