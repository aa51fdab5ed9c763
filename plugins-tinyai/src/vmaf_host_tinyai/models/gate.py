"""The one way in for a model. What it returns is all that onnxruntime ever sees."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import onnx
import onnx.inliner

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_tinyai.models.operators import check_operators, refusal
from vmaf_host_tinyai.settings import TinyAiSettings

MAX_BYTES = 50 * 1024 * 1024


@attrs.frozen
class Port:
    name: str
    type: str
    shape: tuple[int | None, ...]
    """The shape has None for a size that the model leaves open."""

    def __str__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.name}: {self.type}[{sizes}]"


@attrs.frozen(kw_only=True)
class CheckedModel:
    path: Path
    file: bytes = attrs.field(repr=False)
    """The file's bytes are kept as they were read, for checking signatures."""
    sha256: str
    runnable: bytes = attrs.field(repr=False)
    """The runnable model has its external data and functions inside, so it names no file."""
    graph: onnx.GraphProto = attrs.field(repr=False)
    operators: dict[str, int]
    has_external_data: bool

    @property
    def inputs(self) -> list[Port]:
        weights = {each.name for each in self.graph.initializer}
        return [_port(each) for each in self.graph.input if each.name not in weights]

    @property
    def outputs(self) -> list[Port]:
        return [_port(each) for each in self.graph.output]


def pass_gate(path: str | Path, context: Context) -> CheckedModel:
    resolved = _admitted(path, context)
    file = _read(resolved, MAX_BYTES)
    try:
        model = onnx.ModelProto.FromString(file)
        if not (model.graph.node and model.graph.output):
            raise ValueError("it holds no graph")
        model.DiscardUnknownFields()
        has_external_data = _embed_external_data(model, resolved, MAX_BYTES - len(file), context)
        operators = check_operators(model)
        if model.functions:
            # The runtime would prefer a kernel of its own to a function of the same name.
            model = onnx.inliner.inline_local_functions(model)
            del model.functions[:]
            operators = check_operators(model)
        runnable = model.SerializeToString()
    except (ToolError, OSError):
        raise
    except Exception as error:  # protobuf and onnx raise many kinds
        raise ToolError(
            "invalid_model",
            f"{resolved} is not an ONNX model: {str(error)[:300]}",
            "Give the .onnx file itself; a Git LFS pointer or a cut download will not do.",
        ) from None
    return CheckedModel(
        path=resolved,
        file=file,
        sha256=hashlib.sha256(file).hexdigest(),
        runnable=runnable,
        graph=model.graph,
        operators=dict(sorted(operators.items())),
        has_external_data=has_external_data,
    )


def _admitted(path: str | Path, context: Context) -> Path:
    resolved = context.guard.input_file(path)
    folder = TinyAiSettings().model_folder
    if folder and not resolved.is_relative_to(Path(folder).expanduser().resolve()):
        raise refusal(
            "model_folder",
            f"{resolved} is not under VMAF_TINY_MODEL_DIR, which is {folder}",
            "Move the model there.",
        )
    return resolved


def _read(path: Path, room: int) -> bytes:
    with open_regular(path) as file:
        data = file.read(max(0, room) + 1)
    if len(data) > room:
        raise _too_large(path)
    return data


def _too_large(path: Path) -> ToolError:
    return refusal(
        "size", f"{path} takes the model past 50 MiB, external data included", "Quantise it."
    )


def _embed_external_data(model: onnx.ModelProto, path: Path, room: int, context: Context) -> bool:
    files: dict[str, bytes] = {}
    embedded = 0
    for tensor in _tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        stated = {entry.key: entry.value for entry in tensor.external_data}
        location = stated.get("location", "")
        if location not in files:
            left = room - sum(map(len, files.values()))
            files[location] = _read(_data_file(path, location, tensor.name, context), left)
        start = int(stated.get("offset") or 0)
        stop = start + int(stated["length"]) if stated.get("length") else len(files[location])
        if not 0 <= start <= stop <= len(files[location]):
            raise ValueError(f"the tensor {tensor.name!r} lies outside {location}")
        # Many tensors may name the same bytes.
        embedded += stop - start
        if embedded > room:
            raise _too_large(path.with_name(location))
        tensor.raw_data = files[location][start:stop]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return bool(files)


def _data_file(model: Path, location: str, tensor: str, context: Context) -> Path:
    is_a_name = location and not set(location) & set("/\\:\0")
    if not is_a_name or Path(os.path.realpath(model.parent / location)).parent != model.parent:
        raise refusal(
            "external_data",
            f"The tensor {tensor[:80]!r} is stored in {location[:200]!r}, not beside the model",
            "Keep external data in a plain file in the model's own folder.",
        )
    if not (model.parent / location).exists():
        raise refusal(
            "external_data",
            f"The model keeps its weights in {location[:200]!r}, which is missing",
            "Copy that file to the model's folder.",
        )
    return _admitted(model.parent / location, context)


def _tensors(message: Any) -> Iterator[onnx.TensorProto]:
    """Yield a message's tensors, by reflection so that no place that can hold one is missed."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(child)


def _port(value: onnx.ValueInfoProto) -> Port:
    tensor = value.type.tensor_type
    kinds = {1: "float32", 10: "float16", 11: "float64", 6: "int32", 7: "int64", 2: "uint8"}
    shape = tuple(each.dim_value if each.dim_value > 0 else None for each in tensor.shape.dim)
    return Port(str(value.name), kinds.get(tensor.elem_type, f"type {tensor.elem_type}"), shape)
