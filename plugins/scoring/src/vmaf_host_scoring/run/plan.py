"""A request, checked and turned into metrics before any video is opened."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property

import attrs
import av

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source, code_digest, code_identity, fingerprints, reader_of
from vmaf_host_scoring.arguments import FrameRange, MetricOptions
from vmaf_host_scoring.engines.builtin import BuiltinEngine
from vmaf_host_scoring.engines.choose import engines_for, with_engine
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.protocol import Metric, Scale, Selection
from vmaf_host_scoring.metrics.recipe import Recipe, same_name
from vmaf_host_scoring.metrics.registry import catalogue, check_decides, choose_metrics
from vmaf_host_scoring.run.request import ScoreRequest

_MOST_THREADS = 128
_NEED_A_REFERENCE = (
    "neg",
    "aom_ctc",
    "nflx_ctc",
    "tolerance",
    "reference_crop",
    "rotate",
    "offset",
)


@attrs.frozen
class ScorePlan:
    """What one call will measure."""

    request: ScoreRequest
    context: Context
    metrics: tuple[Metric, ...]
    column: str | None
    """This column decides."""

    @cached_property
    def for_hdr(self) -> Metric | None:
        """Return the metric that an HDR pair gets as well, if the call names none."""
        request = self.request
        if request.metrics.metric or request.one_size or not request.reference:
            return None
        measured = {each.spec.name for each in self.metrics}
        selection = Selection(request.metrics, request.tiny, self.context)
        for name, metric in catalogue(self.context).items():
            if metric.spec.rates_hdr and metric.spec.installed:
                with suppress(ToolError):  # doctor tells of a pack that was not built
                    return None if name in measured else metric.select(Feature(name), selection)
        return None

    @property
    def threads(self) -> int:
        """Return the call's number of threads, which changes as other calls start and end."""
        asked = self.request.metrics.threads
        # To VMAFx, 0 means no thread beside the caller's.
        return min(_MOST_THREADS, self.context.cores if asked is None else max(1, asked))

    def key(self, encode: Source, run_name: str = "", *, cache: bool = True) -> str | None:
        """Return an encode's key for the cache and checkpoints, or None if neither is kept.

        It comes from the whole request, so that a new option is in it without anyone remembering.
        """
        if not (cache or run_name) or any(each.spec.writes_files for each in self.metrics):
            return None
        request = attrs.evolve(
            self.request,
            encodes=(encode,),
            columns=(),
            pixels_at_once=0,
            # Threads change no score; the metrics' identities and the column stand for the others.
            metrics=attrs.evolve(self.request.metrics, threads=None, model=None, metric=None),
            tiny=attrs.evolve(self.request.tiny, tiny_threads=None),
        )
        metrics = filter(None, (*self.metrics, self.for_hdr))
        sources = list(filter(None, (request.reference, encode)))
        parts = [
            [_core_identity(), attrs.asdict(request), self.column, "" if cache else run_name],
            [[each.spec.identity, code_identity(each)] for each in metrics],
            [[code_identity(reader_of(each)), fingerprints(each.files())] for each in sources],
        ]
        return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:40]


def make_plan(request: ScoreRequest, context: Context) -> ScorePlan:
    options = request.metrics
    engines = engines_for(options, context)
    chosen, column = choose_metrics(
        Selection(options, request.tiny, context),
        lambda name: any(each.may_have(name) for each in engines),
        request.columns,
    )
    metrics = [_fastest(each, options, context) for each in chosen if not isinstance(each, Recipe)]
    if parts := [each for each in chosen if isinstance(each, Recipe)]:
        recipe = Recipe.join(parts, options.cpumask or 0)
        if request.one_size and not recipe.automatic:  # VMAFx's clients expect libvmaf's number
            recipe = attrs.evolve(recipe, follows_procedure=False)
        recipe = with_engine(recipe, options, context)
        metrics.insert(0, recipe)
        column = column or next(iter(recipe.model_columns()), None)
    elif options.backend_and_device()[0] != "cpu" or options.engine not in ("auto", "builtin"):
        message = "`engine` and `backend` apply only to VMAF and libvmaf's features"
        raise ToolError(
            "invalid_arguments", message, 'Give backend: "cpu", and leave out `engine`.'
        )
    scales = scales_of(metrics)
    if request.reference is None:
        request = _without_reference(request, metrics)
        column = column or next(iter(scales))
    if column:
        check_decides(column, scales)
    if len(request.encodes) > 1 and any(each.spec.writes_files for each in metrics):
        raise _refusal("A feature that writes files takes one encode at a time")
    return ScorePlan(request, context, tuple(metrics), column)


def _fastest(metric: Metric, options: MetricOptions, context: Context) -> Metric:
    if options.engine.strip().lower() == BuiltinEngine.name:
        return metric
    offered = context.call_hook("scoring__stand_in", metric=metric, cpumask=options.cpumask or 0)
    return offered[0] if offered else metric


def scales_of(metrics: Iterable[Metric]) -> dict[str, Scale]:
    scales: dict[str, Scale] = {}
    for metric in metrics:
        if twice := scales.keys() & metric.spec.columns:
            raise same_name(twice.pop())
        scales |= metric.spec.columns
    return scales


def _without_reference(request: ScoreRequest, metrics: list[Metric]) -> ScoreRequest:
    groups = request.metrics, request.conform, request.pairing, request.estimate
    given = [name for name in _NEED_A_REFERENCE if any(getattr(g, name, None) for g in groups)]
    if given:
        raise _refusal(f"`{'`, `'.join(given)}` cannot go with no_reference")
    if needy := ", ".join(each.spec.name for each in metrics if each.spec.needs_reference):
        message = f"{needy} needs a reference, so it cannot go with no_reference"
        raise ToolError("invalid_arguments", message, "Give a reference, or measure cambi.")
    skip = request.frames.frame_skip_dist
    return attrs.evolve(
        request,
        frames=FrameRange(
            frame_cnt=request.frames.frame_cnt, frame_skip_ref=skip, frame_skip_dist=skip
        ),
        pairing=attrs.evolve(request.pairing, align="index"),
    )


def _refusal(message: str) -> ToolError:
    return ToolError("invalid_arguments", message, "Leave one or the other out.")


@cache
def _core_identity() -> list[str]:
    code = map(code_digest, ("vmaf_host_scoring", "vmaf_host_media"))
    return [*code, av.__version__]
