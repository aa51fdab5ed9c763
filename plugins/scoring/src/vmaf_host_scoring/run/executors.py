"""Where rounds are scored: in order, on threads, or on a cluster."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile
from typing import Any

import attrs

from vmaf_host_media.api import Video
from vmaf_host_scoring.run.batch import Batch, Scored
from vmaf_host_scoring.run.chunks import Chunk, ChunkResult
from vmaf_host_scoring.run.comparison import Comparison, Round
from vmaf_host_scoring.run.reader import BatchReader

Outcomes = Generator[tuple[Comparison, Chunk, ChunkResult], None, None]

_THREADS_A_DECODER_FEEDS = 4


class Executor:
    """The local executor: it scores in order, or on threads where one decoder leaves cores idle."""

    run_name = ""
    """A run that has a name keeps checkpoints under it, even if the call does without the cache."""

    def hands_out(self, batch: Batch, rounds: Iterable[Round]) -> bool:
        """Return whether a pass is left to others, so that the call must stop here for now."""
        return False

    def run(self, batch: Batch, rounds: Iterable[Round]) -> Outcomes:
        """Score the rounds, and yield each chunk's result in order."""
        lanes = batch.plan.threads // _THREADS_A_DECODER_FEEDS
        is_free = lanes > 1 and not any(spec.exclusive for spec in batch.specs)
        if is_free and all(each.can_seek() for each in batch.comparisons):
            # A short video has too few chunks to fill the lanes, so each gets more threads.
            count = -(-len(batch.comparisons[0].pair.reference.times()) // batch.chunk_length)
            if count > 1:
                yield from on_threads(batch, rounds, min(lanes, count))
                return
        for chunks in rounds:
            yield from batch.score(chunks, batch.reader, batch.plan.threads)


@attrs.define
class OnCluster(Executor):
    """An executor that leaves each long pass in `to_do`, for other machines.

    They store their results as checkpoints in a shared home, and the next call resumes from those.
    So the merged scores are a single run's, and a part that is lost is merely scored again.
    """

    run_name: str
    passes_shared: int
    passes: int = 0
    to_do: list[dict[str, Any]] = attrs.field(factory=list)

    def hands_out(self, batch: Batch, rounds: Iterable[Round]) -> bool:
        self.passes += 1
        (comparison,) = batch.comparisons
        is_splittable = all(spec.splittable for spec in batch.specs) and comparison.can_seek()
        if self.passes <= self.passes_shared or not is_splittable:
            return False
        counts = [
            len(side.times()) for side in (comparison.pair.reference, comparison.pair.distorted)
        ]
        real = takewhile(
            lambda each: each.reference[0] < counts[0] and each.partners[0] < counts[1],
            (chunk for chunks in rounds for chunk in chunks.values()),
        )
        missing = [each for each in real if each.key() not in comparison.scored]
        missing = [each for each in missing if not comparison.checkpoints.holds(each.name())]
        self.to_do = [each.as_json() for each in missing] if len(missing) > 1 else []
        return bool(self.to_do)


class _Abandoned(Exception):
    """The signal that ends a round whose result nobody is waiting for."""


def on_threads(
    batch: Batch,
    rounds: Iterable[Round],
    lanes: int,
    picks: Callable[[Round], Mapping[Video, list[int]] | None] = lambda _: None,
) -> Outcomes:
    abandoned = threading.Event()

    def tick() -> None:
        if abandoned.is_set():
            raise _Abandoned
        batch.progress.advance()

    def work(chunks: Round) -> Scored:
        with BatchReader(batch.comparisons, batch.remembered, tick, picks(chunks)) as reader:
            return batch.score(chunks, reader, -(-batch.plan.threads // lanes))

    running: deque[Future[Scored]] = deque()
    with ThreadPoolExecutor(lanes) as pool:
        try:
            for chunks in rounds:
                running.append(pool.submit(work, chunks))
                if len(running) > lanes:
                    yield from running.popleft().result()
            while running:
                yield from running.popleft().result()
        finally:
            abandoned.set()
