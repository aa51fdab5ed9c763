"""The hooks through which packs bring metrics, engines, sources and ONNX models."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from vmaf_host import Context, ToolError, hookspec


class ScoringHooks(Protocol):
    """The scoring pack's hooks. docs/extending/scoring.md shows how to implement them."""

    @hookspec
    def scoring__metrics(self, context: Context) -> Iterable[Any]:
        """Return the pack's Metrics."""

    @hookspec
    def scoring__engines(self, context: Context) -> Iterable[Any]:
        """Return the pack's Engines."""

    @hookspec(firstresult=True)
    def scoring__stand_in(self, metric: Any, cpumask: int) -> Any:
        """Return a faster Metric that gives the same columns as a chosen one, or None."""

    @hookspec
    def scoring__sources(self, context: Context) -> Iterable[Any]:
        """Return the pack's SourceReaders."""

    @hookspec(firstresult=True)
    def scoring__describe_onnx(self, path: Path, context: Context) -> dict[str, Any]:
        """Return what list_models and describe_model say of a guarded ONNX file."""


def no_onnx_pack(subject: str) -> ToolError:
    return ToolError(
        "pack_missing",
        f"{subject}: ONNX models need the tinyai pack, which is not loaded",
        "Install vmaf-host-tinyai, or do without the ONNX model.",
    )
