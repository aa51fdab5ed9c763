"""The rows as one page that needs no other file and runs no script."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from vmaf_host import Image
from vmaf_host_qc.delivery.check import Checker
from vmaf_host_qc.delivery.row import Evidence, Row
from vmaf_host_qc.faults import span_of
from vmaf_host_qc.outputs.headings import heading, place
from vmaf_host_qc.outputs.terms import departures
from vmaf_host_scoring.api import Failure
from vmaf_host_scoring.display import COLOURS, Chart, PathShortener, filled_page

_MASTERS_COLOUR, _BAND = "#868e96", "#fff0d6"


def write_page(
    path: Path, rows: Sequence[Row], notes: Sequence[str], terms: Sequence[str], checker: Checker
) -> None:
    """Write the page for a client, with only as much of each path as tells the files apart."""
    files = [name for row in rows for name in (row.reference, row.path)]

    def pictures(evidence: Evidence) -> dict[str, Image]:
        found = {name: checker.row_cache.picture(each) for name, each in evidence.panels.items()}
        return {name: image for name, image in found.items() if image}

    filters: dict[str, Callable[..., object]] = {
        "short": PathShortener(files, checker.row_cache.context),
        "pictures": pictures,
        "heading": heading,
        "kinds": _kinds,
        "grouped": _grouped,
        "sound_chart": _sound_chart,
    }
    page = filled_page(
        Path(__file__).with_name("page.html"),
        filters,
        rows=rows,
        notes=notes,
        terms=terms,
        departures=departures(checker.policy),
        facts_only=checker.facts_only,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
    page.dump(str(path), "utf-8", "replace")


def _kinds(findings: list[Failure], row: Row) -> list[str]:
    """Return what each kind of finding is, and where it lies."""
    kinds: dict[str, list[Failure]] = {}
    for each in findings:
        kinds.setdefault(heading(each), []).append(each)
    seconds = row.figures.seconds if row.figures else None
    return [", ".join(filter(None, (name, place(own, seconds)))) for name, own in kinds.items()]


def _grouped(row: Row) -> list[Evidence]:
    """Return all of a row's failures in groups, the last of which may have nothing to show."""
    shown = [failure for each in row.evidence for failure in each.failures]
    rest = [each for each in row.failures if each not in shown]
    return [*row.evidence, Evidence(failures=rest)] if rest else row.evidence


def _sound_chart(evidence: Evidence) -> Chart:
    trace = evidence.trace
    assert trace
    sides = ("master", trace.master, _MASTERS_COLOUR, 3), ("encode", trace.encode, COLOURS[0], 1.5)
    heard = [each for _, levels, *_ in sides for each in levels or () if each is not None]
    low, high = min(heard, default=-80), max(heard, default=0)
    heights = 10 * math.floor(low / 10) - 5, 10 * math.ceil(high / 10) + 5
    window = trace.start, trace.end
    chart = Chart(f"{trace.subject}: its level", "seconds", "dBFS", window, heights)
    for name, levels, colour, width in sides:
        if levels:
            times = np.linspace(*window, len(levels), endpoint=False)
            chart.line(list(zip(times, np.array(levels, float), strict=True)), colour, width)
            chart.legend(name, colour)
    if not trace.encode:
        chart.legend("the encode has no such sound", "none")
    start, end = span_of(evidence.failures[0])
    if end - start < 0.95 * (trace.end - trace.start):
        chart.band(start, end, _BAND)
        chart.legend("the fault", "#ffd99a")
    return chart
