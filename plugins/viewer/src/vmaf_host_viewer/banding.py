"""CAMBI, measured when someone asks for it, a little with each request."""

import threading
from typing import Any

import attrs
import numpy as np

from vmaf_host_scoring.display import ReportFrames
from vmaf_host_viewer import outline

_COLUMN = "cambi"
_PIXELS_AT_ONCE, _MOST_AT_ONCE = 24 * 1920 * 1080, 200


class Banding:
    """The CAMBI of each encode's rows, as far as it has been measured."""

    def __init__(self, frames: ReportFrames) -> None:
        self._frames, self._lock = frames, threading.Lock()
        self._scores = [np.empty(0) for _ in frames.reports]

    def advance(self, number: int) -> dict[str, Any]:
        """Measure some more rows, and return how many are `done`. At the end, add the `scores`."""
        report = self._frames.reports[number]
        total = len(report.rows.time)
        count = min(_MOST_AT_ONCE, max(2, _PIXELS_AT_ONCE // (report.size[0] * report.size[1])))
        with self._lock:
            # A finished encode measures its last row again, which brings the scale.
            first = min(len(self._scores[number]), total - 1)
            rows = range(first, min(total, first + count))
            more, scale = self._frames.measured(number, _COLUMN, rows)
            known = self._scores[number] = np.append(self._scores[number][:first], more)
        if rows.stop < total:
            return {"done": rows.stop}
        whole = attrs.evolve(
            report,
            played={**report.played, _COLUMN: known},
            scales={**report.scales, _COLUMN: scale},
        )
        return {"done": total, "scores": outline.scores(whole, _COLUMN)}
