"""extract_features: from rated videos to a table."""

import csv
import errno
import secrets
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa
import pyarrow.parquet

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.arguments import ExtractFeatures
from vmaf_host_tinyai.evaluation.pairs import Row, pairs_of
from vmaf_host_tinyai.evaluation.table import as_cell
from vmaf_host_tinyai.models.model import notice, short_name


def extract_features(arguments: ExtractFeatures, context: Context) -> dict[str, Any]:
    if not context.has_pack("scoring"):
        raise ToolError(
            "pack_missing",
            "extract_features needs the scoring pack, which is not loaded",
            "Install vmaf-host-scoring, and list it in VMAF_HOST_PLUGINS if that is set.",
        )
    from vmaf_host_tinyai.evaluation.measuring import reports_of

    pairs = pairs_of(arguments)
    output = arguments.output or context.home / "outputs" / f"features-{secrets.token_hex(4)}.csv"
    videos = (pair.get(side) for pair in pairs for side in ("reference", "distorted"))
    context.guard.protect(filter(None, videos))
    measured: dict[int, Row] = {}
    failed: dict[int, Row] = {}
    warnings: list[Row] = []
    for place, report in reports_of(pairs, arguments, context):
        if error := _error_of(report):
            said = error.for_arguments(ExtractFeatures).as_json()
            failed[place] = {"distorted": pairs[place]["distorted"], **said}
        elif not isinstance(report, Exception):
            pooled = report.pooled_metrics.items()
            measured[place] = {short_name(name): each["mean"] for name, each in pooled}
            if arguments.model:
                measured[place] |= {"vmaf_model": arguments.model}
            warnings += [{"key": pairs[place]["key"], **attrs.asdict(e)} for e in report.warnings]
    errors = [failed[place] for place in sorted(failed)]
    if not measured:
        first = errors[0]
        raise ToolError(first["code"], f"No pair could be scored: {first['error']}", first["hint"])
    ours = {name for each in measured.values() for name in each}
    moved = {n: f"listed_{n}" for pair in pairs for n in pair if short_name(n) in ours}
    for name in moved:
        message = f"The list's column {name} is now {moved[name]}, since {name} was measured."
        warnings.append(notice("column_renamed", message))
    incomplete = [n for n in sorted(ours) if any(row.get(n) is None for row in measured.values())]
    if incomplete:
        message = f"These columns are empty for some pairs: {', '.join(incomplete)}."
        warnings.append(notice("missing_values", message))
    rows = [
        {moved.get(k, k): str(v) if isinstance(v, Path) else v for k, v in pairs[place].items()}
        | measured[place]
        for place in sorted(measured)
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = sorted(names, key=lambda name: name in ours)
    with context.write(output, overwrite=arguments.overwrite) as temporary:
        _write(rows, columns, temporary)
    text = f"{len(rows)} of {len(pairs)} pairs are in the table. Give it to fit_model or "
    text += 'compare_models as features; use split: "all" unless the models were trained on it.'
    return {
        "text": text,
        "output": output,
        "rows": len(rows),
        "columns": columns,
        "errors": errors,
        "warnings": warnings,
    }


def _error_of(report: Any) -> ToolError | None:
    code = getattr(report, "code", None) or getattr(report, "errno", None)
    if code in ("disk_full", errno.ENOSPC, errno.EDQUOT):
        raise report  # which is no fault of the pair
    if isinstance(report, ToolError):
        return report
    if isinstance(report, Exception):
        return ToolError("io_error", str(report), "Check the file.")
    if not report.summary.trusted:
        said = " ".join(each.message for each in report.warnings)
        return ToolError("untrusted_score", said, "Check that the two files belong together.")
    return None


def _write(rows: list[Row], columns: list[str], path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        table = pa.table({name: [row.get(name) for row in rows] for name in columns})
        pyarrow.parquet.write_table(table, path)
        return
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_cell, columns))
        writer.writerows([as_cell(row.get(name)) for name in columns] for row in rows)
