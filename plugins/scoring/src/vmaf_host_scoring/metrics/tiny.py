"""A tiny model's place in a score."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host import Context, ToolError, nearest
from vmaf_host_scoring.arguments import TinyOptions
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.hooks import TinyModel, no_onnx_pack
from vmaf_host_scoring.notices import Notice

Columns = dict[str, NDArray[np.float64]]


def load_tiny_model(options: TinyOptions, context: Context) -> TinyModel | None:
    values = attrs.asdict(options)
    given = [name for name, value in values.items() if value is not None and value is not False]
    if options.tiny_model:
        for model in context.call_hook("scoring__tiny_model", options=options, context=context):
            return model  # type: ignore[no-any-return]
    elif given and context.has_pack("tinyai"):
        raise ToolError(
            "invalid_arguments",
            f"{', '.join(given)} would do nothing without tiny_model",
            "Give the ONNX file in tiny_model, or leave these out.",
        )
    if given:
        raise no_onnx_pack(", ".join(given))
    return None


def extractors_for(model: TinyModel) -> list[str]:
    sources = {
        libvmaf.reported_name(stored).removeprefix("integer_"): name
        for name, extractor in libvmaf.extractors().items()
        for stored in extractor.provides
    }
    for feature in model.features:
        if feature not in sources:
            raise ToolError(
                "invalid_model",
                f"The tiny model reads {feature[:60]!r}, which no extractor gives"
                + nearest(feature, sources),
                "Check feature_order in its sidecar.",
            )
    return list(dict.fromkeys(sources[feature] for feature in model.features))


def feature_scores(model: TinyModel, columns: Columns, held: NDArray[np.bool_]) -> Columns:
    """NaN for the frames that the encode lacks."""
    inputs = []
    for feature in model.features:
        column = columns.get(f"integer_{feature}", columns.get(feature))
        if column is None or not np.isfinite(column[~held]).all():
            raise ToolError(
                "engine_failed",
                f"The tiny model reads {feature}, which this run did not give for every frame",
                "Leave out the feature options that rename or drop it.",
            )
        inputs.append(column[~held])
    scores = np.full((len(held), len(model.names)), np.nan)
    scores[~held] = model.score_features(np.stack(inputs, axis=1))
    return named_scores(model, scores, columns)


def named_scores(model: TinyModel, scores: NDArray[np.float64], beside: Columns) -> Columns:
    if len({*model.names, *beside}) < len(model.names) + len(beside):
        raise ToolError(
            "invalid_model",
            f"The tiny model's scores ({', '.join(model.names)}) take the name of another metric",
            "Change name or output_names in its sidecar.",
        )
    return dict(zip(model.names, scores.T, strict=True))


def tiny_notices(model: TinyModel, full_range: bool | None) -> list[Notice]:
    notices = [Notice(**each) for each in model.warnings]
    if full_range and not model.features:
        message = "The image model read full-range luma as stored; most are trained on limited."
        notices.append(Notice("full_range", message))
    return notices


def tiny_facts(model: TinyModel, columns: Mapping[str, NDArray[np.float64]]) -> dict[str, Any]:
    return {**model.facts, "means": {name: float(columns[name].mean()) for name in model.names}}


def tiny_sentence(facts: Mapping[str, Any]) -> str:
    means = ", ".join(f"{name} {mean:.2f}" for name, mean in facts["means"].items())
    return f"The tiny model gives {means}, on its own scale."
