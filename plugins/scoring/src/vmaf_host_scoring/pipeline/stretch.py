"""The unit of work: a stretch of consecutive pairs, scored on its own."""

from collections.abc import Callable, Sequence
from contextlib import closing

import attrs
import numpy as np

from vmaf_host_scoring.alignment.signatures import COLUMNS, ROWS, Signatures, signature
from vmaf_host_scoring.engines.engine import Column, Engine, Run
from vmaf_host_scoring.engines.picture_model import WithPictureModel
from vmaf_host_scoring.engines.xpsnr import WithXpsnr
from vmaf_host_scoring.media.broadcast import Listener
from vmaf_host_scoring.media.video import ASSUMED_RATE, Frame, Times
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.pipeline import clues
from vmaf_host_scoring.pipeline.clues import Clues
from vmaf_host_scoring.pipeline.cursor import Cursor
from vmaf_host_scoring.pipeline.pair import Pair

Numbers = tuple[int, int]
"""A reference frame and a distorted one."""

LEAD_IN, LEAD_OUT = 4, 1
"""The neighbours that motion needs; the HFR models look furthest back."""


@attrs.frozen(kw_only=True)
class Setup:
    pair: Pair
    recipe: Recipe
    engine: Engine
    subsample: int = 1

    def start(self, threads: int, subsample: int) -> Run:
        geometry = self.pair.geometry
        run = self.engine.start(self.recipe, geometry, threads=threads, subsample=subsample)
        if self.recipe.tiny and not self.recipe.tiny.features:
            run = WithPictureModel(run, self.recipe.tiny, geometry.depth, subsample)
        if self.recipe.xpsnr:
            return WithXpsnr(run, geometry, self.pair.reference.rate or ASSUMED_RATE)
        return run


@attrs.frozen
class Stretch:
    reference: range
    partners: Sequence[int]
    before: Sequence[Numbers] = ()
    after: Sequence[Numbers] = ()
    models_only: bool = False
    """For frames that the encode lacks, which count only towards `as_played`."""

    def key(self) -> tuple[object, ...]:
        partners = self.partners
        if not isinstance(partners, range):
            straight = range(partners[0], partners[0] + len(partners))
            partners = straight if list(straight) == partners else tuple(partners)
        return self.reference, partners, tuple(self.before), tuple(self.after), self.models_only


@attrs.frozen
class Seen:
    """The signatures and times of consecutive frames of one video."""

    signatures: Signatures
    times: Times


@attrs.frozen(kw_only=True)
class Scored:
    """Shorter than its stretch if a video ended, or the pairing was given up."""

    columns: dict[str, Column]
    aggregates: dict[str, float]
    clues: Clues
    reference: Seen
    distorted: Seen
    followed: bool = False
    """Whether the pair after it was there to give its last frame a neighbour."""
    given_up: bool = False

    def __len__(self) -> int:
        return len(self.reference.times)


class Watcher:
    def __init__(self, depth: int) -> None:
        self.signatures: list[Signatures] = []
        self._times: list[float] = []
        self._depth = depth

    def watch(self, frame: Frame) -> None:
        self.signatures.append(signature(frame.plane(0), self._depth))
        self._times.append(frame.time)

    def seen(self) -> Seen:
        signatures = np.array(self.signatures, np.uint16).reshape(-1, ROWS * COLUMNS)
        return Seen(signatures, np.array(self._times))


class Reader:
    """A place in both videos. Consecutive stretches cost it no seek."""

    def __init__(
        self, setup: Setup, tick: Callable[[], None], shared: Listener | None = None
    ) -> None:
        self._setup = setup
        self._tick = tick
        self.cursors = Cursor(setup.pair.reference, shared), Cursor(setup.pair.distorted)

    def close(self) -> None:
        for cursor in self.cursors:
            cursor.close()

    def watch(self, side: int, numbers: range) -> Seen:
        watcher = Watcher(self._setup.pair.geometry.depth)
        for number in numbers:
            if (frame := self.cursors[side].get(number)) is None:
                break
            watcher.watch(frame)
            self._tick()
        return watcher.seen()

    def score(
        self,
        stretch: Stretch,
        threads: int,
        give_up: Callable[[list[Signatures], list[Signatures]], bool] | None = None,
    ) -> Scored:
        setup, depth = self._setup, self._setup.pair.geometry.depth
        if stretch.models_only:
            setup = attrs.evolve(
                setup, recipe=attrs.evolve(setup.recipe, features=(), xpsnr=False, tiny=None)
            )
        # Padding keeps the stretch's first frame on libvmaf's grid of subsampled frames.
        lead_in = [*stretch.before[:1]] * (-len(stretch.before) % setup.subsample) + [
            *stretch.before
        ]
        watchers, found = (Watcher(depth), Watcher(depth)), clues.no_clues()
        columns: dict[str, Column] = {}
        aggregates: dict[str, float] = {}
        given_up = followed = False
        is_due = not stretch.before
        with closing(setup.start(threads, setup.subsample)) as run:
            self._feed(run, lead_in)
            for position, numbers in enumerate(
                zip(stretch.reference, stretch.partners, strict=True)
            ):
                if (frames := self._frames(numbers)) is None:
                    break
                run.feed(*frames)
                for watcher, frame in zip(watchers, frames, strict=True):
                    watcher.watch(frame)
                if not found[clues.DIFFERING]:
                    found[clues.DIFFERING] = not clues.are_equal(*frames)
                is_due |= numbers[0] % clues.SAMPLE_EVERY == 0
                # A held frame differs from its reference for reasons that are already reported.
                if is_due and (position == 0 or numbers[1] != stretch.partners[position - 1]):
                    found += clues.sample_clues(*frames, depth)
                    is_due = False
                self._tick()
                if given_up := bool(
                    give_up and give_up(watchers[0].signatures, watchers[1].signatures)
                ):
                    break
            else:
                followed = self._feed(run, stretch.after)
            if watchers[0].signatures and not given_up:
                scores = run.finish()
                own = slice(len(lead_in), len(lead_in) + len(watchers[0].signatures))
                columns = {name: column[own] for name, column in scores.columns.items()}
                aggregates = scores.aggregates
        return Scored(
            columns=columns,
            aggregates=aggregates,
            clues=found,
            reference=watchers[0].seen(),
            distorted=watchers[1].seen(),
            followed=followed,
            given_up=given_up,
        )

    def _feed(self, run: Run, neighbours: Sequence[Numbers]) -> bool:
        frames = None
        for numbers in neighbours:
            if frames := self._frames(numbers):
                run.feed(*frames)
        return frames is not None

    def _frames(self, numbers: Numbers) -> tuple[Frame, Frame] | None:
        reference, distorted = self.cursors[0].get(numbers[0]), self.cursors[1].get(numbers[1])
        return (reference, distorted) if reference and distorted else None
