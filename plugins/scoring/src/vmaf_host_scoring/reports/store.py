"""Stored reports. docs/reports.md describes the format; every version stays readable."""

import json
import math
import os
import re
import secrets
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError, trim_folder
from vmaf_host_scoring.engines.engine import Column
from vmaf_host_scoring.reports.summary import pooled

FORMAT, VERSION = "vmaf-host-report", 1
_FOLDER = "reports"
_KEPT_FOLDER = "reports/kept"
_DEFAULT_MEGABYTES = 500


@attrs.frozen(kw_only=True)
class Report:
    id: str = attrs.field(factory=lambda: secrets.token_hex(8))
    created: str
    sources: dict[str, list[int]]
    """Each video's path, and its identity when it was read."""
    pair: dict[str, Any]
    """How the videos were opened and conformed."""
    size: list[int]
    frame_seconds: float
    frame_base: int
    """The reference frame whose frameNum is 0."""
    key: str | None
    """The metric that the summary is about."""
    facts: dict[str, Any]
    """The keys that every reply about it carries."""
    pooled_metrics: dict[str, dict[str, float | None]]
    aggregate_metrics: dict[str, float | None]
    rows: dict[str, list[Any]]
    """reference, distorted, time and held, for each scored frame."""
    metrics: dict[str, list[float | None]]

    def frame_number(self, row: int) -> int:
        return int(self.rows["reference"][row]) - self.frame_base

    def scores(self) -> Column:
        """The key metric for every row, held ones too."""
        if self.key is None:
            raise ToolError(
                "no_scores",
                f"Report {self.id} holds no VMAF scores, so it ranks no frames",
                'Its frames are in view="frames" and the json, xml and csv exports; or score with '
                "a reference and a VMAF model.",
            )
        return np.array(self.metrics[self.key], np.float64)

    def own_rows(self) -> list[int]:
        return [row for row, held in enumerate(self.rows["held"]) if not held]

    def as_json(self) -> str:
        document = {"format": FORMAT, "version": VERSION, **attrs.asdict(self, recurse=False)}
        return json.dumps(document, separators=(",", ":"), allow_nan=False)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def pooled_metrics(columns: dict[str, Column]) -> dict[str, dict[str, float | None]]:
    return {
        name: {kind: finite(value) for kind, value in pooled(column).items()}
        for name, column in columns.items()
    }


def save_report(report: Report, context: Context) -> None:
    _write(report, _KEPT_FOLDER if context.lasting else _FOLDER, context)
    keep = [report_path(report.id, context), context.home / _KEPT_FOLDER]
    trim_folder(context.home / _FOLDER, _size_cap(), keep=keep)


def keep_if_lasting(report: Report, context: Context) -> None:
    """A job may be answered with a report that an ordinary call has stored."""
    if context.lasting and report_path(report.id, context).parent != context.home / _KEPT_FOLDER:
        _write(report, _KEPT_FOLDER, context)


def report_path(report_id: str, context: Context) -> Path:
    kept = context.home / _KEPT_FOLDER / f"{report_id}.json"
    return kept if kept.exists() else context.home / _FOLDER / kept.name


def _write(report: Report, folder: str, context: Context) -> None:
    with context.store(folder, f"{report.id}.json") as temporary:
        temporary.write_text(report.as_json(), encoding="ascii")


def load_report(report_id: str, context: Context) -> Report:
    try:
        if not re.fullmatch(r"[0-9a-f]{16}", report_id):
            raise FileNotFoundError
        text = report_path(report_id, context).read_bytes()
    except FileNotFoundError:
        raise ToolError(
            "unknown_report",
            f"There is no report {report_id[:40]!r}",
            "Use the report_id of a scoring reply. Old reports are dropped; score the pair again.",
        ) from None
    report = parse_report(text, report_id)
    if not all(map(context.guard.allows, report.sources)):
        raise ToolError(
            "path_not_allowed",
            f"Report {report_id} is about videos outside the folders that this server may read",
            "Start the server with --allow for their folder, or list it in VMAF_MCP_ALLOW.",
        )
    return report


def parse_report(text: bytes, report_id: str) -> Report:
    try:
        document = json.loads(text)
        kind, version = document.pop("format"), document.pop("version")
        if kind == FORMAT and version > VERSION:
            raise ToolError(
                "report_too_new",
                f"Report {report_id} has format version {version}; this release knows {VERSION}",
                "Upgrade vmaf-host-scoring.",
            )
        return Report(**document)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ToolError(
            "report_damaged", f"The file of report {report_id} is damaged", "Score the pair again."
        ) from None


def _size_cap() -> float:
    text = os.environ.get("VMAF_HOST_REPORTS_MB") or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ToolError(
            "invalid_setting",
            f"VMAF_HOST_REPORTS_MB is {text!r}",
            "Set it to a number of megabytes.",
        )
    return float(text) * 1e6
