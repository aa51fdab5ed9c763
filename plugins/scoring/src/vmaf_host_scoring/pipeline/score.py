"""A request in, a stored report out."""

import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_scoring.engines import xpsnr
from vmaf_host_scoring.media.identity import changed_while_read, identity
from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.pipeline import findings
from vmaf_host_scoring.pipeline.checkpoints import Checkpoints
from vmaf_host_scoring.pipeline.measure import Table, measure
from vmaf_host_scoring.pipeline.request import ScoreRequest, to_json
from vmaf_host_scoring.pipeline.runner import Progress, Runner
from vmaf_host_scoring.pipeline.setup import mismatched_model_warning, open_job
from vmaf_host_scoring.pipeline.stretch import Job
from vmaf_host_scoring.pipeline.window import Window, choose_window
from vmaf_host_scoring.reports.store import Report, finite, save_report
from vmaf_host_scoring.reports.summary import pooled, sentence, summarise

_MOST_THREADS = 128


@attrs.frozen(kw_only=True)
class Outcome:
    table: Table
    aggregates: dict[str, float]
    coverage: float
    alignment: dict[str, Any]
    notices: list[Notice]


def score(request: ScoreRequest, context: Context) -> Report:
    def threads() -> int:
        return min(_MOST_THREADS, request.metrics.threads or context.cores)

    report = compute(
        request, context, threads, Progress(context.progress), Checkpoints(context, None)
    )
    save_report(report, context)
    return report


def compute(
    request: ScoreRequest,
    context: Context,
    threads: Callable[[], int],
    progress: Progress,
    checkpoints: Checkpoints,
) -> Report:
    started = time.perf_counter()
    sources = {path: identity(path) for path in request.paths}
    with open_job(request, context, threads()) as job:
        window = choose_window(job.pair, request.frames, request.pairing)
        with closing(Runner(job, threads, progress, checkpoints)) as runner:
            outcome = _exact(runner, window)
        facts = _facts(job, outcome)
    for path, before in sources.items():
        if identity(path) != before:
            raise changed_while_read(path)
    table = outcome.table
    own = {name: column[~table.held] for name, column in table.columns.items()}
    aggregates = outcome.aggregates | {n: xpsnr.average(own[n]) for n in xpsnr.NAMES if n in own}
    return Report(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        sources={str(path): known for path, known in sources.items()},
        pair=to_json(job.pair.request),
        size=[job.pair.geometry.width, job.pair.geometry.height],
        frame_seconds=job.pair.reference.frame_seconds,
        frame_base=window.skipped[0],
        key=job.recipe.key,
        facts=facts | {"fps": round(len(table.held) / (time.perf_counter() - started), 2)},
        pooled_metrics={
            name: {kind: finite(value) for kind, value in pooled(column).items()}
            for name, column in own.items()
        },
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


def _exact(runner: Runner, window: Window) -> Outcome:
    job, result = runner.job, measure(runner, window)
    return Outcome(
        table=result.table,
        aggregates=result.aggregates,
        coverage=float(result.plan.matched.mean()),
        alignment=findings.describe_alignment(result, window),
        notices=[
            *findings.content_notices(result.distances, job.pair),
            *findings.pairing_notices(result, window, job.pair),
            *findings.picture_notices(result.clues, result.table, job, result.is_aligned),
        ],
    )


def _facts(job: Job, outcome: Outcome) -> dict[str, Any]:
    notices = [*outcome.notices, *job.pair.notices, *findings.source_notices(job)]
    bitrate = job.pair.distorted.video.bitrate_kbps()
    summary: dict[str, Any] = {
        "coverage": outcome.coverage,
        "bitrate_kbps": bitrate and round(bitrate, 3),
    }
    table = outcome.table
    if job.recipe.key:
        played = table.columns[job.recipe.key]
        if not np.isfinite(played).all():
            raise ToolError(
                "engine_failed",
                f"The model gave no number for frame {table.reference[~np.isfinite(played)][0]}",
                "It does not suit these frames; try another model.",
            )
        own = played[~table.held]
        summary = summarise(own, played, table.times, job.pair.reference.frame_seconds) | summary
        summary["text"] = sentence(
            summary, len(own), list(dict.fromkeys(each.code for each in notices))
        )
    else:
        summary["text"] = "No model was run; see pooled_metrics."
    facts = {
        "summary": summary,
        "warnings": [attrs.asdict(each) for each in notices],
        "alignment": outcome.alignment,
        "conversions": job.pair.conversions,
        "model": ", ".join(str(model.request) for model in job.recipe.models),
        "engine": job.engine.name,
        "backend_used": job.engine.backend,
        "version": job.engine.version,
    }
    if warning := mismatched_model_warning(job):
        facts["mismatched_model_warning"] = warning
    return facts
