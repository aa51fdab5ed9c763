"""A report as one HTML page that needs no other file and runs no script."""

import base64
import re
from collections.abc import Iterable, Iterator
from html import escape

from vmaf_host import Context, Image
from vmaf_host_scoring.notices import headline
from vmaf_host_scoring.render.paths import PathShortener
from vmaf_host_scoring.render.plot import MOST_PLOTS, plot_over_time
from vmaf_host_scoring.render.sheet import make_sheet
from vmaf_host_scoring.render.stills import stills
from vmaf_host_scoring.render.worst import describe, title, worst_rows
from vmaf_host_scoring.reports.report import Report

_WORST_FRAMES = 4
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #212529; margin: 2rem auto; padding: 0 1rem; max-width: 1560px }
h1, td { overflow-wrap: anywhere }
h1 { font-size: 1.5rem }
img { max-width: 100%; display: block }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #dee2e6; vertical-align: top }
.warning { background: #fff3cd; border-left: 4px solid #d9480f; padding: .5rem 1rem }
figure { margin: 1.5rem 0 }
</style>"""  # noqa: E501


def html_page(report: Report, context: Context) -> str:
    return "\n".join(_parts(report, context)) + "\n</html>\n"


def _parts(report: Report, context: Context) -> Iterator[str]:
    summary = report.summary.as_json()
    files = [str(each.paths[0]) for each in (report.pair.reference, report.pair.distorted)]
    short = PathShortener(files, context)
    reference, distorted = map(short, files)
    yield _HEAD
    label = report.scale.label if report.key else "Features"
    yield f"<title>{escape(f'{label}: {distorted}')}</title><h1>{escape(summary['text'])}</h1>"
    for warning in report.warnings:
        message = escape(short(warning.message))
        yield f'<p class="warning"><b>{escape(warning.code)}</b>: {message}</p>'
    shown = {name: report.scale.text(summary[name]) for name in headline(summary)}
    shown |= {
        name: f"{summary[name]:.2f}" for name in ("coverage", "bitrate_kbps") if summary[name]
    }
    yield _table([*shown], [[*shown.values()]])
    every = range(len(report.rows.time))
    for name in [report.key] if report.key else list(report.played)[:MOST_PLOTS]:
        yield _image(Image(plot_over_time(report, every, name)), f"{name} over time")
    if report.key:
        yield "<h2>Worst frames</h2>"
        yield from _worst_frames(report, context)
    yield "<h2>How it was measured</h2>"
    method = [["reference", reference]] * report.has_reference + [["distorted", distorted]]
    method += [["model", _short_model(report.model)]] if report.model else []
    method += [["engine", f"{report.engine} {report.version} ({report.backend_used})"]]
    method += [["pairing", report.alignment.note]]
    method += [["converted", short(step)] for step in report.conversions]
    method += [["note", short(note)] for note in [report.mismatched_model_warning] if note]
    yield _table([], [*method, ["report", f"{report.id}, {report.created}"]])
    yield _table(
        ["metric", "min", "max", "mean", "harmonic mean"],
        (
            [name, *("" if value is None else f"{value:.4f}" for value in values.values())]
            for name, values in report.pooled_metrics.items()
        ),
    )


def _short_model(model: str) -> str:
    """Leave the folders out of the paths in a model's text, wherever those files are."""
    return re.sub(r"(?<==)(?:[A-Za-z]:)?[^:=]*[\\/]", "", model)


def _worst_frames(report: Report, context: Context) -> Iterator[str]:
    rows, figures = worst_rows(report, _WORST_FRAMES, distinct=True), {}
    for pair in stills(report, rows, context):
        entry = describe(report, pair)
        name = title(report, entry)
        caption = f"<b>{escape(name)}, at {entry['time']:.2f} s.</b> {escape(entry['description'])}"
        picture = _image(make_sheet(pair, name, 4_000_000).image, name)
        figures[pair.row] = f"<figure><figcaption>{caption}</figcaption>{picture}</figure>"
    return map(figures.__getitem__, rows)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = [line("th", header)] * bool(header) + [line("td", row) for row in rows]
    return f"<table>{''.join(lines)}</table>"


def _image(image: Image, text: str) -> str:
    data = base64.b64encode(image.data).decode()
    return f'<img alt="{escape(text)}" src="data:{image.mime_type};base64,{data}">'
