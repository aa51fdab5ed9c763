"""A report as one HTML page that needs no other file and runs no script."""

import base64
from collections.abc import Iterable, Iterator
from html import escape

from vmaf_host import Context, Image
from vmaf_host_scoring.pictures.plot import plot_over_time
from vmaf_host_scoring.pictures.sheet import make_sheet
from vmaf_host_scoring.pictures.stills import stills
from vmaf_host_scoring.pictures.worst import describe, title, worst_rows
from vmaf_host_scoring.reports.store import Report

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
    facts = report.facts
    summary = facts["summary"]
    reference, distorted = (report.pair[side]["paths"][0] for side in ("reference", "distorted"))
    yield _HEAD
    yield f"<title>VMAF: {escape(distorted)}</title><h1>{escape(summary['text'])}</h1>"
    for warning in facts["warnings"]:
        code, message = map(escape, warning.values())
        yield f'<p class="warning"><b>{code}</b>: {message}</p>'
    names = ("mean", "as_played", "harmonic_mean", "p5", "p1", "min", "coverage", "bitrate_kbps")
    shown = [name for name in names if summary.get(name) is not None]
    yield _table(shown, [[f"{summary[name]:.2f}" for name in shown]])
    yield _image(
        Image(plot_over_time(report, range(len(report.rows["time"])))), "Quality over time"
    )
    yield "<h2>Worst frames</h2>"
    rows = worst_rows(report, _WORST_FRAMES, distinct=True)
    figures = {}
    for pair in stills(report, rows, context):
        entry = describe(report, pair)
        caption = f"<b>{title(entry)}, at {entry['time']:.2f} s.</b> {escape(entry['description'])}"
        picture = _image(make_sheet(pair, title(entry), 4_000_000).image, title(entry))
        figures[pair.row] = f"<figure><figcaption>{caption}</figcaption>{picture}</figure>"
    yield from map(figures.__getitem__, rows)
    yield "<h2>How it was measured</h2>"
    method = [["reference", reference], ["distorted", distorted], ["model", facts["model"]]]
    method += [
        ["engine", f"libvmaf {facts['version']} ({facts['engine']}, {facts['backend_used']})"]
    ]
    method += [["pairing", facts["alignment"]["note"]]]
    method += [["converted", step] for step in facts["conversions"]]
    method += [["note", facts[key]] for key in ("mismatched_model_warning",) if key in facts]
    yield _table([], [*method, ["report", f"{report.id}, {report.created}"]])
    yield _table(
        ["metric", "min", "max", "mean", "harmonic mean"],
        (
            [name, *("" if value is None else f"{value:.4f}" for value in values.values())]
            for name, values in report.pooled_metrics.items()
        ),
    )


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = [line("th", header)] * bool(header) + [line("td", row) for row in rows]
    return f"<table>{''.join(lines)}</table>"


def _image(image: Image, text: str) -> str:
    data = base64.b64encode(image.data).decode()
    return f'<img alt="{escape(text)}" src="data:{image.mime_type};base64,{data}">'
