"""The encoders, and one set of settings for them, said both to PyAV and to ffmpeg."""

import re
from collections.abc import Mapping

import attrs

from vmaf_host import ToolError, nearest
from vmaf_host_sidecars.arguments import Tuning
from vmaf_host_sidecars.bridge import decimal

_PRESETS = "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo"
_SHARED = (
    "aq-mode aq-strength bframes b-adapt b-pyramid deblock ipratio me "
    "merange pbratio psy-rd qcomp rc-lookahead ref subme weightb weightp"
)
_ALIASES = {"x264": "libx264", "h264": "libx264", "x265": "libx265", "hevc": "libx265"}
_ALIASES |= {"av1": "libsvtav1", "svt-av1": "libsvtav1", "vp9": "libvpx-vp9"}


@attrs.frozen(kw_only=True)
class Encoder:
    name: str
    crf_range: tuple[float, float]
    crf_step: float
    usual_crf: float
    """Where VMAF is about 93 on usual video."""
    slope: float
    """How fast the log of the distance from a perfect score grows with the CRF."""
    params_option: str | None
    allowed_params: str
    """None of them names a file."""
    numbered_presets: tuple[int, ...] = ()


ENCODERS = {
    each.name: each
    for each in (
        Encoder(
            name="libx264", crf_range=(4, 51), crf_step=0.05, usual_crf=26, slope=0.14,
            params_option="x264-params",
            allowed_params=f"{_SHARED} 8x8dct cabac direct level mbtree nr partitions psy trellis",
        ),
        Encoder(
            name="libx265", crf_range=(4, 51), crf_step=0.05, usual_crf=26, slope=0.14,
            params_option="x265-params",
            allowed_params=(
                f"{_SHARED} amp ctu cutree level-idc psy-rdoq rd rdoq-level rect sao "
                "strong-intra-smoothing"
            ),
        ),
        Encoder(
            name="libsvtav1", crf_range=(4, 63), crf_step=0.25, usual_crf=38, slope=0.055,
            params_option="svtav1-params",
            allowed_params=(
                "aq-mode enable-cdef enable-overlays enable-qm enable-restoration "
                "enable-tf enable-variance-boost fast-decode film-grain "
                "film-grain-denoise lookahead qm-max qm-min scm sharpness tile-columns "
                "tile-rows tune variance-boost-strength"
            ),
            numbered_presets=(13, 12, 11, 10, 9, 7, 5, 3, 1, 0),
        ),
        Encoder(
            name="libvpx-vp9", crf_range=(4, 63), crf_step=1, usual_crf=36, slope=0.06,
            params_option=None,
            allowed_params=(
                "aq-mode arnr-maxframes arnr-strength auto-alt-ref lag-in-frames "
                "sharpness tile-columns tile-rows tune-content"
            ),
            numbered_presets=(8, 6, 5, 4, 3, 2, 1, 1, 0, 0),
        ),
    )
}  # fmt: skip


@attrs.frozen(kw_only=True)
class EncoderSettings:
    encoder: Encoder
    preset: str
    maxrate: int | None
    bufsize: int | None
    keyint: int | None
    params: Mapping[str, str]
    crf_step: float
    threads: int
    fixed_gop: bool = False
    """Keyframes only every `keyint` frames, so that those of all renditions coincide."""
    joinable: bool = False
    """Headers that do not depend on the CRF, so that separate encodes can be joined."""

    def options(self, crf: float) -> dict[str, str]:
        name, params = self.encoder.name, dict(self.params)
        options = {"cpu-used" if name == "libvpx-vp9" else "preset": self.preset}
        if name == "libsvtav1":
            params["crf"] = decimal(crf)  # FFmpeg's own option takes only whole numbers
        options["crf"] = str(int(crf)) if name == "libsvtav1" else decimal(crf)
        limits = {"maxrate": self.maxrate, "bufsize": self.bufsize, "g": self.keyint}
        options |= {key: str(value) for key, value in limits.items() if value}
        if name == "libvpx-vp9":
            options |= {"b": str(self.maxrate or 0), "row-mt": "1"}
            options |= {"keyint_min": str(self.keyint)} if self.fixed_gop else {}
        elif name == "libx264":
            params |= ({"scenecut": "0"} if self.fixed_gop else {}) | (
                {"stitchable": "1"} if self.joinable else {}
            )
        elif name == "libx265":
            params |= {"log-level": "error"} | (
                {"scenecut": "0", "open-gop": "0"} if self.fixed_gop else {}
            )
        options["threads"] = str(self.threads) if name != "libx265" else "0"
        if self.encoder.params_option and params:
            return options | {self.encoder.params_option: ":".join(map("=".join, params.items()))}
        return options | params

    def echo(self) -> dict[str, object]:
        return {
            "preset": self.preset,
            "maxrate": self.maxrate,
            "bufsize": self.bufsize,
            "keyint": self.keyint,
            "encoder_params": dict(self.params),
        }


def settings_for(name: str, arguments: Tuning, threads: int) -> EncoderSettings:
    encoder = ENCODERS.get(_ALIASES.get(name, name))
    if encoder is None:
        raise _invalid(
            f"There is no encoder {name[:40]!r}{nearest(name, ENCODERS)}",
            f"Use {', '.join(ENCODERS)}.",
        )
    allowed = encoder.allowed_params.split()
    for key, value in arguments.encoder_params.items():
        if key not in allowed:
            raise _invalid(
                f"{encoder.name} may not be given {key[:40]!r}{nearest(key, allowed)}",
                f"Allowed: {', '.join(allowed)}.",
            )
        if not re.fullmatch(r"[\w.,-]{1,40}", value, re.ASCII):
            raise _invalid(
                f"{key} cannot be {value[:40]!r}", "Use letters, digits, and . , - alone."
            )
    maxrate, bufsize = _bits(arguments.maxrate, "maxrate"), _bits(arguments.bufsize, "bufsize")
    if bufsize and not maxrate:
        raise _invalid("bufsize does nothing without maxrate", "Give both, or maxrate alone.")
    return EncoderSettings(
        encoder=encoder,
        preset=_preset(encoder, arguments.preset),
        maxrate=maxrate,
        bufsize=bufsize or (maxrate and 2 * maxrate),
        keyint=arguments.keyint,
        params=arguments.encoder_params,
        crf_step=encoder.crf_step if arguments.fractional_crf else 1,
        threads=min(threads, 16),
    )


def _preset(encoder: Encoder, preset: str) -> str:
    names, numbers = _PRESETS.split(), encoder.numbered_presets
    if preset in names:
        return str(numbers[names.index(preset)]) if numbers else preset
    if numbers and preset in map(str, range(numbers[0] + 1)):
        return preset
    also = f", or 0 to {numbers[0]}" if numbers else ""
    raise _invalid(
        f"{encoder.name} has no preset {preset[:40]!r}", f"Use {', '.join(names)}{also}."
    )


def _bits(text: str | None, name: str) -> int | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)([kKM]?)", text, re.ASCII)
    bits = float(found[1]) * {"": 1, "M": 1e6}.get(found[2], 1e3) if found else 0
    # A bare small number was surely meant as kb/s.
    if not 20_000 <= bits <= 2e9:
        raise _invalid(
            f"{name} cannot be {text[:40]!r}", "Give 20k to 2000M, with the unit: 800k, 4.5M."
        )
    return round(bits)


def _invalid(message: str, hint: str) -> ToolError:
    return ToolError("invalid_arguments", message, hint)
