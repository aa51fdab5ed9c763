"""The second input of a codec-aware model: encoder, preset and CRF."""

import attrs

from vmaf_host import ToolError, nearest
from vmaf_host_tinyai.models.sidecar import Sidecar

_ALIASES = {"h264": "libx264", "avc": "libx264", "hevc": "libx265", "h265": "libx265"}
_ALIASES |= {"av1": "libsvtav1", "vp9": "libvpx-vp9", "vvc": "libvvenc", "h266": "libvvenc"}
_SPEEDS = ("ultrafast", "superfast", "veryfast", "faster", "fast", "medium", "slow", "slower")
_X26X = {name: n for n, name in enumerate((*_SPEEDS, "veryslow", "placebo"))}
_QSV = {name: n for name, n in _X26X.items() if 2 <= n <= 8}
_NVENC = {f"p{p}": n for p, n in enumerate((0, 2, 3, 5, 6, 7, 9), 1)}
_ORDINALS = {
    "libx264": _X26X,
    "libx265": _X26X,
    "libsvtav1": {str(n): min(n, 9) for n in range(14)},
    "libvvenc": {"faster": 1, "fast": 3, "medium": 5, "slow": 7, "slower": 8},
    "libvpx-vp9": {"realtime": 0, "good": 5, "best": 9},
    **{f"{codec}_qsv": _QSV for codec in ("h264", "hevc", "av1")},
    **{f"{codec}_nvenc": _NVENC for codec in ("h264", "hevc", "av1")},
}
_MIDDLE = 5
_FR_REGRESSOR_V3 = "eaa16d23461eda74940b2ed590edfcaf13428aade294e47792a5a15f4d3b999c"


def as_trained(sidecar: Sidecar, sha256: str) -> Sidecar:
    """Add the codec scaling that older sidecars of fr_regressor_v3 omit.

    Without it, scores move by 1.5 points.
    """
    if sha256 == _FR_REGRESSOR_V3 and not sidecar.states_codec_scaling:
        return attrs.evolve(sidecar, preset_value=0.5, crf_range=(19, 37))
    return sidecar


def encoder_slot(sidecar: Sidecar, codec: str) -> int:
    name = codec.strip().lower()
    name = name if name in sidecar.encoders else _ALIASES.get(name, name)
    if name not in sidecar.encoders:
        raise ToolError(
            "unknown_codec",
            f"The model knows no codec {codec[:60]!r}{nearest(name, sidecar.encoders)}",
            f"It knows {', '.join(sidecar.encoders)}.",
        )
    return sidecar.encoders.index(name)


def knows_preset(sidecar: Sidecar, codec: str, preset: str) -> bool:
    return sidecar.preset_value is not None or _ordinal(sidecar, codec, preset) is not None


def crf_doubt(sidecar: Sidecar, least: float, most: float) -> str | None:
    low, high = sidecar.crf_range or (0, 63)
    if low <= least and most <= high:
        return None
    return f"The model knows CRF {low:g} to {high:g}, and got {least if least < low else most:g}."


def codec_block(sidecar: Sidecar, codec: str, preset: str, crf: float) -> list[float]:
    block = [0.0] * len(sidecar.encoders)
    block[encoder_slot(sidecar, codec)] = 1
    ordinal = _ordinal(sidecar, codec, preset)
    speed = (_MIDDLE if ordinal is None else ordinal) / 9
    low, high = sidecar.crf_range or (0, 63)
    return [
        *block,
        speed if sidecar.preset_value is None else sidecar.preset_value,
        (crf - low) / (high - low) if high > low else 0.5,
    ]


def _ordinal(sidecar: Sidecar, codec: str, preset: str) -> int | None:
    encoder = sidecar.encoders[encoder_slot(sidecar, codec)]
    return _ORDINALS.get(_ALIASES.get(encoder, encoder), {}).get(preset.strip().lower())
