"""Stored scores of many encodes, for a pack that judges them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs

from vmaf_host import Context, Image, ToolError
from vmaf_host_media.api import Source
from vmaf_host_scoring.arguments import ScorerOptions
from vmaf_host_scoring.render.sheet import make_sheet
from vmaf_host_scoring.render.stills import stills
from vmaf_host_scoring.render.worst import describe, title
from vmaf_host_scoring.reports.measure import measure
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.store import report_path
from vmaf_host_scoring.run.enhancement import is_enhanced, neg_version
from vmaf_host_scoring.run.plan import make_plan, scales_of
from vmaf_host_scoring.run.request import ScoreRequest
from vmaf_host_scoring.tools.for_packs import FrameScores, calibrate_frames, score_frames

_PIXELS_AT_ONCE = 8 * 3840 * 2160


class Scorer:
    """A scorer of every frame of encodes of one reference, or of none, in one pass over it."""

    def __init__(
        self,
        reference: Source | None,
        options: Mapping[str, Any],
        columns: Iterable[str],
        context: Context,
        *,
        by_tags: bool = False,
    ) -> None:
        """Check the columns and the `options`, which are arguments of vmaf_score_encoded.

        With `by_tags`, an encode is read as a player would read it, even if another way fits.
        """
        checked = context.check("scorer_columns", dict(options) | {"no_reference": not reference})
        if checked.subsample > 1:
            raise ToolError("invalid_arguments", "`subsample` would skip frames", "Leave it out.")
        request = ScoreRequest.of(reference, [], checked)
        request = attrs.evolve(request, columns=tuple(columns), pixels_at_once=_PIXELS_AT_ONCE)
        request = attrs.evolve(request, by_tags=by_tags)
        self._request, self._plan, self._context = request, make_plan(request, context), context
        self.writes_files = any(each.spec.writes_files for each in self._plan.metrics)
        self.scales = scales_of(self._plan.metrics)
        self.specs = [each.spec for each in self._plan.metrics]

    is_enhanced = staticmethod(is_enhanced)

    def neg_model(self) -> str | None:
        """Return the NEG twin of the VMAF model that decides, or None if there is none."""
        return neg_version(self._plan)

    def frames(
        self, encode: Source, frames: range, tick: Callable[[], None] = lambda: None
    ) -> FrameScores:
        """Score an encode of exactly these frames of the reference. Nothing is stored."""
        request = attrs.evolve(self._request, encodes=(encode,))
        return score_frames(request, frames, self._context, tick)

    def calibrated(self, encode: Source, frames: range) -> dict[str, Any] | None:
        """Return a reply's `calibrated` for an HDR encode of exactly these frames, or None."""
        request = attrs.evolve(self._request, encodes=(encode,))
        found = calibrate_frames(request, frames, self._context)
        return attrs.asdict(found) if found else None

    def key(self, encode: Source) -> str | None:
        """Return a key that changes with all that could change a report; None if uncacheable."""
        return self._plan.key(encode)

    def reports(
        self, encodes: Sequence[Source], *, cache: bool = True
    ) -> dict[Source, Report | Exception]:
        """Return each encode's report or its fault. A fault of the reference is raised."""
        request = attrs.evolve(self._request, encodes=tuple(encodes))
        return measure(request, self._context, cache=cache)

    def is_stored(self, report_id: str) -> bool:
        return report_path(report_id, self._context).exists()

    def picture(self, report: Report, row: int, most_bytes: int) -> Image:
        """Return the picture that view_frame shows of one row of a report."""
        (pair,) = stills(report, [row], self._context)
        return make_sheet(pair, title(report, describe(report, pair)), most_bytes).image


def scorer_columns(arguments: ScorerOptions, context: Context) -> dict[str, Any]:
    plan = make_plan(ScoreRequest.of(Source(()), [], arguments), context)
    scales = scales_of(plan.metrics)
    rises = scales[plan.column].higher_is_better if plan.column else None
    return {"columns": list(scales), "metric": plan.column, "higher_is_better": rises}
