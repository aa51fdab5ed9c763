"""One job, and how it is shown."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Access, Guard, ToolError
from vmaf_host_controlplane.arguments import Scoring, Status

DAMAGED = ToolError("job_damaged", "The ledger's record of this job is damaged", "Submit it again.")
_MOST_PATHS_IN_A_TEXT = 16
_REPEATED = ("warnings", "report_id", "passed")


@attrs.frozen(kw_only=True)
class JobRequest:
    """The call that a job was submitted to make, which never changes."""

    tool: str
    arguments: dict[str, Any]
    access: Access
    """The access is the submitter's, so a job gains nothing from whoever runs it."""
    scoring: Scoring | None = None
    source: str = ""
    """The source is the first file that the job reads, to tell it from others in a list."""

    @property
    def backend(self) -> str:
        """Return the GPU backend that the job needs, or an empty string."""
        backend = str(self.arguments.get("backend") or "").strip().lower()
        if str(self.arguments.get("engine")).strip().lower() == "gpu":
            return "gpu"
        return "" if backend in ("auto", "cpu") else backend


@attrs.frozen(kw_only=True)
class Job:
    """One row of the ledger."""

    id: str
    request: JobRequest
    status: Status
    created_at: float
    updated_at: float
    node: str
    attempts: int
    progress: float | None
    seconds_left: float | None
    stage: str
    final_score: float | None
    error: str
    error_code: str
    hint: str

    @classmethod
    def damaged(cls, job_id: str) -> "Job":
        """Return the job that is shown for a row that cannot be read."""
        nothing = Access(read_roots=(), write_roots=(), trusted=False, folder=Path())
        return cls(
            id=job_id, request=JobRequest(tool="", arguments={}, access=nothing), status="FAILED",
            created_at=0, updated_at=0, node="", attempts=0, progress=None, seconds_left=None,
            stage="", final_score=None, error=DAMAGED.message, error_code=DAMAGED.code,
            hint=DAMAGED.hint,
        )  # fmt: skip

    def outline(self) -> dict[str, Any]:
        """Return the job in the form of VMAFx's job object."""
        scoring, source = self.request.scoring, self.request.source
        about = {"tool": self.request.tool} | ({"source": source} if source else {})
        return {
            "id": self.id,
            "status": self.status,
            "assigned_node": self.node,
            "error": self.error,
            "created_at": int(self.created_at),
            "updated_at": int(self.updated_at),
            "final_score": self.final_score if self.status == "COMPLETED" else 0.0,
        } | ({"scoring": attrs.asdict(scoring)} if scoring else about)

    def details(self, result: Mapping[str, Any] | None) -> dict[str, Any]:
        details: dict[str, Any] = {"tool": self.request.tool, "attempts": self.attempts}
        details |= {"progress": self.progress, "seconds_left": self.seconds_left}
        texts = {"stage": self.stage, "error_code": self.error_code, "hint": self.hint}
        details |= {key: text for key, text in texts.items() if text}
        if result is not None:
            # Repeated here, so that they stay when a large result is left out.
            details |= {key: result[key] for key in _REPEATED if key in result}
            details["result"] = result
        return details


def files_in(value: Any, guard: Guard) -> Iterator[str]:
    """Yield the paths that checked arguments name, also inside text such as `path=model.json`."""
    if isinstance(value, Path):
        yield str(value)
    elif isinstance(value, str) and re.search(r"[./\\]", value):
        for candidate in (value, *re.findall(r"path=([^:]+)", value)[:_MOST_PATHS_IN_A_TEXT]):
            try:
                yield str(guard.input_source(candidate))
            except ToolError:
                with suppress(ToolError):
                    yield str(guard.input_folder(candidate))
    elif attrs.has(type(value)):
        yield from files_in(attrs.asdict(value, recurse=False), guard)
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from files_in(each, guard)


def unknown_job(job_id: str) -> ToolError:
    return ToolError(
        "unknown_job",
        f"The ledger has no job {job_id[:80]!r}, or this server may not read its files",
        "Use a job_id from an earlier reply; list_jobs has them all.",
    )
