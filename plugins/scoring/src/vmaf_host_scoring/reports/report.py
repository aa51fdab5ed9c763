"""The typed report: all that is known of one encode's score."""

import math
import pkgutil
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import cattrs
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media import dataframe, plural
from vmaf_host_media.api import Times, durations_of
from vmaf_host_scoring.conform.pair import PairRequest
from vmaf_host_scoring.diagnose.notices import notices_of
from vmaf_host_scoring.diagnose.pairing import Alignment, describe_alignment
from vmaf_host_scoring.diagnose.places import Span, places_of
from vmaf_host_scoring.metrics.protocol import Column, Columns, Metric, Scale
from vmaf_host_scoring.metrics.registry import check_decides
from vmaf_host_scoring.metrics.scales import scale_of
from vmaf_host_scoring.notices import UNTRUSTWORTHY, Notice
from vmaf_host_scoring.reports.summary import Summary, figures, pooled, sentence
from vmaf_host_scoring.run.calibrated import Calibrated
from vmaf_host_scoring.run.comparison import Result, Rows, Sampling
from vmaf_host_scoring.run.plan import scales_of
from vmaf_host_scoring.run.sampling import margin_of

if TYPE_CHECKING:
    from pandas import DataFrame

converter = cattrs.Converter(unstruct_collection_overrides={tuple: list})
_FACTS = (
    "summary", "warnings", "alignment", "conversions", "model", "engine", "engine_note",
    "backend_used", "version", "tiny_model", "estimate", "mismatched_model_warning", "fps",
    "resumed_frames", "calibrated",
)  # fmt: skip


@attrs.frozen
class Estimate:
    """An estimated mean, and its 95% interval."""

    mean: float
    low: float
    high: float
    frames_scored: int
    exact: bool


@attrs.frozen(kw_only=True, eq=False)
class Report:
    """One encode's scores, and how far to trust them."""

    id: str = attrs.field(factory=lambda: secrets.token_hex(8))
    summary: Summary
    warnings: tuple[Notice, ...]
    """Each warning has a `code` and a `message`."""
    alignment: Alignment
    conversions: tuple[str, ...]
    """Each conversion says one thing that was done to the pictures."""
    model: str | None
    engine: str
    engine_note: str | None = None
    backend_used: str
    version: str
    tiny_model: dict[str, Any] | None = None
    estimate: Estimate | None = None
    """The estimate is there if the call gave `tolerance`."""
    calibrated: Calibrated | None = None
    """An HDR pair with no metric named has ColorVideoVDP's figure here."""
    mismatched_model_warning: str | None = None
    fps: float
    resumed_frames: int | None = None
    cached: bool = False
    created: str
    sources: dict[str, list[int]] = attrs.field(repr=False)
    """Each video's path maps to its identity when it was read."""
    pair: PairRequest = attrs.field(repr=False)
    size: tuple[int, int]
    frame_seconds: float
    frame_base: int
    """This reference frame has the frameNum 0."""
    key: str | None
    """The summary is about this column."""
    scales: dict[str, Scale] = attrs.field(repr=False)
    """Each column has its label, range, direction and unit here."""
    pooled_metrics: dict[str, dict[str, float | None]] = attrs.field(repr=False)
    """These and `aggregate_metrics` are as libvmaf writes them."""
    aggregate_metrics: dict[str, float | None]
    rows: Rows = attrs.field(repr=False)
    """The rows have arrays of `reference` and `distorted` frames, `time`, and `held`.

    A row is held if the encode lacks its frame.
    """
    played: Columns = attrs.field(repr=False)
    """Each row has a score here, including the frames that the encode lacks."""
    stills: dict[str, dict[int, float]] = attrs.field(factory=dict, repr=False)
    """Pictures that are held or interrupted score this as watched, by column and row."""
    overtime: dict[int, float] = attrs.field(factory=dict, repr=False)
    """These rows last so many seconds beyond their step: for a held end, or inserted frames."""
    places: dict[str, list[Span]] = attrs.field(factory=dict, repr=False)
    """Each warning's code maps to the starts and ends, in seconds, of what it is about."""
    excerpt: Span | None = None
    """The call limited the score to this stretch of the reference, in seconds."""

    @property
    def columns(self) -> Columns:
        """Return a score for each frame that the encode has, as libvmaf would list them."""
        return {name: column[~self.rows.held] for name, column in self.played.items()}

    @property
    def has_reference(self) -> bool:
        return self.alignment.method != "none"

    @property
    def is_sampled(self) -> bool:
        return self.estimate is not None and not self.estimate.exact

    @property
    def skips_frames(self) -> bool:
        """Return whether there are frames between the rows, as in an estimate or a subsample."""
        return bool(np.diff(self.rows.reference).max(initial=1) > 1)

    @property
    def scale(self) -> Scale:
        if self.key is None:
            raise ToolError(
                "no_scores",
                f"No column of report {self.id} decides, so it ranks no frames",
                f"Its columns are {', '.join(self.played)}.",
                {"metric": "Name one in `metric`."},
            )
        return self.scales[self.key]

    def scores(self) -> Column:
        """Return the deciding column, for every row."""
        return self.scale.finite(self.played[str(self.key)])

    def on_screen(self, name: str | None = None) -> Column:
        """Return a column as it is watched, by default the deciding one."""
        scores = self.scales[name].finite(self.played[name]) if name else self.scores()
        stills = self.stills.get(name or str(self.key), {})
        scores[list(stills)] = list(stills.values())
        return scores

    def figures(self, part: slice = slice(None)) -> dict[str, Any]:
        """Return the fields of a Summary, for some rows."""
        own = self.scores()[part][~self.rows.held[part]]
        shown = self.on_screen()[part], self.rows.time[part], self.durations()[part]
        return figures(own, *shown, self.scale)

    def durations(self) -> Times:
        """Return each row's seconds on screen, by the reference's clock."""
        durations = durations_of(self.rows.time, self.rows.reference, self.frame_seconds)
        durations[list(self.overtime)] += list(self.overtime.values())
        return durations

    def frame_number(self, row: int) -> int:
        return int(self.rows.reference[row]) - self.frame_base

    def facts(self) -> dict[str, Any]:
        """Return the keys that every reply about the report carries."""
        facts = {name: getattr(self, name) for name in _FACTS}
        facts = {
            name: value for name, value in facts.items() if value is not None or name == "model"
        }
        plain: dict[str, Any] = converter.unstructure(facts)
        return plain | {"summary": self.summary.as_json()}

    def to_dataframe(self) -> "DataFrame":
        """Return a table with a row for each reference frame, and a column for each score."""
        rows = self.rows
        places: dict[str, Any] = {"frame": rows.reference - self.frame_base, "time": rows.time}
        places |= {"distorted_frame": rows.distorted, "missing": rows.held}
        return dataframe(places | dict(self.played))

    def _repr_png_(self) -> bytes | None:
        """Give a notebook the plot of the deciding column."""
        # The plot stands on this module, so it can be named only as it is needed.
        plot = pkgutil.resolve_name("vmaf_host_scoring.render.plot:plot_over_time")
        return plot(self, range(len(self.rows.time)), self.key) if self.key else None

    def by(self, metric: str | None) -> "Report":
        """Return this report with another of its columns deciding."""
        if metric is None or metric == self.key:
            return self
        check_decides(metric, self.scales)
        return _summarised(attrs.evolve(self, key=metric))


def make_report(
    result: Result,
    of_reading: Sequence[Notice],
    sources: Mapping[Path, list[int]],
    seconds: float,
    calibrated: Calibrated | None = None,
) -> Report:
    comparison, rows = result.comparison, result.rows
    pair, window, plan = comparison.pair, comparison.window, comparison.plan
    own = {name: column[~rows.held] for name, column in result.columns.items()}
    known = scales_of(comparison.metrics)
    scales = {name: known.get(name) or scale_of(name) for name in own}
    if plan.column:
        check_decides(plan.column, scales)
    aggregates = dict(result.aggregates)
    for metric in comparison.metrics:
        aggregates |= metric.aggregate(own)
    origins = [metric.provenance() for metric in comparison.metrics]
    deciding = (
        o for o, m in zip(origins, comparison.metrics, strict=True) if plan.column in m.spec.columns
    )
    main = next(deciding, origins[0])
    is_whole = window.is_whole and not any(window.skipped)
    part = None if is_whole else range(int(rows.distorted.min()), int(rows.distorted.max()) + 1)
    bitrate = pair.distorted.video.bitrate_kbps(part)
    if bitrate and len(rows.time) == 1 and is_whole:  # pictures have rates that FFmpeg made up
        bitrate *= pair.distorted.frame_seconds / pair.reference.frame_seconds
    step = pair.reference.frame_seconds
    warnings, alignment = tuple(notices_of(result, of_reading)), describe_alignment(result)
    report = Report(
        summary=Summary(
            coverage=result.coverage,
            trusted=is_trusted(warnings),
            bitrate_kbps=bitrate and round(bitrate, 3),
        ),
        warnings=warnings,
        alignment=alignment,
        conversions=(*pair.conversions, *(note for each in origins for note in each.notes)),
        model=origins[0].model or main.model,
        engine=main.engine,
        engine_note=main.engine_note,
        backend_used=main.backend,
        version=main.version,
        tiny_model=_tiny_model_facts(comparison.metrics, own, aggregates),
        estimate=Estimate(0, 0, 0, alignment.frames_scored, not isinstance(result.method, Sampling))
        if plan.request.estimate.tolerance
        else None,
        calibrated=calibrated if is_trusted(warnings) else None,
        mismatched_model_warning=origins[0].model_caveat,
        fps=round(max(0, len(rows.held) - comparison.resumed_frames) / seconds, 2),
        resumed_frames=comparison.resumed_frames or None,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        sources={str(path): known for path, known in sources.items()},
        pair=pair.request,
        size=(pair.geometry.width, pair.geometry.height),
        frame_seconds=step,
        frame_base=window.skipped[0],
        key=plan.column,
        scales=scales,
        pooled_metrics={
            name: {kind: finite(value) for kind, value in pooled(column, scales[name]).items()}
            for name, column in own.items()
        },
        aggregate_metrics={name: finite(value) for name, value in aggregates.items()},
        rows=rows,
        played=result.columns,
        stills=result.stills,
        overtime=result.overtime,
        places=places_of(result),
        excerpt=None if is_whole else (float(rows.time[0]), float(rows.time[-1] + step)),
    )
    return _summarised(report, result.method if isinstance(result.method, Sampling) else None)


def _tiny_model_facts(
    metrics: Sequence[Metric], columns: Columns, aggregates: Mapping[str, float]
) -> dict[str, Any] | None:
    """Return the reply's `tiny_model`: what such a metric says of itself, and its mean scores."""
    for metric in metrics:
        if facts := metric.provenance().tiny_model:
            names = metric.spec.columns
            means = {name: float(columns[name].mean()) for name in names}
            clip = {n: aggregates[f"{n}_clip"] for n in names if f"{n}_clip" in aggregates}
            return {**facts, "means": means} | ({"clip": clip} if clip else {})
    return None


def is_trusted(warnings: tuple[Notice, ...]) -> bool:
    return not any(each.code in UNTRUSTWORTHY for each in warnings)


def finite(value: float) -> float | None:
    """Return a number, or None if JSON cannot hold it."""
    return value if math.isfinite(value) else None


def _with_caveats(text: str, report: Report, *, is_estimate: bool) -> str:
    """Add to a summary's text what it must say of infinite scores, the reference and pairing."""
    if endless := int(np.isinf(report.played[str(report.key)]).sum()):
        top = report.scale.text(report.scores().max())
        text += f" Infinite scores ({plural(endless)}) count as {top}."
    if not report.has_reference:
        return f"No reference, so no VMAF. {text}"
    is_one_frame = len(report.rows.held) == 1
    if not (is_estimate or report.warnings or report.alignment.confident or is_one_frame):
        text += " The pictures cannot confirm that the frames line up."
    return text


def _summarised(report: Report, sampling: Sampling | None = None) -> Report:
    """Return the report with the summary, and any estimate, of the column that decides."""
    summary, estimate, text = report.summary, report.estimate, report.summary.text
    if report.key:
        scale, played, held = report.scale, report.scores(), report.rows.held
        if (gaps := report.rows.reference[np.isnan(played) & ~held]).size:
            raise ToolError(
                "engine_failed",
                f"{scale.label} gave no number for frame {gaps[0]}",
                "It does not suit these frames; measure something else.",
            )
        found, margin = report.figures(), None
        if sampling:
            found |= {"mean": sampling.sample.mean, "as_played": sampling.as_played}
            margin = sampling.sample.margin
        elif report.is_sampled:  # drawn for another column, so the missing ends have no weights
            count = round(summary.coverage * (report.alignment.reference_frames or 0))
            found["as_played"] = None if held.any() else found["mean"]
            margin = margin_of(scale.influence(played[~held]), count)
        if report.is_sampled:
            found["worst_second"] = None
        summary = attrs.evolve(
            summary, metric=report.key, higher_is_better=scale.higher_is_better, **found
        )
        text = sentence(summary, scale, int((~held).sum()), report.warnings, margin)
        text = _with_caveats(text, report, is_estimate=margin is not None)
        if estimate:
            mean, margin = found["mean"], margin or 0
            estimate = attrs.evolve(estimate, mean=mean, low=mean - margin, high=mean + margin)
    if report.calibrated:
        text += f" {report.calibrated.text}"
    if report.tiny_model:
        scores = report.tiny_model.get("clip") or report.tiny_model["means"]
        means = ", ".join(f"{name} {score:.2f}" for name, score in scores.items())
        text += f" The tiny model gives {means}, on its own scale."
    return attrs.evolve(report, summary=attrs.evolve(summary, text=text), estimate=estimate)
