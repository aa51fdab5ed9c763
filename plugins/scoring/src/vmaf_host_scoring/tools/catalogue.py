"""The tools that say what can run here."""

import re
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import av

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import DescribeModel, MetricOptions, NoArguments, ProbeBackend
from vmaf_host_scoring.engines.choose import with_engine
from vmaf_host_scoring.engines.external import ExternalEngine
from vmaf_host_scoring.engines.partial import PartialEngine
from vmaf_host_scoring.engines.program import (
    GPU_BACKENDS,
    VmafProgram,
    find_program,
    optional_program,
    program_path,
)
from vmaf_host_scoring.engines.trial import flat_frame, run_frames, usual_recipe
from vmaf_host_scoring.hooks import no_onnx_pack
from vmaf_host_scoring.metrics import libvmaf, models
from vmaf_host_scoring.metrics.grammar import Feature, ModelRequest
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.metrics.registry import ALIASES, catalogue, is_external
from vmaf_host_scoring.metrics.vmaf import Vmaf

_LISTED = ("kind", "inputs", "operators", "gate", "unusable")


def list_models(_: NoArguments, context: Context) -> dict[str, Any]:
    entries = [_built_in_entry(name) for name in models.built_in_models()]
    for path in models.model_files(context):
        if path.suffix == ".onnx":
            for facts in context.call_hook("scoring__describe_onnx", path=path, context=context):
                entries.append(_file_entry(path) | {k: facts[k] for k in _LISTED if k in facts})
            continue
        try:
            model = models.load_model(ModelRequest(path=str(path)), context)
            with_engine(Recipe(models=(model,)), MetricOptions(), context)
        except ToolError:
            continue
        entries.append(_file_entry(path))
    return {"models": entries}


def describe_model(arguments: DescribeModel, context: Context) -> dict[str, Any]:
    name = arguments.name.removeprefix("version=").removeprefix("path=")
    is_path = Path(name).name != name or (
        name.endswith((".json", ".onnx")) and context.guard.allows(name) and Path(name).exists()
    )
    if (stem := name.removesuffix(".json")) in models.built_in_models() and not is_path:
        request, entry = ModelRequest(version=stem), _built_in_entry(stem)
    else:
        path = context.guard.input_file(name) if is_path else models.find_model_file(name, context)
        request, entry = ModelRequest(path=str(path)), _file_entry(path)
        if path.suffix == ".onnx":
            for facts in context.call_hook("scoring__describe_onnx", path=path, context=context):
                return entry | {"model_type": "ONNX", "feature_names": None, **facts}
            raise no_onnx_pack(path.name)
    model = models.load_model(request, context)
    return entry | {
        "model_type": model.details.get("model_type"),
        "feature_names": model.details["feature_names"],
        "extractors": sorted({str(feature) for feature in model.features()}),
        "score_clip": model.details.get("score_clip"),
        "bootstrap": model.is_collection,
    }


def list_features(_: NoArguments, context: Context) -> dict[str, Any]:
    names = {each["name"] for each in list_extractors(_, context)["extractors"]}
    features = sorted(names | {"vmaf", *ALIASES})
    return {"features": features, "count": len(features)}


def list_extractors(_: NoArguments, context: Context) -> dict[str, Any]:
    program, entries = optional_program(), []
    for name, metric in catalogue(context).items():
        if not is_external(metric):
            source = metric.provenance().engine
        elif program and name in _extras(program):
            source = str(program.path)
        else:
            continue
        if name and not isinstance(metric, Vmaf) and metric.spec.installed:
            columns = [each for each in metric.spec.columns if not re.search("_num|_den", each)]
            entry = {"name": name, "backend": "cpu", "source": source}
            entries.append(entry | {"options": metric.spec.options, "columns": columns})
    return {"extractors": entries}


def list_backends(_: NoArguments, context: Context) -> dict[str, bool]:
    names = *GPU_BACKENDS, "gpu"
    return {"cpu": True} | {name: _probe(name, context)["runtime_healthy"] for name in names}


def probe_backend(arguments: ProbeBackend, context: Context) -> dict[str, Any]:
    return _probe(arguments.backend, context)


def vmaf_version(_: NoArguments, context: Context) -> dict[str, Any]:
    external: dict[str, Any] | None = None
    if path := program_path():
        try:
            program = find_program("The second engine")
            external = {"binary_path": path, "version": program.version, "dialect": program.dialect}
        except ToolError as error:
            external = {"binary_path": path, "error": error.message}
    return {
        "binary_path": libvmaf.library_path(),
        "version": libvmaf.version(),
        "build_flags": list_backends(_, context),
        "error": None,
        "pyav": av.__version__,
        "ffmpeg": av.ffmpeg_version_info,
        "external": external,
    }


def _probe(backend: Any, context: Context) -> dict[str, Any]:
    reply = {"backend": backend, "compiled_in": False, "runtime_healthy": False}
    reply |= {"latency_ms": None, "score": None, "error": None}
    options = MetricOptions(backend=backend)
    try:
        recipe = usual_recipe(options, context)
        reply["compiled_in"] = True
        if isinstance(recipe.engine, PartialEngine) and recipe.engine.backend != "cpu":
            reply["engine"] = recipe.engine.describe(0)
        started = time.perf_counter()
        frame = flat_frame(64)
        score = run_frames(recipe, [(frame, frame)])["vmaf"][0]
    except ToolError as error:
        return reply | {"error": f"{error.message}. {error.hint}"}
    latency = round((time.perf_counter() - started) * 1000, 1)
    return reply | {"runtime_healthy": True, "latency_ms": latency, "score": round(score, 6)}


@lru_cache(maxsize=4)
def _extras(program: VmafProgram) -> list[str]:
    """Return the extractors that the program has and our libvmaf lacks, by trying each."""
    frame, found = flat_frame(192), []
    for name in libvmaf.EXTRACTOR_NAMES:
        if name not in libvmaf.extractors():
            recipe = Recipe(features=(Feature(name),), engine=ExternalEngine(program))
            try:
                run_frames(recipe, [(frame, frame)])
            except ToolError:
                continue
            found.append(name)
    return found


def _built_in_entry(name: str) -> dict[str, Any]:
    size = len(models.built_in_models()[name])
    entry = {"name": name, "path": f"version={name}", "format": "json", "size_bytes": size}
    return entry | {"built_in": True, "use": models.USES[name]}


def _file_entry(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    entry = {"name": path.stem, "path": str(path), "format": path.suffix[1:], "size_bytes": size}
    return entry | {"built_in": False}
