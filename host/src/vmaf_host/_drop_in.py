"""For configurations and callers that were written for VMAFx's servers."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from vmaf_host._declarations import Check, Reply
from vmaf_host._errors import StartError, nearest
from vmaf_host._fields import fields_of
from vmaf_host._packs import Packs

_DEFAULTS, _UNKNOWN = "VMAF_HOST_DEFAULTS", "VMAF_HOST_UNKNOWN_ARGUMENTS"
_IGNORED = {
    "VMAF_TUNE_BIN": "the searches are built in",
    "VMAF_MCP_ASYNC": "the server always uses asyncio",
    "VMAF_MCP_VLM_MODEL": "pictures go to the client's own model",
    "VMAFX_MCP_DIRECT": "the built-in engine is the default",
    "VMAFX_LOG_FORMAT": "logs are plain text on stderr",
    **dict.fromkeys(
        ("VMAFX_OTEL_EXPORT_METRICS", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT"),
        "metrics are at /metrics",
    ),
    **dict.fromkeys(
        ("VMAFX_OTEL_EXPORT_LOGS", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"), "logs go to stderr"
    ),
    **dict.fromkeys(
        ("POD_NAME", "POD_NAMESPACE", "POD_IP", "NODE_NAME", "SERVICE_ACCOUNT"),
        "use OTEL_RESOURCE_ATTRIBUTES",
    ),
}


def ignored_variables() -> Iterator[Check]:
    for name, instead in _IGNORED.items():
        if os.environ.get(name):
            yield Check("ignored", "warn", f"{name} is set, and has no effect: {instead}")


class Allowances:
    """What the operator changes in the calls of clients whose code cannot be changed."""

    def __init__(self, packs: Packs) -> None:
        self._packs = packs
        self._defaults = self._read_defaults()
        policy = os.environ.get(_UNKNOWN, "").strip().lower() or "refuse"
        if policy not in ("refuse", "ignore"):
            raise StartError([f"{_UNKNOWN} is {policy!r}; give refuse or ignore"])
        self._ignores_unknown = policy == "ignore"

    def schema(self, tool: str) -> dict[str, Any]:
        schema, defaults = self._packs.schemas[tool], self._defaults.get(tool, {})
        properties = {
            name: field | ({"default": defaults[name]} if name in defaults else {})
            for name, field in schema["properties"].items()
        }
        return schema | {"properties": properties}

    def arguments(self, tool: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Those to call with, and the names of those that were dropped."""
        known = self._names(tool)
        dropped = [name for name in given if name not in known and self._ignores_unknown]
        kept = {n: v for n, v in given.items() if n in known or not self._ignores_unknown}
        defaults = self._defaults.get(tool, {})
        return kept | {n: v for n, v in defaults.items() if kept.get(n) is None}, dropped

    def _names(self, tool: str) -> list[str]:
        return [field.name for field in fields_of(self._packs.tool(tool).arguments)]

    def _read_defaults(self) -> dict[str, dict[str, Any]]:
        try:
            defaults = json.loads(os.environ.get(_DEFAULTS) or "{}")
            given = {tool: dict(arguments.items()) for tool, arguments in defaults.items()}
        except (ValueError, AttributeError):
            raise StartError([f'{_DEFAULTS} must be JSON: {{"TOOL": {{"ARGUMENT": 1}}}}']) from None
        faults = []
        for tool, arguments in given.items():
            if tool not in self._packs.tools:
                faults.append(f"{_DEFAULTS}: no tool {tool!r}{nearest(tool, self._packs.tools)}")
                continue
            known = self._names(tool)
            unknown = (name for name in arguments if name not in known)
            faults += [f"{_DEFAULTS}: {tool} has no {n!r}{nearest(n, known)}" for n in unknown]
        if faults:
            raise StartError(faults)
        return given


def with_dropped(reply: Reply, dropped: list[str]) -> Reply:
    named = {"ignored_arguments": [name[:40] for name in dropped[:10]]} if dropped else {}
    return attrs.evolve(reply, data={**reply.data, **named})
