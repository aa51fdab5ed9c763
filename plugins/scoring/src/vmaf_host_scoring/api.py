"""What other packs may build on. Importing it loads PyAV, so do that inside a tool.

Nothing here checks the allowlist for a video: pass only paths that the guard has passed.
"""

from collections.abc import Callable
from contextlib import closing

from vmaf_host import Context
from vmaf_host_scoring.alignment.signatures import distances, normalised, signature
from vmaf_host_scoring.arguments import ConformOptions, FrameRange, MetricOptions, PairingOptions
from vmaf_host_scoring.engines.choose import choose_engine
from vmaf_host_scoring.engines.engine import Column, Run
from vmaf_host_scoring.engines.program import program_path
from vmaf_host_scoring.media.conformed import Conformed, Conversion, turned
from vmaf_host_scoring.media.container import first_video_stream, open_container
from vmaf_host_scoring.media.geometry import Geometry
from vmaf_host_scoring.media.guess import doubt_about, geometry_hint, is_encoded
from vmaf_host_scoring.media.identity import changed_while_read, content_stamp
from vmaf_host_scoring.media.sample import sample_frames
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.media.video import (
    ASSUMED_RATE,
    DecodedFrame,
    Frame,
    Plane,
    Video,
    VideoInfo,
    plane_of,
)
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.pictures.chart import COLOURS, Chart, score_span
from vmaf_host_scoring.pipeline.cache import cache_key
from vmaf_host_scoring.pipeline.checkpoints import Checkpoints
from vmaf_host_scoring.pipeline.measure import measure
from vmaf_host_scoring.pipeline.pair import PairRequest
from vmaf_host_scoring.pipeline.request import ScoreRequest
from vmaf_host_scoring.pipeline.runner import Progress, Runner
from vmaf_host_scoring.pipeline.score import score
from vmaf_host_scoring.pipeline.setup import mismatched_model_warning, open_setup
from vmaf_host_scoring.pipeline.window import choose_window
from vmaf_host_scoring.reports.summary import pooled

__all__ = [
    "ASSUMED_RATE",
    "COLOURS",
    "Chart",
    "Column",
    "Conformed",
    "Conversion",
    "DecodedFrame",
    "Frame",
    "Geometry",
    "Plane",
    "Source",
    "Video",
    "VideoInfo",
    "changed_while_read",
    "content_stamp",
    "distances",
    "doubt_about",
    "first_video_stream",
    "frame_scores",
    "geometry_hint",
    "is_encoded",
    "mismatched_model_warning",
    "normalised",
    "open_container",
    "plane_of",
    "pooled",
    "program_path",
    "sample_frames",
    "score_pair",
    "score_span",
    "scoring_key",
    "signature",
    "start_feature",
    "turned",
]


def frame_scores(
    reference: Source,
    encode: Source,
    frames: range,
    model: str,
    context: Context,
    tick: Callable[[], None] = lambda: None,
) -> Column:
    """Score an encode that was made of exactly these frames of the reference. Nothing is stored."""
    request = ScoreRequest(
        pair=PairRequest(
            reference, encode, ConformOptions(scale_to="reference", deinterlace="off")
        ),
        metrics=MetricOptions(model=model),
        frames=FrameRange(frame_skip_ref=frames.start, frame_cnt=len(frames)),
        pairing=PairingOptions(align="index", max_offset=0),
    )
    with open_setup(request, context, context.cores) as setup:
        progress, checkpoints = Progress(lambda *_: tick()), Checkpoints(context, None)
        with closing(Runner(setup, lambda: context.cores, progress, checkpoints)) as runner:
            window = choose_window(setup.pair, request.frames, request.pairing)
            return measure(runner, window).table.columns[str(setup.recipe.key)]


def score_pair(
    reference: Source, distorted: Source, model: str, frames: int | None, context: Context
) -> dict[str, object]:
    """Conform, align, score and store, as `vmaf_score_encoded` does; return the report's facts."""
    request = ScoreRequest(
        pair=PairRequest(reference, distorted),
        metrics=MetricOptions(model=model),
        frames=FrameRange(frame_cnt=frames),
    )
    report, cached = score(request, context)
    return report.facts | {"report_id": report.id, "cached": cached}


def scoring_key(source: Source, model: str, context: Context) -> str:
    """A digest that changes with the file, the model and the engine. It checks the model too."""
    request = ScoreRequest(pair=PairRequest(source, source), metrics=MetricOptions(model=model))
    with open_setup(request, context, 1):
        return str(cache_key(request, context))


def start_feature(name: str, geometry: Geometry, *, backend: str = "cpu", simd: bool = True) -> Run:
    """One extractor on one thread: `feed` it pairs, then `finish` and `close`."""
    recipe = Recipe(models=(), features=(Feature(name),), predict=False, cpumask=0 if simd else 255)
    options = MetricOptions(backend=backend)  # type: ignore[arg-type]
    return choose_engine(options, recipe).start(recipe, geometry, threads=1, subsample=1)
