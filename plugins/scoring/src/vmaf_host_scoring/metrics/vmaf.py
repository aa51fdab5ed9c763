"""VMAF and libvmaf's features, as a call chooses them. Each becomes part of one Recipe."""

import re
import tempfile
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_scoring.arguments import DEFAULT_MODEL, MetricOptions
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.grammar import Feature, ModelRequest, parse_feature, parse_model
from vmaf_host_scoring.metrics.models import Model, built_in_models, load_model, model_files
from vmaf_host_scoring.metrics.options import check_options, check_overloads
from vmaf_host_scoring.metrics.presets import NEG, preset
from vmaf_host_scoring.metrics.procedure import HDR_MODEL, AutomaticModel
from vmaf_host_scoring.metrics.protocol import Metric, MetricSpec, Provenance, Selection
from vmaf_host_scoring.metrics.recipe import Recipe
from vmaf_host_scoring.metrics.scales import VMAF, columns_of

_AUTO = re.compile(r"(?:version=)?auto(:.*)?", re.DOTALL)


class LibvmafFeature(Metric):
    """One extractor, of our libvmaf or of an engine that has more."""

    def __init__(self, name: str) -> None:
        known = libvmaf.extractors().get(name)
        options = tuple(known.options) if known else ()
        columns, is_paired = columns_of(Feature(name)), name != "cambi"
        self.spec = MetricSpec(
            name=name, columns=columns, options=options, needs_reference=is_paired
        )

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if feature is None:
            return None
        check_options(feature, selection.context)
        if "heatmaps_path" not in feature.options:
            return Recipe(features=(feature,))
        folder = selection.context.guard.output_folder(feature.options["heatmaps_path"])
        for earlier in folder.glob("cambi_heatmap_*"):
            try:
                selection.context.guard.output_file(earlier)  # a job may replace its own
            except ToolError:
                message = f"{earlier} already exists"
                raise ToolError("output_exists", message, "Choose another heatmaps_path.") from None
        # libvmaf would replace files and follow links, so it writes elsewhere and the host copies.
        feature.options["heatmaps_path"] = scratch = tempfile.mkdtemp()
        return Recipe(features=(feature,), heatmaps=(Path(scratch), folder))

    def provenance(self) -> Provenance:
        return Provenance(engine="libvmaf", version=libvmaf.version())


class Vmaf(Metric):
    """The VMAF models, which run unless another metric decides and nothing asks for them."""

    spec = MetricSpec(name="vmaf", columns={"vmaf": VMAF, NEG: VMAF})

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        options, context = selection.options, selection.context
        is_named = super().select(feature, selection)
        is_usual = not (options.metric or selection.tiny.no_reference)
        if not (
            is_named or is_usual or (options.shapes_vmaf() and not selection.tiny.no_reference)
        ):
            return None
        automatic = _AUTO.fullmatch(options.model or "")
        # Before the videos are open, auto stands for its usual choice.
        model = f"version=vmaf_v1.0.16_3d0h{automatic[1] or ''}" if automatic else options.model
        chosen = preset(options.aom_ctc, options.nflx_ctc)
        return Recipe(
            models=_models(model or DEFAULT_MODEL, options, context),
            features=tuple(map(parse_feature, chosen[1] if chosen else ())),
            predict=not options.no_prediction,
            automatic=_automatic(automatic[1] or "", options, context) if automatic else None,
        )


def _automatic(modifiers: str, options: MetricOptions, context: Context) -> AutomaticModel:
    files = tuple(each for each in model_files(context) if HDR_MODEL.fullmatch(each.name))
    return AutomaticModel(
        lambda name: _models(f"version={name}{modifiers}", options, context), files
    )


def _models(text: str, options: MetricOptions, context: Context) -> tuple[Model, ...]:
    requests = _with_preset(_main_model(text, options), options)
    if (options.neg or options.metric == NEG) and all(each.name != NEG for each in requests):
        requests.append(_neg_twin(requests[0]))
    models = tuple(load_model(request, context) for request in requests)
    for model in models:
        check_overloads(model)
    return models


def _main_model(text: str, options: MetricOptions) -> ModelRequest:
    request = parse_model(text)
    request = attrs.evolve(
        request,
        disable_clip=request.disable_clip or bool(options.disable_clip),
        enable_transform=request.enable_transform or bool(options.enable_transform),
    )
    if options.view_distance is not None:
        request = request.overloaded("adm", adm_norm_view_dist=options.view_distance)
    if options.display_height is not None:
        request = request.overloaded("adm", adm_ref_display_height=options.display_height)
    return request


def _with_preset(main: ModelRequest, options: MetricOptions) -> list[ModelRequest]:
    chosen = preset(options.aom_ctc, options.nflx_ctc)
    if chosen is None:
        return [main]
    models = chosen[0]
    if main == parse_model(DEFAULT_MODEL):
        return models
    if main.name in [model.name for model in models]:
        raise ToolError(
            "invalid_model",
            f"A CTC preset brings its own models, and one is named {main.name!r} as yours is",
            "Leave out `model` and its options, or add :name=OTHER to it.",
        )
    return [*models, main]


def _neg_twin(main: ModelRequest) -> ModelRequest:
    if f"{main.version}neg" not in built_in_models():
        raise ToolError(
            "invalid_model",
            f"{main} has no NEG twin",
            "vmaf_v0.6.1 and vmaf_4k_v0.6.1 have one; the v1 models already limit the gain.",
        )
    return attrs.evolve(main, version=f"{main.version}neg", name=NEG)
