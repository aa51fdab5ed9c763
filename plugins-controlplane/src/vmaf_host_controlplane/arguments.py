"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any, Literal

import attrs

from vmaf_host import argument

Status = Literal["PENDING", "RUNNING", "COMPLETED", "FAILED", "CANCELLED"]
UNFINISHED: tuple[Status, ...] = ("PENDING", "RUNNING")


@attrs.frozen
class Scoring:
    """A pair to score, as VMAFx words it: "" stands for the default model and for `auto`."""

    reference: str
    distorted: str
    model: str = ""
    backend: str = ""


@attrs.frozen(kw_only=True)
class SubmitJob:
    # Plain text: the paths may be another machine's.
    reference: str | None = argument("Absolute path", default=None)
    distorted: str | None = None
    model: str | None = None
    backend: Literal["auto", "cpu", "gpu", "cuda", "sycl", "hip", "metal"] = "auto"
    tool: str | None = argument("Instead: a tool's name, such as run_ladder", default=None)
    arguments: dict[str, Any] | None = argument("Of that tool", default=None)

    def __attrs_post_init__(self) -> None:
        if self.tool:
            if self.reference or self.distorted or self.model or self.backend != "auto":
                raise ValueError("with tool, everything else goes inside arguments")
        elif self.arguments is not None:
            raise ValueError("arguments needs tool")
        elif not (self.reference and self.distorted):
            raise ValueError("give reference and distorted, or tool and arguments")


@attrs.frozen(kw_only=True, slots=False)
class OneJob:
    job_id: str

    def __attrs_post_init__(self) -> None:
        if not self.job_id.strip():
            raise ValueError("job_id is empty")


@attrs.frozen(kw_only=True, slots=False)
class GetJob(OneJob):
    wait: float = argument(
        "Seconds to wait for its end; 50 suits most clients", default=0, minimum=0, maximum=3600
    )


@attrs.frozen(kw_only=True)
class ListJobs:
    status_filter: tuple[Status, ...] = ()
    limit: int = argument(default=100, minimum=1, maximum=500)
    offset: int = argument(default=0, minimum=0, maximum=10**9)


@attrs.frozen(kw_only=True)
class ScoreRemote:
    reference: str = argument("Absolute path on that server")
    distorted: str
    model: str | None = None
