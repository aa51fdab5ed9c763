"""What the scoring pack hands to the host. It imports no video library."""

from collections.abc import Iterable
from typing import Any

from vmaf_host import Check, Command, Context, Prompt, Route, Tool, hookimpl
from vmaf_host_scoring import arguments
from vmaf_host_scoring.commands import commands
from vmaf_host_scoring.hooks import ScoringHooks

VMAF_HOST_API = 1

_BULKY = {
    "frames": 'get_report with view="frames" pages them; detail="frames" sends them all.',
    "output": 'detail="frames" sends it; get_report pages or exports the same scores.',
}


def _tool(name: str, module: str, takes: type, description: str, **traits: Any) -> Tool:
    run = f"vmaf_host_scoring.tools.{module}:{name}"
    return Tool(name=name, description=description, arguments=takes, run=run, **traits)


def _listing(name: str, description: str, takes: type = arguments.NoArguments) -> Tool:
    return _tool(name, "catalogue", takes, description, light=True, preload=True, sets=("vmafx",))


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    # CAMBI's heatmaps_path makes the scoring tools write, though never over a file.
    scoring = {"bulky": _BULKY, "preload": True, "read_only": False}
    scoring["in_parts"] = "score_in_parts"
    return [
        _tool(
            "vmaf_score_encoded",
            "score",
            arguments.ScoreEncoded,
            "Score an encode against its reference; the usual choice, for any video file. Conforms "
            "size, range and orientation, and aligns the frames. Read summary.text and warnings "
            "first. Decide on summary.as_played (VMAF 0-100: on SDR 93+ is excellent, 6 points is "
            "about one visible step; or the column named in metric). For HDR, read calibrated. "
            "A score judges only the pictures: to say if a file is fine, use check_delivery. "
            "report_id feeds view_frame and get_report.",
            sets=("core", "vmafx"),
            main_arguments=(
                *("reference_encoded", "distorted_encoded", "metric", "model", "feature"),
                *("rules", "tolerance", "start", "end", "crop", "reference_crop", "scale_to"),
                *("reference_raw", "distorted_raw", "no_reference"),
            ),
            **scoring,
        ),
        _tool(
            "vmaf_score",
            "score",
            arguments.ScoreRaw,
            "Score two raw YUV or y4m files of one size, frame N against frame N. Raw files need "
            "width, height, pixfmt and bitdepth. Only warns of misalignment. Replies as "
            "vmaf_score_encoded does.",
            sets=("vmafx",),
            **scoring,
        ),
        _tool(
            "compute_vmaf",
            "score",
            arguments.ComputeVmaf,
            "The mean VMAF of two raw 4:2:0 files of equal length. vmaf_score says more.",
            sets=("vmafx",),
        ),
        _tool(
            "compare_encodes",
            "compare",
            arguments.CompareEncodes,
            "Rank many encodes of one reference by as_played, with their bitrates; faster than "
            "scoring each. beaten_by names an encode that wins on both. A negative bd_rate percent "
            "means that the group needs fewer bits. Each row has a report_id, or its own error. "
            "With two encodes, why_worse says where, how, and what differs in their bitstreams.",
            sets=("core",),
            main_arguments=(
                *("reference", "encodes", "groups", "metric", "model", "tolerance", "start"),
                *("end", "crop", "scale_to", "plot", "report", "overwrite"),
            ),
        ),
        _tool(
            "probe_media",
            "probe",
            arguments.ProbeMedia,
            "Find and inspect videos. With no path it lists the allowed folders; for a folder, its "
            "videos, manifests, sequences, models and tables; for a file, its streams "
            "and the traps for a score.",
            sets=("core",),
            light=True,
        ),
        _tool(
            "get_report",
            "report",
            arguments.GetReport,
            "Read a stored score without scoring again: pages of frames, the worst stretches, a "
            "plot over time (an image), or an export. start and end narrow the views.",
            sets=("core",),
            bulky={"frames": "Ask for a smaller page_size."},
            read_only=False,
            destructive=True,
        ),
        _tool(
            "describe_worst_frames",
            "seeing",
            arguments.DescribeWorstFrames,
            "The worst frames, each with a PNG and a measured description of where and "
            "how it is damaged. Give report_id if you have one.",
            sets=("vmafx",),
        ),
        _tool(
            "view_frame",
            "seeing",
            arguments.ViewFrame,
            "Show one frame as an image: reference, distorted and error map, with a 1:1 crop of "
            "the worst region. Give report_id if you have one.",
            sets=("core",),
            main_arguments=("report_id", "frame", "metric", "ref", "dis"),
        ),
        _tool(
            "run_benchmark",
            "benchmark",
            arguments.NoArguments,
            "Time each usable backend at three sizes, on generated video. Takes seconds.",
            sets=("vmafx",),
            idempotent=False,
        ),
        _tool("score_in_parts", "score", arguments.ScoreInParts, "For clusters.", internal=True),
        _tool("prune_reports", "history", arguments.ListReports, "For reports.", internal=True),
        _tool("scorer_columns", "scorer", arguments.ScorerOptions, "For Scorer.", internal=True),
        _tool(
            "list_reports",
            "history",
            arguments.ListReports,
            "Find earlier scores, newest first; get_report opens one. Go on at next_offset.",
            light=True,
            preload=True,
        ),
        _listing(
            "list_models", "Named models, and what each is for. probe_media finds other files."
        ),
        _listing(
            "describe_model",
            "A model's type, features and range; for ONNX, its inputs and whether it may run.",
            arguments.DescribeModel,
        ),
        _listing("list_features", "The names that `feature` accepts."),
        _listing(
            "list_extractors",
            "The features that run here, their options, and the columns for `metric`.",
        ),
        _listing(
            "list_backends",
            "Which of cpu, gpu (any card), cuda, sycl, hip and metal can score here.",
        ),
        _listing(
            "probe_backend",
            "Score one frame on a backend. Read runtime_healthy and error.",
            arguments.ProbeBackend,
        ),
        _listing("vmaf_version", "The versions of libvmaf, FFmpeg and any external vmaf program."),
    ]


@hookimpl
def vmaf_host_hookspecs() -> object:
    return ScoringHooks


@hookimpl(trylast=True)
def scoring__metrics() -> Iterable[object]:
    from vmaf_host_scoring.metrics.registry import own_metrics

    return own_metrics()


@hookimpl(trylast=True)
def scoring__engines() -> Iterable[object]:
    from vmaf_host_scoring.engines.choose import own_engines

    return own_engines()


@hookimpl(trylast=True)
def scoring__sources() -> Iterable[object]:
    from vmaf_host_media.api import own_readers

    return own_readers()


@hookimpl
def vmaf_host_commands() -> Iterable[Command]:
    return commands()


@hookimpl
def vmaf_host_instructions() -> str:
    return (
        "probe_media finds files. vmaf_score_encoded scores one encode, and compare_encodes "
        "several; their report_id opens view_frame and get_report without scoring again; "
        "list_reports finds old ones. Pass on "
        "every warning with its score, and never quote a score whose trusted is false."
    )


@hookimpl
def vmaf_host_prompts() -> Iterable[Prompt]:
    return [
        Prompt(
            name="best_encode",
            description="Rank the encodes in a folder, and show the winner's worst moment",
            arguments={"folder": "Holds a source and its encodes"},
            text="Which encode in $folder is best? List the folder with probe_media. The source is "
            "usually the largest file; ask me if that is unclear. Rank the others "
            "in one compare_encodes call, then call view_frame with the winner's report_id, which "
            "shows its worst frame. Tell me each as_played and bitrate, any warnings, and what is "
            "wrong in that frame.",
        )
    ]


@hookimpl
def vmaf_host_routes() -> Iterable[Route]:
    return [
        Route(method="POST", path="/v1/score", run="vmaf_host_scoring.routes:score"),
        Route(method="GET", path="/readyz", run="vmaf_host_scoring.routes:ready"),
    ]


@hookimpl
def vmaf_host_checks(context: Context) -> Iterable[Check]:
    from vmaf_host_scoring.checks import health_checks

    return health_checks(context)


@hookimpl
def tinyai__vmaf_model(name: str, context: Context) -> object:
    from vmaf_host_scoring.engines.predictor import Predictor

    return Predictor(name, context)
