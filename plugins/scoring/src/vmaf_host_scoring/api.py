"""What other packs may build on. Importing it loads PyAV, so do that inside a tool.

Nothing here checks the allowlist for a video: pass only paths that the guard has passed.
"""

from collections.abc import Callable

from vmaf_host import Context
from vmaf_host_media import RawSide, offered
from vmaf_host_media.api import (
    ASSUMED_RATE,
    RAW_SUFFIXES,
    SITINGS,
    ArrayVideo,
    ByteRange,
    Colour,
    DecodedFrame,
    EncodedVideo,
    Frame,
    Geometry,
    Light,
    MonoJoiner,
    Piece,
    Plane,
    Sound,
    Source,
    SourceReader,
    Video,
    VideoInfo,
    at_rate,
    changed_while_read,
    channels_in,
    content_stamp,
    distances,
    doubt_about,
    first_video_stream,
    geometry_hint,
    identity,
    is_encoded,
    is_plain,
    normalised,
    obstacle,
    open_container,
    picture_of,
    plane_of,
    sample_frames,
    sequences_among,
    service_tags,
    side_data,
    signature,
    turned,
    video_suffixes,
)
from vmaf_host_scoring.arguments import (
    Backend,
    ConformOptions,
    FrameRange,
    MetricOptions,
    PairingOptions,
)
from vmaf_host_scoring.conform.conformed import Box, Conformed, Conversion
from vmaf_host_scoring.conform.fields import fields_of, has_fields
from vmaf_host_scoring.conform.framing import area_of
from vmaf_host_scoring.engines.choose import with_engine
from vmaf_host_scoring.engines.compiled import Compiled
from vmaf_host_scoring.engines.partial import PartialEngine
from vmaf_host_scoring.engines.program import program_path
from vmaf_host_scoring.engines.trial import libvmaf_columns
from vmaf_host_scoring.metrics.extraction import Extraction
from vmaf_host_scoring.metrics.grammar import Feature, parse_feature
from vmaf_host_scoring.metrics.models import mismatched_model_warning
from vmaf_host_scoring.metrics.protocol import (
    Column,
    Format,
    FrameTable,
    Metric,
    MetricSpec,
    PairRun,
    Provenance,
    Run,
    Scale,
    Selection,
    SeparateRuns,
)
from vmaf_host_scoring.metrics.recipe import Engine, Recipe
from vmaf_host_scoring.notices import UNTRUSTWORTHY, WARNING_CODES, moment, plural
from vmaf_host_scoring.render.chart import COLOURS, Chart, axis_label, score_span
from vmaf_host_scoring.render.formats import spreadsheet_cell
from vmaf_host_scoring.render.paths import PathShortener
from vmaf_host_scoring.render.study import Study, StudyPoint
from vmaf_host_scoring.reports.measure import measure, only
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.reports.rules import Failure, Rule
from vmaf_host_scoring.reports.summary import pooled
from vmaf_host_scoring.run.execute import execute, open_comparison
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.plan import Plan, make_plan, scales_of
from vmaf_host_scoring.run.request import Request
from vmaf_host_scoring.tools.scorer import Scorer

__all__ = [
    "ASSUMED_RATE",
    "COLOURS",
    "RAW_SUFFIXES",
    "SITINGS",
    "UNTRUSTWORTHY",
    "WARNING_CODES",
    "ArrayVideo",
    "Box",
    "ByteRange",
    "Chart",
    "Colour",
    "Column",
    "Compiled",
    "Conformed",
    "Conversion",
    "DecodedFrame",
    "EncodedVideo",
    "Engine",
    "Extraction",
    "Failure",
    "Feature",
    "Format",
    "Frame",
    "FrameTable",
    "Geometry",
    "Light",
    "Metric",
    "MetricSpec",
    "MonoJoiner",
    "PairRun",
    "PartialEngine",
    "PathShortener",
    "Piece",
    "Plane",
    "Provenance",
    "RawSide",
    "Recipe",
    "Report",
    "Rule",
    "Run",
    "Scale",
    "Scorer",
    "Selection",
    "SeparateRuns",
    "Sound",
    "Source",
    "SourceReader",
    "Study",
    "StudyPoint",
    "Video",
    "VideoInfo",
    "area_of",
    "at_rate",
    "axis_label",
    "changed_while_read",
    "channels_in",
    "content_stamp",
    "deciding_column",
    "distances",
    "doubt_about",
    "fields_of",
    "first_video_stream",
    "frame_scores",
    "geometry_hint",
    "has_fields",
    "identity",
    "is_encoded",
    "is_plain",
    "libvmaf_columns",
    "mismatched_model_warning",
    "moment",
    "normalised",
    "obstacle",
    "offered",
    "open_container",
    "picture_of",
    "plane_of",
    "played_scores",
    "plural",
    "pooled",
    "program_path",
    "sample_frames",
    "score_pair",
    "score_span",
    "scoring_key",
    "sequences_among",
    "service_tags",
    "side_data",
    "signature",
    "spreadsheet_cell",
    "start_feature",
    "turned",
    "video_suffixes",
]  # fmt: skip


def frame_scores(
    reference: Source,
    encode: Source,
    frames: range,
    model: str | None,
    context: Context,
    tick: Callable[[], None] = lambda: None,
    metric: str | None = None,
) -> Column:
    """Score an encode that was made of exactly these frames of the reference. Nothing is stored."""
    return played_scores(reference, encode, frames, model, context, tick, metric)[0]


def played_scores(
    reference: Source,
    encode: Source,
    frames: range,
    model: str | None,
    context: Context,
    tick: Callable[[], None] = lambda: None,
    metric: str | None = None,
    backend: Backend = "auto",
) -> tuple[Column, Column]:
    """`frame_scores`, and the same as watched: a picture that is held has no motion to hide in."""
    request = Request(
        reference=reference,
        encodes=(encode,),
        conform=ConformOptions(scale_to="reference", deinterlace="off"),
        metrics=MetricOptions(model=model, metric=metric, backend=backend),
        frames=FrameRange(frame_skip_ref=frames.start, frame_cnt=len(frames)),
        pairing=PairingOptions(align="index", max_offset=0),
    )
    plan = make_plan(request, context)
    ((_, result),) = execute(plan, {encode: None}, Executor(), lambda *_: tick())
    if isinstance(result, Exception):
        raise result
    scores = scales_of(plan.metrics)[name := str(plan.column)].finite(result.columns[name])
    shown, stills = scores.copy(), result.stills.get(name, {})
    shown[list(stills)] = list(stills.values())
    return scores, shown


def score_pair(
    reference: Source, distorted: Source, model: str, frames: int | None, context: Context
) -> dict[str, object]:
    """Conform, align, score and store, as `vmaf_score_encoded` does; return the report's facts."""
    request = Request(
        reference=reference,
        encodes=(distorted,),
        metrics=MetricOptions(model=model),
        frames=FrameRange(frame_cnt=frames),
    )
    report = only(measure(request, context))
    return report.facts() | {"report_id": report.id, "cached": report.cached}


def scoring_key(
    source: Source,
    model: str | None,
    context: Context,
    metric: str | None = None,
    backend: Backend = "auto",
) -> str:
    """A digest that changes with the file, the metric and the engine. It checks that they run."""
    plan = _against_itself(source, model, metric, context, backend)
    with open_comparison(plan, None):
        return str(plan.key(source))


def deciding_column(
    source: Source, model: str | None, metric: str | None, context: Context
) -> tuple[str, Scale]:
    """The column that `frame_scores` gives for these arguments, and how to read it."""
    plan = _against_itself(source, model, metric, context)
    with open_comparison(plan, None) as comparison:
        known = scales_of(plan.metrics) | scales_of(comparison.metrics)
    return str(plan.column), known[str(plan.column)]


def start_feature(
    name: str, geometry: Geometry, *, backend: str = "cpu", simd: bool = True, engine: str = "auto"
) -> "FeatureRun":
    """One extractor on one thread: `feed` it pairs, then `finish` and `close`."""
    recipe = Recipe(features=(parse_feature(name),), cpumask=0 if simd else 255)
    options = MetricOptions(backend=backend, engine=engine)  # type: ignore[arg-type]
    return FeatureRun(with_engine(recipe, options, Context.current()), geometry)


class FeatureRun:
    """A PairRun that says which `engine` it got."""

    def __init__(self, recipe: Recipe, geometry: Geometry) -> None:
        self.engine = recipe.provenance().engine
        self._run = recipe.start(Format(geometry), 1, 1)

    def feed(self, reference: Frame, distorted: Frame) -> None:
        self._run.feed(reference, [distorted])

    def finish(self) -> FrameTable:
        return self._run.finish()[0]

    def close(self) -> None:
        self._run.close()


def _against_itself(
    source: Source,
    model: str | None,
    metric: str | None,
    context: Context,
    backend: Backend = "auto",
) -> Plan:
    options = MetricOptions(model=model, metric=metric, backend=backend)
    return make_plan(Request(reference=source, encodes=(source,), metrics=options), context)
