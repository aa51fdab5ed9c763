"""Per-frame scores reduced to the few numbers that decide."""

from typing import Any

import numpy as np

from vmaf_host_scoring.engines.engine import Column
from vmaf_host_scoring.media.video import Times
from vmaf_host_scoring.notices import UNTRUSTWORTHY, plural

_BANDS = ((93, "excellent"), (80, "good"), (60, "fair"), (40, "poor"), (-np.inf, "bad"))


def pooled(values: Column) -> dict[str, float]:
    with np.errstate(all="ignore"):
        return {
            "min": float(values.min()),
            "max": float(values.max()),
            "mean": float(values.mean()),
            # libvmaf's form, which survives a score of zero.
            "harmonic_mean": float(1 / np.mean(1 / (values + 1)) - 1),
        }


def summarise(own: Column, played: Column, times: Times, frame_seconds: float) -> dict[str, Any]:
    """`own` has the frames that the encode holds; `played` has every reference frame."""
    figures = pooled(own)
    p1, p5 = np.percentile(own, [1, 5])
    worst = worst_stretches(played, times, frame_seconds, 1)[0]
    return {
        "mean": figures["mean"],
        "as_played": float(played.mean()),
        "harmonic_mean": figures["harmonic_mean"],
        "min": figures["min"],
        "p1": float(p1),
        "p5": float(p5),
        "worst_second": {key: worst[key] for key in ("start", "end", "mean")},
    }


def sentence(
    summary: dict[str, Any], frames: int, warning_codes: list[str], margin: float | None
) -> str:
    """`margin` is None for an exact score."""
    quality = next(word for floor, word in _BANDS if summary["as_played"] >= floor)
    text = f"VMAF {summary['mean']:.2f} over {plural(frames)}"
    if margin is not None:
        interval = f"{summary['mean']:.2f} +/- {margin:.2f} (95%)"
        text = f"ESTIMATE: VMAF {interval} from {frames} sampled frames"
    if summary["coverage"] < 1:
        text += (
            f", but {summary['as_played']:.2f} as played, since the encode holds only "
            f"{np.floor(summary['coverage'] * 1000) / 10:g}% of the reference"
        )
    text += (
        ": not a measure of quality" if set(UNTRUSTWORTHY) & set(warning_codes) else f": {quality}"
    )
    if worst := summary["worst_second"]:
        text += f"; the worst second averages {worst['mean']:.1f}, from {worst['start']:.2f} s"
    else:
        text += "; the minimum and percentiles are of the sample alone"
    return text + (f"; mind the warnings ({', '.join(warning_codes)})." if warning_codes else ".")


def worst_stretches(
    scores: Column, times: Times, frame_seconds: float, count: int
) -> list[dict[str, Any]]:
    """The lowest one-second windows that do not overlap, with `rows` as a slice's bounds."""
    stops = np.searchsorted(times, times + 1 - frame_seconds / 4).clip(np.arange(len(times)) + 1)
    totals = np.concatenate([[0], np.cumsum(scores)])
    means = (totals[stops] - totals[:-1]) / (stops - np.arange(len(times)))
    # A window that the video's end cuts short would be an unfair rival.
    means[1:][times[1:] + 1 > times[-1] + 1.25 * frame_seconds] = np.inf
    found: list[dict[str, Any]] = []
    while len(found) < count and np.isfinite(means).any():
        first = int(means.argmin())
        stop = int(stops[first])
        found.append(
            {
                "start": float(times[first]),
                "end": float(times[stop - 1] + frame_seconds),
                "mean": float(means[first]),
                "rows": (first, stop),
            }
        )
        means[(stops > first) & (np.arange(len(times)) < stop)] = np.inf
    return found
