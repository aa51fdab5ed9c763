"""A VMAF model on its own, for features that were measured earlier."""

import numpy as np

from vmaf_host import Context
from vmaf_host_media.api import Geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.builtin import check_within_libvmaf, with_predictions
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.extraction import Extraction
from vmaf_host_scoring.metrics.grammar import parse_model
from vmaf_host_scoring.metrics.models import load_model
from vmaf_host_scoring.metrics.protocol import Column, Format
from vmaf_host_scoring.metrics.recipe import Recipe

_ANY_FORMAT = Format(Geometry(1920, 1080, "420", 8))
_ROWS_AT_ONCE = 50_000


class Predictor:
    """A VMAF model that the tinyai pack ranks beside its ONNX models."""

    def __init__(self, name: str, context: Context) -> None:
        self._model = model = load_model(parse_model(name), context)
        self._recipe = Recipe(models=(model,))
        check_within_libvmaf(self._recipe, MetricOptions(), "builtin")
        self.path = model.request.path or model.request.version
        self.columns = [
            libvmaf.reported_name(stored) + Extraction.of(feature).suffix
            for stored, feature in zip(
                model.details["feature_names"], model.features(), strict=True
            )
        ]

    def predict(self, rows: Column) -> Column:
        """Return a score for each row of features, which are in the order of `columns`."""
        parts = np.array_split(rows, -(-len(rows) // _ROWS_AT_ONCE))
        given = (dict(zip(self.columns, each.T, strict=True)) for each in parts)
        scores = (with_predictions(self._recipe, _ANY_FORMAT, each) for each in given)
        return np.concatenate([each[self._model.request.name] for each in scores])
