"""Per-frame scores reduced to the few numbers that decide."""

from collections.abc import Sequence
from math import nan
from typing import Any

import attrs
import numpy as np

from vmaf_host_media import plural
from vmaf_host_media.api import Times
from vmaf_host_scoring.metrics.protocol import Column, Scale
from vmaf_host_scoring.notices import Notice

_BANDS = ((93, "excellent"), (80, "good"), (60, "fair"), (40, "poor"), (-np.inf, "bad"))


@attrs.frozen
class Second:
    """About one second of video, and its mean score."""

    start: float
    end: float
    mean: float


@attrs.frozen(kw_only=True)
class Summary:
    """The deciding column in a few numbers, which are None if no column decides."""

    metric: str | None = None
    higher_is_better: bool | None = None
    mean: float | None = None
    as_played: float | None = None
    harmonic_mean: float | None = None
    min: float | None = None
    p1: float | None = None
    p5: float | None = None
    p95: float | None = None
    p99: float | None = None
    max: float | None = None
    worst_second: Second | None = None
    coverage: float = 1.0
    trusted: bool = True
    bitrate_kbps: float | None = None
    text: str = "No model was run; see pooled_metrics."

    def as_json(self) -> dict[str, Any]:
        kept = ["bitrate_kbps"]
        if self.mean is not None:
            kept += ["as_played", "worst_second"]
        return {k: v for k, v in attrs.asdict(self).items() if v is not None or k in kept}


def pooled(values: Column, scale: Scale | None = None) -> dict[str, float]:
    """Return a column's `min`, `max`, `mean` and `harmonic_mean`."""
    with np.errstate(all="ignore"):
        return {
            "min": float(values.min()),
            "max": float(values.max()),
            "mean": scale.mean(values) if scale else float(values.mean()),
            # libvmaf's form, which survives a score of zero.
            "harmonic_mean": float(1 / np.mean(1 / (values + 1)) - 1) if values.min() > -1 else nan,
        }


def over_time(scores: Column, durations: Times, scale: Scale) -> float:
    """Return the mean, with each frame weighed by its time on screen."""
    return scale.mean(scores, durations if np.ptp(durations) else None)


def figures(
    own: Column, played: Column, times: Times, durations: Times, scale: Scale
) -> dict[str, Any]:
    """Return the figures of a summary.

    `own` has the encode's frames; `played` is NaN where a missing one was not measured.
    """
    found: dict[str, Any] = {"as_played": None, "worst_second": None}
    if own.size:
        places = {f"p{n}": float(np.percentile(own, n)) for n in (1, 5, 95, 99)}
        found |= {k: v if np.isfinite(v) else None for k, v in pooled(own, scale).items()} | places
    if np.isfinite(played).all():
        ((worst, _),) = worst_seconds(played, times, durations, 1, scale)
        found |= {"as_played": over_time(played, durations, scale), "worst_second": worst}
    return found


def sentence(
    summary: Summary, scale: Scale, frames: int, warnings: Sequence[Notice], margin: float | None
) -> str:
    """Return a summary as a sentence. `margin` is None for an exact score."""
    assert summary.mean is not None
    mean, played = scale.text(summary.mean), summary.as_played
    text = f"{scale.label} {mean} over {plural(frames)}"
    if margin is not None:
        interval = f"{mean} +/- {scale.text(margin)} (95%)"
        text = f"ESTIMATE: {scale.label} {interval} from {frames} sampled frames"
    if summary.coverage < 1:
        shown = "not measured" if played is None else scale.text(played)
        text += (
            f", but {shown} as played, since the encode holds only "
            f"{np.floor(summary.coverage * 1000) / 10:g}% of the reference"
        )
    elif played is not None and scale.text(played) != mean and margin is None:
        is_broken_into = any(each.code == "wrong_pictures" for each in warnings)
        why = "it shows other pictures in between" if is_broken_into else "the frame rate varies"
        text += f", but {scale.text(played)} as played, since {why}"
    is_calibrated = all(each.code != "hdr_uncalibrated" for each in warnings)
    if not summary.trusted:
        text += ": not a measure of quality"
    elif scale.is_vmaf and played is not None and is_calibrated:
        text += ": " + next(word for floor, word in _BANDS if played >= floor)
    else:
        text += f": {'higher' if scale.higher_is_better else 'lower'} is better"
    if worst := summary.worst_second:
        text += f"; the worst second averages {scale.text(worst.mean, 1)}, from {worst.start:.2f} s"
    elif margin is not None:
        text += "; the minimum and percentiles are of the sample alone"
    codes = ", ".join(dict.fromkeys(each.code for each in warnings))
    return text + (f"; mind the warnings ({codes})." if codes else ".")


def worst_seconds(
    scores: Column, times: Times, durations: Times, count: int, scale: Scale
) -> list[tuple[Second, slice]]:
    """Return the worst one-second windows that do not overlap, each with its rows."""
    places, usual, ends = np.arange(len(times)), np.median(durations), times + durations
    stops = np.searchsorted(times, times + 1 - usual / 4).clip(places + 1)
    weights, values = durations / usual, scores * scale.sign
    # A picture that is held beyond the window counts only as far as its end.
    beyond = (ends[stops - 1] - (times + 1)) / usual
    beyond[beyond < 1] = 0
    totals, lengths = (np.cumsum(np.append(0, each)) for each in (values * weights, weights))
    means = totals[stops] - totals[:-1] - beyond * values[stops - 1]
    means /= lengths[stops] - lengths[:-1] - beyond
    # A window that the video's end cuts short would win unfairly.
    means[1:][times[1:] + 1 > ends[-1] + usual / 4] = np.inf
    found: list[tuple[Second, slice]] = []
    while len(found) < count and np.isfinite(means).any():
        first = int(means.argmin())
        stop = int(stops[first])
        span = float(times[first]), float(ends[stop - 1] - beyond[first] * usual)
        found.append((Second(*span, float(means[first]) * scale.sign), slice(first, stop)))
        means[(stops > first) & (places < stop)] = np.inf
    return found
