"""A report in the shapes that libvmaf's program writes."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

import attrs
import numpy as np

from vmaf_host_scoring.reports.report import Report, finite


@attrs.frozen
class Precision:
    """How many digits a reply's numbers keep."""

    name: str = "legacy"

    def text(self, value: float | None) -> str:
        if value is None:
            return "nan"
        if self.name == "legacy":
            return f"{value:.6f}"
        return f"{value:.{self.name if self.name.isdecimal() else 17}g}"

    def rounded(self, value: Any) -> Any:
        if isinstance(value, float):
            return float(self.text(value))
        if isinstance(value, dict):
            return {key: self.rounded(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.rounded(each) for each in value]
        return value


def frame_entries(report: Report, precision: Precision) -> Iterator[dict[str, Any]]:
    for number, metrics in _frames(report):
        yield {"frameNum": number, "metrics": precision.rounded(metrics)}


def with_older_names(metrics: dict[str, Any]) -> dict[str, Any]:
    """Add `integer_motion`, which callers of VMAFx read and libvmaf 3.2.0 has renamed."""
    motion = metrics.get("VMAF_integer_feature_motion_sad_score")
    return metrics if motion is None else metrics | {"integer_motion": motion}


def render(report: Report, output_format: str, precision: Precision) -> str:
    lines = {"xml": _xml, "csv": _csv, "sub": _subtitles}[output_format](report, precision)
    return "".join(f"{line}\n" for line in lines)


def _frames(report: Report) -> Iterator[tuple[int, dict[str, float | None]]]:
    columns, numbers = report.columns, report.rows.reference[~report.rows.held] - report.frame_base
    for number, row in zip(numbers, np.transpose([*columns.values()]), strict=True):
        yield int(number), dict(zip(columns, map(finite, row.tolist()), strict=True))


def _xml(report: Report, precision: Precision) -> Iterable[str]:
    def attributes(values: dict[str, float | None]) -> str:
        return "".join(f'{name}="{precision.text(value)}" ' for name, value in values.items())

    yield f'<VMAF version="{escape(report.version)}">'
    yield f'  <params qualityWidth="{report.size[0]}" qualityHeight="{report.size[1]}" />'
    yield f'  <fyi fps="{report.fps:.2f}" />'
    yield "  <frames>"
    for number, metrics in _frames(report):
        yield f'    <frame frameNum="{number}" {attributes(metrics)}/>'
    yield "  </frames>"
    yield "  <pooled_metrics>"
    for name, values in report.pooled_metrics.items():
        yield f'    <metric name="{name}" {attributes(values)}/>'
    yield "  </pooled_metrics>"
    yield f"  <aggregate_metrics {attributes(report.aggregate_metrics)}/>"
    yield "</VMAF>"


def _csv(report: Report, precision: Precision) -> Iterable[str]:
    yield ",".join(["Frame", *report.played, ""])
    for number, metrics in _frames(report):
        yield ",".join([str(number), *map(precision.text, metrics.values()), ""])


def _subtitles(report: Report, precision: Precision) -> Iterable[str]:
    for number, metrics in _frames(report):
        values = "".join(f"{name}: {precision.text(value)}|" for name, value in metrics.items())
        yield f"{{{number}}}{{{number + 1}}}frame: {number}|{values}"


def spreadsheet_cell(value: object) -> object:
    """Return a cell's value, quoted if a spreadsheet would run it as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
