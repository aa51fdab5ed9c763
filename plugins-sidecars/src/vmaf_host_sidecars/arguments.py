"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Literal

import attrs

from vmaf_host import InputFile, InputFolder, InputSource, OutputFile, OutputFolder, argument
from vmaf_host_sidecars.lists import MOST_TARGETS, parse_sizes, parse_targets

Chroma = Literal["420", "422", "444"]
Depth = Literal[8, 10, 12, 16]
Engine = Literal["auto", "builtin", "cli"]
Statistic = Literal["mean", "as_played", "harmonic_mean", "p10", "p5", "p1", "p90", "p95", "p99"]
DEFAULT_MODEL = "vmaf_v0.6.1"
DEFAULT_PRESET = "medium"


@attrs.frozen(kw_only=True)
class NoArguments:
    pass


@attrs.frozen(kw_only=True)
class PerShot:
    reference: InputSource = argument("Any video; raw YUV needs width and height")
    width: int | None = argument(default=None, minimum=16, maximum=65535)
    height: int | None = argument(default=None, minimum=16, maximum=65535)
    pixel_format: Chroma = "420"
    bitdepth: Depth = 8
    target_vmaf: float = argument(default=90, minimum=0, maximum=100)
    crf_min: int = argument(default=18, minimum=0, maximum=63)
    crf_max: int = argument(default=35, minimum=0, maximum=63)
    diff_threshold: float | None = argument(
        "Cut at this mean luma change instead of detecting", default=None, minimum=0, maximum=255
    )
    format: Literal["json", "csv"] = "json"
    engine: Engine = "auto"

    def __attrs_post_init__(self) -> None:
        if self.crf_min > self.crf_max:
            raise ValueError("crf_min must not exceed crf_max")


@attrs.frozen(kw_only=True)
class Roi:
    reference: InputSource = argument("Any video; raw YUV needs width and height")
    width: int | None = argument(default=None, minimum=1, maximum=16384)
    height: int | None = argument(default=None, minimum=1, maximum=16384)
    frame: int = argument(minimum=0, maximum=1_000_000)
    pixel_format: Chroma = "420"
    bitdepth: Depth = 8
    ctu_size: int = argument(default=64, minimum=8, maximum=128)
    encoder: Literal["x265", "svt-av1"] = "x265"
    strength: float = argument(default=6.0, minimum=0, maximum=64)
    saliency_model: InputFile | None = argument("ONNX; needs the tinyai pack", default=None)
    engine: Engine = "auto"


@attrs.frozen(kw_only=True)
class Bench:
    frames: int | None = argument(default=None, minimum=2, maximum=48)
    resolution: Literal["576x324", "640x480", "1280x720", "1920x1080", "3840x2160"] | None = None
    bpc: Depth | None = None
    data_dir: InputFolder | None = argument("Holds ref_WxH.yuv and dis_WxH.yuv", default=None)
    validate: bool = False
    gpu_only: bool = False
    device_list: bool = False
    engine: Engine = "auto"


@attrs.frozen(kw_only=True)
class Vpl:
    ref: InputSource
    dis: InputSource
    model: str = "vmaf_v0.6.1"
    frames: int = argument("0 for all", default=0, minimum=0)
    device: int = argument(default=0, minimum=0)
    render_node: str = "/dev/dri/renderD128"
    fallback: bool = argument("Decode in software if there is no hardware", default=False)
    engine: Engine = "auto"


@attrs.frozen(kw_only=True, slots=False)
class Tuning:
    # Text, since it may be a file:// URL; the tools pass it to the guard.
    src: str = argument("Any video; raw YUV needs width, height and framerate")
    width: int | None = None
    height: int | None = None
    pix_fmt: str | None = argument(
        "Of raw src, and of the encode", default=None, shown_default="yuv420p"
    )
    framerate: float | None = None
    model: str = DEFAULT_MODEL
    metric: str | None = argument("Tune to this column, such as psnr_y, not VMAF", default=None)
    backend: Literal["auto", "cpu", "gpu"] = argument("What scores the probes", default="auto")
    target: float | None = argument("On the metric's scale", default=None)
    targets: tuple[float, ...] = argument(default=(), max_items=MOST_TARGETS)
    statistic: Statistic = argument("What must reach the target", default="as_played")
    preset: str = argument(
        "ultrafast to veryslow; slower gives smaller files", default=DEFAULT_PRESET
    )
    profile: str | None = None
    maxrate: str | None = argument("Such as 4M or 800k", default=None)
    bufsize: str | None = None
    keyint: int | None = argument(default=None, minimum=1, maximum=100_000)
    encoder_params: dict[str, str] = argument(
        'Such as {"aq-mode": "3"}', default=attrs.Factory(dict)
    )
    fractional_crf: bool = True
    deinterlace: Literal["off", "auto", "frame", "field"] = "auto"
    crop: str | None = argument("W:H:X:Y, or auto for black bars", default=None)
    audio: Literal["auto", "copy", "aac", "opus", "none"] = "auto"
    audio_tracks: tuple[str, ...] = argument(
        'Default all; such as "2", "fra", or "1+2" to join mono', default=(), max_items=64
    )
    audio_bitrate: str | None = None
    overwrite: bool = False

    def __attrs_post_init__(self) -> None:
        if self.audio == "none" and self.audio_tracks:
            raise ValueError("audio_tracks cannot go with audio: none")
        if self.audio_bitrate and self.audio not in ("aac", "opus"):
            raise ValueError("audio_bitrate needs audio: aac or opus")


@attrs.frozen(kw_only=True, slots=False)
class _OneSize(Tuning):
    size: str | None = argument("Of the encode: 1280x720 or 720p", default=None)
    max_size_percent: float | None = argument(
        "Give up above this share of the source's bytes", default=None, minimum=0.001
    )


@attrs.frozen(kw_only=True, slots=False)
class Compare(_OneSize):
    target_vmaf: float | None = None
    target_vmafs: str | None = argument("Comma-separated; default 94,96,97,98", default=None)
    encoders: str | None = argument(
        "Such as libx264,libvpx-vp9,hevc_nvenc; default libx265,libsvtav1", default=None
    )
    presets: tuple[str, ...] = argument(
        'To compare; "libsvtav1:4" is for that encoder alone', default=(), max_items=32
    )
    no_parallel: bool = False
    sample_seconds: float | None = argument(
        "Probe only this much; 0 for all. Default: 24 if over 60 s", default=None, minimum=0
    )
    output: str | None = argument("Write the encode: .mp4, .mkv, .mov or .webm", default=None)
    output_dir: OutputFolder | None = argument("The same, for several", default=None)
    plot: bool = False
    report: OutputFile | None = argument("Write the study: .html or .csv", default=None)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.presets and self.preset != DEFAULT_PRESET:
            raise ValueError("give one of preset and presets")


@attrs.frozen(kw_only=True, slots=False)
class Ladder(Tuning):
    resolutions: str | None = argument(
        "Such as 1920x1080,1280x720; default: the source's and up to three below", default=None
    )
    target_vmafs: str | None = argument("Comma-separated; default 95,88,78,65", default=None)
    encoder: str = "libx264"
    quality_tiers: int = argument("The most rungs", default=5)
    format: Literal["hls", "dash", "json"] = "json"
    spacing: Literal["log_bitrate", "vmaf", "uniform"] = "log_bitrate"
    plot: bool = False
    output_dir: OutputFolder | None = argument("Write the manifest and renditions", default=None)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.target_vmafs is not None:
            parse_targets(self.target_vmafs)
        if self.resolutions is not None:
            parse_sizes(self.resolutions)
        if self.quality_tiers < 1:
            raise ValueError("quality_tiers must be 1 or more")


@attrs.frozen(kw_only=True, slots=False)
class TunePerShot(_OneSize):
    target_vmaf: float | None = argument(default=None, shown_default=92.0)
    encoder: str = "libx264"
    scene_threshold: float | None = argument("vmaf_per_shot's diff_threshold, 0-255", default=None)
    # Text, since it needs a write root only with `render`.
    output: str | None = argument("The joined file; written only with render", default=None)
    render: bool = False
    format: Literal["json", "shell", "csv"] = "json"
