"""A model's predictions for a table's rows."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.arguments import Evaluation
from vmaf_host_tinyai.evaluation.table import Rows, Table
from vmaf_host_tinyai.models import codec
from vmaf_host_tinyai.models.gate import pass_gate
from vmaf_host_tinyai.models.model import (
    USUAL_FEATURES,
    FeatureModel,
    Floats,
    misfit,
    notice,
    require_kind,
)
from vmaf_host_tinyai.models.runtime import InferenceSession
from vmaf_host_tinyai.models.sidecar import read_sidecar

_LARGEST_RATIO = 10
_VMAF_MODEL = re.compile(r"\.json(:|$)|^(version=|path=|vmaf_[^/\\]*$)", re.IGNORECASE)


@attrs.frozen
class Prediction:
    """One model's or column's score for each row."""

    name: str
    values: Floats
    facts: dict[str, Any]


def of_column(
    name: str, table: Table, rows: Rows, arguments: Evaluation, context: Context
) -> Prediction:
    header = table.require(name, "columns must name the table's own.")
    if header == table.find(arguments.target_column):
        message = f"{header} holds the viewers' scores themselves"
        raise ToolError("invalid_arguments", message, "Take it out of columns.")
    facts = {"model": header, "column": header, "warnings": []}
    return Prediction(header, table.numbers(header, rows), facts)


def of_model(
    name: str, table: Table, rows: Rows, arguments: Evaluation, context: Context
) -> Prediction:
    is_onnx = name.lower().endswith(".onnx") or not _VMAF_MODEL.search(name)
    predict = _of_onnx if is_onnx else _of_vmaf
    return predict(name, table, rows, arguments, context)


def digest_of(target: Floats) -> str:
    """Return a digest of a table's viewer scores, the same however it is saved or sorted."""
    return hashlib.sha256(np.sort(target).round(4).astype("<f8").tobytes()).hexdigest()


def _of_vmaf(
    name: str, table: Table, rows: Rows, arguments: Evaluation, context: Context
) -> Prediction:
    for model in context.call_hook("tinyai__vmaf_model", name=name, context=context):
        hint = f"{Path(model.path).name} needs it; extract_features makes such a table."
        headers = [table.require(each, hint) for each in model.columns]
        values = model.predict(np.stack([table.numbers(each, rows) for each in headers], 1))
        message = "It scored each clip's mean features, which is not quite the mean of its frames."
        facts = {"model": model.path, "columns": headers}
        warnings = [notice("mean_features", message)]
        return Prediction(Path(model.path).name, values, facts | {"warnings": warnings})
    raise ToolError(
        "pack_missing",
        "VMAF's own models need the scoring pack, which is not loaded",
        "Install vmaf-host-scoring, and list it in VMAF_HOST_PLUGINS if that is set.",
    )


def _of_onnx(
    path: str, table: Table, rows: Rows, arguments: Evaluation, context: Context
) -> Prediction:
    checked = pass_gate(path, context)
    sidecar = read_sidecar(checked.path, context)
    require_kind(checked, sidecar, "features")
    # As in VMAFx, a model with no list takes those of the usual features that the table has.
    present = tuple(filter(table.find, USUAL_FEATURES))
    takes_all = checked.inputs[0].shape[1] == len(USUAL_FEATURES)
    model = FeatureModel(checked, sidecar, USUAL_FEATURES if takes_all or not present else present)
    if arguments.input_name not in (None, "features", model.port.name):
        raise misfit(
            checked, f"has no input {arguments.input_name!r}", f"It is called {model.port.name!r}."
        )
    hint = f"{checked.path.name} needs it; extract_features makes such a table."
    features = np.stack([table.numbers(table.require(n, hint), rows) for n in model.features], 1)
    model.warnings += _doubts(model, features, arguments)
    codecs = _codec_blocks(model, table, rows, arguments) if model.takes_codec else None
    if sidecar.target_sha256 and _is_fitted_to(table, arguments, sidecar.target_sha256):
        message = "It was fitted to all of this table, so these figures flatter it."
        cure = "Its sidecar has those for unseen sources."
        model.warnings.append(notice("trained_on_table", f"{message} {cure}"))
    session = InferenceSession(checked, threads=context.cores)
    facts = {"model": checked.path, "columns": model.features, "scaling": model.scaling}
    facts |= {"provider": session.provider, "warnings": model.warnings}
    return Prediction(checked.path.name, model.predict(session, features, codecs)[:, 0], facts)


def _is_fitted_to(table: Table, arguments: Evaluation, digest: str) -> bool:
    try:
        header = table.require(arguments.target_column, "")
        return digest_of(table.numbers(header, np.arange(table.size))) == digest
    except ToolError:  # a gap outside the split
        return False


def _doubts(model: FeatureModel, features: Floats, given: Evaluation) -> Iterator[dict[str, str]]:
    for name, low, high in zip(model.features, features.min(0), features.max(0), strict=True):
        if name.startswith(("adm", "vif")) and not -0.01 <= low <= high <= _LARGEST_RATIO:
            message = f"{name} runs from {low:g} to {high:g}; libvmaf's lies between 0 and about 1."
            yield notice("out_of_range", message)
    if len(outputs := model.checked.outputs) > 1:
        yield notice(
            "first_output", f"Of its {len(outputs)} outputs, {outputs[0].name} was judged."
        )
    if not model.takes_codec and {given.tiny_codec, given.tiny_preset, given.tiny_crf} != {None}:
        yield notice("codec_unused", "It has no codec input, so the tiny_ arguments did nothing.")


def _codec_blocks(model: FeatureModel, table: Table, rows: Rows, given: Evaluation) -> Floats:
    def column(argument: str, *names: str) -> str:
        if header := table.find(*names):
            return header
        raise ToolError(
            "missing_column",
            f"{model.checked.path.name} is codec-aware, and {table.path} has no column {names[0]}",
            f"Add that column, or give {argument} for all rows.",
        )

    count = len(rows)
    preset_header = table.find("preset")
    encoders = [given.tiny_codec or ""] * count
    presets = [given.tiny_preset or ""] * count
    if given.tiny_codec is None:
        encoders = table.texts(column("tiny_codec", "encoder", "codec"), rows)
    if given.tiny_preset is None and preset_header:
        presets = table.texts(preset_header, rows)
    crfs = [given.tiny_crf or 0.0] * count
    if given.tiny_crf is None:
        crfs = table.numbers(column("tiny_crf", "crf", "cq"), rows).tolist()
    settings: dict[tuple[str, str, float], int] = {}
    which = [
        settings.setdefault(each, len(settings))
        for each in zip(encoders, presets, crfs, strict=True)
    ]
    if not all(codec.knows_preset(model.sidecar, *each[:2]) for each in settings):
        message = "Rows with no preset that the model knows got the middle one."
        model.warnings.append(notice("preset_assumed", message))
    if doubt := codec.crf_doubt(model.sidecar, min(crfs), max(crfs)):
        model.warnings.append(notice("out_of_range", doubt))
    blocks = np.array([codec.codec_block(model.sidecar, *each) for each in settings], np.float32)
    return blocks[which]
