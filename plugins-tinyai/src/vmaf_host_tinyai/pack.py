"""What the tiny-AI pack hands to the host and to other packs. It imports no ONNX library."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from vmaf_host import Check, Context, Prompt, Tool, hookimpl
from vmaf_host_tinyai import arguments
from vmaf_host_tinyai.hooks import TinyAiHooks

VMAF_HOST_API = 1


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    return [
        Tool(
            name="eval_model_on_split",
            description="How well an ONNX quality model predicts a table's viewer scores. Read "
            "text, then plcc and srocc with their intervals; rmse_mapped is in the viewers' units. "
            "baseline is plain VMAF.",
            arguments=arguments.EvalModel,
            run="vmaf_host_tinyai.evaluation.tools:eval_model_on_split",
            sets=("vmafx",),
        ),
        Tool(
            name="compare_models",
            description="Rank quality models and a table's own columns against its viewer scores. "
            "lead.significant says whether the winner is really ahead. A model that cannot run is "
            "under errors.",
            arguments=arguments.CompareModels,
            run="vmaf_host_tinyai.evaluation.tools:compare_models",
            sets=("vmafx",),
        ),
        Tool(
            name="fit_model",
            description="Fit a regressor to a table's viewer scores, and write it for use as "
            "tiny_model. Read text and better_than_vmaf. Quote cross_validated (unseen sources), "
            "never on_own_rows alone.",
            arguments=arguments.FitModel,
            run="vmaf_host_tinyai.fitting.tool:fit_model",
            read_only=False,
            destructive=True,
        ),
        Tool(
            name="extract_features",
            description="Score pairs of videos and write the table, with their MOS, that "
            "fit_model and compare_models read. Slow. Pairs that fail are listed under errors.",
            arguments=arguments.ExtractFeatures,
            run="vmaf_host_tinyai.evaluation.extract:extract_features",
            read_only=False,
            destructive=True,
        ),
    ]


@hookimpl
def vmaf_host_hookspecs() -> object:
    return TinyAiHooks


@hookimpl
def vmaf_host_prompts() -> Iterable[Prompt]:
    return [
        Prompt(
            name="rank_models",
            description="Rank ONNX quality models against viewers' scores",
            arguments={
                "models": "ONNX files, or their folder",
                "table": "CSV or Parquet, with features and MOS",
            },
            text="Rank the models $models on the table $table in one compare_models call; "
            "probe_media lists a folder's files. Use "
            'split "all", unless I say that they were trained on this table. Tell me each plcc '
            "with its interval, whether the lead is significant, how plain VMAF did, and any "
            "warnings and errors.",
        )
    ]


@hookimpl
def vmaf_host_checks() -> Iterable[Check]:
    from vmaf_host_tinyai.models.runtime import runtime_facts

    version, providers = runtime_facts()
    return [Check("onnxruntime", "ok", f"{version}: {', '.join(providers)}")]


@hookimpl
def scoring__metrics() -> Iterable[object]:
    from vmaf_host_tinyai.metric import TinyModels

    return [TinyModels()]


@hookimpl
def scoring__describe_onnx(path: Path, context: Context) -> dict[str, Any]:
    from vmaf_host_tinyai.models.describe import describe

    return describe(path, context)


@hookimpl
def sidecars__saliency(
    model: Path, planes: tuple[Any, ...], depth: int, full_range: bool, context: Context
) -> object:
    from vmaf_host_tinyai.saliency import saliency_map

    return saliency_map(model, planes, depth, full_range, context)
