"""fit_model: a regressor for one's own viewers, judged on sources that it has not seen."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, Image, Reply, ToolError
from vmaf_host_tinyai.arguments import FitModel
from vmaf_host_tinyai.evaluation.agreement import correlations
from vmaf_host_tinyai.evaluation.evaluation_set import (
    EvaluationSet,
    ModelResult,
    rated_table,
    warned,
)
from vmaf_host_tinyai.evaluation.plot import scatter_plot
from vmaf_host_tinyai.evaluation.predict import digest_of
from vmaf_host_tinyai.evaluation.split import by_source, source_column
from vmaf_host_tinyai.evaluation.table import Rows, Table
from vmaf_host_tinyai.fitting.kinds import check_installed, fit
from vmaf_host_tinyai.models.gate import pass_gate
from vmaf_host_tinyai.models.model import USUAL_FEATURES, Floats, notice, short_name
from vmaf_host_tinyai.models.runtime import InferenceSession
from vmaf_host_tinyai.models.sidecar import VERSION

_LEAST_SOURCES, _MOST_FOLDS, _LEAST_ROWS = 3, 10, 6
_MOST_ROWS = {"svr": 20_000, "forest": 100_000}


def fit_model(arguments: FitModel, context: Context) -> Reply:
    check_installed(arguments.kind)
    output, sidecar = arguments.output, arguments.output.with_suffix(".json")
    context.guard.output_file(sidecar, overwrite=arguments.overwrite)
    table, target_name = rated_table(arguments.features, arguments.target_column)
    hint = "source_column must name the column that says which source each clip was made from."
    source = source_column(table, arguments.source_column) or table.require("source", hint)
    selection = by_source(table, source, np.arange(table.size))
    folds = _folds(selection.clips, source, arguments)
    evaluation = EvaluationSet(table, target_name, selection)
    headers = _inputs(table, target_name, arguments)
    features = np.stack([table.numbers(each, evaluation.rows) for each in headers], 1)
    unseen = _cross_validated(arguments.kind, features, folds, evaluation, arguments.seed, context)
    result = evaluation.judge("The fit, on unseen sources", unseen, {})
    fitted = fit(arguments.kind, features, evaluation.target, arguments.seed)
    own = fitted.predict(features)
    data: dict[str, Any] = {"output": output, "sidecar": sidecar, "kind": arguments.kind}
    data |= {"columns": headers, "source_column": source, "sources": len(set(selection.clips))}
    data |= {"folds": int(folds.max()) + 1, "cross_validated": result.entry}
    data |= {"on_own_rows": correlations(own, evaluation.target)}
    data |= _against_vmaf(evaluation, result, folds, arguments.seed, context)
    model = fitted.export().SerializeToString()
    with (
        context.write(sidecar, overwrite=arguments.overwrite) as sidecar_file,
        context.write(output, overwrite=arguments.overwrite) as model_file,
    ):
        model_file.write_bytes(model)
        _check_export(model_file, features, own, context)
        document = _sidecar(arguments, evaluation, data, model)
        sidecar_file.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    data["warnings"] = [*evaluation.warnings, *_doubts(output, context)]
    text = _verdict(data, evaluation) + warned(data["warnings"])
    panels = [each.panel for each in (result, evaluation.baseline) if each]
    pictures = (
        (Image(scatter_plot(panels, evaluation.target, target_name)),) if arguments.plot else ()
    )
    return Reply({"text": text} | data, pictures)


def _inputs(table: Table, target: str, arguments: FitModel) -> list[str]:
    names = arguments.columns or (("vmaf",) if arguments.kind == "calibration" else USUAL_FEATURES)
    hint = "Name the columns to fit in columns; extract_features measures the usual ones."
    headers = list(dict.fromkeys(table.require(name, hint) for name in names))
    if target in headers:
        message = f"{target} is the viewers' score, so it cannot be an input too"
        raise ToolError("invalid_arguments", message, "Take it out of columns.")
    for header in headers:
        # The sidecar spells each input one way, and by that it is looked up from then on.
        if (later := table.find(short_name(header))) != header:
            message = f"{table.path} has both {header} and {later}, which a model cannot tell apart"
            raise ToolError("invalid_table", message, f"Give {header} a name of its own.")
    return headers


def _folds(sources: Rows, header: str, arguments: FitModel) -> Rows:
    """Return each row's fold. All rows of a source share one."""
    count = int(sources.max()) + 1
    most = _MOST_ROWS.get(arguments.kind, len(sources))
    folds: Rows = (np.random.default_rng(arguments.seed).permutation(count) % _MOST_FOLDS)[sources]
    if count < _LEAST_SOURCES or len(sources) - np.bincount(folds).max() < _LEAST_ROWS:
        raise ToolError(
            "too_few_rows",
            f"The table has {len(sources)} rows, of {count} source(s) by its column {header}",
            f"A fit can be checked only with {_LEAST_SOURCES} sources or more, and {_LEAST_ROWS} "
            "rows besides any one source's. Add clips, or check source_column.",
        )
    if len(sources) > most:
        message = f"The kind {arguments.kind} takes {most} rows at most"
        raise ToolError("invalid_arguments", message, 'Use fewer rows, or kind "ridge".')
    return folds


def _cross_validated(
    kind: str, features: Floats, folds: Rows, evaluation: EvaluationSet, seed: int, context: Context
) -> Floats:
    predicted, count = np.empty(evaluation.size), int(folds.max()) + 1
    for fold in range(count):
        context.progress(fold, count, "cross-validating")
        known = folds != fold
        if not np.ptp(features[known], axis=0).any():
            message = "The input columns do not vary among the sources, so nothing can be fitted"
            raise ToolError("constant_prediction", message, "Name others in columns.")
        fitted = fit(kind, features[known], evaluation.target[known], seed)
        predicted[~known] = fitted.predict(features[~known])
    return predicted


def _against_vmaf(
    evaluation: EvaluationSet, result: ModelResult, folds: Rows, seed: int, context: Context
) -> dict[str, Any]:
    """Compare a fit with plain VMAF.

    VMAF is also calibrated in the same folds, since a mere curve can raise a PLCC.
    """
    if not (plain := evaluation.baseline):
        return {"baseline": None, "better_than_vmaf": None}
    scores = plain.panel.predicted
    calibrated = _cross_validated("calibration", scores[:, None], folds, evaluation, seed, context)
    lead = evaluation.lead(attrs.evolve(result, sign=1), plain)
    return {
        "baseline": plain.entry,
        "calibrated_baseline": correlations(calibrated, evaluation.target),
        "lead_over_baseline": lead,
        "better_than_vmaf": bool(lead["significant"] and lead["plcc"] > 0),
    }


def _verdict(data: dict[str, Any], evaluation: EvaluationSet) -> str:
    unseen, baseline = data["cross_validated"], data["baseline"]
    text = (
        f"On sources that it has not seen, the fit has PLCC {unseen['plcc']:.3f} and RMSE "
        f"{unseen['rmse']:.3g}; expect that, not the {data['on_own_rows']['plcc']:.3f} "
        "of its own rows."
    )
    if not baseline:
        return f"{text} The table has no usable vmaf column to hold it against."
    lead, calibrated = data["lead_over_baseline"], data["calibrated_baseline"]
    text += f" Plain VMAF has PLCC {abs(baseline['plcc']):.3f}"
    if data["kind"] == "calibration" and data["columns"] == [baseline["column"]]:
        scale = evaluation.target_name
        return f"{text}. This only puts it on the scale of {scale}, and ranks no better."
    if lead["plcc"] <= 0:
        return f"The fit is no better than plain VMAF. {text}."
    if not data["better_than_vmaf"]:
        why = f"with {data['sources']} sources, a lead of {lead['plcc']:.3f} may be chance"
        return f"The fit is not shown to be better than plain VMAF: {why}. {text}."
    if calibrated["plcc"] >= unseen["plcc"]:
        text += f', and {calibrated["plcc"]:.3f} with kind "calibration", which does as well'
    return f"The fit is better than plain VMAF. {text}."


def _check_export(path: Path, features: Floats, expected: Floats, context: Context) -> None:
    some = slice(None, None, -(-len(features) // 4096))
    model = pass_gate(path, context)
    (scores,) = InferenceSession(model, "cpu").run({"features": features[some]})
    if (gap := abs(scores.ravel() - expected[some]).mean()) > expected.std() / 100:
        raise ToolError(
            "model_failed",
            f"As ONNX, the fit is off by {gap:.3g} on average, so it was not written",
            "An input may vary too little for single precision; leave it out of columns.",
        )


def _sidecar(
    given: FitModel, evaluation: EvaluationSet, data: dict[str, Any], model: bytes
) -> dict[str, Any]:
    name, baseline = given.output.stem, data["baseline"]
    is_taken = name != evaluation.target_name and (
        evaluation.table.find(name) or short_name(name) == "vmaf"
    )
    figures = {key: data["cross_validated"][key] for key in ("plcc", "srocc", "rmse")}
    stated = evaluation.table.find("vmaf_model")
    vmaf_model = {"vmaf_model": evaluation.table.texts(stated)[0]} if stated else {}
    return {
        "sidecar_version": VERSION,
        **vmaf_model,
        "name": f"{name}_fitted" if is_taken else name,
        "feature_order": [short_name(each) for each in data["columns"]],
        "onnx_has_scaler": True,
        "pooling": "clip",
        "higher_is_better": not baseline or baseline["plcc"] > 0,
        "sha256": hashlib.sha256(model).hexdigest(),
        "target_sha256": digest_of(evaluation.target),
        "training": {
            "table": evaluation.table.path.name,
            "target": evaluation.target_name,
            "kind": given.kind,
            "seed": given.seed,
            "rows": evaluation.size,
            "sources": data["sources"],
            "cross_validated": figures,
            "vmaf_plcc": baseline and baseline["plcc"],
        },
    }


def _doubts(model: Path, context: Context) -> Iterator[dict[str, str]]:
    try:
        if context.has_pack("scoring"):
            context.call("scorer_columns", {"tiny_model": model})
    except ToolError as error:
        message = f"It can be ranked on tables, but not used as tiny_model. {error.message}."
        yield notice("cannot_score", message)
