"""A plan in, a result for each encode out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from vmaf_host_media.api import Source
from vmaf_host_scoring.conform.pair import Pairs
from vmaf_host_scoring.run.batch import Batch, Progress, Reporter
from vmaf_host_scoring.run.chunks import Checkpoints, Chunk
from vmaf_host_scoring.run.comparison import ENCODE_FAULTS, Comparison, Result
from vmaf_host_scoring.run.estimate import estimate
from vmaf_host_scoring.run.exact import score_exactly
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.holds import as_watched
from vmaf_host_scoring.run.plan import Plan

_MOST_AT_ONCE = 24


def execute(
    plan: Plan,
    encodes: Mapping[Source, str | None],
    executor: Executor,
    report: Reporter | None = None,
) -> Iterator[tuple[Source, Result | Exception]]:
    """`encodes` has the key of each one's checkpoints. The videos stay open during each yield."""
    progress, waiting = Progress(report or plan.context.progress), list(encodes)
    while waiting:
        with _pairs(plan) as pairs:
            count, comparisons = 1, []
            if plan.request.reference:
                info = pairs.reference().info
                pixels = info.geometry.width * info.geometry.height
                count = min(
                    len(waiting), _MOST_AT_ONCE, max(1, plan.request.pixels_at_once // pixels)
                )
                count = 1 if any(each.spec.heavy for each in plan.metrics) else count
                progress.later = (len(waiting) - count) * (info.frame_count or 0)
            for source in waiting[:count]:
                try:
                    pair = pairs.open(source, -(-plan.threads // count))
                    checkpoints = Checkpoints(plan.context, encodes[source])
                    comparisons.append(Comparison(plan, source, pair, checkpoints))
                except ENCODE_FAULTS as error:
                    yield source, error
            del waiting[:count]
            if comparisons:
                with Batch(plan, comparisons, progress) as batch:
                    yield from _results(batch, executor)


@contextmanager
def open_comparison(plan: Plan, key: str | None) -> Iterator[Comparison]:
    """That of a plan with one encode."""
    (source,) = plan.request.encodes
    with _pairs(plan) as pairs:
        yield Comparison(
            plan, source, pairs.open(source, plan.threads), Checkpoints(plan.context, key)
        )


def score_chunks(plan: Plan, key: str | None, chunks: Sequence[Mapping[str, Any]]) -> None:
    """Leave these as checkpoints, for the call that handed them out."""
    progress = Progress(plan.context.progress)
    progress.begin("scoring", sum(len(each["reference"]) for each in chunks))
    with open_comparison(plan, key) as comparison, Batch(plan, [comparison], progress) as batch:
        for each in chunks:
            scored = batch.score({comparison: Chunk(**each)}, batch.reader, plan.threads, True)
            if comparison.error:
                raise comparison.error
            if not scored[0][2].table.columns:
                return  # the pairing looks wrong


def _pairs(plan: Plan) -> Pairs:
    depth = max(each.spec.least_depth for each in plan.metrics)
    return Pairs(plan.request.reference, plan.request.conform, depth, plan.threads)


def _results(batch: Batch, executor: Executor) -> Iterator[tuple[Source, Result | Exception]]:
    results, left = [], batch.comparisons
    if batch.plan.request.estimate.tolerance:
        results, left = estimate(batch), [each for each in left if each.not_sampled]
    results += [as_watched(each, batch) for each in score_exactly(batch, left, executor)]
    yield from ((each.comparison.source, each) for each in results if not each.comparison.error)
    yield from ((each.source, each.error) for each in batch.comparisons if each.error)
