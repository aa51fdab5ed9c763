"""Saying why the worse of two encodes is worse: where, in what way, and how they were coded."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import Cache, Context, ToolError
from vmaf_host_media import moment
from vmaf_host_media.api import code_digest, present, scan
from vmaf_host_scoring.render.damage import diagnose
from vmaf_host_scoring.render.paths import short_names
from vmaf_host_scoring.render.stills import StillPair, stills
from vmaf_host_scoring.reports.report import Report

_PLACES, _WINDOW_SECONDS = 3, 1.0
_LEAST_GAP = 0.1
"""A gap of less than this many points of VMAF, or their like, is not worth a place."""
_ALIKE, _STRONGER = 1.0, 1.1
_EVERY_FOURTH_ROW = 4
_CACHE_BYTES = 20_000_000
_FACTS = (
    "codec", "profile", "level", "tier", "size", "rate", "depth", "chroma", "scan", "range",
    "matrix", "primaries", "transfer", "bitrate_kbps", "peak_kbps", "gop_seconds", "closed_gop",
    "b_frames", "cabac", "container", "sample_entry",
)  # fmt: skip


def why_worse(better: Report, worse: Report, context: Context) -> dict[str, Any]:
    """Return the places where one encode falls furthest behind another, and their other facts."""
    cache = Cache(context, "comparisons", _CACHE_BYTES)
    key = f"{better.id}-{worse.id}-{better.key}-{code_digest('vmaf_host_scoring')}"
    if stored := cache.get(key):
        return dict(json.loads(stored))
    found = {"places": _places(better, worse, context), "bitstream": _other_facts(better, worse)}
    cache.put(key, json.dumps(found).encode())
    return found


def in_words(found: dict[str, Any], reports: dict[str, Report]) -> str:
    """Put the findings in words, given the reports by name, the better one first."""
    (better, leader), (worse, report) = reports.items()
    names = short_names(reports)
    text = f"{names[Path(worse)]} is nowhere clearly worse than {names[Path(better)]}."
    if found["places"]:
        first = found["places"][0]
        scores = (report.scale.text(first[side], 1) for side in ("worse", "better"))
        text = (
            f"{names[Path(worse)]} falls furthest behind from {moment(first['start'])} to "
            f"{moment(first['end'])}, in shot {first['shot']['number']} "
            f"({' against '.join(scores)}), with {' and '.join(first['damage'][:2])}."
        )
    if (
        abs((leader.summary.as_played or 0) - (report.summary.as_played or 0))
        < _ALIKE * report.scale.point
    ):
        text = f"The two score nearly alike. {text}"
    if facts := list(found["bitstream"].items()):
        listed = (f"{name} {each['worse']} against {each['better']}" for name, each in facts[:4])
        text += f" It has {', '.join(listed)}{', and more' if facts[4:] else ''}."
    # A score does not see all damage, so the one that leads may be the worse one to watch.
    shared = {each.code for each in report.warnings}
    for notice in (each for each in leader.warnings if each.code not in shared):
        text += f" But only {names[Path(better)]} has the warning {notice.code}: {notice.message}"
    return text


def _places(better: Report, worse: Report, context: Context) -> list[dict[str, Any]]:
    """Return the worst second of each of the shots in which the gap is widest."""
    frames, theirs, own = np.intersect1d(
        better.rows.reference, worse.rows.reference, return_indices=True
    )
    scores = np.array([better.on_screen()[theirs], worse.on_screen()[own]])
    gaps = np.nan_to_num(worse.scale.sign * (scores[0] - scores[1]))
    times, durations = worse.rows.time[own], worse.durations()[own]
    found = []
    for number, shot in _shots(worse, frames, context):
        length = min(len(shot), max(1, round(_WINDOW_SECONDS / np.median(durations[shot]))))
        means = np.convolve(gaps[shot], np.ones(length) / length, "valid")
        window = shot[means.argmax() :][:length]
        if means.max() >= _LEAST_GAP * worse.scale.point:
            found.append((float(means.max()), number, shot, window))
    found = sorted(found, key=lambda each: -each[0])[:_PLACES]
    picks = [int(window[gaps[window].argmax()]) for *_, window in found]
    if not picks:
        return []
    strengths = [
        dict(
            zip(
                sorted(picks),
                map(_symptoms, stills(report, rows[picks].tolist(), context)),
                strict=True,
            )
        )
        for report, rows in ((better, theirs), (worse, own))
    ]

    def span(rows: np.ndarray) -> dict[str, float]:
        start, end = times[rows[0]], times[rows[-1]] + durations[rows[-1]]
        return {"start": round(float(start), 3), "end": round(float(end), 3)}

    return [
        span(window)
        | {
            "shot": {"number": number, **span(shot)},
            "better": round(float(np.nanmean(scores[0, window])), 4),
            "worse": round(float(np.nanmean(scores[1, window])), 4),
            "frame_index": worse.frame_number(own[pick]),
            "damage": ["missing or frozen frames"]
            if worse.rows.held[own[pick]]
            else _damage(strengths[0][pick], strengths[1][pick]),
        }
        for (_, number, shot, window), pick in zip(found, picks, strict=True)
    ]


def _shots(
    report: Report, frames: np.ndarray, context: Context
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the number of each shot of the reference, from 1, and its places among some frames."""
    with closing(report.pair.reference.open(threads=context.cores)) as video:
        total, done = video.info.frame_count or len(frames), count()
        found = scan(video, lambda: context.progress(next(done), total, "shots"), _EVERY_FOURTH_ROW)
    for number, shot in enumerate(found.shots(), 1):
        if (own := np.arange(*np.searchsorted(frames, [shot.start, shot.stop]))).size:
            yield number, own


def _symptoms(pair: StillPair) -> dict[str, float]:
    found = diagnose(pair.reference.planes, pair.distorted.planes, pair.block_size)
    return {each.kind: each.strength for each in found.symptoms}


def _damage(of_better: dict[str, float], of_worse: dict[str, float]) -> list[str]:
    """Return the kinds of damage that the worse encode has more of, by how much more."""
    added = [kind for kind, own in of_worse.items() if own > _STRONGER * of_better.get(kind, 0)]
    added.sort(key=lambda kind: of_better.get(kind, 0) - of_worse[kind])
    return added or ["a general loss of fidelity"]


def _other_facts(better: Report, worse: Report) -> dict[str, dict[str, Any]]:
    sides = []
    for report in (better, worse):
        with suppress(ToolError):  # then its score has a warning that says why
            facts = present(report.pair.distorted).as_json()
            sides.append(facts | {"size": "x".join(map(str, facts["size"]))})
    return {
        name: {"better": sides[0].get(name), "worse": sides[1].get(name)}
        for name in _FACTS
        if len(sides) == 2 and sides[0].get(name) != sides[1].get(name)
    }
