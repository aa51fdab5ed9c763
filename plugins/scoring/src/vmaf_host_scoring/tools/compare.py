"""compare_encodes."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_scoring.arguments import CompareEncodes
from vmaf_host_scoring.media.broadcast import Broadcast, Listener
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.pictures.plot import plot_rate_and_quality
from vmaf_host_scoring.pipeline.runner import Progress
from vmaf_host_scoring.pipeline.score import score
from vmaf_host_scoring.pipeline.setup import recipe_before_opening
from vmaf_host_scoring.reports.bd_rate import bd_rate
from vmaf_host_scoring.reports.formats import Precision
from vmaf_host_scoring.tools.requests import encoded_request

Row = dict[str, Any]

_PIXELS_AT_ONCE = 12 * 1920 * 1080
_MODEL_CAVEAT = "mismatched_model_warning"
_MOST_AT_ONCE = 24


def compare_encodes(arguments: CompareEncodes, context: Context) -> Reply:
    groups = {name: list(dict.fromkeys(paths)) for name, paths in arguments.groups.items()}
    names = list(
        dict.fromkeys([*arguments.encodes, *(path for each in groups.values() for path in each)])
    )
    rows = dict(zip(names, _score_all(names, arguments, context), strict=True))
    for name, row in rows.items():
        if member_of := [group for group, paths in groups.items() if name in paths]:
            row["group"] = ", ".join(member_of)
    scored = [row for row in rows.values() if "error" not in row]
    ranked = sorted(
        scored, key=lambda row: (not row["trusted"], -row["as_played"], row["bitrate_kbps"] or 0)
    )
    for rank, row in enumerate(ranked, 1):
        row |= {"rank": rank, "beaten_by": _beaten_by(row, ranked)}
    curves = {group: _points([rows[path] for path in paths]) for group, paths in groups.items()}
    bd_rates = list(_bd_rates(curves))
    data = {
        "reference": arguments.reference,
        "text": _verdict(ranked, len(rows), bd_rates),
        "encodes": ranked + [row for row in rows.values() if "error" in row],
        "bd_rate": bd_rates,
    }
    # It is about the reference and the model, so it is said once.
    for row in ranked:
        if _MODEL_CAVEAT in row:
            data[_MODEL_CAVEAT] = row.pop(_MODEL_CAVEAT)
    if arguments.plot and (drawable := [row for row in ranked if _is_comparable(row)]):
        return Reply(Precision().rounded(data), (Image(plot_rate_and_quality(drawable, curves)),))
    return Reply(Precision().rounded(data))


def _score_all(names: list[str], arguments: CompareEncodes, context: Context) -> Iterator[Row]:
    """Score the encodes side by side, in step with one pass over the reference."""
    source = Source((arguments.reference,), arguments.reference_raw)
    # A fault in the options or the reference is the call's, and not every row's.
    recipe_before_opening(encoded_request(source, source, arguments).metrics, context)
    with closing(source.open(threads=context.cores)) as reference:
        geometry = reference.info.geometry
        at_once = min(_MOST_AT_ONCE, max(1, _PIXELS_AT_ONCE // (geometry.width * geometry.height)))
        progress = _SharedProgress(context, len(names) * (reference.info.frame_count or 0))
        for start in range(0, len(names), at_once):
            batch = names[start : start + at_once]

            def work(name: str, listener: Listener, rivals: int = len(batch)) -> Row:
                with closing(listener):
                    try:
                        request = encoded_request(
                            source, Source((context.guard.input_file(name),)), arguments
                        )
                        report, cached = score(
                            request,
                            context,
                            use_cache=arguments.cache,
                            rivals=rivals,
                            progress=progress,
                            shared_reference=listener,
                        )
                    except ToolError as error:
                        return {"path": name, **error.as_json()}
                    except OSError as error:
                        if not str(error.filename).endswith(Path(name).name):
                            raise  # such as a full disk, which is not this encode's fault
                        return {"path": name, "error": str(error), "code": "io_error"}
                return _row(name, report.facts) | {"report_id": report.id, "cached": cached}

            with closing(reference.frames()) as frames, ThreadPoolExecutor(len(batch)) as pool:
                rows = list(pool.map(work, batch, Broadcast(frames, len(batch)).listeners))
            yield from rows


class _SharedProgress(Progress):
    def __init__(self, context: Context, frames: int) -> None:
        super().__init__(context.progress)
        super().begin("scoring", frames)

    def begin(self, stage: str, frames: int | None) -> None:
        """The encodes reach their stages at different times, so the one total stands."""


def _row(name: str, facts: dict[str, Any]) -> Row:
    summary = facts["summary"]
    row = {"path": name} | {
        key: summary[key]
        for key in ("as_played", "mean", "p5", "coverage", "bitrate_kbps", "trusted")
    }
    optional = ("warnings", "conversions", "estimate", _MODEL_CAVEAT)
    return row | {key: facts[key] for key in optional if facts.get(key)}


def _is_comparable(row: Row) -> bool:
    return bool(row.get("trusted") and row["bitrate_kbps"])


def _beaten_by(row: Row, ranked: list[Row]) -> str | None:
    """The best encode that is no worse on either count, and better on one."""
    own = row["as_played"], -(row["bitrate_kbps"] or 0)
    for other in filter(_is_comparable, ranked if _is_comparable(row) else ()):
        theirs = other["as_played"], -other["bitrate_kbps"]
        if theirs != own and theirs[0] >= own[0] and theirs[1] >= own[1]:
            return str(other["path"])
    return None


def _points(rows: list[Row]) -> list[tuple[float, float]]:
    return sorted((row["bitrate_kbps"], row["as_played"]) for row in rows if _is_comparable(row))


def _bd_rates(curves: dict[str, list[tuple[float, float]]]) -> Iterator[Row]:
    anchor, *others = curves or [""]
    for group in others:
        entry: Row = {
            "anchor": anchor,
            "group": group,
            "points": [len(curves[anchor]), len(curves[group])],
        }
        try:
            percent, *span = bd_rate(curves[anchor], curves[group])
        except ValueError as error:
            yield entry | {"percent": None, "error": str(error)}
        else:
            yield entry | {"percent": percent, "vmaf_range": span}


def _verdict(ranked: list[Row], count: int, bd_rates: list[Row]) -> str:
    trusted = [row for row in ranked if row["trusted"]]
    if not trusted:
        return "No encode has a score that can be trusted; see each row."
    best = trusted[0]
    text = f"Best quality: {Path(best['path']).name}, {best['as_played']:.2f} as played"
    text += f" at {best['bitrate_kbps']:.0f} kb/s." if best["bitrate_kbps"] else "."
    if any(map(_margin, trusted)):
        text = (
            f"ESTIMATE, to +/- {max(map(_margin, trusted)):.2f}, with alignment checked only at "
            f"the samples. {text}"
        )
        if any(
            a["as_played"] - b["as_played"] < _margin(a) + _margin(b) for a, b in pairwise(trusted)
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
