"""vmaf_score, vmaf_score_encoded and compute_vmaf."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Reply, ToolError
from vmaf_host_scoring.arguments import (
    ComputeVmaf,
    MetricOptions,
    RawGeometry,
    RawSide,
    ScoreEncoded,
    ScoreInParts,
    ScoreOptions,
    ScoreRaw,
)
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.pipeline.request import ScoreRequest
from vmaf_host_scoring.pipeline.score import score, score_share
from vmaf_host_scoring.pipeline.sharing import (
    Sharing,
    WorkToShare,
    stretch_from_json,
    stretch_to_json,
)
from vmaf_host_scoring.reports.formats import Precision, frame_entries, render, with_older_names
from vmaf_host_scoring.reports.store import Report
from vmaf_host_scoring.tools.requests import encoded_request, raw_request


def vmaf_score(
    arguments: ScoreRaw | ScoreEncoded, context: Context, sharing: Sharing | None = None
) -> Reply:
    request = _request(arguments)
    report, cached = score(request, context, use_cache=arguments.cache, sharing=sharing)
    paths = {
        "reference_encoded": next(iter(request.pair.reference.paths), None),
        "distorted_encoded": request.pair.distorted.paths[0],
    }
    is_encoded = isinstance(arguments, ScoreEncoded)
    return _reply(report, arguments, context, cached=cached, **(paths if is_encoded else {}))


vmaf_score_encoded = vmaf_score


def score_in_parts(step: ScoreInParts, context: Context) -> Reply | dict[str, Any]:
    """Finish a score, or list `parts` to run first, and the arguments to call with `then`."""
    arguments = context.check(step.tool, step.arguments)
    sharing = Sharing(step.name, step.passes_shared)
    if step.stretches:
        score_share(
            _request(arguments),
            context,
            [stretch_from_json(each) for each in step.stretches],
            tentative=step.tentative,
            use_cache=arguments.cache,
            sharing=sharing,
        )
        return {}
    try:
        return vmaf_score(arguments, context, sharing)
    except WorkToShare as work:
        plain = [stretch_to_json(each) for each in work.stretches]
        size = -(-len(plain) // step.most_parts)
        parts = [
            {"stretches": plain[start : start + size], "tentative": work.tentative}
            for start in range(0, len(plain), size)
        ]
        return {"parts": parts, "then": {"passes_shared": work.passes_shared}}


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
    report, cached = score(attrs.evolve(request, metrics=MetricOptions(model=version)), context)
    facts = report.facts
    counts = facts["alignment"]["reference_frames"], facts["alignment"]["distorted_frames"]
    if counts[0] != counts[1]:
        raise ToolError(
            "length_mismatch",
            f"The reference has {counts[0]} frames and the distorted video {counts[1]}",
            "vmaf_score scores the overlap, and vmaf_score_encoded aligns the two.",
        )
    return {
        "score": Precision().rounded(facts["summary"]["mean"]),
        "frames_scored": counts[0],
        "model_version": version,
        "bitdepth": depth,
        "reference_path": arguments.reference_path,
        "distorted_path": arguments.distorted_path,
        "pool_method": "mean",
        "warnings": facts["warnings"],
        "report_id": report.id,
        "cached": cached,
    }


def _request(arguments: ScoreRaw | ScoreEncoded) -> ScoreRequest:
    if isinstance(arguments, ScoreRaw):
        reference = arguments.ref if arguments.ref and not arguments.no_reference else arguments.dis
        return raw_request(reference, arguments.dis, arguments)
    return encoded_request(
        _source(arguments.reference_encoded, arguments.reference_segments, arguments.reference_raw),
        _source(arguments.distorted_encoded, arguments.distorted_segments, arguments.distorted_raw),
        arguments,
    )


def _source(file: Path | None, segments: tuple[Path, ...], raw: RawSide | None) -> Source:
    return Source((file,) if file else segments, raw)


def _reply(report: Report, options: ScoreOptions, context: Context, **extra: object) -> Reply:
    precision = Precision(options.precision)
    data = precision.rounded(report.facts) | {"report_id": report.id, **extra}
    data |= {"fps": report.facts["fps"], "backend_requested": options.backend}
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
            if is_capped and len(context.leading(frames, spare)) < len(report.own_rows()):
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
