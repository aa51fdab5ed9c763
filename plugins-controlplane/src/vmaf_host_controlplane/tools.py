"""The five tools, on a controller if one is named and on the embedded one if not."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, Protocol

import attrs

from vmaf_host import Context, Reply, ToolError
from vmaf_host_controlplane import scores
from vmaf_host_controlplane.arguments import (
    UNFINISHED,
    GetJob,
    ListJobs,
    OneJob,
    ScoreRemote,
    Scoring,
    Status,
    SubmitJob,
)
from vmaf_host_controlplane.jobs import service
from vmaf_host_controlplane.jobs.queue import EMBEDDED, JobQueue
from vmaf_host_controlplane.settings import CONTROLLER, SERVER, ControlPlaneSettings

_LONGEST_PAUSE = 0.25


class Controller(Protocol):
    address: str

    def submit_scoring(self, scoring: Scoring) -> str: ...

    def submit_tool(self, tool: str, arguments: Mapping[str, Any], /) -> str: ...

    def get(self, job_id: str) -> Reply: ...

    def cancel(self, job_id: str) -> tuple[bool, str]: ...

    def jobs(self, statuses: Sequence[Status]) -> Generator[dict[str, Any], None, None]: ...


def submit_job(arguments: SubmitJob, context: Context) -> dict[str, Any]:
    controller = _controller(context)
    about: dict[str, Any]
    if arguments.tool:
        job_id = controller.submit_tool(arguments.tool, arguments.arguments or {})
        about = {"tool": arguments.tool}
    else:
        scoring = Scoring(
            arguments.reference or "",
            arguments.distorted or "",
            arguments.model or "",
            "" if arguments.backend == "auto" else arguments.backend,
        )
        job_id = controller.submit_scoring(scoring)
        about = {"scoring": attrs.asdict(scoring)}
    reply = {"job_id": job_id, "status": "PENDING", "controller": controller.address, **about}
    return reply | _if_left_queued(job_id, controller, context)


def get_job(arguments: GetJob, context: Context) -> Reply:
    deadline = time.monotonic() + arguments.wait
    pause = 0.02
    controller = _controller(context)
    while True:
        reply = controller.get(arguments.job_id.strip())
        job, left = reply.data, deadline - time.monotonic()
        if job["status"] not in UNFINISHED or left <= 0:
            break
        context.progress(job.get("progress") or 0, 1, job.get("stage") or job["status"])
        context.pause(min(pause, left))
        pause = min(_LONGEST_PAUSE, 1.5 * pause)
    note = _if_left_queued(job["id"], controller, context) if job["status"] == "PENDING" else {}
    return Reply({**job, "controller": controller.address, **note}, reply.images)


def cancel_job(arguments: OneJob, context: Context) -> dict[str, Any]:
    job_id = arguments.job_id.strip()
    controller = _controller(context)
    ok, message = controller.cancel(job_id)
    return {"job_id": job_id, "ok": ok, "message": message, "controller": controller.address}


def list_jobs(arguments: ListJobs, context: Context) -> dict[str, Any]:
    start, limit = arguments.offset, arguments.limit
    controller = _controller(context)
    with closing(controller.jobs(arguments.status_filter)) as listing:
        found = list(islice(listing, start, start + limit + 1))
    jobs = context.leading(found[:limit])
    reply = {"jobs": jobs, "count": len(jobs), "truncated": len(found) > len(jobs), "limit": limit}
    if reply["truncated"]:
        cause = "No more fit in one reply. " if len(jobs) < limit else ""
        reply["note"] = f"{cause}For the next ones, pass offset: {start + len(jobs)}."
    return reply | {"controller": controller.address}


def vmaf_score_remote(arguments: ScoreRemote, context: Context) -> dict[str, Any]:
    scoring = Scoring(arguments.reference, arguments.distorted, arguments.model or "")
    sent = {"model": scoring.model, "reference": scoring.reference, "distorted": scoring.distorted}
    if variable := next(filter(ControlPlaneSettings().address_in, (SERVER, CONTROLLER)), None):
        from vmaf_host_controlplane.wire.client import Client

        client = Client(variable, context.pause)
        return client.score(scoring) | sent | {"server": client.address}
    try:
        result = context.call(scores.SCORING_TOOL, scores.scoring_arguments(scoring, context)).data
    except ToolError as error:
        raise scores.in_pair_terms(error) from None
    reply = {"score": scores.mean_score(result), "features": scores.feature_means(result), **sent}
    about = {"text": result["summary"]["text"], "warnings": result["warnings"]}
    return reply | about | {"report_id": result["report_id"], "server": EMBEDDED}


def _controller(context: Context) -> Controller:
    if not ControlPlaneSettings().controller:
        return JobQueue(context, context.home)
    from vmaf_host_controlplane.wire.client import Client

    return Client(CONTROLLER, context.pause)


def _if_left_queued(job_id: str, controller: Controller, context: Context) -> dict[str, str]:
    if not isinstance(controller, JobQueue) or service.is_running(context.home):
        return {}
    return {
        "note": "The job is queued, and this command does not run it. A server that may read its "
        f"files will; or run: vmaf-host jobs run {job_id}"
    }
