"""Opening the videos of a plan: in batches, or one encode alone."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from vmaf_host_media.api import Geometry, Source
from vmaf_host_scoring.conform.pair import Pairs
from vmaf_host_scoring.run.batch import Batch, Progress
from vmaf_host_scoring.run.chunks import Checkpoints, Chunk
from vmaf_host_scoring.run.comparison import ENCODE_FAULTS, Comparison
from vmaf_host_scoring.run.plan import ScorePlan

_MOST_AT_ONCE = 24


def open_batches(
    plan: ScorePlan, encodes: Mapping[Source, str | None], progress: Progress
) -> Iterator[tuple[Batch | None, dict[Source, Exception]]]:
    """Yield each batch while it is open, with the encodes that could not be opened for it."""
    waiting = list(encodes)
    while waiting:
        with _pairs(plan) as pairs:
            count, comparisons, refused = 1, [], dict[Source, Exception]()
            if plan.request.reference:
                info = pairs.reference().info
                count = min(len(waiting), _batch_size(plan, info.geometry))
                progress.later = (len(waiting) - count) * (info.frame_count or 0)
            for source in waiting[:count]:
                try:
                    pair = pairs.open(source, math.ceil(plan.threads / count))
                    checkpoints = Checkpoints(plan.context, encodes[source])
                    comparisons.append(Comparison(plan, source, pair, checkpoints))
                except ENCODE_FAULTS as error:
                    refused[source] = error
            del waiting[:count]
            with Batch(plan, comparisons, progress) if comparisons else nullcontext() as batch:
                yield batch, refused


def _batch_size(plan: ScorePlan, geometry: Geometry) -> int:
    if any(each.spec.heavy for each in plan.metrics):
        return 1
    fitting = plan.request.pixels_at_once // (geometry.width * geometry.height)
    return min(_MOST_AT_ONCE, max(1, fitting))


@contextmanager
def open_comparison(plan: ScorePlan, key: str | None) -> Iterator[Comparison]:
    """Open the comparison of a plan that has one encode."""
    (source,) = plan.request.encodes
    with _pairs(plan) as pairs:
        yield Comparison(
            plan, source, pairs.open(source, plan.threads), Checkpoints(plan.context, key)
        )


def score_chunks(plan: ScorePlan, key: str | None, chunks: Sequence[Mapping[str, Any]]) -> None:
    """Score chunks and leave them as checkpoints, for the call that handed them out."""
    progress = Progress(plan.context.progress)
    progress.begin("scoring", sum(len(each["reference"]) for each in chunks))
    with open_comparison(plan, key) as comparison, Batch(plan, [comparison], progress) as batch:
        for each in chunks:
            scored = batch.score({comparison: Chunk(**each)}, batch.reader, plan.threads, True)
            if comparison.error:
                raise comparison.error
            if not scored[0][2].table.columns:
                return  # the pairing looks wrong


def _pairs(plan: ScorePlan) -> Pairs:
    depth = max(each.spec.least_depth for each in plan.metrics)
    return Pairs(plan.request.reference, plan.request.conform, depth, plan.threads)
