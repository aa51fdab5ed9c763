"""Allowances for callers that were written for VMAFx's servers."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from vmaf_host import ClientFilter, Reply, StartError, Tool, hookimpl, nearest, variable

_DEFAULTS, _UNKNOWN = "VMAF_HOST_DEFAULTS", "VMAF_HOST_UNKNOWN_ARGUMENTS"


@attrs.frozen
class _AllowanceSettings:
    defaults: str = variable(_DEFAULTS, default="{}")
    unknown_arguments: str = variable(_UNKNOWN, default="refuse")


@hookimpl
def vmaf_host_client_filter(tools: Mapping[str, Tool]) -> ClientFilter:
    return Allowances(tools)


class Allowances:
    """What the operator changes in the calls of clients whose code cannot be changed."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._defaults = self._read_defaults()
        policy = _AllowanceSettings().unknown_arguments.lower()
        if policy not in ("refuse", "ignore"):
            raise StartError([f"{_UNKNOWN} is {policy!r}; give refuse or ignore"])
        self._ignores_unknown = policy == "ignore"

    def schema(self, tool: str, schema: dict[str, Any]) -> dict[str, Any]:
        defaults = self._defaults.get(tool, {})
        properties = {
            name: field | ({"default": defaults[name]} if name in defaults else {})
            for name, field in schema["properties"].items()
        }
        return schema | {"properties": properties}

    def call(
        self, tool: str, arguments: Mapping[str, Any], proceed: Callable[[Mapping[str, Any]], Reply]
    ) -> Reply:
        known = self._names(tool)
        dropped = [name for name in arguments if name not in known and self._ignores_unknown]
        kept = {n: v for n, v in arguments.items() if n in known or not self._ignores_unknown}
        defaults = self._defaults.get(tool, {})
        reply = proceed(kept | {n: v for n, v in defaults.items() if kept.get(n) is None})
        named = {"ignored_arguments": [name[:40] for name in dropped[:10]]} if dropped else {}
        return attrs.evolve(reply, data={**reply.data, **named})

    def _names(self, tool: str) -> list[str]:
        return list(attrs.fields_dict(self._tools[tool].arguments))

    def _read_defaults(self) -> dict[str, dict[str, Any]]:
        try:
            defaults = json.loads(_AllowanceSettings().defaults)
            given = {tool: dict(arguments.items()) for tool, arguments in defaults.items()}
        except (ValueError, AttributeError):
            raise StartError([f'{_DEFAULTS} must be JSON: {{"TOOL": {{"ARGUMENT": 1}}}}']) from None
        faults = []
        for tool, arguments in given.items():
            if tool not in self._tools:
                faults.append(f"{_DEFAULTS}: no tool {tool!r}{nearest(tool, self._tools)}")
                continue
            known = self._names(tool)
            unknown = (name for name in arguments if name not in known)
            faults += [f"{_DEFAULTS}: {tool} has no {n!r}{nearest(n, known)}" for n in unknown]
        if faults:
            raise StartError(faults)
        return given
