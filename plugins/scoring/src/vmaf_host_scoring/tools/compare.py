"""The compare_encodes tool."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_media.api import Source
from vmaf_host_scoring.arguments import CompareEncodes
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF
from vmaf_host_scoring.notices import is_inner
from vmaf_host_scoring.render.formats import Precision
from vmaf_host_scoring.render.paths import PathShortener, short_names
from vmaf_host_scoring.render.study import Study, StudyPoint
from vmaf_host_scoring.reports.measure import measure
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.run.request import ScoreRequest
from vmaf_host_scoring.tools.why_worse import in_words, why_worse

Row = dict[str, Any]
_ESTIMATED = "The scores are estimates from samples, so a narrow lead is not certain."


def compare_encodes(arguments: CompareEncodes, context: Context) -> Reply:
    if arguments.report:
        Study.check_output(arguments.report, context, overwrite=arguments.overwrite)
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
    study = _study(list(rows.values()), groups, arguments, scale)
    bd_rates = study.bd_rates()
    data = {
        "reference": arguments.reference,
        "text": _verdict(ranked, len(rows), bd_rates, scale),
        "encodes": ranked + [row for row in rows.values() if "error" in row],
        "bd_rate": bd_rates,
    }
    if arguments.explain and len(rows) == len(ranked) == 2:
        data |= _explained(ranked, answers, str(data["text"]), context)
    if first:
        study = attrs.evolve(study, model=first.model if scale.is_vmaf else None)
        data |= {"metric": first.key, "higher_is_better": scale.higher_is_better}
        data |= {key: value for key, value in first.facts().items() if key.startswith("engine")}
    if first and first.mismatched_model_warning:
        data["mismatched_model_warning"] = first.mismatched_model_warning
        study = attrs.evolve(study, notes=[*study.notes, first.mismatched_model_warning])
    # The command names a group after its folder.
    folders = [name for name in groups if _is_folder_of(name, groups[name])]
    study = study.shortened(PathShortener([arguments.reference, *names, *folders], context))
    if arguments.report:
        study.write(arguments.report, context, overwrite=arguments.overwrite)
        data["report"] = arguments.report
    plot = study.plot() if arguments.plot else None
    failure = "" if scored else "No encode could be scored; see each row."
    return Reply(Precision().rounded(data), (Image(plot),) if plot else (), failure=failure)


def _explained(
    ranked: list[Row], answers: dict[str, Report | Exception], text: str, context: Context
) -> dict[str, Any]:
    """Return what the reply adds for a pair of encodes, if both are scored in full and trusted."""
    names = [row["path"] for row in ranked]
    better, worse = (answers[name] for name in names)
    assert isinstance(better, Report) and isinstance(worse, Report)
    if not all(each.summary.trusted and not each.is_sampled for each in (better, worse)):
        return {}
    found = why_worse(better, worse, context)
    why = in_words(found, {names[0]: better, names[1]: worse})
    return {
        "text": f"{text} {why}",
        "why_worse": {"text": why, "better": names[0], "worse": names[1], **found},
    }


def _is_folder_of(name: str, paths: list[str]) -> bool:
    return Path(name).is_absolute() or any(Path(name) in Path(each).parents for each in paths)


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
    answers = measure(
        ScoreRequest.of(reference, encodes, arguments), context, cache=arguments.cache
    )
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
    row |= {
        key: facts[key]
        for key in ("warnings", "conversions", "estimate", "calibrated")
        if facts.get(key)
    }
    others = {
        column: figures["mean"]
        for column, figures in answer.pooled_metrics.items()
        if column != answer.key and not is_inner(column)
    }
    if others:
        row["means"] = others
    return row | {"report_id": answer.id, "cached": answer.cached}


def _is_comparable(row: Row) -> bool:
    return bool(row.get("trusted") and row["bitrate_kbps"])


def _beaten_by(row: Row, ranked: list[Row], scale: Scale) -> str | None:
    """Return the best encode that is no worse in quality or bitrate, and better in one."""
    if not _is_comparable(row):
        return None
    own = scale.sign * row["as_played"], -row["bitrate_kbps"]
    for other in filter(_is_comparable, ranked):
        theirs = scale.sign * other["as_played"], -other["bitrate_kbps"]
        if theirs != own and theirs[0] >= own[0] and theirs[1] >= own[1]:
            return str(other["path"])
    return None


def _study(
    rows: list[Row], groups: dict[str, list[str]], arguments: CompareEncodes, scale: Scale
) -> Study:
    points = [
        StudyPoint(
            name=row["path"],
            groups=[group for group, paths in groups.items() if row["path"] in paths],
            bitrate_kbps=row.get("bitrate_kbps"),
            score=row["as_played"] if row.get("trusted") else None,
            is_beaten=bool(row.get("beaten_by")),
            remark=row.get("error") or " ".join(w["message"] for w in row.get("warnings", ())),
        )
        for row in rows
    ]
    is_estimate = any(not row.get("estimate", {}).get("exact", True) for row in rows)
    title = "Quality as played, against bitrate"
    return Study(
        title=f"ESTIMATE: {title}" if is_estimate else title,
        source=arguments.reference.name,
        scale=scale,
        groups=list(groups),
        points=points,
        notes=[_ESTIMATED] if is_estimate else [],
    )


def _verdict(ranked: list[Row], count: int, bd_rates: list[Row], scale: Scale) -> str:
    trusted = [row for row in ranked if row["trusted"]]
    if not trusted:
        return "No encode has a score that can be trusted; see each row."
    best = trusted[0]
    score = scale.text(best["as_played"])
    if scale.label != "VMAF":
        score = f"{scale.label} {score}"
    name = short_names(row["path"] for row in ranked)[Path(best["path"])]
    text = f"Best quality: {name}, {score} as played"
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
        verb = "loses" if beaten == 1 else "lose"
        text += f" {beaten} of {count} {verb} to another on both quality and bitrate."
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
