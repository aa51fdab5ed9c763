"""vmaf_score, vmaf_score_encoded and compute_vmaf."""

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
    ScoreOptions,
    ScoreRaw,
)
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.pipeline.score import score
from vmaf_host_scoring.reports.formats import Precision, frame_entries, render
from vmaf_host_scoring.reports.store import Report
from vmaf_host_scoring.tools.requests import encoded_request, raw_request


def vmaf_score(arguments: ScoreRaw, context: Context) -> Reply:
    reference = arguments.ref if arguments.ref and not arguments.no_reference else arguments.dis
    request = raw_request(reference, arguments.dis, arguments)
    report, cached = score(request, context, use_cache=arguments.cache)
    return _reply(report, arguments, cached=cached)


def vmaf_score_encoded(arguments: ScoreEncoded, context: Context) -> Reply:
    reference = _source(
        arguments.reference_encoded, arguments.reference_segments, arguments.reference_raw
    )
    distorted = _source(
        arguments.distorted_encoded, arguments.distorted_segments, arguments.distorted_raw
    )
    request = encoded_request(reference, distorted, arguments)
    report, cached = score(request, context, use_cache=arguments.cache)
    paths = {
        "reference_encoded": next(iter(reference.paths), None),
        "distorted_encoded": distorted.paths[0],
    }
    return _reply(report, arguments, cached=cached, **paths)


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


def _source(file: Path | None, segments: tuple[Path, ...], raw: RawSide | None) -> Source:
    return Source((file,) if file else segments, raw)


def _reply(report: Report, options: ScoreOptions, **extra: object) -> Reply:
    precision = Precision(options.precision)
    data = precision.rounded(report.facts) | {"report_id": report.id, **extra}
    data |= {"fps": report.facts["fps"], "backend_requested": options.backend}
    output_format = next(iter(options.formats()), "json")
    wants_frames = options.detail != "summary"
    if output_format == "json":
        data["pooled_metrics"] = precision.rounded(report.pooled_metrics)
        data["aggregate_metrics"] = precision.rounded(report.aggregate_metrics)
        if wants_frames:
            data["frames"] = frame_entries(report, precision)
    else:
        data["format"] = output_format
        if wants_frames:
            data["output"] = render(report, output_format, precision)
    return Reply(data, uncapped=options.detail == "frames")
