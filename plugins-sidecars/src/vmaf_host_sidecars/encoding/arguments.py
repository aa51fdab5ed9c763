"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Any, Literal

import attrs

from vmaf_host import Flag, OutputFile, OutputFolder, argument
from vmaf_host_sidecars.encoding.lists import MOST_TARGETS, parse_sizes, parse_targets

Statistic = Literal["mean", "as_played", "harmonic_mean", "p10", "p5", "p1", "p90", "p95", "p99"]
DEFAULT_MODEL = "vmaf_v0.6.1"
DEFAULT_PRESET = "medium"
USUAL_TARGET = 93
TUNE_FILE = "tune_file"
"""This internal tool tunes one file, with every argument."""
_OF_RAW_VIDEO = Flag(help="of a raw YUV source")


@attrs.frozen(kw_only=True)
class ListEncoders:
    pass


@attrs.frozen(kw_only=True, slots=False)
class _SourceAndVideo:
    # Text, since it may be a file:// URL; the tools pass it to the guard.
    src: str = argument("Any video; raw YUV needs width, height and framerate")
    width: int | None = argument(default=None, flag=_OF_RAW_VIDEO)
    height: int | None = argument(default=None, flag=_OF_RAW_VIDEO)
    pix_fmt: str | None = argument(
        "Of raw src, and of the encode", default=None, shown_default="yuv420p"
    )
    framerate: float | None = argument(default=None, flag=_OF_RAW_VIDEO)
    model: str = argument(default=DEFAULT_MODEL, flag=Flag(help="a VMAF model's name or file"))
    metric: str | None = argument("Tune to this column, such as psnr_y, not VMAF", default=None)
    backend: Literal["auto", "cpu", "gpu"] = argument("What scores the probes", default="auto")
    target: float | None = argument("On the metric's scale", default=None)
    targets: tuple[float, ...] = argument(
        default=(), max_items=MOST_TARGETS, flag=Flag(metavar="N,...", separator=",")
    )
    statistic: Statistic = argument("What must reach the target", default="as_played")
    preset: str = argument(
        "ultrafast to veryslow; slower gives smaller files", default=DEFAULT_PRESET
    )
    profile: str | None = argument(default=None, flag=Flag(help="such as high or main10"))
    maxrate: str | None = argument("Such as 4M or 800k", default=None)
    bufsize: str | None = argument(default=None, flag=Flag(help="default: twice maxrate"))
    keyint: int | None = argument(
        default=None,
        minimum=1,
        maximum=100_000,
        flag=Flag(metavar="FRAMES", help="the most from one keyframe to the next"),
    )
    encoder_params: dict[str, str] = argument(
        'Such as {"aq-mode": "3"}',
        default=attrs.Factory(dict),
        flag=Flag(names=("--param",), help="an encoder's own setting, such as aq-mode=3"),
    )
    fractional_crf: bool = argument(
        default=True,
        flag=Flag(names=("--whole-crf",), help="search whole numbers only, for an older encoder"),
    )
    deinterlace: Literal["off", "auto", "frame", "field"] = argument(
        default="auto", flag=Flag(help="field doubles the rate")
    )
    crop: str | None = argument("W:H:X:Y, or auto for black bars", default=None)


@attrs.frozen(kw_only=True, slots=False)
class AudioOptions:
    """The arguments that say which of the source's sound a file keeps, and in which codec."""

    audio: Literal["auto", "copy", "aac", "opus", "none"] = argument(
        default="auto", flag=Flag(help="auto copies it into a file")
    )
    audio_tracks: tuple[str, ...] = argument(
        'Default all; such as "2", "fra", or "1+2" to join mono',
        default=(),
        max_items=64,
        flag=Flag(metavar="TRACK,...", separator=","),
    )
    audio_bitrate: str | None = argument(
        default=None, flag=Flag(metavar="RATE", help="of each track, such as 128k")
    )

    def __attrs_post_init__(self) -> None:
        if self.audio == "none" and self.audio_tracks:
            raise ValueError("audio_tracks cannot go with audio: none")
        if self.audio_bitrate and self.audio not in ("aac", "opus"):
            raise ValueError("audio_bitrate needs audio: aac or opus")


@attrs.frozen(kw_only=True, slots=False)
class Tuning(AudioOptions, _SourceAndVideo):
    """The arguments that the three tuning tools share."""

    overwrite: bool = argument(default=False, flag=Flag(help="replace existing files"))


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
        'To compare; "libsvtav1:4" is for that encoder alone',
        default=(),
        max_items=32,
        flag=Flag(names=("--presets", "--preset"), metavar="NAME,...", separator=","),
    )
    no_parallel: bool = False
    sample_seconds: float | None = argument(
        "Probe only this much; 0 for all. Default: 24 if over 60 s", default=None, minimum=0
    )
    output: str | None = argument("Write the encode: .mp4, .mkv, .mov or .webm", default=None)
    output_dir: OutputFolder | None = argument(
        "The same, for several",
        default=None,
        flag=Flag(names=("-o", "--output-dir"), metavar="DIR", help="keep the encodes here"),
    )
    plot: bool = False
    report: OutputFile | None = argument("Write the study: .html or .csv", default=None)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.presets and self.preset != DEFAULT_PRESET:
            raise ValueError("give one of `preset` and `presets`")


@attrs.frozen(kw_only=True, slots=False)
class Tune(Compare):
    """All the arguments for tuning one file, of which `tune_video` shows the main ones."""

    rules: tuple[str, ...] = argument(
        default=(),
        max_items=100,
        flag=Flag(
            names=("--rule",),
            metavar="RULE",
            help='a floor, as check takes it, such as "worst_second>=80"',
        ),
    )
    dry_run: bool = argument(
        default=False, flag=Flag(help="write nothing, and predict each file's size and time")
    )
    keep_time: bool = argument(default=False, listed=False)
    """The file gets its source's modification time."""


@attrs.frozen(kw_only=True)
class TuneVideo:
    src: str = argument("A video, or a folder of them")
    output: str | None = argument(
        "The file (.mp4, .mkv, .mov, .webm) or folder to write", default=None
    )
    target: float | None = argument("VMAF", default=None, shown_default=USUAL_TARGET)
    rules: tuple[str, ...] = argument(
        'Floors, such as "worst_second>=80" or "cambi.max<=5"', default=(), max_items=100
    )
    encoder: str | None = argument(
        "Such as libsvtav1; default libx264, or libx265 for HDR", default=None
    )
    preset: str = argument(
        "ultrafast to veryslow; slower gives smaller files", default=DEFAULT_PRESET
    )
    dry_run: bool = argument("Only predict sizes and times", default=False)
    overwrite: bool = False
    options: dict[str, Any] = argument(
        'Such as {"size": "720p", "maxrate": "4M", "metric": "psnr_y"}; any of run_compare\'s',
        default=attrs.Factory(dict),
    )


@attrs.frozen(kw_only=True)
class TuneInParts:
    """One step of `tune_video` on a cluster, or with a `task`, one part of that step."""

    tool: str
    arguments: dict[str, Any]
    name: str
    most_parts: int = argument(minimum=1)
    tried: tuple[str, ...] = ()
    outcomes: dict[str, Any] = attrs.Factory(dict)
    """These files of a folder were finished in earlier steps."""
    task: dict[str, Any] = attrs.Factory(dict)
    file: dict[str, Any] = attrs.Factory(dict)
    """These are the arguments for the task's file."""


@attrs.frozen(kw_only=True, slots=False)
class Ladder(Tuning):
    resolutions: str | None = argument(
        "Such as 1920x1080,1280x720; default: the source's and up to three below", default=None
    )
    target_vmafs: str | None = argument("Comma-separated; default 95,88,78,65", default=None)
    encoder: str = argument(default="libx264", flag=Flag(help="`vmaf-host encoders` lists them"))
    quality_tiers: int = argument(
        "The most rungs", default=5, flag=Flag(names=("--rungs",), metavar="N")
    )
    format: Literal["hls", "dash", "json"] = "json"
    spacing: Literal["log_bitrate", "vmaf", "uniform"] = "log_bitrate"
    plot: bool = False
    output_dir: OutputFolder | None = argument(
        "Write the manifest and renditions",
        default=None,
        flag=Flag(names=("-o", "--output-dir"), metavar="DIR"),
    )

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
