"""Small ONNX models, made for the tests."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support.server import SHARED

MODELS = SHARED / "models"
FEATURES = ["adm2", "vif_scale0", "vif_scale1", "vif_scale2", "vif_scale3", "motion2"]
WEIGHTS = np.array([[40], [10], [10], [15], [20], [0.2]], np.float32)
node = helper.make_node


def port(name, shape, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def graph(nodes, inputs, outputs, **constants):
    weights = [numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    return helper.make_graph(nodes, "made", inputs, outputs, weights)


def build(nodes, inputs=None, outputs=None, functions=(), **constants):
    inputs, outputs = inputs or [port("features", ["N", 6])], outputs or [port("y", ["N", 1])]
    domains = {each.domain for each in (*functions, *nodes)} - {""}
    opsets = [helper.make_opsetid("", 17), *(helper.make_opsetid(name, 1) for name in domains)]
    body = graph(nodes, inputs, outputs, **constants)
    return helper.make_model(body, opset_imports=opsets, functions=functions, ir_version=10)


def linear(weights=WEIGHTS, before=(), inputs=None, **constants):
    source = before[-1].output[0] if before else "features"
    inputs = inputs or [port("features", ["N", len(weights)])]
    nodes = [*before, node("MatMul", [source, "w"], ["y"])]
    return build(nodes, inputs, w=np.float32(weights), **constants)


def save(model, path, **sidecar):
    onnx.save(model, path)
    if sidecar:
        path.with_suffix(".json").write_text(json.dumps(sidecar))
    return path
