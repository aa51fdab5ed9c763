"""The measuring core's main loop: a plan in, and a result for each encode out.

Most pairs are clean, so the first pass scores frame N against frame N while it takes every frame's
signature. The signatures then say which frames belong together, and only the pairs that differ are
scored again. Last, the pictures test how the files were read, and a reading that fits far better
starts the loop over.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing

import attrs

import vmaf_host
from vmaf_host_media.api import Source, changed_while_read
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.batch import Batch, Progress
from vmaf_host_scoring.run.comparison import Comparison, Result, Round
from vmaf_host_scoring.run.encode_state import PARTS, EncodeState
from vmaf_host_scoring.run.estimate import estimate
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.holds import as_watched
from vmaf_host_scoring.run.opening import open_batches
from vmaf_host_scoring.run.plan import ScorePlan
from vmaf_host_scoring.run.readings.rereading import Rereading
from vmaf_host_scoring.run.window import END

_States = dict[Comparison, EncodeState]


@attrs.frozen
class EncodeOutcome:
    """One encode's result or its fault, with what the test of its reading found."""

    source: Source
    result: Result | Exception
    of_reading: list[Notice] = attrs.Factory(list)


def execute(
    plan: ScorePlan,
    encodes: Mapping[Source, str | None],
    executor: Executor,
    rereading: Rereading | None = None,
    report: vmaf_host.Progress | None = None,
) -> Iterator[EncodeOutcome]:
    """Yield each encode's outcome while its videos are open.

    `encodes` has the key of each one's checkpoints. There is no outcome for an encode of which the
    executor hands a pass out. Without `rereading`, the files are taken as they are first read.
    """
    for batch, refused in open_batches(plan, encodes, Progress(report or plan.context.progress)):
        yield from (EncodeOutcome(source, error) for source, error in refused.items())
        if batch is None:
            continue
        results, exact = [], batch.comparisons
        if plan.request.estimate.tolerance:
            results = estimate(batch)
            exact = [each for each in exact if each.not_sampled]
        states = _new_states(batch, exact)
        if _first_pass(batch, states, executor):
            aligned = _align(batch, states)
            results += _score_again(batch, aligned, executor)
        yield from _test_readings(batch, results, rereading)
    if rereading:
        for other_plan, its_encodes in rereading.plans(plan, encodes):
            # A cluster's workers know only the call's own arguments, so this runs here.
            yield from execute(other_plan, its_encodes, Executor(), rereading)


def _new_states(batch: Batch, comparisons: list[Comparison]) -> _States:
    """Start each encode's state. Those that read the reference alike share its signatures."""
    firsts = {each.pair.reference: each.window.surveyed.start for each in comparisons}
    shared = {side: batch.track(side, first) for side, first in firsts.items()}
    return {each: EncodeState(batch, each, shared[each.pair.reference]) for each in comparisons}


def _first_pass(batch: Batch, states: _States, executor: Executor) -> bool:
    """Score by position, and take signatures. Return False if the executor hands the pass out."""
    going = {comparison: each for comparison, each in states.items() if each.by_position}

    def rounds() -> Iterator[Round]:
        for cell in batch.cells(END):
            left = [e for c, e in going.items() if not c.error and e.by_position.stop > cell.start]
            if not left:
                return
            yield {e.comparison: chunk for e in left if (chunk := e.chunk_by_position(cell))}

    if executor.hands_out(batch, rounds()):
        return False
    batch.progress.begin("scoring", sum(each.frames_by_position() for each in going.values()))
    for comparison, state in going.items():
        first = state.by_position.start
        state.take_signatures(first, first - comparison.window.frame_offset)
    with closing(executor.run(batch, rounds())) as outcomes:
        for comparison, chunk, result in outcomes:
            if comparison in going:  # a thread may have run ahead
                going[comparison].keep(chunk, result)
                if not result.followed_by:
                    del going[comparison]
            if not going:
                break
    return True


def _align(batch: Batch, states: _States) -> _States:
    """Take the signatures that are still missing and pair the frames. Leave out those that fail."""
    missing = sum(each.frames_without_signatures() for each in states.values())
    batch.progress.begin("aligning", missing)
    for comparison, state in states.items():
        state.take_signatures(comparison.window.surveyed.stop, comparison.window.distorted.stop)
        with comparison.failing():
            state.align()
    return {comparison: each for comparison, each in states.items() if not comparison.error}


def _score_again(batch: Batch, states: _States, executor: Executor) -> list[Result]:
    """Score the aligned pairs. Chunks that the first pass has scored rightly cost nothing."""

    def rounds(part: str) -> Iterator[Round]:
        for cell in batch.cells(max((each.numbers.stop for each in states.values()), default=0)):
            yield {c: chunk for c, each in states.items() if (chunk := each.chunk(part, cell))}

    parts = PARTS if batch.plan.column else PARTS[:1]
    chunks = (item for part in parts for each in rounds(part) for item in each.items())
    left = sum(len(chunk.reference) for each, chunk in chunks if chunk.key() not in each.scored)
    batch.progress.begin("scoring the aligned frames", left)
    for part in parts:
        if executor.hands_out(batch, rounds(part)):
            return []
        for comparison, chunk, result in executor.run(batch, rounds(part)):
            states[comparison].results.append((chunk, result))
            if result.frames != len(chunk.reference):
                comparison.error = changed_while_read()
    whole = [each.result() for comparison, each in states.items() if not comparison.error]
    return [as_watched(each, batch) for each in whole]


def _test_readings(
    batch: Batch, results: list[Result], rereading: Rereading | None
) -> Iterator[EncodeOutcome]:
    """Yield the outcomes that stand. Those that call for another reading wait in `rereading`."""
    for result in (each for each in results if not each.comparison.error):
        notices = None
        with result.comparison.failing():
            notices = rereading.test(result) if rereading else []
        if notices is not None:
            yield EncodeOutcome(result.comparison.source, result, notices)
    yield from (EncodeOutcome(each.source, each.error) for each in batch.comparisons if each.error)
