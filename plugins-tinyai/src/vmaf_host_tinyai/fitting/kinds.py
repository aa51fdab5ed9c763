"""The regressors that fit_model offers. Their settings are fixed, so no fold tunes on another."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import attrs
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from vmaf_host import ToolError
from vmaf_host_tinyai.evaluation.agreement import Logistic, logistic_mapping
from vmaf_host_tinyai.models.model import Floats

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8
_MOST_LEAVES = 1024


@attrs.frozen
class Fitted:
    """A regressor, and its way to become a file."""

    predict: Callable[[Floats], Floats]
    export: Callable[[], onnx.ModelProto]


def fit(kind: str, features: Floats, target: Floats, seed: int) -> Fitted:
    if kind == "calibration":
        curve = logistic_mapping(features[:, 0], target)
        assert curve
        return Fitted(lambda rows: curve(rows[:, 0]), lambda: _curve_as_onnx(curve))
    if kind == "ridge":
        return _ridge(features, target)
    regressor = _regressor(kind, float(target.std()) or 1, seed).fit(features, target)
    return Fitted(regressor.predict, lambda: _as_onnx(regressor, features))


def check_installed(kind: str) -> None:
    if kind in ("svr", "forest") and not (find_spec("sklearn") and find_spec("skl2onnx")):
        raise ToolError(
            "pack_missing",
            f"The kind {kind} needs scikit-learn and skl2onnx, which are not installed",
            'In the clone, run pip install ".[fit]". Or give kind: "ridge".',
        )


def _ridge(features: Floats, target: Floats) -> Fitted:
    """Fit a linear model of the standardised features, with a penalty of 1 on its weights."""
    centre, spread = features.mean(axis=0), np.where(np.ptp(features, 0), features.std(axis=0), 1)
    standard, floor = (features - centre) / spread, target.mean()
    products = standard.T @ standard + np.eye(len(centre))
    weights = np.linalg.solve(products, standard.T @ (target - floor)) / spread
    steps = [("Sub", "centre"), ("MatMul", "weights"), ("Add", "floor")]
    constants = {"centre": centre, "weights": weights[:, None], "floor": floor}
    export = partial(_steps_as_onnx, steps, constants, len(centre))
    return Fitted(lambda rows: (rows - centre) @ weights + floor, export)


def _regressor(kind: str, spread: float, seed: int) -> Any:
    from sklearn import ensemble, pipeline, preprocessing, svm

    if kind == "forest":
        return ensemble.RandomForestRegressor(
            100, min_samples_leaf=3, max_leaf_nodes=_MOST_LEAVES, max_depth=32, random_state=seed
        )
    # In units of the scores' spread, so that a scale of 1 to 5 fits as one of 0 to 100 does.
    last = svm.SVR(C=spread, epsilon=spread / 10)
    return pipeline.make_pipeline(preprocessing.StandardScaler(), last)


def _as_onnx(regressor: Any, features: Floats) -> onnx.ModelProto:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType

    port = "features", FloatTensorType([None, features.shape[1]])
    model: onnx.ModelProto = convert_sklearn(regressor, "fitted", [port], target_opset=_OPSETS)
    # Their order follows a set's, and the file must be the same from run to run.
    model.opset_import.sort(key=lambda each: each.domain)
    return model


def _curve_as_onnx(curve: Logistic) -> onnx.ModelProto:
    steps = [("Sub", "middle"), ("Mul", "slope"), ("Sigmoid",), ("Mul", "height"), ("Add", "floor")]
    return _steps_as_onnx(steps, attrs.asdict(curve), 1)


def _steps_as_onnx(
    steps: Sequence[tuple[str, ...]], values: Mapping[str, Any], columns: int
) -> onnx.ModelProto:
    """Return a chain of operators, each given with the name of its constant if it has one."""
    names = ["features", *(f"step{n}" for n in range(1, len(steps))), "score"]
    nodes = [
        helper.make_node(operator, [names[n], *constant], [names[n + 1]])
        for n, (operator, *constant) in enumerate(steps)
    ]
    # In doubles: a nearly straight curve has a huge height, and a floor that cancels it.
    constants = [numpy_helper.from_array(np.array(v), k) for k, v in values.items()]
    first, last = (
        helper.make_tensor_value_info(n, TensorProto.DOUBLE, [None, width])
        for n, width in ((names[0], columns), (names[-1], 1))
    )
    graph = helper.make_graph(nodes, "fitted", [first], [last], constants)
    opsets = [helper.make_opsetid("", _OPSETS[""])]
    return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
