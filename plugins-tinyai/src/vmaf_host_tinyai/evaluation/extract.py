"""extract_features: from rated videos to a table."""

import csv
import secrets
from collections import Counter
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.parquet

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.arguments import ExtractFeatures
from vmaf_host_tinyai.evaluation.table import Table, as_cell
from vmaf_host_tinyai.models.model import short_name

Row = dict[str, Any]

_LABELS = ("key", "codec", "preset", "crf")
_OF_THE_CALL = ("invalid_arguments", "invalid_feature", "engine_missing", "disk_full")


def extract_features(arguments: ExtractFeatures, context: Context) -> dict[str, Any]:
    if not context.has_pack("scoring"):
        raise ToolError(
            "pack_missing",
            "extract_features needs the scoring pack, which is not loaded",
            "Install vmaf-host-scoring, and list it in VMAF_HOST_PLUGINS if that is set.",
        )
    listed = arguments.pairs_file
    pairs = _listed_pairs(listed) if listed else [attrs.asdict(each) for each in arguments.pairs]
    output = arguments.output or context.home / "outputs" / f"features-{secrets.token_hex(4)}.csv"
    if output in (listed, *(pair[side] for pair in pairs for side in ("reference", "distorted"))):
        raise ToolError("invalid_arguments", f"{output} is an input", "Choose another output.")
    _add_keys(pairs)
    rows, errors, warnings = [], [], []
    for done, pair in enumerate(pairs):
        try:
            row, found = _measured(pair, arguments, context.part(done, len(pairs)))
        except ToolError as error:
            if error.code in _OF_THE_CALL:
                raise
            errors.append(
                {"distorted": pair["distorted"], **error.for_arguments(ExtractFeatures).as_json()}
            )
        else:
            rows.append(row)
            warnings += [{"key": row["key"], **each} for each in found]
    if not rows:
        first = errors[0]
        raise ToolError(first["code"], f"No pair could be scored: {first['error']}", first["hint"])
    columns = list(dict.fromkeys(name for row in rows for name in row))
    with context.write(output, overwrite=arguments.overwrite) as temporary:
        _write(rows, columns, temporary)
    text = f"{len(rows)} of {len(pairs)} pairs are in the table. Give it to compare_models as "
    text += 'features, with split: "all" unless the models were trained on these clips.'
    return {
        "text": text,
        "output": output,
        "rows": len(rows),
        "columns": columns,
        "errors": errors,
        "warnings": warnings,
    }


def _add_keys(pairs: list[Row]) -> None:
    """Rows with one key count as one clip, so files of one name get their whole paths."""
    stems = Counter(path.stem for path in {Path(pair["distorted"]) for pair in pairs})
    for pair in pairs:
        path = Path(pair["distorted"])
        pair["key"] = pair.get("key") or (path.stem if stems[path.stem] == 1 else str(path))


def _measured(pair: Row, arguments: ExtractFeatures, context: Context) -> tuple[Row, list[Row]]:
    call = {
        "reference_encoded": pair["reference"],
        "distorted_encoded": pair["distorted"],
        "feature": arguments.feature,
        "scale_to": arguments.scale_to,
        "detail": "summary",
        "precision": "max",
    }
    for side in ("reference", "distorted"):
        context.guard.input_source(pair[side])
    reply = context.call("vmaf_score_encoded", call).data
    if not reply["summary"]["trusted"]:
        said = " ".join(each["message"] for each in reply["warnings"])
        raise ToolError("untrusted_score", said, "Check that the two files belong together.")
    row = {"key": pair["key"], "mos": pair["mos"]}
    row |= {name: pair[name] for name in _LABELS if pair.get(name) not in (None, "")}
    row |= {side: str(pair[side]) for side in ("reference", "distorted")}
    means = {short_name(name): each["mean"] for name, each in reply["pooled_metrics"].items()}
    return row | means, reply["warnings"]


def _listed_pairs(path: Path) -> list[Row]:
    table = Table(path, "distorted")
    hint = "It needs reference, distorted and mos."
    columns: dict[str, Any] = {
        "mos": table.numbers(table.require("mos", hint), np.arange(table.size)).tolist()
    }
    for side in ("reference", "distorted"):
        names = table.texts(table.require(side, hint))
        if "" in names:
            raise table.gap(side, [row for row, name in enumerate(names) if not name])
        columns[side] = [path.parent / Path(name).expanduser() for name in names]
    columns |= {name: table.texts(header) for name in _LABELS if (header := table.find(name))}
    if not table.size:
        raise ToolError("invalid_table", f"{path} has no rows", "List the pairs in it.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _write(rows: list[Row], columns: list[str], path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        table = pa.table({name: [row.get(name) for row in rows] for name in columns})
        pyarrow.parquet.write_table(table, path)
        return
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([as_cell(row.get(name)) for name in columns] for row in rows)
