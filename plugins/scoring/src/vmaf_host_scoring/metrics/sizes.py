"""The least frame size of each extractor. Below it libvmaf crashes or returns nonsense."""

import math
from collections.abc import Sequence

from vmaf_host import ToolError
from vmaf_host_media.api import Geometry
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.models import Model
from vmaf_host_scoring.metrics.protocol import check_size

_LEAST_SIDE = {"psnr": 2, "ciede": 2, "psnr_hvs": 16, "float_ms_ssim": 176}
_USUAL_LEAST_SIDE = 33
_CAMBI_LONGER_SIDE = 216
_SPEED_SIDE = 80


def check_frame_size(
    models: Sequence[Model], features: Sequence[Feature], geometry: Geometry
) -> None:
    groups = [(f"The model {model.request}", model.features()) for model in models]
    groups += [(f"The feature {feature.name}", [feature]) for feature in features]
    for what, group in groups:
        widths, heights = zip(*(_least_size(each, geometry) for each in group), strict=True)
        longer = _CAMBI_LONGER_SIDE if any(each.name == "cambi" for each in group) else 0
        check_size(what, (max(widths), max(heights)), geometry, longer)
    across, down = geometry.chroma_shift
    is_odd = geometry.width % (1 << across) or geometry.height % (1 << down)
    if is_odd and any(feature.name == "ciede" for feature in features):
        raise ToolError(
            "odd_frame_size",
            f"ciede reads past the chroma planes of {geometry}",
            "Leave out ciede, or cut both videos to an even size.",
        )


def simd_is_wrong(features: Sequence[Feature], geometry: Geometry) -> bool:
    """libvmaf's AVX code for ADM miscomputes the last column of a band that is 4n+1 wide.

    In the narrowest frames, identical pictures score about 90. The error fades as frames widen,
    and is under 0.0001 beyond 512 pixels, where speed matters more.
    """
    is_affected = any(-(-geometry.width // shrink) % 4 == 1 for shrink in (4, 8, 16))
    return is_affected and geometry.width <= 512 and any(each.name == "adm" for each in features)


def _least_size(feature: Feature, geometry: Geometry) -> tuple[int, int]:
    if feature.name.startswith("speed_"):
        side = math.ceil((_SPEED_SIDE - 0.5) / float(feature.options.get("speed_prescale", 1)))
        across, down = geometry.chroma_shift if feature.name == "speed_chroma" else (0, 0)
        return side << across, side << down
    side = _LEAST_SIDE.get(feature.name, _USUAL_LEAST_SIDE)
    if feature.name == "cambi":
        window = int(feature.options.get("window_size", 65)) * (geometry.width + geometry.height)
        side = max(side, 8 * (window // 6000 + 1))  # the window must fit its smallest scale
    if feature.name == "float_ssim":
        side = max(side, 11 * int(feature.options.get("scale", 1)))
    return side, side
