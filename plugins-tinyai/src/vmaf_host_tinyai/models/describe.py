"""An ONNX file's entry in list_models and describe_model. Nothing is run."""

from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.models.gate import pass_gate
from vmaf_host_tinyai.models.model import FeatureModel, kind_of
from vmaf_host_tinyai.models.sidecar import read_sidecar


def describe(path: Path, context: Context) -> dict[str, Any]:
    try:
        model = pass_gate(path, context)
    except ToolError as error:
        return {"gate": {"passed": False, "reason": error.message}}
    facts: dict[str, Any] = {
        "gate": {"passed": True},
        "inputs": list(map(str, model.inputs)),
        "outputs": list(map(str, model.outputs)),
        "operators": list(model.operators),
        "sha256": model.sha256,
    }
    try:
        sidecar = read_sidecar(model.path, context)
        facts |= {"kind": kind_of(model, sidecar), "sidecar": sidecar.path}
        if facts["kind"] == "features":
            fed = FeatureModel(model, sidecar)
            facts |= {"feature_names": fed.features, "scaling": fed.scaling}
            if fed.takes_codec:
                facts["encoders"] = sidecar.encoders
    except ToolError as error:
        facts["unusable"] = error.message
    return facts
