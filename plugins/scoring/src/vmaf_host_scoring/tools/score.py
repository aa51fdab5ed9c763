"""The vmaf_score, vmaf_score_encoded and compute_vmaf tools."""

import json
from collections.abc import Iterator
from typing import Any

import attrs

from vmaf_host import Context, Reply, ToolError
from vmaf_host_scoring.arguments import (
    ComputeVmaf,
    MetricOptions,
    RawGeometry,
    ScoreEncoded,
    ScoreInParts,
    ScoreRaw,
)
from vmaf_host_scoring.notices import UNTRUSTWORTHY
from vmaf_host_scoring.render.formats import Precision, frame_entries, render, with_older_names
from vmaf_host_scoring.reports.measure import measure, only
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.rules import Failure, Rule
from vmaf_host_scoring.run.executors import OnCluster
from vmaf_host_scoring.run.opening import score_chunks
from vmaf_host_scoring.run.plan import make_plan
from vmaf_host_scoring.tools.requests import pair_request, raw_request


def vmaf_score(arguments: ScoreRaw | ScoreEncoded, context: Context) -> Reply:
    report = only(measure(pair_request(arguments), context, cache=arguments.cache))
    return _reply(report, arguments, context)


vmaf_score_encoded = vmaf_score


def score_in_parts(step: ScoreInParts, context: Context) -> Reply | dict[str, Any]:
    """Finish a score, or list `parts` to run first, and the arguments to call with `then`."""
    arguments = context.check(step.tool, step.arguments)
    try:
        request, cluster = pair_request(arguments), OnCluster(step.name, step.passes_shared)
        if step.chunks:
            plan = make_plan(request, context)
            key = plan.key(request.encodes[0], step.name, cache=arguments.cache)
            score_chunks(plan, key, step.chunks)
            return {}
        if answers := measure(request, context, cache=arguments.cache, executor=cluster):
            return _reply(only(answers), arguments, context)
    except ToolError as error:
        raise error.for_arguments(type(arguments)) from None
    size = -(-len(cluster.to_do) // step.most_parts)
    parts = [{"chunks": cluster.to_do[n : n + size]} for n in range(0, len(cluster.to_do), size)]
    return {"parts": parts, "then": {"passes_shared": cluster.passes}}


def compute_vmaf(arguments: ComputeVmaf, context: Context) -> dict[str, Any]:
    if min(arguments.width, arguments.height) < 1:
        raise ToolError(
            "invalid_arguments", "width and height must be positive", "Give the frame size."
        )
    version, depth = arguments.model_version or "vmaf_v0.6.1", arguments.bitdepth or 8
    geometry = RawGeometry(
        width=arguments.width, height=arguments.height, pixfmt="420", bitdepth=depth
    )
    request = raw_request(arguments.reference_path, arguments.distorted_path, geometry)
    report = only(measure(attrs.evolve(request, metrics=MetricOptions(model=version)), context))
    counts = report.alignment.reference_frames, report.alignment.distorted_frames
    if counts[0] != counts[1]:
        raise ToolError(
            "length_mismatch",
            f"The reference has {counts[0]} frames and the distorted video {counts[1]}",
            "vmaf_score scores the overlap, and vmaf_score_encoded aligns the two.",
        )
    return {
        "score": Precision().rounded(report.summary.mean),
        "frames_scored": counts[0],
        "model_version": version,
        "bitdepth": depth,
        "reference_path": arguments.reference_path,
        "distorted_path": arguments.distorted_path,
        "pool_method": "mean",
        "warnings": report.warnings,
        "report_id": report.id,
        "cached": report.cached,
    }


def _reply(report: Report, options: ScoreRaw | ScoreEncoded, context: Context) -> Reply:
    precision = Precision(options.precision)
    data = precision.rounded(report.facts()) | {"report_id": report.id, "cached": report.cached}
    if isinstance(options, ScoreEncoded):
        references = options.reference_encoded, *options.reference_segments
        data["reference_encoded"] = next(filter(None, references), None)
        data["distorted_encoded"] = options.distorted_encoded or options.distorted_segments[0]
        if options.rules:
            failures = [rule.failure(report) for rule in map(Rule.parse, options.rules)]
            failures += [
                Failure(each.code, f"The score cannot be trusted. {each.message}")
                for each in report.warnings
                if each.code in UNTRUSTWORTHY
            ]
            data |= {"passed": not any(failures), "failures": [f.as_json() for f in failures if f]}
    data |= {"fps": report.fps, "backend_requested": options.backend}
    output_format = next(iter(options.formats()), "json")
    wants_frames = options.detail != "summary"
    if output_format == "json":
        data["pooled_metrics"] = with_older_names(precision.rounded(report.pooled_metrics))
        data["aggregate_metrics"] = precision.rounded(report.aggregate_metrics)
        if wants_frames:
            is_capped = context.reply_limit and options.detail != "frames"
            spare = len(json.dumps(data, default=str))
            frames = _frames_with_older_names(report, precision)
            # The second name must not cost a reply its frames.
            if is_capped and len(context.leading(frames, spare)) < report.alignment.frames_scored:
                data["frames"] = frame_entries(report, precision)
            else:
                data["frames"] = _frames_with_older_names(report, precision)
    else:
        data["format"] = output_format
        if wants_frames:
            data["output"] = render(report, output_format, precision)
    return Reply(data, uncapped=options.detail == "frames")


def _frames_with_older_names(report: Report, precision: Precision) -> Iterator[dict[str, Any]]:
    for entry in frame_entries(report, precision):
        yield entry | {"metrics": with_older_names(entry["metrics"])}
