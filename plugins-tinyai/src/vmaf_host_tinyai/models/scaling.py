"""Whether the sidecar's scaling is ours to apply. Applied twice, it gives plausible nonsense."""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from vmaf_host import ToolError
from vmaf_host_tinyai.models.gate import CheckedModel
from vmaf_host_tinyai.models.operators import constants_of
from vmaf_host_tinyai.models.sidecar import Sidecar

Scaling = Literal["sidecar", "in_graph", "none"]

_PER_FEATURE = {"Sub", "Add", "Mul", "Div", "BatchNormalization"}
_PASSING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat", "Clip"}


def find_scaling(model: CheckedModel, sidecar: Sidecar, port: str) -> Scaling:
    if sidecar.has_scaler:
        return "in_graph"
    if not sidecar.mean:
        return "none"
    mean, std = np.array(sidecar.mean), np.array(sidecar.std)
    std[std == 0] = 1
    applied = _constants_applied_to(port, model, len(mean))
    # A mean of zeros says nothing, and neither does a deviation of ones.
    if mean.any():
        marks = [mean, mean / std]
    elif (std != 1).any():
        marks = [std, 1 / std]
    else:
        marks = []
    if any(np.allclose(abs(found), abs(mark), 2e-3, 1e-6) for found in applied for mark in marks):
        return "in_graph"
    if applied and sidecar.has_scaler is None:
        raise ToolError(
            "ambiguous_scaling",
            f"{model.path} scales its input, and {sidecar.path} lists another scaling",
            'Add "onnx_has_scaler": true to the sidecar to feed raw features, or false to apply '
            "the sidecar's scaling as well.",
        )
    return "sidecar"


def _constants_applied_to(port: str, model: CheckedModel, size: int) -> list[NDArray[np.float64]]:
    """Return the vectors that act on an input, slot by slot, before any layer mixes the slots."""
    constants = constants_of(model.graph)
    unmixed = {port}
    found = []
    for node in model.graph.node:
        if node.op_type in ("Identity", "Cast") and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        if node.op_type == "Scaler" and unmixed & set(node.input):
            unmixed.update(node.output)
            found += [np.array(each.floats) for each in node.attribute if len(each.floats) == size]
        if node.op_type in _PER_FEATURE | _PASSING and unmixed & set(node.input):
            unmixed.update(node.output)
            found += [
                numpy_helper.to_array(constants[name]).astype(np.float64).ravel()
                for name in node.input
                if node.op_type in _PER_FEATURE
                and name in constants
                and math.prod(constants[name].dims) == size
            ]
    return found
