"""Letting other machines score the stretches of one pair.

They leave their results as checkpoints in a shared home, and an ordinary run resumes from those.
So the merged scores are a single run's, and a part that is lost is merely scored again.
"""

from collections.abc import Callable, Generator, Iterable
from itertools import takewhile, tee
from typing import Any

import attrs

from vmaf_host_scoring.pipeline.checkpoints import Checkpoints
from vmaf_host_scoring.pipeline.runner import Progress, Runner
from vmaf_host_scoring.pipeline.stretch import Scored, Setup, Stretch


@attrs.frozen
class Sharing:
    name: str
    """Keeps the checkpoints of an uncached call apart from all others."""
    passes_shared: int = 0
    """A score takes several passes over its stretches; these have been handed out already."""


class WorkToShare(Exception):
    def __init__(self, stretches: list[Stretch], tentative: bool, passes_shared: int) -> None:
        self.stretches = stretches
        self.tentative = tentative
        self.passes_shared = passes_shared


class SharingRunner(Runner):
    """Stops with WorkToShare at the first pass that is worth handing out."""

    def __init__(
        self,
        setup: Setup,
        threads: Callable[[], int],
        progress: Progress,
        checkpoints: Checkpoints,
        sharing: Sharing,
    ) -> None:
        super().__init__(setup, threads, progress, checkpoints)
        self._passes_shared = sharing.passes_shared
        self._passes = 0

    def score(
        self, stretches: Iterable[Stretch], *, tentative: bool = False
    ) -> Generator[Scored, None, None]:
        self._passes += 1
        sides = self.setup.pair.sides.values()
        if self._passes > self._passes_shared and all(side.can_seek() for side in sides):
            stretches, ahead = tee(stretches)
            counts = [len(side.times()) for side in sides]
            real = takewhile(
                lambda each: each.reference[0] < counts[0] and each.partners[0] < counts[1], ahead
            )
            missing = [each for each in real if not self._is_known(each)]
            if len(missing) > 1:
                raise WorkToShare(missing, tentative, self._passes)
        return super().score(stretches, tentative=tentative)

    def _is_known(self, stretch: Stretch) -> bool:
        return stretch.key() in self._scored or self._checkpoints.holds(stretch.key())


def stretch_to_json(stretch: Stretch) -> dict[str, Any]:
    partners = list(stretch.partners)
    return attrs.asdict(stretch) | {"reference": stretch.reference.start, "partners": partners}


def stretch_from_json(plain: dict[str, Any]) -> Stretch:
    return Stretch(
        range(plain["reference"], plain["reference"] + len(plain["partners"])),
        plain["partners"],
        [(one, other) for one, other in plain["before"]],
        [(one, other) for one, other in plain["after"]],
        plain["models_only"],
    )
