"""The names and scales of libvmaf's columns."""

import re
from functools import lru_cache

import attrs

from vmaf_host_scoring.metrics import libvmaf
from vmaf_host_scoring.metrics.extraction import Extraction
from vmaf_host_scoring.metrics.grammar import Feature
from vmaf_host_scoring.metrics.protocol import Scale

VMAF = Scale("VMAF", (0, 100), True, is_vmaf=True)
DECIBELS = Scale("", (0, 100), True, "dB", 0.25)
_SCALES = {
    r"(float_|x)?psnr|ciede": DECIBELS,
    r"(float_)?(ms_)?ssim": Scale("", (0, 1), True, point=0.002),
    r"cambi_source|.*(motion|_num|_den|moment|_stddev)": Scale("", None, None),
    r"cambi": Scale("", (0, 24), False, point=0.2),
    r"mse|speed": Scale("", None, False),
    r"(integer_)?aim": Scale("", (0, 1), False),
    r"(integer_)?(adm|vif)": Scale("", (0, 1), True),
    r"vmaf": VMAF,
    r"": Scale("", None, None),
}
_OF_EXTERNAL = {
    "float_adm": ("adm2", *(f"adm_scale{n}" for n in range(4))),
    "float_vif": tuple(f"vif_scale{n}" for n in range(4)),
    "float_motion": ("motion", "motion2"),
}
_OF_SWITCHES = {
    "enable_mse": ("mse_y", "mse_cb", "mse_cr"),
    "full_ref": ("cambi_source", "cambi_full_reference"),
}


@lru_cache(maxsize=1024)
def scale_of(column: str) -> Scale:
    scale = next(scale for pattern, scale in _SCALES.items() if re.match(pattern, column))
    return attrs.evolve(scale, label="VMAF" if column == "vmaf" else column)


def columns_of(feature: Feature) -> dict[str, Scale]:
    """Return the columns of a feature, with their scales.

    libvmaf adds to their names each option that changes a score and is not at its default.
    """
    options, known = feature.options, libvmaf.extractors().get(feature.name)
    stems = [*(known.columns if known else _OF_EXTERNAL.get(feature.name, [feature.name]))]
    stems += [
        each for key in _OF_SWITCHES if options.get(key) == "true" for each in _OF_SWITCHES[key]
    ]
    if options.get("enable_chroma") == "false":
        stems = [each for each in stems if not each.endswith(("_cb", "_cr"))]
    suffix = Extraction.of(feature).suffix
    names = [stem + suffix for stem in stems]
    if options.get("enable_db") == "true":
        return {name: attrs.evolve(DECIBELS, label=name) for name in names}
    return {name: scale_of(name) for name in names}
