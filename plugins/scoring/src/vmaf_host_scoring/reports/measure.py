"""A request in, a report for each encode out: plan, execute, report."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source, changed_while_read, identity
from vmaf_host_scoring.reports.cache import find_cached, remember
from vmaf_host_scoring.reports.report import Report, make_report
from vmaf_host_scoring.reports.store import keep_if_lasting
from vmaf_host_scoring.run.calibrated import calibrated_figure
from vmaf_host_scoring.run.comparison import ENCODE_FAULTS, Result
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.main_loop import execute
from vmaf_host_scoring.run.plan import make_plan
from vmaf_host_scoring.run.readings.rereading import Rereading
from vmaf_host_scoring.run.request import ScoreRequest


def measure(
    request: ScoreRequest,
    context: Context,
    *,
    cache: bool = True,
    store: bool = True,
    executor: Executor | None = None,
) -> dict[Source, Report | Exception]:
    """Return each encode's report or its fault. A fault of the options or reference is raised."""
    started, executor = time.perf_counter(), executor or Executor()
    plan = make_plan(request, context)
    answers: dict[Source, Report | Exception] = {}
    keys: dict[Source, str | None] = {}
    sources: dict[Source, dict[Path, list[int]]] = {}
    shared = (
        {path: identity(path) for path in request.reference.files()} if request.reference else {}
    )

    @contextmanager
    def answering(encode: Source) -> Iterator[None]:
        try:
            yield
        except ENCODE_FAULTS as error:
            answers[encode] = error

    for encode in request.encodes:
        with answering(encode):
            sources[encode] = shared | {path: identity(path) for path in encode.files()}
            key = plan.key(encode, executor.run_name, cache=cache and store)
            if cache and key and (known := find_cached(key, context)):
                keep_if_lasting(known, context)
                answers[encode] = attrs.evolve(known, cached=True)
            else:
                keys[encode] = key
    for outcome in execute(plan, keys, executor, Rereading(_as_played_text)):
        encode, result = outcome.source, outcome.result
        if isinstance(result, Exception):
            answers[encode] = result
            continue
        comparison = result.comparison
        with answering(encode):
            own = np.flatnonzero(~result.rows.held)
            rows = result.rows.part(slice(own[0], own[-1] + 1))
            calibrated = calibrated_figure(comparison, rows.reference, rows.distorted)
            seconds = time.perf_counter() - started
            answers[encode] = make_report(
                result, outcome.of_reading, sources[encode], seconds, calibrated
            )
            _check_unchanged(sources[encode])
        if isinstance(report := answers[encode], Report):
            for metric in comparison.metrics:
                metric.publish(context)
            if store:
                remember(keys[encode] if cache else None, report, context)
            comparison.checkpoints.discard()
    return answers


def _check_unchanged(identities: dict[Path, list[int]]) -> None:
    for path, before in identities.items():
        if identity(path) != before:
            raise changed_while_read(path)


def _as_played_text(result: Result) -> str | None:
    with suppress(ToolError):
        report = make_report(result, [], {}, 1)
        if (score := report.summary.as_played) is not None:
            return report.scale.text(score)
    return None


def only(answers: dict[Source, Report | Exception]) -> Report:
    """Return the report of a request with one encode, or raise its fault."""
    (answer,) = answers.values()
    if isinstance(answer, Exception):
        raise answer
    return answer
