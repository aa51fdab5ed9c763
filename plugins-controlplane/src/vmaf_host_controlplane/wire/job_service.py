"""The controller's job methods. Each returns the fields of its response."""

import json
import math
import threading
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from vmaf_host import Host
from vmaf_host_controlplane.arguments import Scoring
from vmaf_host_controlplane.jobs.queue import JobQueue
from vmaf_host_controlplane.scores import check_remote_paths
from vmaf_host_controlplane.wire.protocol import STATUSES, invalid, refuse_if_draining

_MAX_ARGUMENTS = 4 << 20  # as for an MCP request


class JobService:
    def __init__(self, host: Host, draining: threading.Event) -> None:
        self._queue = JobQueue(host, host.settings.home)
        self._draining = draining

    def submit_job(self, request: Any, _: Any) -> dict[str, Any]:
        refuse_if_draining(self._draining)
        scoring = Scoring(*(getattr(request.scoring, each.name) for each in attrs.fields(Scoring)))
        check_remote_paths(scoring)
        return {"job_id": self._queue.submit_scoring(scoring)}

    def submit_tool(self, request: Any, _: Any) -> dict[str, Any]:
        refuse_if_draining(self._draining)
        try:
            text = request.arguments_json or "{}"
            arguments = json.loads(text) if len(text) <= _MAX_ARGUMENTS else None
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict):
            raise invalid("arguments_json must be a JSON object of at most 4 MiB")
        return {"job_id": self._queue.submit_tool(request.tool, arguments)}

    def get_job(self, request: Any, _: Any) -> dict[str, Any]:
        return _job_fields(self._queue.find(_job_id(request)).outline())

    def get_details(self, request: Any, _: Any) -> dict[str, Any]:
        reply = self._queue.get(_job_id(request))
        return {"json": json.dumps(reply.data), "images": map(attrs.asdict, reply.images)}

    def cancel_job(self, request: Any, _: Any) -> dict[str, Any]:
        ok, message = self._queue.cancel(_job_id(request))
        return {"ok": ok, "message": message}

    def stream_jobs(self, request: Any, _: Any) -> Iterator[dict[str, Any]]:
        return map(_job_fields, self._outlines(request))

    def list_jobs(self, request: Any, _: Any) -> Iterator[dict[str, Any]]:
        return ({"json": json.dumps(each)} for each in self._outlines(request))

    def _outlines(self, request: Any) -> Iterator[dict[str, Any]]:
        if not all(0 <= number < len(STATUSES) for number in request.status_filter):
            raise invalid("status_filter holds an unknown status")
        return self._queue.jobs([STATUSES[number] for number in request.status_filter])


def _job_id(request: Any) -> str:
    if not request.job_id.strip():
        raise invalid("job_id is empty")
    return str(request.job_id.strip())


def _job_fields(outline: Mapping[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in outline.items() if key not in ("tool", "source")}
    if fields["final_score"] is None:
        fields["final_score"] = math.nan  # 0 would read as a score
    return fields
