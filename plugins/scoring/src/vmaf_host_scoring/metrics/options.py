"""The checks of options that libvmaf leaves out."""

import math
import re

from vmaf_host import Context, ToolError, nearest
from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.models import Model

_LEAST_ANGULAR_RESOLUTION = 3 * 1080
_TABULATED_VIEWINGS = (720, 5), (1080, 3), (1080, 5), (2160, 1.5), (2160, 3), (2160, 5)
_LARGEST_BARTEN_SCALE = 0.003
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


def check_overloads(model: Model) -> None:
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
                    "invalid_model",
                    f"A model option cannot name a file: {key}",
                    "Leave it out.",
                    {"feature": "An option in `feature` can."},
                )
            _check_option(overload.name, key, value)


def check_options(feature: Feature, context: Context) -> None:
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
            f"It takes {', '.join(known.options) or 'no options'}.",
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


def check_viewing_conditions(feature: Feature) -> None:
    distance = float(feature.options.get("adm_norm_view_dist", 3))
    height = float(feature.options.get("adm_ref_display_height", 1080))
    if feature.name == "adm" and distance * height < _LEAST_ANGULAR_RESOLUTION:
        raise ToolError(
            "invalid_model",
            f"libvmaf cannot model {height:g} lines seen from {distance:g} picture heights",
            f"Their product must be {_LEAST_ANGULAR_RESOLUTION} or more; v0 assumes 3 and 1080.",
            {"display_height": "For 4K at a view_distance of 1.5, give display_height: 2160 too."},
        )
    mode = int(float(feature.options.get("adm_csf_mode", 0))) if feature.name == "adm" else 0
    if mode >= 2 and (height, distance) not in _TABULATED_VIEWINGS:
        known = ", ".join(f"{lines} from {far:g}" for lines, far in _TABULATED_VIEWINGS)
        raise ToolError(
            "invalid_model",
            f"adm_csf_mode {mode} has no weights for {height:g} lines seen from {distance:g} "
            "picture heights, and libvmaf would score nonsense",
            f"It has them for {known}. The v1 models use mode 2; mode 0 takes any distance.",
        )
    scales = (float(feature.options.get(key, 1)) for key in ("adm_csf_scale", "adm_csf_diag_scale"))
    if mode == 1 and max(scales) > _LARGEST_BARTEN_SCALE:
        raise ToolError(
            "invalid_feature",
            "The weights of adm_csf_mode 1 overflow in libvmaf unless they are scaled down",
            f"Set both of its scales to {_LARGEST_BARTEN_SCALE} or less. Netflix tests it with "
            "adm_csf_scale=0.002893:adm_csf_diag_scale=0.001586.",
        )


def without_repeats(features: list[Feature]) -> tuple[Feature, ...]:
    """Drop repeated features, and refuse two that differ but would report under the same names.

    libvmaf would silently drop one of the two.
    """
    kept: dict[object, Feature] = {}
    for feature in features:
        known = libvmaf.extractors().get(feature.name)
        naming = {
            key: value
            for key, value in feature.options.items()
            if known is None or known.options[key].tag
        }
        first = kept.setdefault((feature.name, *sorted(naming.items())), feature)
        if first != feature:
            raise ToolError(
                "invalid_feature",
                f"{first} and {feature} would report under the same names",
                "Ask for one of them in each call.",
            )
    return tuple(kept.values())
