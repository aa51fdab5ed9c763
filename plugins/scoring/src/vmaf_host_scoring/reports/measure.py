"""A request in, a report for each encode out: plan, execute, report."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source, changed_while_read, identity
from vmaf_host_scoring.diagnose.rivals import Rival, rivals_of
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.reports.cache import find_cached, remember
from vmaf_host_scoring.reports.report import Report, make_report
from vmaf_host_scoring.reports.store import keep_if_lasting
from vmaf_host_scoring.run.comparison import ENCODE_FAULTS, Result
from vmaf_host_scoring.run.execute import execute
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.plan import Plan, make_plan
from vmaf_host_scoring.run.request import Request

_BY_TAGS = "A player goes by the tags, and shows the encode without that"


def measure(
    request: Request,
    context: Context,
    *,
    cache: bool = True,
    store: bool = True,
    executor: Executor | None = None,
) -> dict[Source, Report | Exception]:
    """A fault of the options or the reference is raised; that of one encode is its answer."""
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
    for encode, result, of_reading in _as_read_best(plan, keys, executor, {}):
        if isinstance(result, Exception):
            answers[encode] = result
            continue
        comparison = result.comparison
        with answering(encode):
            answers[encode] = make_report(
                result, of_reading, sources[encode], time.perf_counter() - started
            )
            for path, before in sources[encode].items():
                if identity(path) != before:
                    raise changed_while_read(path)
        if isinstance(report := answers[encode], Report):
            for metric in comparison.metrics:
                metric.publish(context)
            if store:
                remember(keys[encode] if cache else None, report, context)
            comparison.checkpoints.discard()
    return answers


def _as_read_best(
    plan: Plan,
    keys: Mapping[Source, str | None],
    executor: Executor,
    said: Mapping[Source, list[Notice]],
) -> Iterator[tuple[Source, Result | Exception, list[Notice]]]:
    """Score again, together, the encodes whose pictures call for the same other reading."""
    again: dict[tuple[tuple[str, Any], ...], dict[Source, list[Notice]]] = {}
    for encode, result in execute(plan, keys, executor):
        rivals: list[Rival] = []
        if isinstance(result, Result):
            try:
                rivals = list(rivals_of(result))
            except ENCODE_FAULTS as error:
                result = error
        before = said.get(encode, [])
        if isinstance(result, Result) and (taken := [each for each in rivals if each.is_taken]):
            told = tuple(item for each in taken for item in each.arguments.items())
            again.setdefault(told, {})[encode] = before + _with_players_score(taken, result, before)
            result.comparison.checkpoints.discard()
        else:
            yield encode, result, before + [each.notice for each in rivals]
    for arguments, notices in again.items():
        conform = attrs.evolve(plan.request.conform, **dict(arguments))
        other = attrs.evolve(plan, request=attrs.evolve(plan.request, conform=conform))
        # A cluster's workers know only the call's own arguments, so this runs here.
        own_keys = {each: keys[each] and other.key(each) for each in notices}
        yield from _as_read_best(other, own_keys, Executor(), notices)


def _with_players_score(taken: list[Rival], result: Result, said: list[Notice]) -> list[Notice]:
    """The first reading is the one by the tags, so its score is that of what a player shows."""
    notices = [each.notice for each in taken]
    if all(each.is_as_shown for each in taken) or any(_BY_TAGS in e.message for e in said):
        return notices
    shown = "which differs from the reference"
    with suppress(ToolError):
        report = make_report(result, [], {}, 1)
        if (score := report.summary.as_played) is not None:
            shown = f"which scores {report.scale.text(score)}"
    message = f"{notices[-1].message} {_BY_TAGS}, {shown}; check judges that."
    return [*notices[:-1], attrs.evolve(notices[-1], message=message)]


def only(answers: dict[Source, Report | Exception]) -> Report:
    """The report of a request with one encode."""
    (answer,) = answers.values()
    if isinstance(answer, Exception):
        raise answer
    return answer
