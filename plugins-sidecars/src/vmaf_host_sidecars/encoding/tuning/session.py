"""The session that the three tuning tools share."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Scan, scan
from vmaf_host_scoring.api import Rule, mismatched_model_warning
from vmaf_host_sidecars.encoding.arguments import Tuning
from vmaf_host_sidecars.encoding.shipping.output import streams_for
from vmaf_host_sidecars.encoding.shipping.stream_map import FORMATS, StreamMap
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.enhancement import Sharpened
from vmaf_host_sidecars.encoding.tuning.goal import Goal
from vmaf_host_sidecars.encoding.tuning.history import History, Probe
from vmaf_host_sidecars.encoding.tuning.master import Master, open_master
from vmaf_host_sidecars.encoding.tuning.probe import Prober
from vmaf_host_sidecars.encoding.tuning.search import Found, Levels, search
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.sources import displayed

USUAL_PROBES = 2.7
_LEVELS_OF_SCALING, _LEVELS_OF_SIZE = 0.6, 0.15
"""A score loses these levels with the log of the pixels: if it is scaled back up, and if not."""


@attrs.frozen
class TuningSession:
    """One tuning call's source, scratch folder and progress."""

    arguments: Tuning
    master: Master
    history: History
    folder: Path
    context: Context
    tick: Ticker
    written: list[Path] = attrs.Factory(list)

    @property
    def goal(self) -> Goal:
        return self.master.goal

    @property
    def levels(self) -> Levels:
        return Levels(None if self.goal.scale.is_vmaf else self.goal.scale)

    def prober(self, recipe: EncodeRecipe, spans: Sequence[range] = (), **kind: bool) -> Prober:
        spans = spans or [self.master.frames]
        return Prober(recipe, spans, self.history, self.folder, self.tick, **kind)

    def streams(self, recipe: EncodeRecipe, path: Path, *, is_written: bool) -> StreamMap:
        """Return the streams of an output.

        A plan is not refused for sound that it need not write.
        """
        try:
            streams = streams_for(path, recipe.planned_file, is_written=is_written)
        except ToolError as error:
            if is_written or error.code not in ("unsupported_format", "unsupported_codec"):
                raise
            self.master.note(f"{error.message}, so commands and sizes are of the video alone.")
            return StreamMap(FORMATS.get(path.suffix.lower(), "matroska"), [], [])
        for note in streams.notes:
            self.master.note(note)
        return streams

    def expect(self, searches: float, frames: int) -> None:
        """Estimate the work for the progress bar: a probe encodes the frames, then scores them."""
        self.tick.expect(round(searches * USUAL_PROBES * 2 * frames))

    def score(self, probe: Probe) -> float:
        return probe.scores[self.arguments.statistic]

    def find(
        self,
        prober: Prober,
        target: float,
        start: float | None = None,
        *,
        check: Callable[[Prober], None] = lambda prober: None,
        roughly: bool = False,
    ) -> Found:
        """Search for a target's CRF. `check` runs before each encode, and may raise to end it."""

        def score_at(crf: float) -> float:
            check(prober)
            return self.score(prober.probe(crf))

        known = {crf: self.score(probe) for crf, probe in prober.probes.items()}
        settings, guide = prober.recipe.settings, self._guide(prober)
        encoder, step, scale = settings.encoder, settings.step, self.levels.scale
        return search(
            score_at, known, target, encoder, step, start, scale, guide=guide, roughly=roughly
        )

    def find_with_file(
        self, prober: Prober, target: float, start: float | None = None, **options: Any
    ) -> Found:
        """Search until the answer is the very file that was measured, never a remembered probe."""
        while (found := self.find(prober, target, start, **options)).is_met:
            if found.crf in prober.files:
                break
            prober.encode(found.crf)
        return found

    def _guide(self, prober: Prober) -> dict[float, float]:
        """Return the source's most alike probes, moved to where they lie at a prober's size."""
        own, encoder = prober.series, prober.recipe.settings.encoder
        if not (other := self.history.nearest(own)):
            return {}
        size = math.log(own.scored_pixels / other.scored_pixels)
        scaling = math.log(own.pixels / other.pixels) - size
        shift = (_LEVELS_OF_SCALING * scaling + _LEVELS_OF_SIZE * size) / encoder.slope
        shift *= -1 if encoder.higher_is_better else 1
        return {crf + shift: self.score(each) for crf, each in self.history.of(other).items()}

    def shots(self, threshold: float | None = None) -> list[range]:
        return self._scan.shots(threshold)

    @cached_property
    def _scan(self) -> Scan:
        self.tick.stage = "finding shots"
        return scan(self.master.video, self.tick)

    def why_unmet(
        self, recipe: EncodeRecipe, spans: Sequence[range], best: tuple[float, float], target: float
    ) -> str:
        """Say why a target is out of reach. `best` is the CRF and score of the nearest encode."""
        master, goal = self.master, self.goal
        ceiling = target
        if list(spans) == [master.frames]:
            itself = master.measure(master.reference, master.frames, self.tick)
            ceiling = goal.statistics(itself.frames[goal.column])[goal.statistic]
        if goal.merit(ceiling) < goal.merit(target):
            reason = f"the source scores only {goal.scale.text(ceiling)} against itself"
            if goal.scale.is_vmaf:
                reason += " (little motion)"
        elif recipe.settings.maxrate:
            reason = "maxrate holds it back"
        else:
            reason = "more bits do not raise it further"
        nearest = f"The best was {goal.scale.text(best[1])}, at CRF {best[0]:g}"
        return f"{target:g} is out of reach: {reason}. {nearest}"

    def common(self) -> dict[str, Any]:
        arguments, goal = self.arguments, self.goal
        model = arguments.model if goal.scale.is_vmaf else None
        caveat = model and mismatched_model_warning(model, displayed(self.master.video.info))
        return ({"mismatched_model_warning": caveat} if caveat else {}) | {
            "src": self.master.path,
            "model": model,
            "metric": goal.column,
            "higher_is_better": goal.scale.higher_is_better,
            "statistic": arguments.statistic,
            "treatment": list(self.master.filters.steps()),
            "notes": self.master.notes,
        }


@contextmanager
def open_session(
    arguments: Tuning, context: Context, rules: Sequence[Rule] = ()
) -> Iterator[TuningSession]:
    with open_master(arguments, context, rules) as master, tempfile.TemporaryDirectory() as folder:
        history = History(master.key, context)
        session = TuningSession(arguments, master, history, Path(folder), context, Ticker(context))
        try:
            yield session
        except Sharpened:
            for path in session.written:  # the search by NEG writes them again
                path.unlink(missing_ok=True)
            raise
