"""The hooks through which packs bring metrics, engines, sources and ONNX models."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from vmaf_host import Context, ToolError, hookspec
from vmaf_host_scoring.arguments import TinyOptions


class TinyModel(Protocol):
    """A loaded ONNX model."""

    identity: str
    """Changes with anything but the options that could change a score."""
    names: Sequence[str]
    """Of its scores."""
    features: Sequence[str]
    """What it reads, such as `adm2`; none for a model that reads pictures."""
    facts: Mapping[str, Any]
    warnings: Sequence[Mapping[str, str]]

    def score_features(self, rows: Any) -> Any:
        """From an array of frames by features to one of frames by names."""

    def score_picture(self, luma: Any, depth: int) -> Any:
        """One score for each name."""


class Hooks(Protocol):
    """docs/extending-scoring.md shows how to implement them."""

    @hookspec
    def scoring__metrics(self, context: Context) -> Iterable[Any]:
        """The pack's Metrics."""

    @hookspec
    def scoring__engines(self, context: Context) -> Iterable[Any]:
        """The pack's Engines."""

    @hookspec
    def scoring__sources(self, context: Context) -> Iterable[Any]:
        """The pack's SourceReaders."""

    @hookspec(firstresult=True)
    def scoring__tiny_model(self, options: TinyOptions, context: Context) -> TinyModel:
        """Load `options.tiny_model`, which has passed the guard."""

    @hookspec(firstresult=True)
    def scoring__describe_onnx(self, path: Path, context: Context) -> dict[str, Any]:
        """What list_models and describe_model say of a guarded file."""


def no_onnx_pack(subject: str) -> ToolError:
    return ToolError(
        "pack_missing",
        f"{subject}: ONNX models need the tinyai pack, which is not loaded",
        "Install vmaf-host-tinyai, or do without the ONNX model.",
    )
