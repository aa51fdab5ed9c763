"""The controller's scoring methods. Each returns the fields of its response."""

import json
import math
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Host, ToolError
from vmaf_host_controlplane import scores
from vmaf_host_controlplane.arguments import Scoring
from vmaf_host_controlplane.jobs.executor import JobExecutor
from vmaf_host_controlplane.jobs.job import JobRequest
from vmaf_host_controlplane.settings import ControlPlaneSettings
from vmaf_host_controlplane.wire.frame_stream import score_stream
from vmaf_host_controlplane.wire.idle_timeout import IdleTimeout
from vmaf_host_controlplane.wire.protocol import READS_WARNINGS_KEY, invalid, refuse_if_draining

MOST_SCORES = 32
_GEOMETRY = ("width", "height", "pixfmt", "bitdepth")
_ZERO_IS_DEFAULT = ("threads", "subsample", "frame_cnt")


class ScoreService:
    def __init__(self, host: Host, executor: JobExecutor, draining: threading.Event) -> None:
        self._host, self._executor, self._draining = host, executor, draining
        # Apart, because a stream holds its slot while it waits for its client.
        self._scores, self._streams = (threading.Semaphore(MOST_SCORES) for _ in range(2))
        self._idle = ControlPlaneSettings().stream_idle_seconds

    def health(self, *_: Any) -> dict[str, Any]:
        if self._draining.is_set():
            return {"ok": False, "message": "stopping"}
        try:
            scores.require_scoring_pack(self._host)
        except ToolError as error:
            return {"ok": False, "message": error.message}
        has_workers = self._executor.slots() > 0
        return {"ok": has_workers, "message": "ok" if has_workers else "no Dask worker"}

    def score(self, request: Any, call: Any) -> dict[str, Any]:
        scoring = Scoring(request.reference or request.distorted, request.distorted, request.model)
        if not (request.reference or request.options.no_reference):
            raise invalid("reference is empty")
        scores.check_remote_paths(scoring)
        arguments, tool = scores.scoring_arguments(scoring, self._host), scores.SCORING_TOOL
        options = _options(request.options)
        if options.keys() & _GEOMETRY:
            tool = "vmaf_score"
            arguments["ref"] = arguments.pop("reference_encoded")
            arguments["dis"] = arguments.pop("distorted_encoded")
        with self._slot(self._scores, call) as cancel:
            result = self._run(cancel, tool, arguments | options)
        doubt = scores.doubt_about(result)
        if doubt and READS_WARNINGS_KEY not in dict(call.invocation_metadata()):
            raise ToolError(
                "untrusted_score", doubt, "Check that these are a source and its encode."
            )
        mean = scores.mean_score(result)
        notes = {"text": result["summary"]["text"], "report_id": result["report_id"]}
        return {
            "score": math.nan if mean is None else mean,
            "features": scores.feature_means(result),
            "provenance": _provenance(result, result["warnings"], notes)
            | {"precision": options.get("precision", "legacy")},
        }

    def score_stream(self, requests: Iterator[Any], call: Any) -> Iterator[dict[str, Any]]:
        scores.require_scoring_pack(self._host)
        with (
            self._slot(self._streams, call) as cancel,
            closing(IdleTimeout(call, self._idle)) as wait,
        ):
            run = partial(self._run, cancel, "vmaf_score")
            home = self._host.settings.home
            yield from wait.for_reader(
                score_stream(wait.for_writer(requests), home, run, _provenance)
            )

    @contextmanager
    def _slot(self, slots: threading.Semaphore, call: Any) -> Iterator[threading.Event]:
        refuse_if_draining(self._draining)
        if not slots.acquire(blocking=False):
            raise ToolError("busy", f"{MOST_SCORES} scores are open already", "Use SubmitJob.")
        cancel = threading.Event()
        if not call.add_callback(cancel.set):
            cancel.set()
        try:
            yield cancel
        finally:
            slots.release()

    def _run(
        self,
        cancel: threading.Event,
        tool: str,
        arguments: dict[str, Any],
        spool: Path | None = None,
    ) -> Mapping[str, Any]:
        access = attrs.evolve(self._host.guard.access, spool=spool)
        job = JobRequest(tool=tool, arguments=arguments, access=access)
        try:
            self._host.check(tool, arguments, access=access)
            if reason_to_wait := self._executor.reason_to_wait(job):
                raise ToolError("busy", f"The controller is {reason_to_wait}", "Start one.")
            return self._executor.run(job, lambda *_: None, cancel, lasting=False)[0].data
        except ToolError as error:
            raise scores.in_pair_terms(error) from None


def _options(message: Any) -> dict[str, Any]:
    """Return a request's options as arguments of the scoring tools.

    All but `pixel_format` and `device` have the same names there.
    """
    given = {field.name: value for field, value in message.ListFields()}
    given = {k: v for k, v in given.items() if v != "" and (v or k not in _ZERO_IS_DEFAULT)}
    if "feature" in given:
        given["feature"] = list(given["feature"])
    if layout := given.pop("pixel_format", None):
        match = re.fullmatch(r"(?:yuv)?(42[02]|444)(?:p(?:(1[026])le)?)?", layout.lower())
        if not match:
            raise invalid("pixel_format must be 420, 422 or 444")
        if match[2] and given.setdefault("bitdepth", int(match[2])) != int(match[2]):
            raise invalid("pixel_format and bitdepth differ")
        given["pixfmt"] = match[1]
    if (device := given.pop("device", "auto")) != "auto":
        if given.get("backend") not in ("sycl", "hip", "metal"):
            raise invalid("device goes only with the sycl, hip and metal backends")
        given[f"{given['backend']}_device"] = device
    return given


def _provenance(
    result: Mapping[str, Any], warnings: list[Any], notes: Mapping[str, str]
) -> dict[str, Any]:
    notes = {**notes, "warnings": json.dumps(warnings)}
    backend = result.get("backend_used")
    annotations = [{"key": f"vmaf_host.{key}", "value": text} for key, text in notes.items()]
    library = {"version": result.get("version"), "active_backend": backend}
    return {
        "model": result.get("model"),
        "backend_used": backend,
        "library": library | {"annotations": annotations},
    }
