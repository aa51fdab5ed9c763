"""`vmaf-mcp`'s REST routes, and its metrics about them."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from prometheus_client import Counter, Histogram

from vmaf_host import Request, ToolError

_REQUESTS = Counter("vmaf_scoring_requests_total", "Scoring requests", ["endpoint", "status"])
_ERRORS = Counter("vmaf_scoring_errors_total", "Scoring requests that ended with status 500")
_SECONDS = Histogram(
    "vmaf_scoring_duration_seconds",
    "Time that a scoring request took",
    buckets=(0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300),
)
_SIDES = {"reference": "ref", "distorted": "dis"}
_PATH_FAULTS = {
    "invalid_path": "is not a usable path",
    "path_not_allowed": "is outside the folders that this server may read",
    "not_found": "does not exist",
    "not_a_file": "is not a regular file",
}
_STATUSES = {"busy": 429, "invalid_arguments": 400} | dict.fromkeys(_PATH_FAULTS, 400)
_ABSOLUTE_PATH = re.compile(r"(?<![\w)])(?:[A-Za-z]:)?[/\\][^\s,;:'\"]+")


def score(request: Request) -> tuple[int, Mapping[str, Any]]:
    body: dict[str, Any] = {}
    reply: dict[str, Any]
    try:
        body = _parsed(request.body)
        with _SECONDS.time():
            arguments = {_SIDES.get(key, key): value for key, value in body.items()}
            status, reply = 200, dict(request.call("vmaf_score", arguments).data)
    except ToolError as error:
        logging.getLogger(__name__).warning("request %s: %s. %s", request.id, error, error.hint)
        status = _STATUSES.get(error.code, 500)
        reply = {"error": _without_paths(error, body), "code": error.code}
        if error.code not in _PATH_FAULTS:
            reply["hint"] = _ABSOLUTE_PATH.sub("a file", error.as_json()["hint"])
    _REQUESTS.labels("/v1/score", status).inc()
    _ERRORS.inc(status == 500)
    return status, {**reply, "request_id": request.id}


def ready(request: Request) -> tuple[int, Mapping[str, Any]]:
    try:
        engine = request.call("vmaf_version", {}).data["binary_path"]
    except ToolError as error:
        return 503, {"status": "not_ready", "reason": error.message}
    return 200, {"status": "ready", "vmaf_binary": engine}


def _parsed(text: bytes) -> dict[str, Any]:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise ToolError("invalid_arguments", "The body must be a JSON object", "Send one.")
    if missing := [side for side in _SIDES if not body.get(side)]:
        raise ToolError("invalid_arguments", f"Missing: {', '.join(missing)}", "Give both paths.")
    return body


def _without_paths(error: ToolError, body: Mapping[str, Any]) -> str:
    """These replies travel further than a tool's, so the server's log alone names files."""
    message = error.renamed({name: side for side, name in _SIDES.items()}).as_json()["error"]
    if error.code in _PATH_FAULTS:
        named = re.findall(r"(?:^|; )(\w+): ", message) or ["A file"]
        return "; ".join(f"{name} {_PATH_FAULTS[error.code]}" for name in named)
    for side in _SIDES:
        if isinstance(path := body.get(side), str) and "/" in path:
            message = message.replace(path, f"the {side} file")
    return _ABSOLUTE_PATH.sub("a file", message)
