"""The encoders that we know, offered through the same hook as anyone's."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from vmaf_host_sidecars.encoding.encoders.facts import PRESET_NAMES, Encoder

_SHARED = (
    "aq-mode aq-strength bframes b-adapt b-pyramid deblock ipratio me "
    "merange pbratio psy-rd qcomp rc-lookahead ref subme weightb weightp"
)
_SVT_4K_PIXELS = 0x535200
_QP_TO_LAMBDA = 118


def _formats(chromas: str, *depths: int) -> tuple[str, ...]:
    suffixes = [f"{depth}le" if depth > 8 else "" for depth in depths]
    return tuple(f"yuv{chroma}p{suffix}" for chroma in chromas.split() for suffix in suffixes)


_EIGHT, _TEN, _BOTH = _formats("420", 8), _formats("420", 10), _formats("420", 8, 10)
_EVERY = _formats("420 422 444", 8, 10, 12)
_H264_PROFILES = dict.fromkeys(("baseline", "main", "high"), _EIGHT)
_HEVC_PROFILES = {"main": _EIGHT, "main10": _TEN}


def _presets(values: str, others: Sequence[object] = ()) -> dict[str, str]:
    """Map x264's ten preset names to an encoder's values, and its own names to themselves."""
    own = {str(each): str(each) for each in (*values.split(), *others)}
    named = dict(zip(PRESET_NAMES, values.split(), strict=True))
    return named | {name: value for name, value in own.items() if name not in named}


def _no_faster_than(fastest: int) -> Callable[[str, int], str]:
    return lambda preset, pixels: str(min(int(preset), fastest))


def _svt_preset(preset: str, pixels: int) -> str:
    return str(min(int(preset), 9 if pixels >= _SVT_4K_PIXELS else 11))


@cache
def own_encoders() -> list[Encoder]:
    return [*_software(), *_hardware()]


def _software() -> Iterator[Encoder]:
    yield Encoder(
        name="libx264", aliases=("x264", "h264"),
        quality_range=(4, 51), quality_step=0.05, usual_quality=26, slope=0.14,
        presets=_presets(" ".join(PRESET_NAMES)), formats=_formats("420 422 444", 8, 10),
        profiles=_H264_PROFILES | {
            "high10": _TEN, "high422": _formats("422", 8, 10), "high444": _formats("444", 8, 10),
        },
        options={"threads": "{threads}"},
        fixed_gop={"x264-params:scenecut": "0"}, joinable={"x264-params:stitchable": "1"},
        in_pieces=True, interlaced={"flags": "+ildct+ilme"},
        params_option="x264-params",
        allowed_params=f"{_SHARED} 8x8dct cabac direct level mbtree nr partitions psy "
        "trellis".split(),
    )  # fmt: skip
    yield Encoder(
        name="libx265", aliases=("x265", "hevc"), most_usual_depth=12,
        quality_range=(4, 51), quality_step=0.05, usual_quality=26, slope=0.14,
        presets=_presets(" ".join(PRESET_NAMES)), formats=_EVERY,
        profiles=_HEVC_PROFILES | {
            "main12": _formats("420", 12), "main422-10": _formats("422", 10),
            "main444-8": _formats("444", 8), "main444-10": _formats("444", 10),
        },
        options={"threads": "0", "x265-params:log-level": "error"},
        fixed_gop={"x265-params:scenecut": "0", "x265-params:open-gop": "0"},
        joinable={"x265-params:info": "0"}, in_pieces=True,  # its note of the settings is a header
        params_option="x265-params",
        allowed_params=f"{_SHARED} amp ctu cutree level-idc psy-rdoq rd rdoq-level rect sao "
        "strong-intra-smoothing".split(),
    )  # fmt: skip
    yield Encoder(
        name="libsvtav1", aliases=("av1", "svt-av1"),
        quality_option=("crf", "svtav1-params:crf"),  # FFmpeg's own option rounds
        quality_range=(4, 63), quality_step=0.25, usual_quality=38, slope=0.055,
        presets=_presets("13 12 11 10 9 7 5 3 1 0", range(14)), really_runs=_svt_preset,
        formats=_BOTH, options={"threads": "{threads}"}, in_pieces=True, usual_keyint=161,
        params_option="svtav1-params", sharpening=("tune=5", "tune=vmaf"),
        allowed_params=(
            "aq-mode", "enable-cdef", "enable-overlays", "enable-qm", "enable-restoration",
            "enable-tf", "enable-variance-boost", "fast-decode", "film-grain",
            "film-grain-denoise", "lookahead", "qm-max", "qm-min", "scm", "sharpness",
            "tile-columns", "tile-rows", "tune", "variance-boost-strength",
        ),
    )  # fmt: skip
    yield Encoder(
        name="libvpx-vp9", aliases=("vp9",), quality_range=(4, 63), usual_quality=36, slope=0.06,
        preset_option="cpu-used", presets=_presets("8 6 5 4 3 2 1 1 0 0", range(9)),
        really_runs=_no_faster_than(5), formats=_EVERY, in_pieces=True, usual_keyint=128,
        options={"b": "{maxrate}", "row-mt": "1", "threads": "{threads}"},
        fixed_gop={"keyint_min": "{keyint}"},
        allowed_params=(
            "aq-mode", "arnr-maxframes", "arnr-strength", "auto-alt-ref", "lag-in-frames",
            "sharpness", "tile-columns", "tile-rows", "tune-content",
        ),
    )  # fmt: skip
    yield Encoder(
        name="libaom-av1", aliases=("aom",), quality_range=(4, 63), usual_quality=36, slope=0.06,
        preset_option="cpu-used", presets=_presets("8 7 6 6 5 4 3 2 1 0"),
        really_runs=_no_faster_than(6), formats=_EVERY,
        options={"b": "{maxrate}", "row-mt": "1", "threads": "{threads}"},
        fixed_gop={"keyint_min": "{keyint}"},
        allowed_params=(
            "aq-mode", "arnr-max-frames", "arnr-strength", "denoise-noise-level", "enable-cdef",
            "enable-restoration", "lag-in-frames", "tile-columns", "tile-rows", "tune",
        ),
    )  # fmt: skip
    yield Encoder(
        name="librav1e", aliases=("rav1e",),
        quality_option="qp", quality_range=(4, 255), usual_quality=110, slope=0.016,
        preset_option="speed", presets=_presets("10 10 9 8 7 6 4 3 1 0", range(11)),
        formats=_EVERY, options={"threads": "{threads}"}, takes_maxrate=False,
        fixed_gop={"keyint_min": "{keyint}"}, allowed_params=("tiles", "tile-columns", "tile-rows"),
    )  # fmt: skip
    yield Encoder(
        name="libvvenc", aliases=("vvenc", "vvc", "h266"),
        quality_option="qp", quality_range=(4, 63), usual_quality=28, slope=0.14,
        presets=_presets("faster faster faster faster fast medium slow slower slower slower"),
        formats=_TEN, takes_maxrate=False, keyint_option="vvenc-params:intraperiod",
        # Otherwise the first keyframe is not the first picture.
        options={"vvenc-params:poc0idr": "1", "threads": "{threads}"},
        fixed_gop={"vvenc-params:refreshtype": "idr_no_radl"},
        # On a busy machine, a short encode can end before its first frame is out.
        second_try={"vvenc-params:maxparallelframes": "0"},
        allowed_params=("level", "qpa", "tier"),
    )  # fmt: skip


def _hardware() -> Iterator[Encoder]:
    profiles = {"h264": _H264_PROFILES, "hevc": _HEVC_PROFILES}
    for codec in ("h264", "hevc", "av1"):
        yield Encoder(
            name=f"{codec}_nvenc", quality_option="cq",
            quality_range=(4, 63 if codec == "av1" else 51), quality_step=0.25,
            usual_quality=36 if codec == "av1" else 29,
            presets=_presets("p1 p1 p2 p3 p3 p4 p5 p6 p7 p7"), profiles=profiles.get(codec, {}),
            formats=(*_BOTH, "yuv444p"),
            # At a constant quality it ignores bufsize, and without maxrate it caps the rate itself.
            options={"rc": "vbr", "b": "0", "maxrate": "{ceiling}"}, takes_bufsize=False,
            fixed_gop={"no-scenecut": "1"},
            allowed_params=(
                "aq-strength", "b_ref_mode", "bf", "level", "multipass", "rc-lookahead",
                "spatial-aq", "temporal-aq", "tune",
            ),
        )  # fmt: skip
        yield Encoder(
            name=f"{codec}_amf",
            quality_option=("qp_i", "qp_p") if codec == "hevc" else ("qp_i", "qp_p", "qp_b"),
            quality_range=(4, 255 if codec == "av1" else 51), preset_option="quality",
            presets=_presets(f"{'speed ' * 4}balanced balanced{' quality' * 4}"),
            profiles={k: v for k, v in profiles.get(codec, {}).items() if k != "baseline"},
            formats=_EIGHT if codec == "h264" else _BOTH, options={"rc": "cqp"},
            takes_maxrate=False, allowed_params=("level", "preanalysis", "usage"),
        )  # fmt: skip
    for codec in ("h264", "hevc", "av1", "vp9"):
        yield Encoder(
            name=f"{codec}_qsv", quality_option="global_quality", quality_range=(4, 51),
            presets=_presets(f"veryfast veryfast {' '.join(PRESET_NAMES[2:-1])} veryslow"),
            profiles=profiles.get(codec, {}), formats=_EIGHT if codec == "h264" else _BOTH,
            # With a maximum rate it would leave constant quality.
            takes_maxrate=False, allowed_params=("bf", "low_power", "refs"),
            fixed_gop={"flags": "+cgop"},
        )  # fmt: skip
    for codec in ("h264", "hevc"):
        yield Encoder(
            name=f"{codec}_videotoolbox", quality_option="global_quality", quality_range=(1, 100),
            # Up to FFmpeg 7.0 the quality counts only with this flag, which changes its unit.
            options={"flags": "+qscale"}, quality_factor=_QP_TO_LAMBDA,
            higher_is_better=True, usual_quality=60, profiles=profiles[codec],
            formats=_EIGHT if codec == "h264" else _BOTH, takes_maxrate=False,
            allowed_params=("bf", "prio_speed"),
        )  # fmt: skip
