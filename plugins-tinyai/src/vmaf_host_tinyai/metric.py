"""The ONNX model in `tiny_model`, as a metric."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from vmaf_host import ToolError, nearest
from vmaf_host_scoring.api import (
    Column,
    Feature,
    Format,
    Frame,
    Geometry,
    Metric,
    MetricSpec,
    Notice,
    Provenance,
    Scale,
    Selection,
)

if TYPE_CHECKING:
    from vmaf_host_tinyai.scoring_model import ScoringModel

Columns = dict[str, Column]
_DEFAULT_MODEL = "version=vmaf_v0.6.1"


class TinyModels(Metric):
    """The metric that `tiny_model` chooses, so it has no name in `feature` and no columns yet."""

    spec = MetricSpec(name="", columns={})

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if selection.tiny.tiny_model:
            from vmaf_host_tinyai.scoring_model import ScoringModel  # which loads onnx

            model = ScoringModel(selection.tiny, selection.context)
            return _TinyModelMetric(model, _spec_of(model, selection), *_doubts(model, selection))
        if given := selection.tiny.given():
            raise ToolError(
                "invalid_arguments",
                f"{', '.join(given)} would do nothing without tiny_model",
                "Give the ONNX file in tiny_model, or leave these out.",
            )
        return None


class _TinyModelMetric(Metric):
    """One model, which reads either other metrics' columns or the encode's luma."""

    def __init__(self, model: ScoringModel, spec: MetricSpec, *warnings: Notice) -> None:
        self._model, self.spec = model, spec
        self._warnings = (*(Notice(**each) for each in model.warnings), *warnings)

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        if self.spec.inputs or not format.full_range:
            return self
        message = "The image model read full-range luma as stored; most are trained on limited."
        return _TinyModelMetric(self._model, self.spec, Notice("full_range", message))

    def measure(self, reference: Frame, distorted: Frame, format: Format) -> Any:
        return self._model.score_picture(distorted.plane(0), format.geometry.depth)

    def derive(self, inputs: Columns) -> Columns:
        scores = self._model.score_features(np.stack([inputs[n] for n in self.spec.inputs], axis=1))
        return dict(zip(self.spec.columns, scores.T, strict=True))

    def aggregate(self, columns: Columns) -> dict[str, float]:
        """Score the clip's mean features, if the model was fitted to and checked on such means."""
        if self._model.facts.get("pooling") != "clip":
            return {}
        means = {name: np.array([columns[name].mean()]) for name in self.spec.inputs}
        return {f"{name}_clip": float(each[0]) for name, each in self.derive(means).items()}

    def provenance(self) -> Provenance:
        facts = self._model.facts
        return Provenance(
            engine="onnxruntime",
            version=facts.get("runtime_version", "unknown"),
            model=facts["path"],
            warnings=self._warnings,
            tiny_model=facts,
        )


def _spec_of(model: ScoringModel, selection: Selection) -> MetricSpec:
    for name in model.names:
        if model.names.count(name) > 1:
            hint = "Give its outputs different names, in the model or in its sidecar."
            raise ToolError("invalid_model", f"Two columns would be called {name!r}", hint)
    columns = {name.lower().removeprefix("integer_"): name for name in selection.known}
    columns |= {n.removeprefix("integer_"): n for n in selection.known if n.startswith("integer_")}
    for feature in model.features:
        if feature not in columns:
            raise ToolError(
                "invalid_model",
                f"The tiny model reads {feature[:60]!r}, which no extractor gives"
                + nearest(feature, columns),
                "Check feature_order in its sidecar.",
            )
    inputs = tuple(columns[each] for each in model.features)
    needs_reference = any(selection.known[each].needs_reference for each in inputs)
    if needs_reference and selection.tiny.no_reference:
        message = f"{model.facts['path']} compares with a reference"
        raise ToolError("invalid_model", message, "Give one, and leave out no_reference.")
    is_rising = model.facts.get("higher_is_better", True)
    return MetricSpec(
        name="tiny_model",
        columns={name: Scale(name, None, is_rising) for name in model.names},
        identity=model.identity,
        inputs=inputs,
        needs_reference=needs_reference,
    )


def _doubts(model: ScoringModel, selection: Selection) -> Iterator[Notice]:
    trained = model.facts.get("vmaf_model") or _DEFAULT_MODEL
    if "vmaf" in model.features and not selection.scores_with(trained):
        given = selection.options.model or _DEFAULT_MODEL
        yield Notice(
            "other_vmaf",
            f"The tiny model was made for the vmaf of {trained[:200]}, and got that of "
            f"{given[:200]}, so its scores are wrong. Name the first in model.",
        )
