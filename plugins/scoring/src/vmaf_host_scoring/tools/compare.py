"""compare_encodes."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_scoring.arguments import CompareEncodes
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF
from vmaf_host_scoring.notices import is_inner
from vmaf_host_scoring.render.formats import Precision
from vmaf_host_scoring.render.plot import plot_rate_and_quality
from vmaf_host_scoring.reports.bd_rate import bd_rate
from vmaf_host_scoring.reports.measure import measure
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.run.request import Request

Row = dict[str, Any]


def compare_encodes(arguments: CompareEncodes, context: Context) -> Reply:
    groups = {name: list(dict.fromkeys(paths)) for name, paths in arguments.groups.items()}
    names = [*arguments.encodes, *(path for each in groups.values() for path in each)]
    answers = _measure_all(names, arguments, context)
    rows = {name: _row(name, answer) for name, answer in answers.items()}
    first = next((each for each in answers.values() if isinstance(each, Report)), None)
    scale = first.scale if first else VMAF
    for name, row in rows.items():
        if member_of := [group for group, paths in groups.items() if name in paths]:
            row["group"] = ", ".join(member_of)
    scored = [row for row in rows.values() if "error" not in row]
    ranked = sorted(
        scored,
        key=lambda r: (not r["trusted"], -scale.sign * r["as_played"], r["bitrate_kbps"] or 0),
    )
    for rank, row in enumerate(ranked, 1):
        row |= {"rank": rank, "beaten_by": _beaten_by(row, ranked, scale)}
    curves = {group: _points([rows[path] for path in paths]) for group, paths in groups.items()}
    bd_rates = list(_bd_rates(curves, scale))
    data = {
        "reference": arguments.reference,
        "text": _verdict(ranked, len(rows), bd_rates, scale),
        "encodes": ranked + [row for row in rows.values() if "error" in row],
        "bd_rate": bd_rates,
    }
    if first:
        data |= {"metric": first.key, "higher_is_better": scale.higher_is_better}
        data |= {key: value for key, value in first.facts().items() if key.startswith("engine")}
    if first and first.mismatched_model_warning:
        data["mismatched_model_warning"] = first.mismatched_model_warning
    drawable = [row for row in ranked if arguments.plot and _is_comparable(row)]
    images = (Image(plot_rate_and_quality(drawable, curves, scale)),) if drawable else ()
    return Reply(Precision().rounded(data), images)


def _measure_all(
    names: list[str], arguments: CompareEncodes, context: Context
) -> dict[str, Report | Exception]:
    sources: dict[str, Source | ToolError] = {}
    for name in names:
        try:
            sources[name] = Source((context.guard.input_source(name),))
        except ToolError as error:
            sources[name] = error
    encodes = [each for each in dict.fromkeys(sources.values()) if isinstance(each, Source)]
    reference = Source((arguments.reference,), arguments.reference_raw)
    answers = measure(Request.of(reference, encodes, arguments), context, cache=arguments.cache)
    return {n: answers[each] if isinstance(each, Source) else each for n, each in sources.items()}


def _row(name: str, answer: Report | Exception) -> Row:
    if isinstance(answer, ToolError):
        return {"path": name, **answer.for_arguments(CompareEncodes).as_json()}
    if isinstance(answer, Exception):
        if not str(getattr(answer, "filename", "")).endswith(Path(name).name):
            raise answer  # such as a full disk, which is not this encode's fault
        return {"path": name, "error": str(answer), "code": "io_error"}
    facts, tail = answer.facts(), "p5" if answer.scale.higher_is_better else "p95"
    keys = "as_played", "mean", tail, "coverage", "bitrate_kbps", "trusted"
    row = {"path": name} | {key: facts["summary"][key] for key in keys}
    row |= {key: facts[key] for key in ("warnings", "conversions", "estimate") if facts.get(key)}
    others = {
        column: figures["mean"]
        for column, figures in answer.pooled_metrics.items()
        if column != answer.key and not is_inner(column)
    }
    row |= {"means": others} if others else {}
    return row | {"report_id": answer.id, "cached": answer.cached}


def _is_comparable(row: Row) -> bool:
    return bool(row.get("trusted") and row["bitrate_kbps"])


def _beaten_by(row: Row, ranked: list[Row], scale: Scale) -> str | None:
    """The best encode that is no worse on either count, and better on one."""
    own = scale.sign * row["as_played"], -(row["bitrate_kbps"] or 0)
    for other in filter(_is_comparable, ranked if _is_comparable(row) else ()):
        theirs = scale.sign * other["as_played"], -other["bitrate_kbps"]
        if theirs != own and theirs[0] >= own[0] and theirs[1] >= own[1]:
            return str(other["path"])
    return None


def _points(rows: list[Row]) -> list[tuple[float, float]]:
    return sorted((row["bitrate_kbps"], row["as_played"]) for row in rows if _is_comparable(row))


def _bd_rates(curves: dict[str, list[tuple[float, float]]], scale: Scale) -> Iterator[Row]:
    anchor, *others = curves or [""]
    for group in others:
        entry: Row = {
            "anchor": anchor,
            "group": group,
            "points": [len(curves[anchor]), len(curves[group])],
        }
        rising = (
            [(rate, scale.sign * score) for rate, score in curves[g]] for g in (anchor, group)
        )
        try:
            percent, *ends = bd_rate(*rising)
        except ValueError as error:
            yield entry | {"percent": None, "error": str(error)}
        else:
            span = sorted(scale.sign * end for end in ends)
            yield entry | {"percent": percent, "vmaf_range" if scale.is_vmaf else "range": span}


def _verdict(ranked: list[Row], count: int, bd_rates: list[Row], scale: Scale) -> str:
    trusted = [row for row in ranked if row["trusted"]]
    if not trusted:
        return "No encode has a score that can be trusted; see each row."
    best = trusted[0]
    score = f"{scale.label} " * (scale.label != "VMAF") + scale.text(best["as_played"])
    text = f"Best quality: {Path(best['path']).name}, {score} as played"
    text += f" at {best['bitrate_kbps']:.0f} kb/s." if best["bitrate_kbps"] else "."
    if any(map(_margin, trusted)):
        text = (
            f"ESTIMATE, to +/- {scale.text(max(map(_margin, trusted)))}, with alignment checked "
            f"only at the samples. {text}"
        )
        if any(
            abs(a["as_played"] - b["as_played"]) < _margin(a) + _margin(b)
            for a, b in pairwise(trusted)
        ):
            text += " Some intervals overlap, so the order is not certain."
    if beaten := sum(bool(row["beaten_by"]) for row in trusted):
        text += f" {beaten} of {count} lose to another on both quality and bitrate."
    if len(trusted) < count:
        text += (
            f" {count - len(trusted)} of {count} could not be judged or plotted; see their rows."
        )
    for entry in bd_rates:
        result = entry.get("error") or f"{entry['percent']:+.1f}%"
        text += f" BD-rate of {entry['group']} against {entry['anchor']}: {result}."
    return text


def _margin(row: Row) -> float:
    return float(row["estimate"]["high"] - row["estimate"]["mean"]) if "estimate" in row else 0.0
