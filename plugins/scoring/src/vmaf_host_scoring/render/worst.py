"""Choosing and describing a report's worst frames."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from vmaf_host_scoring.metrics.protocol import Column
from vmaf_host_scoring.render.damage import diagnose
from vmaf_host_scoring.render.screen import TONE_MAPPED
from vmaf_host_scoring.render.stills import StillPair
from vmaf_host_scoring.reports.report import Report, finite


def worst_rows(report: Report, count: int, *, distinct: bool, missing: bool = False) -> list[int]:
    """Return a report's worst rows, the worst first.

    Distinct picks are a second apart, or as far as a short video allows.
    With `missing`, the frames that the encode lacks or freezes on count too.
    """
    order = np.argsort(_by_picture(report) * report.scale.sign, kind="stable")
    times = report.rows.time
    ranked: list[int] = order[missing | ~report.rows.held[order]].tolist()
    if not distinct:
        return ranked[:count]
    gap = min(1.0, (times[-1] - times[0]) / (2 * count))

    def spread() -> Iterator[int]:
        taken: list[float] = []
        for row in ranked:
            if all(abs(times[row] - other) >= gap for other in taken):
                taken.append(times[row])
                yield row

    return [row for row, _ in zip(spread(), range(count), strict=False)]


def describe(report: Report, pair: StillPair) -> dict[str, Any]:
    row = pair.row
    damage = diagnose(pair.reference.planes, pair.distorted.planes, pair.block_size)
    text = damage.description if report.has_reference else "There is no reference to compare with."
    if report.rows.held[row]:
        text = f"The encode lacks this frame, so the one that a player holds is shown. {text}"
    score = finite(round(float(_by_picture(report)[row]), 6))
    models = [name for name in (str(report.key), *report.scales) if report.scales[name].is_vmaf]
    return {
        "frame_index": report.frame_number(row),
        "distorted_frame": int(report.rows.distorted[row]),
        "time": round(float(report.rows.time[row]), 3),
        **({"vmaf": round(float(report.played[models[0]][row]), 6)} if models else {}),
        "metric": report.key,
        "score": score,
        "description": f"{text} {TONE_MAPPED}" if pair.is_hdr else text,
        "damage": [each.kind for each in damage.symptoms],
        "region": attrs.asdict(damage.region),
    }


def title(report: Report, entry: dict[str, Any]) -> str:
    score = "not measured" if entry["score"] is None else report.scale.text(entry["score"], 1)
    return f"frame {entry['frame_index']}, {report.scale.label} {score}"


def _by_picture(report: Report) -> Column:
    """Return the score that is most about each row's picture, which may be a later row's."""
    frames = report.rows.reference
    later = np.searchsorted(frames, frames + report.scale.lag, "right") - 1
    return report.scores()[later]
