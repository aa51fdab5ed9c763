"""A comparison of encodes or encoders, as a plot, a page that runs no script, or a table."""

import csv
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.render.chart import COLOURS, Chart, Point, axis_label, score_span
from vmaf_host_scoring.render.formats import spreadsheet_cell
from vmaf_host_scoring.render.html import TEMPLATES, filled_page
from vmaf_host_scoring.render.paths import PathShortener, labels_of, short_model
from vmaf_host_scoring.render.winner import by_curves, by_quality
from vmaf_host_scoring.reports.bd_rate import bd_rates

_MOST_LABELS = 16


@attrs.frozen(kw_only=True)
class StudyPoint:
    """One encode. If it has no score that counts, `remark` says why."""

    name: str
    groups: Sequence[str] = ()
    bitrate_kbps: float | None = None
    score: float | None = None
    encode_seconds: float | None = None
    is_beaten: bool = False
    remark: str = ""

    @property
    def place(self) -> Point | None:
        known = self.bitrate_kbps and self.score is not None
        return (float(self.bitrate_kbps or 0), float(self.score or 0)) if known else None


@attrs.frozen(kw_only=True)
class Study:
    """Encodes of one source, in groups that each make a curve. The first group is the anchor."""

    title: str
    source: str
    scale: Scale
    groups: Sequence[str]
    points: Sequence[StudyPoint]
    notes: Sequence[str] = ()
    is_labelled: bool = True
    model: str | None = None
    outcome: str = ""
    """This sentence says who won where the curves give no BD-rate."""

    def curves(self) -> dict[str, list[Point]]:
        return {
            group: sorted({p.place for p in self.points if p.place and group in p.groups})
            for group in self.groups
        }

    def bd_rates(self) -> list[dict[str, Any]]:
        return list(bd_rates(self.curves(), self.scale))

    def verdict(self) -> str:
        """Say who won, and by how much."""
        scored = [(each.name, *each.place) for each in self.points if each.place]
        return (
            by_curves(self.curves(), self.scale) or self.outcome or by_quality(scored, self.scale)
        )

    def shortened(self, short: PathShortener) -> "Study":
        """Return the study as others may see it, without the folders of its paths."""
        groups = {each: short(each) for each in self.groups}
        if len(set(groups.values())) < len(groups):
            groups = {each: f"{name} ({n})" for n, (each, name) in enumerate(groups.items(), 1)}
        points = [
            attrs.evolve(
                each,
                name=short(each.name),
                groups=[groups[name] for name in each.groups],
                remark=short(each.remark),
            )
            for each in self.points
        ]
        return attrs.evolve(
            self,
            source=short(self.source),
            groups=list(groups.values()),
            points=points,
            notes=list(map(short, self.notes)),
            model=self.model and short_model(self.model),
        )

    def plot(self) -> bytes | None:
        chart = self._chart()
        return chart.png() if chart else None

    def _chart(self) -> Chart | None:
        shown = [(each, each.place) for each in self.points if each.place]
        if not shown:
            return None
        rates, scores = zip(*(place for _, place in shown), strict=True)
        low = min(scores) - min(2 * self.scale.point, abs(min(scores)))
        spans = (min(rates) / 1.2, max(rates) * 1.2), score_span(low, max(scores), self.scale)
        chart = Chart(self.title, "kb/s", axis_label(self.scale), *spans, log_x=True)
        colours = dict(zip(self.groups, cycle(COLOURS)))
        labels = labels_of(self.groups) | labels_of(each.name for each, _ in shown[:_MOST_LABELS])
        for group, curve in self.curves().items():
            chart.line(curve, colours[group])
            chart.legend(labels[group], colours[group])
        if not self.groups:
            chart.line(sorted(place for each, place in shown if not each.is_beaten), COLOURS[0])
        for each, place in shown:
            colour = colours[each.groups[-1]] if each.groups else COLOURS[-1]
            chart.dots([place], colour, 5, hollow=each.is_beaten)
            if self.is_labelled and len(shown) <= _MOST_LABELS:
                chart.label(place, labels[each.name])
        if any(each.is_beaten for each, _ in shown):
            chart.legend("hollow: another is better on both counts", "none")
        return chart

    def write(self, path: Path, context: Context, *, overwrite: bool) -> None:
        with context.write(path, overwrite=overwrite) as temporary:
            if path.suffix.lower() == ".csv":
                self._write_table(temporary)
            else:
                self._write_page(temporary, context)

    @staticmethod
    def check_output(name: str | Path, context: Context, *, overwrite: bool) -> Path:
        """Refuse now what could not be written after the work."""
        if Path(name).suffix.lower() not in (".html", ".htm", ".csv"):
            message = f"The report {Path(name).name[:80]!r} has no known format"
            raise ToolError("invalid_arguments", message, "End its name in .html or .csv.")
        return context.guard.output_file(name, overwrite=overwrite)

    def _write_table(self, path: Path) -> None:
        rates = {each["group"]: each["percent"] for each in self.bd_rates()}
        header = "group", "encode", "bitrate_kbps", "score", "encode_seconds", "bd_rate_percent"
        with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*header, "metric", "remark"])
            for each in self.points:
                for group in each.groups or [""]:
                    figures = each.bitrate_kbps, each.score, each.encode_seconds, rates.get(group)
                    rounded = (None if n is None else round(n, 6) for n in figures)
                    cells = group, each.name, *rounded, self.scale.label, each.remark
                    writer.writerow(map(spreadsheet_cell, cells))

    def _write_page(self, path: Path, context: Context) -> None:
        page = filled_page(
            TEMPLATES / "study.html",
            {"in_flags": context.in_flags("compare")},
            study=self,
            rates={each["group"]: each for each in self.bd_rates()},
            plot=self._chart(),
        )
        page.dump(str(path), "utf-8", "replace")
