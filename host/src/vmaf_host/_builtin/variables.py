"""VMAFx's variables: those that stand for flags and roots, and those that have no effect."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from vmaf_host import Check, StartError, hookimpl, variable

if TYPE_CHECKING:
    from argparse import Namespace

_CHECKOUT_ROOTS = ("testdata", "python/test/resource", "python/test/resource/yuv", "model")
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


@attrs.frozen
class _VmafxSettings:
    log_level: str = variable("VMAFX_LOG_LEVEL")
    transport: str = variable("VMAFX_MCP_TRANSPORT")
    model_folder: str = variable("VMAFX_MODEL_DIR")
    checkout: str = variable("VMAF_ROOT")


@hookimpl
def vmaf_host_options(options: Namespace) -> None:
    settings = _VmafxSettings()
    options.log_level = options.log_level or settings.log_level.lower()
    if not options.transport and (transport := settings.transport):
        if not options.command and transport not in options.transports:
            choices = " or ".join(options.transports)
            raise StartError([f"VMAFX_MCP_TRANSPORT is {transport!r}; give {choices}"])
        # The flag is vmaf-mcp's and the variable vmafx-mcp's; each keeps its own default port.
        options.transport, options.default_port = transport, 3000
    if options.transport == "http":
        options.allow.append(settings.model_folder)


@hookimpl
def vmaf_host_read_roots() -> list[Path]:
    if not (checkout := _VmafxSettings().checkout):
        return []
    folders = (Path(os.path.expanduser(checkout), name) for name in _CHECKOUT_ROOTS)
    return [folder for folder in folders if folder.is_dir()]


@hookimpl
def vmaf_host_checks() -> Iterator[Check]:
    for name, instead in _IGNORED.items():
        if os.environ.get(name):
            yield Check("ignored", "warn", f"{name} is set, and has no effect: {instead}")
