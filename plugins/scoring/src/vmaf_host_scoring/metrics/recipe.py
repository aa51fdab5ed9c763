"""From a caller's options to the checked list of what an engine must measure."""

import math
import re
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_scoring.arguments import DEFAULT_MODEL, MetricOptions
from vmaf_host_scoring.engines import libvmaf
from vmaf_host_scoring.hooks import TinyModel
from vmaf_host_scoring.metrics.grammar import Feature, ModelRequest, parse_feature, parse_model
from vmaf_host_scoring.metrics.models import Model, built_in_models, load_model
from vmaf_host_scoring.metrics.presets import NEG, preset
from vmaf_host_scoring.metrics.tiny import extractors_for

NO_SIMD = 0xFFFF
_ALIASES = {"ms_ssim": "float_ms_ssim", "integer_adm": "adm", "integer_vif": "vif"}
_ALIASES |= {"integer_motion": "motion"}
_NOT_LIBVMAF = ("xpsnr", "vmaf")
_LUMA_ONLY = {"adm", "vif", "motion", "cambi", "float_ssim", "float_ms_ssim", "speed_temporal"}
_LUMA_ONLY |= {"float_adm", "float_vif", "float_motion", "float_psnr"}
_LEAST_ANGULAR_RESOLUTION = 3 * 1080
# libvmaf takes other values for these, and then fails or crashes.
_CHOICES = {
    "speed_prescale_method": ("nearest", "bilinear", "bicubic", "lanczos4"),
    **dict.fromkeys(("eotf", "cambi_eotf"), ("bt1886", "pq")),
}
_SAFE_MAXIMA = {("speed_temporal", "speed_prescale"): 1, ("cambi", "cambi_vis_lum_threshold"): 80}
_KERNEL_SCALES = (
    0.4444, 0.5, 0.6667, 0.7111, 0.7407, 1, 1.0667, 1.1111, 1.1667, 1.25, 1.3333, 1.4167, 1.4746,
    1.5, 1.54, 1.6, 1.6667, 2, 2.4, 3, 3.7113,
)  # fmt: skip


@attrs.frozen(kw_only=True)
class Recipe:
    models: tuple[Model, ...]
    features: tuple[Feature, ...] = ()
    xpsnr: bool = False
    predict: bool = True
    cpumask: int = 0
    heatmaps: Path | None = None
    """The guarded folder that CAMBI's maps go to."""
    tiny: TinyModel | None = None

    @property
    def key(self) -> str | None:
        """The metric that summaries are about."""
        names = [model.request.name for model in self.models if self.predict]
        return "vmaf" if "vmaf" in names else next(iter(names), None)

    def all_features(self) -> list[Feature]:
        return [*self.features, *(each for model in self.models for each in model.features())]

    @property
    def reads_chroma(self) -> bool:
        return any(feature.name not in _LUMA_ONLY for feature in self.all_features())


def build_recipe(options: MetricOptions, context: Context, tiny: TinyModel | None = None) -> Recipe:
    requests, preset_features = _with_preset(_main_model(options), options)
    if options.neg and not any(request.name == NEG for request in requests):
        requests.append(_neg_twin(requests[0]))
    models = tuple(load_model(request, context) for request in requests)
    features = [
        _canonical(parse_feature(text))
        for text in (*preset_features, *options.feature)
        if text not in _NOT_LIBVMAF
    ]
    for model in models:
        _check_overloads(model)
    measured = [each for model in models for each in model.features() if not options.no_prediction]
    features += [f for f in map(Feature, extractors_for(tiny) if tiny else ()) if f not in measured]
    heatmaps = None
    for feature in features:
        if "heatmaps_path" in feature.options:
            heatmaps = context.guard.output_folder(feature.options["heatmaps_path"])
        _check_options(feature, context)
    recipe = Recipe(
        models=models,
        features=_without_repeats(features),
        xpsnr="xpsnr" in options.feature,
        predict=not options.no_prediction,
        cpumask=options.cpumask or 0,
        heatmaps=heatmaps,
        tiny=tiny,
    )
    for feature in recipe.all_features():
        _check_viewing_conditions(feature)
    return recipe


def _main_model(options: MetricOptions) -> ModelRequest:
    request = parse_model(options.model)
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


def _with_preset(
    main: ModelRequest, options: MetricOptions
) -> tuple[list[ModelRequest], list[str]]:
    chosen = preset(options.aom_ctc, options.nflx_ctc)
    if chosen is None:
        return [main], []
    models, features = chosen
    if main == parse_model(DEFAULT_MODEL):
        return models, features
    if main.name in [model.name for model in models]:
        raise ToolError(
            "invalid_model",
            f"A CTC preset brings its own models, and one is named {main.name!r} as yours is",
            "Leave out model and its options, or add :name=OTHER to it.",
        )
    return [*models, main], features


def _neg_twin(main: ModelRequest) -> ModelRequest:
    if f"{main.version}neg" not in built_in_models():
        raise ToolError(
            "invalid_model",
            f"{main} has no NEG twin",
            "neg works with vmaf_v0.6.1 and vmaf_4k_v0.6.1; the v1 models already limit the gain.",
        )
    return attrs.evolve(main, version=f"{main.version}neg", name=NEG)


def _canonical(feature: Feature) -> Feature:
    if feature.name in _NOT_LIBVMAF:
        raise ToolError(
            "invalid_feature", f"{feature.name} takes no options", "Give the name alone."
        )
    return attrs.evolve(feature, name=_ALIASES.get(feature.name, feature.name))


def _check_overloads(model: Model) -> None:
    used = sorted({feature.name for feature in model.features()})
    for overload in model.request.overloads:
        if overload.name not in used:
            raise ToolError(
                "invalid_model",
                f"The model does not use {overload.name!r}, so that option would do nothing",
                f"It uses {', '.join(used)}.",
            )
        for key, value in overload.options.items():
            if names_a_file(key, value):
                raise ToolError(
                    "invalid_model", f"A model option cannot name a file: {key}", "Use feature."
                )
            _check_option(overload.name, key, value)


def _check_options(feature: Feature, context: Context) -> None:
    for key, value in feature.options.items():
        _check_option(feature.name, key, value)
        if key != "heatmaps_path" and names_a_file(key, value):
            feature.options[key] = str(context.guard.input_file(value))


def names_a_file(key: str, value: str) -> bool:
    return key.endswith(("path", "file", "dir")) or bool(re.search(r"[/\\]", value))


def _check_option(extractor: str, key: str, value: str) -> None:
    known = libvmaf.extractors().get(extractor)
    if known is None:
        return  # only an external program has it, and cannot be asked for its options
    if key not in known.options:
        raise ToolError(
            "invalid_feature",
            f"{extractor} has no option {key!r}{nearest(key, known.options)}",
            f"Its options: {', '.join(known.options) or 'none'}.",
        )
    option = known.options[key]
    if option.type is bool:
        valid, wanted = value in ("true", "false"), "true or false"
    elif option.type is str:
        choices = _CHOICES.get(key, (value,))
        valid, wanted = value in choices, f"one of {', '.join(choices)}"
    else:
        pattern = r"\d{1,9}" if option.type is int else r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
        number = float(value) if re.fullmatch(pattern, value, re.ASCII) else math.nan
        maximum = _SAFE_MAXIMA.get((extractor, key), option.maximum)
        valid = option.minimum <= number <= maximum
        kind = "an integer" if option.type is int else "a number"
        wanted = f"{kind} from {option.minimum:g} to {maximum:g}"
        if key == "speed_kernelscale":
            valid = any(abs(number - scale) < 0.0009 for scale in _KERNEL_SCALES)
            wanted = f"one of {', '.join(map(str, _KERNEL_SCALES))}"
    if not valid:
        raise ToolError(
            "invalid_feature", f"{extractor}'s {key} cannot be {value[:100]!r}", f"Give {wanted}."
        )


def _check_viewing_conditions(feature: Feature) -> None:
    distance = float(feature.options.get("adm_norm_view_dist", 3))
    height = float(feature.options.get("adm_ref_display_height", 1080))
    if feature.name == "adm" and distance * height < _LEAST_ANGULAR_RESOLUTION:
        raise ToolError(
            "invalid_model",
            f"libvmaf cannot model {height:g} lines seen from {distance:g} picture heights",
            f"view_distance times display_height must be {_LEAST_ANGULAR_RESOLUTION} or more. "
            "The v0 models assume 3 and 1080, so for 4K at 1.5 give display_height: 2160 too.",
        )


def _without_repeats(features: list[Feature]) -> tuple[Feature, ...]:
    """libvmaf silently drops a feature whose outputs would have the names of another's."""
    kept: dict[object, Feature] = {}
    for feature in features:
        known = libvmaf.extractors().get(feature.name)
        naming = {
            key: value
            for key, value in feature.options.items()
            if known is None or known.options[key].names_the_output
        }
        first = kept.setdefault((feature.name, *sorted(naming.items())), feature)
        if first != feature:
            raise ToolError(
                "invalid_feature",
                f"{first} and {feature} would report under the same names",
                "Ask for one of them in each call.",
            )
    return tuple(kept.values())
