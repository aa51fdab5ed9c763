"""What the page is told of a report: its frames, its scores, and where its warnings lie."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media import moment
from vmaf_host_scoring.api import UNTRUSTWORTHY, Report
from vmaf_host_scoring.display import Pair, finite, in_words, is_inner, worst_rows

WORST_MOMENTS = 6
_OF_THE_ENCODE = ("decode_errors", "duplicated_frames")
_OF_EITHER = ("frame_offset", "length_mismatch")


def columns_of(report: Report) -> list[str]:
    """Return the deciding column, and then the others that say how good a picture is."""
    usual = [
        name
        for name in report.played
        if name == report.key
        or not (is_inner(name) or report.scales[name].higher_is_better is None)
    ]
    return sorted(usual or report.played, key=lambda name: name != report.key)


def outline(report: Report, pair: Pair, in_flags: Callable[[str], str]) -> dict[str, Any]:
    rows, geometry = report.rows, pair.geometry
    notes = [*map(in_flags, report.conversions), report.alignment.note]
    if report.excerpt:
        notes.insert(0, f"Only {' to '.join(map(moment, report.excerpt))} was scored.")
    if report.skips_frames:
        notes.insert(0, "Only some frames were scored, and only those can be shown.")
    return {
        "report_id": report.id,
        "path": str(report.pair.distorted.paths[0]),
        "size": report.size,
        "pixel_aspect": float(pair.framing.reference.shape * geometry.height / geometry.width),
        "frame_seconds": report.frame_seconds,
        "has_reference": report.has_reference,
        "text": report.summary.text,
        "trusted": report.summary.trusted,
        "bitrate_kbps": report.summary.bitrate_kbps,
        "columns": columns_of(report),
        "labels": {name: report.scales[name].label or name for name in columns_of(report)},
        "is_sample": report.skips_frames,
        "frames": _steps(rows.reference - report.frame_base),
        "partners": _steps(rows.distorted),
        "milliseconds": _steps(np.rint(rows.time * 1000)),
        "held": _steps(rows.held),
        "warnings": [
            {
                "code": each.code,
                "heading": in_words(each.code),
                "message": in_flags(each.message),
                "voids": each.code in UNTRUSTWORTHY,
            }
            for each in report.warnings
        ],
        "marks": sorted(marks(report, pair), key=lambda each: each["start"]),
        "notes": notes,
    }


def scores(report: Report, column: str) -> dict[str, Any]:
    scale = report.scales[column]
    own = attrs.evolve(report, key=column)
    digits = max(2, 1 - math.floor(math.log10(scale.point)))
    is_ranked = scale.higher_is_better is not None
    played = report.summary.as_played if column == report.key else None
    if played is None and not report.is_sampled:
        played = own.figures()["as_played"]
    values = own.scores()
    mean = scale.mean(values[~report.rows.held]) if played is None else played
    estimate = report.by(column).estimate if report.is_sampled and is_ranked else None
    return {
        "label": scale.label or column,
        "unit": scale.unit,
        "digits": digits,
        "point": scale.point,
        "higher_is_better": scale.higher_is_better,
        "mean": finite(mean),
        "margin": estimate and finite(estimate.high - estimate.mean),
        "leaves_out_frames": played is None and bool(report.rows.held.any()),
        "values": [finite(round(each, digits)) for each in values.tolist()],
        "worst": worst_rows(own, WORST_MOMENTS, distinct=True, missing=True) if is_ranked else [],
    }


def _steps(values: NDArray[Any]) -> list[int]:
    """Return the differences between successive values, which compress to next to nothing."""
    return list(np.diff(values.astype(np.int64), prepend=0).tolist())


def marks(report: Report, pair: Pair) -> Iterator[dict[str, Any]]:
    """Yield each warning's spans in seconds on the reference's clock.

    A report has some of them on the encode's clock.
    """
    rows = report.rows
    for code, spans in report.places.items():
        lacks = bool(rows.held[0 if code == "frame_offset" else -1])
        is_own = code in _OF_THE_ENCODE or (code in _OF_EITHER and not lacks)
        if not any(each.code == code for each in report.warnings):
            continue
        for span in spans:
            frames = np.rint(np.array(span) / pair.distorted.frame_seconds)
            start, end = np.interp(frames, rows.distorted, rows.time) if is_own else span
            yield {"code": code, "start": round(float(start), 3), "end": round(float(end), 3)}
