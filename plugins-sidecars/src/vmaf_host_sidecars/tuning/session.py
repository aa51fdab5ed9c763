"""What the three tuning tools share."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context
from vmaf_host_scoring.api import mismatched_model_warning
from vmaf_host_sidecars.arguments import Tuning
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.shots import scan
from vmaf_host_sidecars.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.tuning.goal import Goal
from vmaf_host_sidecars.tuning.master import Master, displayed, open_master
from vmaf_host_sidecars.tuning.probe import Probe, Prober
from vmaf_host_sidecars.tuning.search import Found, search

_USUAL_PROBES = 2.7


@attrs.frozen
class Session:
    """One tuning call's source, scratch folder and progress."""

    arguments: Tuning
    master: Master
    folder: Path
    context: Context
    tick: Ticker

    @property
    def goal(self) -> Goal:
        return self.master.goal

    def prober(
        self, recipe: EncodeRecipe, spans: Sequence[range] = (), *, keep: bool = False
    ) -> Prober:
        return Prober(
            recipe, spans or [self.master.frames], self.folder, self.context, self.tick, keep=keep
        )

    def expect(self, searches: float, frames: int) -> None:
        """For progress: each probe encodes the frames, then scores them."""
        self.tick.expect(round(searches * _USUAL_PROBES * 2 * frames))

    def score(self, probe: Probe) -> float:
        return probe.scores[self.arguments.statistic]

    def find(self, prober: Prober, target: float, start: float | None = None) -> Found:
        known = {crf: self.score(probe) for crf, probe in prober.probes.items()}
        settings = prober.recipe.settings
        return search(
            lambda crf: self.score(prober.probe(crf)),
            known,
            target,
            settings.encoder,
            settings.crf_step,
            start,
            None if self.goal.scale.is_vmaf else self.goal.scale,
        )

    def find_with_file(self, prober: Prober, target: float, start: float | None = None) -> Found:
        """The answer is then the very file that was measured, never a remembered probe."""
        while (found := self.find(prober, target, start)).is_met and found.crf not in prober.files:
            prober.encode(found.crf)
        return found

    def shots(self, threshold: float | None = None) -> list[range]:
        self.tick.stage = "finding shots"
        return scan(self.master.video, self.tick).shots(threshold)

    def why_unmet(self, prober: Prober, found: Found, target: float) -> str:
        master, goal, span = self.master, self.goal, prober.spans[0]
        best = goal.scale.text(self.score(prober.probes[found.crf]))
        itself = goal.statistics(master.scores(master.source, span, self.context, self.tick))
        ceiling, is_whole = itself[goal.statistic], span.start == 0 and len(prober.spans) == 1
        if is_whole and goal.merit(ceiling) < goal.merit(target):
            reason = f"the source scores only {goal.scale.text(ceiling)} against itself"
            reason += " (little motion)" * goal.scale.is_vmaf
        elif prober.recipe.settings.maxrate:
            reason = "maxrate holds it back"
        else:
            reason = "more bits do not raise it further"
        return f"{target:g} is out of reach: {reason}. The best was {best}, at CRF {found.crf:g}"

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
            "notes": self.master.notes,
        }


@contextmanager
def open_session(arguments: Tuning, context: Context) -> Iterator[Session]:
    with open_master(arguments, context) as master, tempfile.TemporaryDirectory() as folder:
        yield Session(arguments, master, Path(folder), context, Ticker(context))


def whole_if_possible(crf: float) -> float:
    """Callers of VMAFx read an integer."""
    return int(crf) if crf == int(crf) else crf
