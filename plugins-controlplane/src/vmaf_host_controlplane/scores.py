"""The translation between VMAFx's pair of paths and the scoring pack's tool."""

import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from vmaf_host import Context, Host, ToolError
from vmaf_host_controlplane.arguments import Scoring

SCORING_TOOL = "vmaf_score_encoded"
PAIR_TOOLS = ("vmaf_score", SCORING_TOOL)
DEFAULT_MODEL = "vmaf_v0.6.1"


def scoring_arguments(scoring: Scoring, here: Host | Context) -> dict[str, Any]:
    require_scoring_pack(here)
    return {
        "reference_encoded": scoring.reference,
        "distorted_encoded": scoring.distorted,
        "model": scoring.model or DEFAULT_MODEL,
        "backend": scoring.backend or "auto",
        "detail": "summary",
    }


def require_scoring_pack(here: Host | Context) -> None:
    try:
        here.tool(SCORING_TOOL)
    except ToolError:
        raise ToolError(
            "pack_missing",
            "The scoring pack is not loaded where this would run",
            "Install vmaf-host-scoring there, or name a controller in VMAFX_CONTROLLER_ADDR.",
        ) from None


def in_pair_terms(error: ToolError) -> ToolError:
    """Reword an error for a caller who said `reference`, and not `reference_encoded`."""
    return error.renamed({"reference_encoded": "reference", "distorted_encoded": "distorted"})


def check_remote_paths(scoring: Scoring) -> None:
    for name, path in (("reference", scoring.reference), ("distorted", scoring.distorted)):
        # The server may be on Windows, whatever this machine is.
        is_absolute = path.startswith("/") or PureWindowsPath(path).is_absolute()
        if not is_absolute or re.search(r"[\0\r\n]", path) or ".." in re.split(r"[/\\]", path):
            raise ToolError(
                "invalid_path",
                f"{name}: {path[:200]!r} is not a usable path on a server",
                "Give an absolute path, as the server sees it, with no .. and no line break.",
            )


def mean_score(result: Mapping[str, Any]) -> float | None:
    summary = result.get("summary")
    return summary.get("mean") if isinstance(summary, dict) else None


def doubt_about(result: Mapping[str, Any]) -> str:
    """Return why a score means nothing, or "". VMAFx's messages have no place for a warning."""
    summary = result.get("summary")
    if not isinstance(summary, dict) or summary.get("trusted", True):
        return ""
    reasons = " ".join(each["message"] for each in result["warnings"])
    return f"The score cannot be trusted. {reasons}"


def feature_means(result: Mapping[str, Any]) -> dict[str, float]:
    pooled = result["pooled_metrics"]
    return {name: each["mean"] for name, each in pooled.items() if each["mean"] is not None}
