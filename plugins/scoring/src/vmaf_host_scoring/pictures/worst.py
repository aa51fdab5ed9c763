"""Choosing and describing a report's worst frames."""

from collections.abc import Iterator
from typing import Any

import attrs

from vmaf_host_scoring.pictures.damage import diagnose
from vmaf_host_scoring.pictures.stills import StillPair
from vmaf_host_scoring.reports.store import Report


def worst_rows(report: Report, count: int, *, distinct: bool) -> list[int]:
    """Lowest first. Distinct picks are a second apart, or as far as a short video allows."""
    scores, times = report.scores(), report.rows["time"]
    ranked = sorted(report.own_rows(), key=scores.__getitem__)
    if not distinct:
        return ranked[:count]
    gap = min(1.0, (times[-1] - times[0]) / (2 * count))

    def apart() -> Iterator[int]:
        taken: list[float] = []
        for row in ranked:
            if all(abs(times[row] - other) >= gap for other in taken):
                taken.append(times[row])
                yield row

    return [row for row, _ in zip(apart(), range(count), strict=False)]


def describe(report: Report, pair: StillPair) -> dict[str, Any]:
    row = pair.row
    damage = diagnose(pair.reference.planes, pair.distorted.planes, pair.block_size)
    held = (
        "The encode lacks this frame, so the one that a player holds is shown. "
        * report.rows["held"][row]
    )
    hdr = " The picture is HDR, shown without tone mapping." * pair.is_hdr
    return {
        "frame_index": report.frame_number(row),
        "distorted_frame": report.rows["distorted"][row],
        "time": round(report.rows["time"][row], 3),
        "vmaf": round(float(report.scores()[row]), 6),
        "description": held + damage.description + hdr,
        "damage": [each.kind for each in damage.symptoms],
        "region": attrs.asdict(damage.region),
    }


def title(entry: dict[str, Any]) -> str:
    return f"frame {entry['frame_index']}, VMAF {entry['vmaf']:.1f}"
