"""The structure of `ai.onnx.ml`'s regressors, whose attributes the runtime uses as indices."""

import math
from collections import Counter
from typing import Any

import onnx

DOMAIN = "ai.onnx.ml"
MOST_ITEMS = 1_000_000
"""A whole model may have this many tree nodes and support vectors."""
_MOST_FEATURES, _MOST_TARGETS, _MOST_DEPTH = 4096, 8, 256
_BRANCHES = {f"BRANCH_{each}".encode() for each in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")}

Attributes = dict[str, Any]


def size_of(node: onnx.NodeProto) -> int:
    """Count a regressor's tree nodes or support vectors, or raise ValueError if it is malformed."""
    given = {each.name.removesuffix("_as_tensor"): _value(each) for each in node.attribute}
    _require(len(given) == len(node.attribute), "an attribute is given twice")
    try:
        return CHECKS[node.op_type](given)
    except (KeyError, TypeError) as error:
        raise ValueError(f"an attribute is missing or of the wrong type: {error}") from None


def _value(attribute: onnx.AttributeProto) -> Any:
    _require(not attribute.ref_attr_name, f"{attribute.name[:40]} comes from a function's caller")
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value).ravel().tolist()
    return value


def _scaler(given: Attributes) -> int:
    count = len(given["scale"])
    _require(len(given["offset"]) == count, "it needs as many offsets as scales")
    _require(1 <= count <= _MOST_FEATURES, f"it may scale 1 to {_MOST_FEATURES} features")
    return 0


def _linear(given: Attributes) -> int:
    targets = _targets(given.get("targets", 1))
    features, rest = divmod(len(given["coefficients"]), targets)
    problem = f"each target needs the same 1 to {_MOST_FEATURES} coefficients"
    _require(not rest and 1 <= features <= _MOST_FEATURES, problem)
    _require(len(given.get("intercepts", ())) in (0, targets), "each target needs one intercept")
    return 0


def _svm(given: Attributes) -> int:
    count, weights = given.get("n_supports", 0), len(given["coefficients"])
    features, rest = divmod(len(given["support_vectors"]), count) if count else (weights, 0)
    _require(count in (0, weights), "each support vector needs one coefficient")
    problem = f"each support vector needs the same 1 to {_MOST_FEATURES} values"
    _require(not rest and 1 <= features <= _MOST_FEATURES, problem)
    _require(len(given["rho"]) == 1, "it needs one rho")
    _require(len(given.get("kernel_params", ())) in (0, 3), "it needs three kernel_params")
    return int(count)


def _trees(given: Attributes) -> int:
    count, targets = len(given["nodes_nodeids"]), _targets(given["n_targets"])
    if count > MOST_ITEMS:
        return count
    for prefix in ("nodes_", "target_"):
        sizes = {len(each) for name, each in given.items() if name.startswith(prefix) and each}
        _require(len(sizes) == 1, f"its {prefix} lists must be of one length")
    _require(len(given["nodes_values"]) and len(given["target_weights"]), "it has no values")
    _require(len(given.get("base_values", ())) in (0, targets), "each target needs one base value")
    _require(all(0 <= n < targets for n in given["target_ids"]), "a weight is for no target")
    _require(all(0 <= n < _MOST_FEATURES for n in given["nodes_featureids"]), "a feature is absent")
    names = ("treeids", "nodeids", "modes", "truenodeids", "falsenodeids")
    children: dict[tuple[int, int], tuple[int, ...]] = {}
    roots: dict[int, int] = {}
    for tree, number, mode, *both in zip(*(given[f"nodes_{n}"] for n in names), strict=True):
        _require(mode == b"LEAF" or mode in _BRANCHES, "a node has an unknown mode")
        children[tree, number] = () if mode == b"LEAF" else tuple(both)
        roots.setdefault(tree, number)
    _require(len(children) == count, "two nodes have one number")
    leaves = zip(given["target_treeids"], given["target_nodeids"], strict=True)
    _require(all(children.get(each) == () for each in leaves), "a weight is for no leaf")
    level, seen = list(roots.items()), Counter[tuple[int, int]]()
    for _ in range(_MOST_DEPTH):
        seen.update(level)
        _require(all(each in children for each in level), "a branch leads to no node")
        _require(all(seen[each] == 1 for each in level), "a tree has a loop or a shared node")
        level = [(tree, child) for tree, number in level for child in children[tree, number]]
    _require(not level, f"a tree is over {_MOST_DEPTH} deep")
    _require(len(seen) == count, "a node cannot be reached from its tree's first")
    _require(all(map(math.isfinite, given["target_weights"])), "a weight is not finite")
    return count


def _targets(count: int) -> int:
    _require(1 <= count <= _MOST_TARGETS, f"it may have 1 to {_MOST_TARGETS} targets")
    return count


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


CHECKS = {
    "LinearRegressor": _linear,
    "SVMRegressor": _svm,
    "Scaler": _scaler,
    "TreeEnsembleRegressor": _trees,
}
