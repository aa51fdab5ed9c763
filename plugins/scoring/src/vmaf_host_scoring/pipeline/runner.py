"""Getting stretches scored: in turn or side by side, and never twice."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import attrs

from vmaf_host_scoring.alignment.content import looks_misaligned
from vmaf_host_scoring.media.broadcast import Listener
from vmaf_host_scoring.pipeline.checkpoints import Checkpoints
from vmaf_host_scoring.pipeline.stretch import Reader, Scored, Seen, Setup, Stretch
from vmaf_host_scoring.pipeline.window import END

_PIXELS_IN_A_STRETCH = 600 * 1920 * 1080
_SHORTEST, _LONGEST = 150, 1500
_THREADS_A_DECODER_FEEDS = 4
_MOST_PADDING = 256


class Progress:
    def __init__(self, report: Callable[[float, float | None, str], None]) -> None:
        self._report = report
        self._done = self._total = 0
        self._stage = ""

    def begin(self, stage: str, frames: int | None) -> None:
        self._stage, self._total = stage, (self._done + frames if frames else 0)

    def advance(self, frames: int = 1) -> None:
        self._done += frames
        self._report(self._done, max(self._total, self._done) if self._total else None, self._stage)


class _Abandoned(Exception):
    """Ends a stretch whose result nobody is waiting for."""


class Runner:
    def __init__(
        self,
        setup: Setup,
        threads: Callable[[], int],
        progress: Progress,
        checkpoints: Checkpoints,
        shared_reference: Listener | None = None,
    ) -> None:
        self.setup = setup
        self.progress = progress
        self.resumed_frames = 0
        self._threads = threads
        self._checkpoints = checkpoints
        self._reader = Reader(setup, progress.advance, shared_reference)
        self._shared_reference = shared_reference
        self._scored: dict[object, Scored] = {}

    @property
    def stretch_length(self) -> int:
        setup, geometry = self.setup, self.setup.pair.geometry
        sums_up = any(each.options.get("enable_apsnr") == "true" for each in setup.recipe.features)
        if sums_up or setup.recipe.heatmaps or setup.subsample > _MOST_PADDING:
            return END
        frames = _PIXELS_IN_A_STRETCH // (geometry.width * geometry.height)
        frames = min(_LONGEST, max(_SHORTEST, frames)) * (
            1 if setup.engine.backend == "cpu" else 10
        )
        return frames + -frames % setup.subsample

    def close(self) -> None:
        self._reader.close()

    def watch(self, side: int, numbers: range) -> Generator[Seen, None, None]:
        for start in numbers[::_LONGEST]:
            part = range(start, min(start + _LONGEST, numbers.stop))
            seen = self._checkpoints.load((side, part), Seen)
            if seen is None:
                seen = self._reader.watch(side, part)
                if len(seen.times) == _LONGEST:
                    self._save((side, part), seen)
            yield seen
            if len(seen.times) < len(part):
                return

    def score(
        self, stretches: Iterable[Stretch], *, tentative: bool = False
    ) -> Generator[Scored, None, None]:
        """Yield in order. A tentative stretch is given up when its pairs look wrong."""
        lanes = self._threads() // _THREADS_A_DECODER_FEEDS
        sides = self.setup.pair.sides.values()
        must_keep_order = self._shared_reference or self.setup.engine.backend != "cpu"
        if lanes < 2 or must_keep_order or not all(side.can_seek() for side in sides):
            for stretch in stretches:
                yield self._score(stretch, self._reader, self._threads(), tentative)
        else:
            yield from self._side_by_side(stretches, lanes, tentative)

    def score_share(self, stretches: list[Stretch], *, tentative: bool) -> None:
        """Leave these as checkpoints, for the run that handed them out."""
        self.progress.begin("scoring", sum(len(each.reference) for each in stretches))
        give_up = looks_misaligned if tentative else None
        for stretch in stretches:
            scored = self._reader.score(stretch, self._threads(), give_up)
            if not scored.columns:
                return
            self._save(stretch.key(), scored)

    def _side_by_side(
        self, stretches: Iterable[Stretch], lanes: int, tentative: bool
    ) -> Generator[Scored, None, None]:
        abandoned = threading.Event()
        count = len(self.setup.pair.reference.times())
        # A short video has too few stretches to fill the lanes, so each gets more threads.
        threads = -(-self._threads() // min(lanes, -(-count // self.stretch_length)))

        def tick() -> None:
            if abandoned.is_set():
                raise _Abandoned
            self.progress.advance()

        def work(stretch: Stretch) -> Scored:
            with closing(Reader(self.setup, tick)) as reader:
                return self._score(stretch, reader, threads, tentative)

        running: deque[Future[Scored]] = deque()
        with ThreadPoolExecutor(lanes) as pool:
            try:
                for stretch in stretches:
                    running.append(pool.submit(work, stretch))
                    if len(running) > lanes:
                        yield running.popleft().result()
                while running:
                    yield running.popleft().result()
            finally:
                abandoned.set()

    def _score(self, stretch: Stretch, reader: Reader, threads: int, tentative: bool) -> Scored:
        if known := self._scored.get(stretch.key()):
            return known
        if scored := self._checkpoints.load(stretch.key(), Scored):
            self.resumed_frames += len(scored)
            self.progress.advance(len(scored))
        else:
            scored = reader.score(stretch, threads, looks_misaligned if tentative else None)
            if scored.followed:
                self._save(stretch.key(), scored)
        if scored.columns:
            done = Stretch(
                stretch.reference[: len(scored)],
                stretch.partners[: len(scored)],
                stretch.before,
                stretch.after if scored.followed else (),
                stretch.models_only,
            )
            light = Seen(scored.reference.signatures[:0].copy(), scored.reference.times)
            self._scored[done.key()] = attrs.evolve(scored, reference=light, distorted=light)
        return scored

    def _save(self, key: object, result: Scored | Seen) -> None:
        # A resumed run would not meet the damage again, and so would not warn of it.
        if not any(
            side.video.faults or side.changes_midway for side in self.setup.pair.sides.values()
        ):
            self._checkpoints.save(key, result)
