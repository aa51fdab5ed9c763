"""A request in, a stored report out."""

import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import EstimateOptions
from vmaf_host_scoring.engines import xpsnr
from vmaf_host_scoring.media.broadcast import Listener
from vmaf_host_scoring.media.identity import changed_while_read, identity
from vmaf_host_scoring.metrics.tiny import (
    feature_scores,
    load_tiny_model,
    tiny_facts,
    tiny_notices,
    tiny_sentence,
)
from vmaf_host_scoring.notices import UNTRUSTWORTHY, Notice
from vmaf_host_scoring.pipeline import findings
from vmaf_host_scoring.pipeline.cache import cache_key, find_cached, remember
from vmaf_host_scoring.pipeline.checkpoints import Checkpoints
from vmaf_host_scoring.pipeline.estimate import CannotEstimate, estimate
from vmaf_host_scoring.pipeline.measure import measure
from vmaf_host_scoring.pipeline.no_reference import score_alone
from vmaf_host_scoring.pipeline.outcome import Outcome
from vmaf_host_scoring.pipeline.request import ScoreRequest, to_json
from vmaf_host_scoring.pipeline.runner import Progress, Runner
from vmaf_host_scoring.pipeline.setup import mismatched_model_warning, open_setup
from vmaf_host_scoring.pipeline.sharing import Sharing, SharingRunner
from vmaf_host_scoring.pipeline.stretch import Setup, Stretch
from vmaf_host_scoring.pipeline.window import Window, choose_window
from vmaf_host_scoring.reports.store import (
    Report,
    finite,
    keep_if_lasting,
    pooled_metrics,
    save_report,
)
from vmaf_host_scoring.reports.summary import sentence, summarise

_MOST_THREADS = 128


def score(
    request: ScoreRequest,
    context: Context,
    *,
    use_cache: bool = True,
    rivals: int = 1,
    progress: Progress | None = None,
    shared_reference: Listener | None = None,
    sharing: Sharing | None = None,
) -> tuple[Report, bool]:
    """Return the report, and whether it came from the cache. `rivals` share the call's cores."""

    def threads() -> int:
        return min(_MOST_THREADS, request.metrics.threads or -(-context.cores // rivals))

    started = time.perf_counter()
    tiny = load_tiny_model(request.tiny, context)
    if tiny and request.tiny.no_reference:
        return score_alone(request, tiny, context), False
    sources = {path: identity(path) for path in request.paths}
    key = cache_key(request, context, tiny)
    if use_cache and key and (known := find_cached(key, context)):
        keep_if_lasting(known, context)
        return known, True
    checkpoints = _checkpoints(context, key, use_cache, sharing)
    with open_setup(request, context, threads(), tiny) as setup:
        window = choose_window(setup.pair, request.frames, request.pairing)
        progress = progress or Progress(context.progress)
        runner = (
            SharingRunner(setup, threads, progress, checkpoints, sharing)
            if sharing and key and not request.estimate.tolerance
            else Runner(setup, threads, progress, checkpoints, shared_reference)
        )
        with closing(runner):
            outcome = (
                _estimated(runner, window, request.estimate, threads())
                if request.estimate.tolerance
                else _exact(runner, window)
            )
        if tiny and tiny.features:
            outcome.table.columns.update(
                feature_scores(tiny, outcome.table.columns, outcome.table.held)
            )
        facts = _facts(setup, window, outcome, request.estimate)
    for path, before in sources.items():
        if identity(path) != before:
            raise changed_while_read(path)
    scored = len(outcome.table.held) - runner.resumed_frames
    facts["fps"] = round(max(0, scored) / (time.perf_counter() - started), 2)
    if runner.resumed_frames:
        facts["resumed_frames"] = runner.resumed_frames
    report = _report(setup, window, outcome, facts, sources)
    save_report(report, context)
    if use_cache and key:
        remember(key, report, context)
    checkpoints.discard()
    return report, False


def score_share(
    request: ScoreRequest,
    context: Context,
    stretches: list[Stretch],
    *,
    tentative: bool,
    use_cache: bool,
    sharing: Sharing,
) -> None:
    """Score some of the stretches that `score` has handed out."""
    threads = min(_MOST_THREADS, request.metrics.threads or context.cores)
    tiny = load_tiny_model(request.tiny, context)
    checkpoints = _checkpoints(context, cache_key(request, context, tiny), use_cache, sharing)
    with open_setup(request, context, threads, tiny) as setup:
        progress = Progress(context.progress)
        with closing(Runner(setup, lambda: threads, progress, checkpoints)) as runner:
            runner.score_share(stretches, tentative=tentative)


def _checkpoints(
    context: Context, key: str | None, use_cache: bool, sharing: Sharing | None
) -> Checkpoints:
    if key and sharing and not use_cache:
        return Checkpoints(context, f"{key}{sharing.name}")
    return Checkpoints(context, key if use_cache else None)


def _report(
    setup: Setup,
    window: Window,
    outcome: Outcome,
    facts: dict[str, Any],
    sources: dict[Path, list[int]],
) -> Report:
    table = outcome.table
    own = table.own_columns()
    aggregates = outcome.aggregates | {n: xpsnr.average(own[n]) for n in xpsnr.NAMES if n in own}
    return Report(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        sources={str(path): known for path, known in sources.items()},
        pair=to_json(setup.pair.request),
        size=[setup.pair.geometry.width, setup.pair.geometry.height],
        frame_seconds=setup.pair.reference.frame_seconds,
        frame_base=window.skipped[0],
        key=setup.recipe.key,
        facts=facts,
        pooled_metrics=pooled_metrics(own),
        aggregate_metrics={name: finite(value) for name, value in aggregates.items()},
        rows={
            "reference": table.reference.tolist(),
            "distorted": table.distorted.tolist(),
            "time": table.times.round(6).tolist(),
            "held": table.held.tolist(),
        },
        metrics={
            name: list(map(finite, column.tolist())) for name, column in table.columns.items()
        },
    )


def _estimated(runner: Runner, window: Window, options: EstimateOptions, threads: int) -> Outcome:
    assert options.tolerance is not None
    runner.close()  # a sample seeks, so it leaves any shared pass over the reference
    try:
        return estimate(runner, window, options.tolerance, options.seed, threads)
    except CannotEstimate as reason:
        outcome = _exact(runner, window)
        outcome.notices.append(Notice("not_sampled", f"Every frame was scored, because {reason}."))
        return outcome


def _exact(runner: Runner, window: Window) -> Outcome:
    setup, result = runner.setup, measure(runner, window)
    frames = np.arange(len(result.distances)) + window.reference.start - window.skipped[0]
    content = list(findings.content_notices(result.distances, frames, setup.pair))
    return Outcome(
        table=result.table,
        aggregates=result.aggregates,
        coverage=float(result.plan.matched.mean()),
        alignment=findings.describe_alignment(result, window),
        notices=[
            *content,
            *findings.pairing_notices(result, window, setup.pair),
            *findings.picture_notices(
                result.clues, result.table, setup, result.is_aligned and not content
            ),
        ],
    )


def _facts(
    setup: Setup, window: Window, outcome: Outcome, options: EstimateOptions
) -> dict[str, Any]:
    notices = [
        *outcome.notices,
        *setup.pair.notices,
        *findings.source_notices(setup.pair.sides, setup.subsample),
    ]
    tiny = setup.recipe.tiny
    notices += tiny_notices(tiny, setup.pair.reference.video.info.full_range) if tiny else []
    shown = outcome.table.distorted
    is_whole = window.is_whole and not any(window.skipped)
    part = None if is_whole else range(int(shown.min()), int(shown.max()) + 1)
    bitrate = setup.pair.distorted.video.bitrate_kbps(part)
    summary: dict[str, Any] = {
        "coverage": outcome.coverage,
        "trusted": not any(each.code in UNTRUSTWORTHY for each in notices),
        "bitrate_kbps": bitrate and round(bitrate, 3),
    }
    table = outcome.table
    if setup.recipe.key:
        played = table.columns[setup.recipe.key]
        if not np.isfinite(played).all():
            raise ToolError(
                "engine_failed",
                f"The model gave no number for frame {table.reference[~np.isfinite(played)][0]}",
                "It does not suit these frames; try another model.",
            )
        own = played[~table.held]
        summary = summarise(own, played, table.times, setup.pair.reference.frame_seconds) | summary
        codes = list(dict.fromkeys(each.code for each in notices))
        if sample := outcome.sample:
            summary |= {"mean": sample.mean, "as_played": outcome.as_played, "worst_second": None}
        summary["text"] = sentence(summary, len(own), codes, sample.margin if sample else None)
        if not (sample or codes or outcome.alignment["confident"]):
            summary["text"] += " The pictures cannot confirm that the frames line up."
    else:
        summary["text"] = "No model was run; see pooled_metrics."
    facts: dict[str, Any] = {
        "summary": summary,
        "warnings": [attrs.asdict(each) for each in notices],
        "alignment": outcome.alignment,
        "conversions": setup.pair.conversions,
        "model": ", ".join(str(model.request) for model in setup.recipe.models),
        "engine": setup.engine.name,
        "backend_used": setup.engine.backend,
        "version": setup.engine.version,
    }
    if tiny:
        facts["tiny_model"] = tiny_facts(tiny, table.own_columns())
        summary["text"] += f" {tiny_sentence(facts['tiny_model'])}"
    if options.tolerance:
        mean, margin = summary["mean"], outcome.sample.margin if outcome.sample else 0.0
        facts["estimate"] = {
            "mean": mean,
            "low": mean - margin,
            "high": mean + margin,
            "frames_scored": outcome.alignment["frames_scored"],
            "exact": outcome.sample is None,
        }
    if warning := mismatched_model_warning(
        str(setup.recipe.models[0].request), setup.pair.geometry
    ):
        facts["mismatched_model_warning"] = warning
    return facts
