"""Scoring one video alone, with a tiny model that reads pictures."""

import time
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import FrameRange
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.hooks import TinyModel
from vmaf_host_scoring.media.identity import changed_while_read, identity
from vmaf_host_scoring.metrics.tiny import named_scores, tiny_facts, tiny_notices, tiny_sentence
from vmaf_host_scoring.pipeline.findings import source_notices
from vmaf_host_scoring.pipeline.pair import PairRequest, open_pair
from vmaf_host_scoring.pipeline.request import ScoreRequest, to_json
from vmaf_host_scoring.pipeline.window import choose_window, nothing_to_score
from vmaf_host_scoring.reports.store import Report, pooled_metrics, save_report

_NEED_A_REFERENCE = (
    "feature", "neg", "aom_ctc", "nflx_ctc", "tolerance", "reference_crop", "rotate", "offset",
)  # fmt: skip


def score_alone(request: ScoreRequest, model: TinyModel, context: Context) -> Report:
    """The video is opened as its own reference, to be turned and cropped as it would be there."""
    _refuse_comparisons(request)
    source, step, started = request.pair.distorted, request.metrics.subsample, time.perf_counter()
    sources = {path: identity(path) for path in source.paths}
    conform = attrs.evolve(request.pair.conform, reference_crop=request.pair.conform.crop)
    frames = FrameRange(
        frame_cnt=request.frames.frame_cnt, frame_skip_ref=request.frames.frame_skip_dist
    )
    rows: dict[str, list[Any]] = {"distorted": [], "time": []}
    scores = []
    with open_pair(PairRequest(source, source, conform), context.cores) as pair:
        video, pairing = pair.distorted, attrs.evolve(request.pairing, align="index")
        wanted = choose_window(pair, frames, pairing).reference
        total = min(len(wanted), video.video.info.frame_count or 0) or None
        with closing(video.frames(wanted.start)) as pictures:
            for done, (number, frame) in enumerate(zip(wanted, pictures, strict=False)):
                if done % step == 0:
                    scores.append(model.score_picture(frame.plane(0), pair.geometry.depth))
                    rows["distorted"].append(number)
                    rows["time"].append(round(frame.time, 6))
                context.progress(done, total, "scoring")
        if not scores:
            raise nothing_to_score("The video has no frames in that range")
        part = range(wanted.start, rows["distorted"][-1] + 1)
        bitrate = video.video.bitrate_kbps(part)
        notices = [*pair.notices, *source_notices({"distorted": video}, step)]
        notices += tiny_notices(model, video.video.info.full_range)
    for path, before in sources.items():
        if identity(path) != before:
            raise changed_while_read(path)
    columns = named_scores(model, np.array(scores), {})
    tiny = tiny_facts(model, columns)
    text = f"No reference, so no VMAF. {tiny_sentence(tiny)} Frames scored: {len(scores)}."
    report = Report(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        sources={str(path): known for path, known in sources.items()},
        pair=to_json(pair.request),
        size=[pair.geometry.width, pair.geometry.height],
        frame_seconds=video.frame_seconds,
        frame_base=frames.frame_skip_ref or 0,
        key=None,
        facts={
            "summary": {"text": text, "bitrate_kbps": bitrate and round(bitrate, 3)},
            "warnings": [*map(attrs.asdict, notices)],
            "alignment": {"frames_scored": len(scores), "note": "There is no reference."},
            "conversions": [each for each in pair.conversions if not each.startswith("reference")],
            "model": tiny["path"],
            "tiny_model": tiny,
            "engine": "onnxruntime",
            "backend_used": "cpu",
            "version": libvmaf.version(),
            "fps": round(len(scores) / (time.perf_counter() - started), 2),
        },
        pooled_metrics=pooled_metrics(columns),
        aggregate_metrics={},
        rows=rows | {"reference": rows["distorted"], "held": [False] * len(scores)},
        metrics={name: column.tolist() for name, column in columns.items()},
    )
    save_report(report, context)
    return report


def _refuse_comparisons(request: ScoreRequest) -> None:
    groups = request.metrics, request.pair.conform, request.pairing, request.estimate
    given = [name for name in _NEED_A_REFERENCE if any(getattr(g, name, None) for g in groups)]
    if given:
        raise ToolError(
            "invalid_arguments",
            f"{', '.join(given)} cannot go with no_reference",
            "Leave those out, or give a reference and drop no_reference.",
        )
