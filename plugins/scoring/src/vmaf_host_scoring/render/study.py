"""A comparison of encodes or encoders, as a plot, a page that runs no script, or a table."""

import csv
from collections.abc import Sequence
from itertools import cycle, permutations
from pathlib import Path
from typing import Any, cast

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.render.chart import COLOURS, Chart, Point, axis_label, score_span
from vmaf_host_scoring.render.formats import spreadsheet_cell
from vmaf_host_scoring.render.html import TEMPLATES, filled_page
from vmaf_host_scoring.render.paths import PathShortener, labels_of, short_model
from vmaf_host_scoring.reports.bd_rate import bd_rates

_MOST_LABELS = 16
_TIE_PERCENT = 0.5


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
        curves = self.curves()

        def percent(group: str, other: str) -> float | None:
            (entry,) = bd_rates({other: curves[other], group: curves[group]}, self.scale)
            return cast("float | None", entry["percent"])

        known = {(a, b): n for a, b in permutations(curves, 2) if (n := percent(a, b)) is not None}
        if not known:
            return self.outcome or self._best_point()
        # The winner is the group that does best against its closest rival.
        rivals = {a: {b: n for (own, b), n in known.items() if own == a} for a, _ in known}
        winner = min(rivals, key=lambda each: max(rivals[each].values()))
        margins = sorted(rivals[winner].items(), key=lambda each: -each[1])
        savings = ", and ".join(
            f"{abs(n):.1f}% {'more' if n > 0 else 'less'} bitrate than {other}"
            for other, n in margins
        )
        is_clear = margins[0][1] < -_TIE_PERCENT
        head = f"{winner} wins" if is_clear else f"{winner} and {margins[0][0]} are level"
        text = f"{head}: for the same {self.scale.label}, {winner} needs {savings}."
        if others := [each for each in curves if each != winner and each not in rivals[winner]]:
            text += f" It could not be compared with {' or '.join(others)}."
        return text

    def _best_point(self) -> str:
        scored = [(each.name, *each.place) for each in self.points if each.place]
        scored.sort(key=lambda each: (-self.scale.sign * each[2], each[1]))
        if not scored:
            return "No encode has a score that counts, so none wins."
        (name, rate, score), *others = scored
        figures = f"{self.scale.label} {self.scale.text(score)} at {rate:.0f} kb/s"
        if not others:
            return f"Only {name} has a score that counts: {figures}."
        second, its_rate, its_score = others[0]
        cost = f"{abs(rate / its_rate - 1):.0%} {'more' if rate > its_rate else 'less'} bitrate"
        return (
            f"{name} has the best quality, {figures}. That is "
            f"{self.scale.text(abs(score - its_score))} better than {second}, for {cost}."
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
