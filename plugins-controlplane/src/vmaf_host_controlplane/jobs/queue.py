"""Taking jobs in and answering for them, under one caller's allowlist."""

import json
import os
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Host, Reply, ToolError
from vmaf_host_controlplane import scores
from vmaf_host_controlplane.arguments import Scoring, Status
from vmaf_host_controlplane.jobs import service
from vmaf_host_controlplane.jobs.job import Job, JobRequest, files_in, unknown_job
from vmaf_host_controlplane.jobs.ledger import ledger_in, visible_to
from vmaf_host_controlplane.jobs.runner_lock import requeue_orphans
from vmaf_host_controlplane.settings import ControlPlaneSettings

EMBEDDED = "embedded"


class JobQueue:
    address = EMBEDDED

    def __init__(self, here: Host | Context, home: Path) -> None:
        self._here = here
        self._home = home
        self._ledger = ledger_in(home)
        self._visible = visible_to(here.guard)

    def submit_scoring(self, scoring: Scoring) -> str:
        arguments = scores.scoring_arguments(scoring, self._here)
        try:
            return self._submit(scores.SCORING_TOOL, arguments, scoring)
        except ToolError as error:
            raise scores.in_pair_terms(error) from None

    def submit_tool(self, tool: str, arguments: Mapping[str, Any]) -> str:
        return self._submit(tool, job_arguments(self._here, tool, arguments), None)

    def get(self, job_id: str) -> Reply:
        self._requeue_orphans()
        job = self.find(job_id)
        if job.status != "COMPLETED":
            return Reply(job.outline() | job.details(None))
        if (result := self._ledger.result(job.id)) is None:
            job = Job.damaged(job.id)
            return Reply(job.outline() | job.details(None))
        return Reply(job.outline() | job.details(result.data), result.images)

    def find(self, job_id: str) -> Job:
        if (job := self._ledger.find(job_id, self._visible)) is None:
            raise unknown_job(job_id)
        return job

    def cancel(self, job_id: str) -> tuple[bool, str]:
        if not self._ledger.cancel(self.find(job_id).id):
            return True, f"The job had ended already: {self.find(job_id).status}"
        self._ledger.forget_journal(job_id)
        service.wake(self._home)
        return True, "The job is cancelled"

    def jobs(self, statuses: Sequence[Status]) -> Generator[dict[str, Any], None, None]:
        self._requeue_orphans()
        return (job.outline() for job in self._ledger.newest_first(statuses, self._visible))

    def _requeue_orphans(self) -> None:
        """Requeue a killed server's jobs, which would seem to run on with no dispatcher here."""
        if not service.is_running(self._home):
            requeue_orphans(self._ledger, self._ledger.running())

    def _submit(self, tool: str, arguments: dict[str, Any], scoring: Scoring | None) -> str:
        request, files = request_for(self._here, tool, arguments, scoring)
        job_id = self._ledger.add(request, files, ControlPlaneSettings().most_queued)
        service.wake(self._home, if_idle=True)
        return job_id


def job_arguments(here: Host | Context, tool: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's arguments as the ledger keeps them, if its tool can be a job."""
    if here.tool(tool).inline:
        raise ToolError("invalid_arguments", f"{tool} cannot be a job", "Call it directly.")
    given: dict[str, Any] = json.loads(json.dumps(arguments, default=os.fspath))
    if tool in scores.PAIR_TOOLS and given.get("detail") in (None, "auto"):
        given["detail"] = "summary"  # the report has the frames
    return given


def request_for(
    here: Host | Context, tool: str, arguments: dict[str, Any], scoring: Scoring | None = None
) -> tuple[JobRequest, list[str]]:
    """Check a call, and return its request with the files that decide who may see it."""
    guard = here.guard
    checked = here.check(tool, arguments)
    given = [each.name for each in attrs.fields(type(checked)) if each.name in arguments]
    files = list(dict.fromkeys(files_in([getattr(checked, key) for key in given], guard)))
    inputs = [getattr(checked, key) for key in given if not key.startswith("output")]
    source = next(files_in(inputs, guard), "")
    if not (files or guard.trusted):
        # It may still be about files, through a report's id.
        files = [str(root) for root in guard.read_roots]
    request = JobRequest(
        tool=tool, arguments=arguments, access=guard.access, scoring=scoring, source=source
    )
    return request, files
