"""VMAF models: the built-in ones, and JSON files."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_media.api import Geometry
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.conversion_target import ConversionTarget
from vmaf_host_scoring.metrics.grammar import Feature, ModelRequest
from vmaf_host_scoring.metrics.model_file import read_definition
from vmaf_host_scoring.metrics.presets import NEG
from vmaf_host_scoring.metrics.protocol import Scale
from vmaf_host_scoring.metrics.scales import VMAF

_V1_USES = {
    "3d0h": "1080p TV at 3 picture heights",
    "5d0h": "phone, at 5 picture heights",
    "1d5h_2160": "4K at 1.5 picture heights",
    "3d0h_2160": "4K TV at 3 picture heights; scores reach 110",
}
USES = {
    "vmaf_v0.6.1": "the default: 1080p TV at 3 picture heights",
    "vmaf_v0.6.1neg": "as the default, but gives no credit for sharpening; for comparing codecs",
    "vmaf_4k_v0.6.1": "4K TV at 1.5 picture heights",
    "vmaf_4k_v0.6.1neg": "4K, with no credit for sharpening",
    "vmaf_b_v0.6.3": "1080p, with a bootstrap confidence interval",
    **{
        f"vmaf_v1.0.16_{name}": f"v1 (sees banding and colour): {use}"
        for name, use in _V1_USES.items()
    },
    **{f"vmaf_v1.0.16_hfr_{name}": f"v1 for 50-60 fps: {use}" for name, use in _V1_USES.items()},
}
_MAX_LISTED_FILES = 5000


@attrs.frozen
class Model:
    """A VMAF model that has been read."""

    request: ModelRequest
    definition: dict[str, Any] = attrs.field(repr=False)
    """The definition is the whole JSON document, as it was checked, but for its target."""
    target: ConversionTarget | None = None

    @property
    def is_v1(self) -> bool:
        """Return whether Netflix's procedure for its v1 models for SDR applies."""
        return not self.target and {"cambi", "speed_chroma"} <= {f.name for f in self.features()}

    @property
    def is_collection(self) -> bool:
        return "model_dict" not in self.definition

    @property
    def details(self) -> dict[str, Any]:
        return model_details(self.definition)

    def columns(self) -> dict[str, Scale]:
        name = self.request.name
        scale = attrs.evolve(VMAF, label="VMAF NEG") if name == NEG else VMAF
        others = ("bagging", "ci_p95_lo", "ci_p95_hi") if self.is_collection else ()
        return {name: scale} | {
            f"{name}_{each}": attrs.evolve(VMAF, label=f"VMAF {each}") for each in others
        }

    def features(self) -> list[Feature]:
        """Return the extractors that the model runs, with their final options."""
        names = self.details["feature_names"]
        stored = self.details.get("feature_opts_dicts") or [{}] * len(names)
        features = []
        for name, options in zip(names, stored, strict=True):
            extractor = extractor_of(name)
            final = {key: json.dumps(value).strip('"') for key, value in options.items()}
            for overload in self.request.overloads:
                if overload.name == extractor:
                    final |= overload.options
            features.append(Feature(extractor, final))
        return features


def load_model(request: ModelRequest, context: Context) -> Model:
    if request.version is not None:
        if request.version in built_in_models():
            return Model(request, json.loads(built_in_models()[request.version]))
        path = find_model_file(request.version, context)
    else:
        path = context.guard.input_file(str(request.path))
    definition = read_definition(path)
    # We convert the frames, so a newer libvmaf must not do it again.
    parts = [definition] if "model_dict" in definition else definition.values()
    stated, *_ = [each["model_dict"].pop("conversion_target", None) for each in parts]
    target = ConversionTarget.parse(stated) if stated else None
    return Model(attrs.evolve(request, version=None, path=str(path)), definition, target)


@cache
def built_in_models() -> dict[str, bytes]:
    return {name: text for name in USES if (text := libvmaf.embedded_model(name))}


def model_files(context: Context) -> list[Path]:
    """Return the files in the home's `models`, and in any root named `model` or `models`."""
    found: set[Path] = set()
    for root in context.guard.read_roots:
        if root.name in ("model", "models"):
            for path, _ in zip(root.rglob("*"), range(_MAX_LISTED_FILES), strict=False):
                is_model = path.suffix in (".json", ".onnx", ".pkl") and path.is_file()
                if is_model and context.guard.allows(path):
                    found.add(path)
    sidecars = {path.with_suffix(".json") for path in found if path.suffix == ".onnx"}
    return sorted(found - sidecars)


def find_model_file(name: str, context: Context) -> Path:
    files = model_files(context)
    matches = [path for path in files if name in (path.name, path.stem)]
    if len(matches) == 1:
        return context.guard.input_file(matches[0])
    if matches:
        listed = ", ".join(map(str, matches))
        raise ToolError("ambiguous_model", f"{name!r} matches {listed}", "Give the path instead.")
    known = [*built_in_models(), *(path.stem for path in files)]
    raise ToolError(
        "unknown_model",
        f"There is no model {name[:100]!r}{nearest(name, known)}",
        "list_models gives the names. For a file, give its path; probe_media finds it.",
    )


def model_details(definition: dict[str, Any]) -> dict[str, Any]:
    first = definition if "model_dict" in definition else definition["0"]
    details: dict[str, Any] = first["model_dict"]
    return details


def extractor_of(feature_name: str) -> str:
    for name, extractor in libvmaf.extractors().items():
        if feature_name in extractor.provides:
            return name
    if found := re.match(r"VMAF_feature_(adm|aim|vif|motion)", feature_name):
        return "float_" + found[1].replace("aim", "adm")
    return feature_name


def mismatched_model_warning(model: str, geometry: Geometry) -> str | None:
    """Return a warning if a model is for another size, by `vmaf-mcp`'s rule that callers expect."""
    edge = max(geometry.width, geometry.height)
    source = "4k" if edge >= 3840 else "hd" if edge >= 1280 else "sd"
    classes = {"vmaf_4k": "4k", "vmaf_v0.6.1": "hd", "vmaf_b_v0.6.3": "hd"}
    trained = next((kind for name, kind in classes.items() if name in model.lower()), source)
    if trained == source:
        return None
    better = {"4k": "vmaf_4k_v0.6.1 suits it", "hd": "vmaf_v0.6.1 suits it"}.get(
        source, "scoring with scale_to: 1920x1080 shows it as a TV would"
    )
    return (
        f"The model is for {trained} viewing and this video is {source} ({geometry.size}), "
        f"so compare the score only with others at this size; {better}."
    )
