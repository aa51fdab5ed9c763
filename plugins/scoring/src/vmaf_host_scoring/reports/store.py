"""Stored reports. docs/reference/formats.md describes the format; every version stays readable."""

import hashlib
import json
import math
import re
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from cattrs import BaseValidationError

from vmaf_host import Context, ToolError, trim_folder
from vmaf_host_scoring.metrics.protocol import Column
from vmaf_host_scoring.metrics.scales import VMAF, scale_of
from vmaf_host_scoring.reports.index import Index, IndexEntry
from vmaf_host_scoring.reports.report import Report, converter, finite, is_trusted
from vmaf_host_scoring.run.comparison import Rows
from vmaf_host_scoring.settings import ScoringSettings

FORMAT, VERSION = "vmaf-host-report", 3
_SEAL = ',"sha256":"'
"""The seal is the last key, and holds the digest of all the text before it."""
_FOLDER = "reports"
_KEPT_FOLDER = "reports/kept"
_PRUNED_TO_BYTES = 500e6
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, BaseValidationError
_FIELDS = (
    "id", "created", "sources", "pair", "size", "frame_seconds", "frame_base", "key", "scales",
    "pooled_metrics", "aggregate_metrics", "stills", "overtime", "places", "excerpt",
)  # fmt: skip

converter.register_structure_hook(
    Rows, lambda rows, _: Rows(**{k: np.array(rows[k]) for k in rows})
)
converter.register_structure_hook_func(lambda kind: kind == Column, lambda v, _: np.array(v, float))


def report_text(report: Report) -> str:
    rows = attrs.evolve(report.rows, time=report.rows.time.round(6))
    document = {"format": FORMAT, "version": VERSION}
    document |= converter.unstructure({name: getattr(report, name) for name in _FIELDS})
    document |= {
        "facts": report.facts(),
        "rows": {name: column.tolist() for name, column in attrs.asdict(rows).items()},
        "metrics": {name: [*map(finite, each.tolist())] for name, each in report.played.items()},
    }
    body = json.dumps(document, separators=(",", ":"), allow_nan=False)[:-1]
    return f'{body}{_SEAL}{hashlib.sha256(body.encode()).hexdigest()}"}}'


def save_report(report: Report, context: Context) -> str:
    """Store a report, and return the text that was stored."""
    with _listing(report, context):
        text = _write(report, _KEPT_FOLDER if context.lasting else _FOLDER, context)
        keep = [report_path(report.id, context), context.home / _KEPT_FOLDER]
        added = 0 if context.lasting else len(text)
        trim_folder(context.home / _FOLDER, _size_limit(math.inf), keep=keep, added=added)
    return text


def keep_if_lasting(report: Report, context: Context) -> None:
    """Keep a job's report for good, as an ordinary call may have been the one to store it."""
    if context.lasting and report_path(report.id, context).parent != context.home / _KEPT_FOLDER:
        with _listing(report, context):
            _write(report, _KEPT_FOLDER, context)


def report_index(context: Context) -> Index:
    folders = [context.home / _FOLDER, context.home / _KEPT_FOLDER]
    return Index(context.home / "cache/reports-1.sqlite3", folders, _entry_in)


def _listing(report: Report, context: Context) -> AbstractContextManager[None]:
    fields = {"created": report.created, "sources": report.sources, "facts": report.facts()}
    entry = IndexEntry.of(
        report.id, fields | {"pair": converter.unstructure(report.pair)}, time.time()
    )
    return report_index(context).adding(entry)


def _entry_in(path: Path) -> IndexEntry | None:
    try:
        return IndexEntry.of(
            path.stem, _document(path.read_bytes(), path.stem), path.stat().st_mtime
        )
    except (OSError, ToolError, *_DAMAGE):
        return None


def report_path(report_id: str, context: Context) -> Path:
    kept = context.home / _KEPT_FOLDER / f"{report_id}.json"
    return kept if kept.exists() else context.home / _FOLDER / kept.name


def _write(report: Report, folder: str, context: Context) -> str:
    with context.store(folder, f"{report.id}.json") as temporary:
        temporary.write_text(text := report_text(report), encoding="ascii")
    return text


def load_report(report_id: str, context: Context) -> Report:
    """Return a stored report, if the caller may read its videos."""
    try:
        if not re.fullmatch(r"[0-9a-f]{16}", report_id):
            raise FileNotFoundError
        text = report_path(report_id, context).read_bytes()
    except FileNotFoundError:
        raise ToolError(
            "unknown_report",
            f"There is no report {report_id[:40]!r}",
            "list_reports gives the ids. If it was pruned, score the pair again.",
        ) from None
    report = parse_report(text, report_id)
    if not all(map(context.guard.allows, report.sources)):
        raise ToolError(
            "path_not_allowed",
            f"Report {report_id} is about videos outside the folders that this server may read",
            "Start the server with --allow for their folder, or list it in VMAF_MCP_ALLOW.",
        )
    context.guard.protect([*report.sources, report_path(report_id, context)])
    return report


def prune_reports(report_ids: Iterable[str] | None, context: Context) -> int:
    """Delete those reports, or else the oldest that are over the limit, and return how many went.

    The reports of jobs stay, since their results name them.
    """
    folder = context.home / _FOLDER
    before = set(folder.glob("*.json"))
    if report_ids is None:
        trim_folder(folder, _size_limit(_PRUNED_TO_BYTES), keep=[context.home / _KEPT_FOLDER])
    for report_id in report_ids or ():
        (folder / f"{report_id}.json").unlink(missing_ok=True)
    return len(before.difference(folder.glob("*.json")))


def _document(text: bytes, report_id: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(text)
    kind, version = document.pop("format"), document.pop("version")
    body, is_sealed, digest = text.rpartition(_SEAL.encode())
    is_whole = hashlib.sha256(body).hexdigest().encode() == digest[:64]
    if not is_whole and (is_sealed or version == VERSION):
        raise ValueError
    if kind == FORMAT and version > VERSION:
        raise ToolError(
            "report_too_new",
            f"Report {report_id} has format version {version}; this release knows {VERSION}",
            "Upgrade vmaf-host-scoring.",
        )
    if version == 1:
        scales = {n: VMAF if n == document["key"] else scale_of(n) for n in document["metrics"]}
        document["scales"] = converter.unstructure(scales)
    return document


def parse_report(text: bytes, report_id: str) -> Report:
    try:
        document = _document(text, report_id)
        fields = document | document["facts"] | {"played": document["metrics"]}
        report = converter.structure(fields, Report)
        for name, column in report.played.items():
            # JSON has no infinity, and decibels lack a number only where the frames are equal.
            is_lacking = np.isnan(column) & ~report.rows.held
            if report.scales[name].unit == "dB":
                column[is_lacking] = np.inf
        summary = attrs.evolve(
            report.summary, trusted=report.summary.trusted and is_trusted(report.warnings)
        )
        return attrs.evolve(report, summary=summary)
    except _DAMAGE:
        raise ToolError(
            "report_damaged", f"The file of report {report_id} is damaged", "Score the pair again."
        ) from None


def _size_limit(otherwise: float) -> float:
    if not (text := ScoringSettings().reports_megabytes):
        return otherwise
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ToolError(
            "invalid_setting",
            f"VMAF_HOST_REPORTS_MB is {text!r}",
            "Set it to a number of megabytes.",
        )
    return float(text) * 1e6
