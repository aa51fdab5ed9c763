"""The scores that other packs ask for, where a stored report would be too much."""

from collections.abc import Callable

import attrs
import numpy as np

from vmaf_host import Context
from vmaf_host_media.api import (
    Frame,
    Geometry,
    Source,
)
from vmaf_host_scoring.arguments import (
    Backend,
    ConformOptions,
    FrameRange,
    MetricOptions,
    PairingOptions,
)
from vmaf_host_scoring.engines.choose import with_engine
from vmaf_host_scoring.metrics.grammar import parse_feature
from vmaf_host_scoring.metrics.protocol import (
    Column,
    Format,
    FrameTable,
    MetricSpec,
    Scale,
)
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.reports.measure import measure, only
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.calibrated import Calibrated, calibrated_figure
from vmaf_host_scoring.run.executors import Executor
from vmaf_host_scoring.run.main_loop import execute
from vmaf_host_scoring.run.opening import open_comparison
from vmaf_host_scoring.run.plan import ScorePlan, make_plan, scales_of
from vmaf_host_scoring.run.request import ScoreRequest


@attrs.frozen
class FrameScores:
    """The scores of each frame, by column, of an encode that is paired by position."""

    column: str
    """This column decides."""
    scores: dict[str, Column]
    watched: dict[str, Column]
    """As it is watched, a held picture has no motion to hide in."""
    gain: float
    """This is the sum, over `gain_samples` frames, of the points by which VMAF exceeds VMAF NEG."""
    gain_samples: int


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
    """Return `frame_scores`, and the same as watched: a held picture has no motion to hide in."""
    options = MetricOptions(model=model, metric=metric, backend=backend)
    request = ScoreRequest(reference=reference, encodes=(encode,), metrics=options)
    found = score_frames(request, frames, context, tick)
    return found.scores[found.column], found.watched[found.column]


def score_frames(
    request: ScoreRequest, frames: range, context: Context, tick: Callable[[], None]
) -> FrameScores:
    """Score a request's one encode, which was made of exactly these frames of the reference."""
    plan = _of_frames(request, frames, context)
    (outcome,) = execute(plan, {request.encodes[0]: None}, Executor(), report=lambda *_: tick())
    if isinstance(result := outcome.result, Exception):
        raise result
    scales = scales_of(plan.metrics)
    scores = {
        name: scales[name].finite(result.columns[name]) for name in scales.keys() & result.columns
    }
    watched = {name: column.copy() for name, column in scores.items()}
    for name in watched.keys() & result.stills:
        watched[name][list(result.stills[name])] = list(result.stills[name].values())
    gain, samples = result.evidence[[evidence.GAIN, evidence.GAIN_SAMPLES]].tolist()
    return FrameScores(str(plan.column), scores, watched, gain, round(samples))


def calibrate_frames(request: ScoreRequest, frames: range, context: Context) -> Calibrated | None:
    """Return the figure for HDR of an encode that was made of exactly these frames."""
    with open_comparison(_of_frames(request, frames, context), None) as comparison:
        return calibrated_figure(comparison, np.array(frames), np.arange(len(frames)))


def _of_frames(request: ScoreRequest, frames: range, context: Context) -> ScorePlan:
    request = attrs.evolve(
        request,
        conform=ConformOptions(scale_to="reference", deinterlace="off"),
        frames=FrameRange(frame_skip_ref=frames.start, frame_cnt=len(frames)),
        pairing=PairingOptions(align="index", max_offset=0),
    )
    return make_plan(request, context)


def score_pair(
    reference: Source, distorted: Source, model: str, frames: int | None, context: Context
) -> dict[str, object]:
    """Conform, align, score and store, as `vmaf_score_encoded` does; return the report's facts."""
    request = ScoreRequest(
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
    """Return a digest that changes with the file, metric and engine, and check that they run."""
    plan = _against_itself(source, model, metric, context, backend)
    with open_comparison(plan, None):
        return str(plan.key(source))


def deciding_column(
    source: Source, model: str | None, metric: str | None, context: Context
) -> tuple[str, Scale]:
    """Return the column that `frame_scores` gives for these arguments, and how to read it."""
    column, spec = deciding_metric(source, model, metric, context)
    return column, spec.columns[column]


def deciding_metric(
    source: Source, model: str | None, metric: str | None, context: Context
) -> tuple[str, MetricSpec]:
    """Return the column that `frame_scores` gives for these arguments, and its metric's spec."""
    plan = _against_itself(source, model, metric, context)
    with open_comparison(plan, None) as comparison:
        specs = (each.spec for each in (*comparison.metrics, *plan.metrics))
        return next((str(plan.column), each) for each in specs if plan.column in each.columns)


def start_feature(
    name: str, geometry: Geometry, *, backend: str = "cpu", simd: bool = True, engine: str = "auto"
) -> "FeatureRun":
    """Start one extractor on one thread: `feed` it pairs, then `finish` and `close`."""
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
) -> ScorePlan:
    options = MetricOptions(model=model, metric=metric, backend=backend)
    return make_plan(ScoreRequest(reference=source, encodes=(source,), metrics=options), context)
