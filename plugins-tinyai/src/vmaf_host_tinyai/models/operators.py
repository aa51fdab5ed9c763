"""The rules for which ONNX graphs may run."""

from collections import Counter

import onnx
from onnx import numpy_helper

from vmaf_host import ToolError
from vmaf_host_tinyai.models import regressors

ALLOWED = frozenset(
    """
    Abs Add AveragePool BatchNormalization BitShift Cast Clip Concat Constant ConstantOfShape Conv
    ConvInteger ConvTranspose DequantizeLinear Div Dropout DynamicQuantizeLinear Elu Erf Exp Expand
    Flatten Gather GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity
    If InstanceNormalization LayerNormalization LeakyRelu Log Loop MatMul MatMulInteger Max MaxPool
    Mean Min Mul Neg PRelu Pad Pow QuantizeLinear Reciprocal ReduceMax ReduceMean ReduceMin
    ReduceProd ReduceSum Relu Reshape Resize ScatterND Selu Shape Sigmoid Slice Softmax Softplus
    Softsign Sqrt Squeeze Sub Sum Tanh Transpose Unsqueeze
    """.split()  # noqa: SIM905
)
_STANDARD_DOMAINS = ("", "ai.onnx")
_MAX_DEPTH, _MAX_LOOPS, _MAX_TRIPS, _MAX_NODES = 8, 16, 1024, 50_000

Body = onnx.GraphProto | onnx.FunctionProto
Constants = dict[str, onnx.TensorProto]


def refusal(rule: str, message: str, hint: str) -> ToolError:
    return ToolError("model_refused", f"{message} (rule: {rule})", hint)


def check_operators(model: onnx.ModelProto) -> Counter[str]:
    """Count the operators that would run, or raise the first refusal."""
    walk = _Walk(model)
    walk.visit(model.graph, "the main graph", 0, {})
    return walk.operators


def constants_of(body: Body) -> Constants:
    found = {each.name: each for each in getattr(body, "initializer", ())}
    for node in body.node:
        if node.op_type != "Constant" or not node.output:
            continue
        for attribute in node.attribute:
            if attribute.name == "value":
                found[node.output[0]] = attribute.t
            elif attribute.name == "value_int":
                found[node.output[0]] = onnx.helper.make_tensor("", 7, [], [attribute.i])
            elif attribute.name == "value_floats":
                values = list(attribute.floats)
                found[node.output[0]] = onnx.helper.make_tensor("", 1, [len(values)], values)
    return found


class _Walk:
    """A walk over a graph, which visits a function at each call, so as to count what would run."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.operators: Counter[str] = Counter()
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._nodes = self._items = 0

    def visit(self, body: Body, place: str, depth: int, outer: Constants) -> None:
        constants = outer | constants_of(body)
        for index, node in enumerate(body.node):
            name = repr(node.name[:80]) if node.name else f"#{index}"
            where = f"operator {node.op_type[:80]} at node {name} of {place}"
            inner: list[tuple[Body, str]] = [
                (graph, f"the {attribute.name[:40]} of node {name}")
                for attribute in node.attribute
                for graph in _graphs(attribute)
            ]
            function = self._functions.get((node.domain, node.op_type, node.overload))
            if function is None or node.domain in (*_STANDARD_DOMAINS, regressors.DOMAIN):
                self._check_node(node, where, constants)
            if function is not None:
                if inner or any(map(_graphs, function.attribute_proto)):
                    raise refusal(
                        "nesting", f"The {where} passes a graph to a function", "Inline it first."
                    )
                inner = [(function, f"the function {function.name[:80]!r}")]
            self._nodes += 1
            if self._nodes > _MAX_NODES:
                raise refusal(
                    "node_count", f"The {where} is past {_MAX_NODES} nodes", "Use a smaller model."
                )
            if inner and depth >= _MAX_DEPTH:
                raise refusal(
                    "nesting",
                    f"The {where} nests subgraphs and functions more than {_MAX_DEPTH} deep",
                    "Flatten the graph.",
                )
            for each, its_place in inner:
                self.visit(each, its_place, depth + 1, {} if function else constants)

    def _check_node(self, node: onnx.NodeProto, where: str, constants: Constants) -> None:
        if node.domain == regressors.DOMAIN and node.op_type in regressors.CHECKS:
            self._check_regressor(node, where)
            return
        if node.domain not in _STANDARD_DOMAINS:
            raise refusal(
                "standard_domain",
                f"The {where} is from the domain {node.domain[:80]!r}",
                "Export the model with standard ONNX operators only; of ai.onnx.ml, "
                f"{', '.join(regressors.CHECKS)} may run.",
            )
        if node.op_type not in ALLOWED:
            raise refusal(
                "operator_allowlist",
                f"The {where} is not allowed",
                f"Export the model with these only: {' '.join(sorted(ALLOWED))}.",
            )
        self.operators[node.op_type] += 1
        if node.op_type != "Loop":
            return
        if self.operators["Loop"] > _MAX_LOOPS:
            raise refusal(
                "loop_count", f"The {where} is past {_MAX_LOOPS} loops", "Unroll some of them."
            )
        # A count that is computed can only meet the time limit.
        count = node.input[0] if node.input else ""
        if not count or (
            count in constants and (numpy_helper.to_array(constants[count]) > _MAX_TRIPS).any()
        ):
            raise refusal(
                "loop_trips",
                f"The {where} may repeat more than {_MAX_TRIPS} times",
                f"Give the loop a trip count of {_MAX_TRIPS} or less.",
            )

    def _check_regressor(self, node: onnx.NodeProto, where: str) -> None:
        self.operators[node.op_type] += 1
        try:
            self._items += regressors.size_of(node)
        except ValueError as error:
            message = f"The {where} is malformed: {error}"
            raise refusal("regressor_structure", message, "Export the model again.") from None
        if self._items > regressors.MOST_ITEMS:
            message = f"The {where} is past {regressors.MOST_ITEMS} tree nodes or support vectors"
            raise refusal("regressor_size", message, "Use fewer or smaller trees.")


def _graphs(attribute: onnx.AttributeProto) -> list[onnx.GraphProto]:
    return [*([attribute.g] if attribute.HasField("g") else []), *attribute.graphs]
