"""The tools' arguments. This loads at every start, so it imports nothing heavy.

Groups of arguments are mixed by inheritance, which slotted classes do not allow.
"""

from typing import Any, Literal

import attrs

from vmaf_host import Flag, InputFile, InputSource, OutputFile, ToolError, argument
from vmaf_host_media import RawFormat, RawSide

DEFAULT_MODEL = "version=vmaf_v0.6.1"

Backend = Literal["auto", "cpu", "gpu", "cuda", "sycl", "hip", "metal"]
OutputFormat = Literal["json", "xml", "csv", "sub"]
TinyDevice = Literal[
    "auto", "cpu", "cuda", "openvino", "openvino-npu", "openvino-cpu", "openvino-gpu",
    "coreml", "coreml-ane", "coreml-gpu", "coreml-cpu", "rocm",
]  # fmt: skip


@attrs.frozen(kw_only=True, slots=False)
class NoArguments:
    pass


@attrs.frozen(kw_only=True, slots=False)
class ModelOptions:
    """The arguments that choose the deciding score and its backend."""

    model: str | None = argument(
        "version=NAME, path=FILE.json, or auto (the v1 model for the size and rate)",
        default=None,
        shown_default=DEFAULT_MODEL,
        flag=Flag(help="a name, a JSON file or auto; default: vmaf_v0.6.1"),
    )
    backend: Backend = argument(default="auto", flag=Flag(help="gpu scores on the graphics card"))
    metric: str | None = argument(
        "The column that decides, such as psnr_y; then VMAF runs only if model is given",
        default=None,
    )


@attrs.frozen(kw_only=True, slots=False)
class FeatureOptions(ModelOptions):
    """The model's arguments, and the features that are measured besides."""

    feature: tuple[str, ...] = argument(
        'More metrics: "psnr", "float_ssim", "xpsnr", "cambi=OPTION=VALUE"', default=()
    )


@attrs.frozen(kw_only=True, slots=False)
class MetricOptions(FeatureOptions):
    """All the arguments that choose the metrics and their engine."""

    neg: bool | None = argument("Also score the NEG model, to expose sharpening", default=None)
    subsample: int = argument("Score every Nth frame", default=1, minimum=1)
    aom_ctc: Literal["v1.0", "v2.0", "v3.0", "v4.0", "v5.0", "v6.0", "v7.0"] | None = None
    nflx_ctc: Literal["v1.0"] | None = None
    disable_clip: bool | None = None
    enable_transform: bool | None = None
    view_distance: float | None = argument("In picture heights", default=None, minimum=0.75)
    display_height: int | None = argument(default=None, minimum=1)
    no_prediction: bool | None = argument("Features only", default=None)
    engine: str = argument("auto, native, builtin (libvmaf), cli, or a pack's", default="auto")
    threads: int | None = argument(default=None, minimum=0)
    cpumask: int | None = argument(default=None, minimum=0)
    gpumask: int | None = argument(default=None, minimum=0)
    sycl_device: int | None = argument(default=None, minimum=0)
    hip_device: int | None = argument(default=None, minimum=0)
    metal_device: int | None = argument(default=None, minimum=0)

    def shapes_vmaf(self) -> bool:
        switches = self.neg, self.aom_ctc, self.nflx_ctc, self.disable_clip, self.enable_transform
        return any((self.model, self.view_distance, self.display_height, *switches))

    def backend_and_device(self) -> tuple[str, int | None]:
        given = {"sycl": self.sycl_device, "hip": self.hip_device, "metal": self.metal_device}
        backend: str = self.backend
        for name, device in given.items():
            if device is None:
                continue
            if backend not in ("auto", name):
                message = f"{name}_device does not go with the {backend} backend"
                raise ToolError("invalid_arguments", message, "Leave one of them out.")
            backend = name
        return "cpu" if backend == "auto" else backend, given.get(backend)


@attrs.frozen(kw_only=True, slots=False)
class TinyOptions:
    tiny_model: InputFile | None = argument("ONNX model; needs the tinyai pack", default=None)
    tiny_device: TinyDevice | None = None
    dnn_ep: TinyDevice | None = None
    tiny_threads: int | None = argument(default=None, minimum=0)
    tiny_fp16: bool | None = None
    tiny_model_verify: bool | None = None
    tiny_codec: str | None = None
    tiny_preset: str | None = None
    tiny_crf: float | None = argument(default=None, minimum=0, maximum=63)
    tiny_resize: Literal["bilinear", "nearest", "bicubic", "disabled"] | None = None
    no_reference: bool | None = None

    def given(self) -> list[str]:
        """Return the names of the arguments that were given and that only an ONNX model reads."""
        values = {name: getattr(self, name) for name in attrs.fields_dict(TinyOptions)}
        del values["no_reference"]
        return [name for name, value in values.items() if value is not None and value is not False]


@attrs.frozen(kw_only=True, slots=False)
class FrameRange:
    frame_cnt: int | None = argument(default=None, minimum=1)
    frame_skip_ref: int | None = argument(default=None, minimum=0)
    frame_skip_dist: int | None = argument(default=None, minimum=0)


@attrs.frozen(kw_only=True, slots=False)
class EstimateOptions:
    tolerance: float | None = argument(
        "Estimate by sampling, to +/- this much (95%); 0.5 suits VMAF on long videos",
        default=None,
        minimum=0.00001,
    )
    seed: int = argument("Of that sample", default=0, minimum=0)


@attrs.frozen(kw_only=True, slots=False)
class ReplyOptions:
    cache: bool = argument(default=True, flag=Flag(help="score afresh"))
    detail: Literal["auto", "summary", "frames"] = argument(
        "Per-frame scores: if they fit, never, or always", default="auto"
    )
    precision: str = argument("legacy (6 decimals), max, or 1-17 digits", default="legacy")
    output_fmt: OutputFormat | None = argument(default=None, shown_default="json")
    format: OutputFormat | None = argument(default=None, listed=False)
    csv: bool | None = None
    sub: bool | None = None

    def formats(self) -> set[str]:
        named = (self.output_fmt, self.format, self.csv and "csv", self.sub and "sub")
        return {name for name in named if name}


@attrs.frozen(kw_only=True, slots=False)
class ScoreOptions(ReplyOptions, TinyOptions, FrameRange, EstimateOptions, MetricOptions):
    # Reserved by VMAFx, which accepts only these values.
    target_width: Literal[0] = argument(default=0, listed=False)
    target_height: Literal[0] = argument(default=0, listed=False)
    target_scaling: Literal["none"] = argument(default="none", listed=False)

    def __attrs_post_init__(self) -> None:
        if faults := self.contradictions():
            raise ValueError("; ".join(faults))

    def contradictions(self) -> list[str]:
        precisions = ("legacy", "max", "full", *map(str, range(1, 18)))
        devices = {self.tiny_device, self.dnn_ep} - {None}
        rules = {
            "output_fmt, format, csv and sub ask for different formats": len(self.formats()) > 1,
            "`precision` must be legacy, max, full or 1 to 17": self.precision not in precisions,
            "give one of aom_ctc and nflx_ctc": self.aom_ctc and self.nflx_ctc,
            "tiny_device and dnn_ep differ": len(devices) > 1,
            "`tolerance` cannot go with `subsample` or no_prediction": self.tolerance
            and (self.subsample > 1 or (self.no_prediction and not self.metric)),
            "no_reference needs tiny_model, or a metric such as cambi": self.no_reference
            and not (self.tiny_model or self.metric or self.feature),
        }
        return [fault for fault, broken in rules.items() if broken]


@attrs.frozen(kw_only=True, slots=False)
class RawGeometry:
    width: int | None = argument(default=None, minimum=1, flag=Flag())
    height: int | None = argument(default=None, minimum=1, flag=Flag())
    pixfmt: RawFormat | None = argument(
        default=None, flag=Flag(metavar="FORMAT", help="such as 422, nv12 or v210; default: 420")
    )
    bitdepth: int | None = argument(
        default=None, minimum=8, maximum=16, flag=Flag(help="default: 8, or the format's own")
    )
    fps: float | None = argument(
        default=None,
        minimum=0.01,
        maximum=1000,
        flag=Flag(help="also of numbered pictures, such as f%04d.png"),
    )


@attrs.frozen(kw_only=True, slots=False)
class _RawFiles:
    ref: InputFile | None = argument("Reference, .yuv or .y4m", default=None)
    dis: InputFile = argument("Distorted, .yuv or .y4m")


@attrs.frozen(kw_only=True, slots=False)
class ScoreRaw(ScoreOptions, RawGeometry, _RawFiles):
    def contradictions(self) -> list[str]:
        missing = ["ref: is required"] if not (self.ref or self.no_reference) else []
        return missing + super().contradictions()


@attrs.frozen(kw_only=True, slots=False)
class _EncodedFiles:
    reference_encoded: InputSource | None = argument(
        "The source: a file, a manifest, or pictures as f%04d.png@24", default=None
    )
    distorted_encoded: InputSource | None = argument("The encode", default=None)
    reference_segments: tuple[InputFile, ...] = argument(
        "Instead of one file: HLS or DASH segments in order, init first", default=()
    )
    distorted_segments: tuple[InputFile, ...] = ()
    reference_raw: RawSide | None = argument("If that file is raw YUV", default=None)
    distorted_raw: RawSide | None = None


@attrs.frozen(kw_only=True, slots=False)
class RuleOptions:
    rules: tuple[str, ...] = argument(
        'Such as "worst_second>=70"; the reply gains passed and failures',
        default=(),
        max_items=100,
        flag=Flag(
            names=("--rule",),
            metavar="RULE",
            help="exit with 1 unless it holds, as 'worst_second>=70' or 'cambi.max<=5'",
        ),
    )


Range = Literal["limited", "full"]
Matrix = Literal["bt601", "bt709", "bt2020", "smpte240m", "fcc", "ycgco"]
Primaries = Literal["bt709", "bt2020", "p3", "dci-p3", "bt470bg", "smpte170m", "bt470m"]
Transfer = Literal["bt709", "srgb", "gamma22", "gamma28", "linear", "pq", "hlg"]
Fields = Literal["progressive", "tff", "bff", "mixed"]


@attrs.frozen(kw_only=True, slots=False)
class TagOptions:
    """The arguments that say how to read the videos, in place of what they state."""

    reference_range: Range | None = argument(
        "These overrule a file's tags",
        default=None,
        flag=Flag(
            help="overrule a tag; so do --distorted-range, and the same with matrix, primaries, "
            "transfer or fields"
        ),
    )
    distorted_range: Range | None = None
    reference_matrix: Matrix | None = None
    distorted_matrix: Matrix | None = None
    reference_primaries: Primaries | None = None
    distorted_primaries: Primaries | None = None
    reference_transfer: Transfer | None = None
    distorted_transfer: Transfer | None = None
    reference_fields: Fields | None = None
    distorted_fields: Fields | None = None


@attrs.frozen(kw_only=True, slots=False)
class ConformOptions(TagOptions):
    """The arguments that say how the two videos are brought to one format."""

    crop: str | None = argument("Of the encode: W:H:X:Y, or auto for black bars", default=None)
    reference_crop: str | None = None
    scale_to: str | None = argument("reference (default), distorted or WxH", default=None)
    rotate: Literal[0, 90, 180, 270] | None = argument(
        "Turn the encode clockwise, instead of by its tag", default=None
    )
    deinterlace: Literal["auto", "off", "frame", "field"] = "auto"
    film_grain: bool = argument(
        "false decodes the encode without AV1 grain",
        default=True,
        flag=Flag(help="decode the encode without AV1 grain"),
    )
    allow_hdr_mismatch: bool | None = None
    allow_errors: bool | None = argument("Score a corrupt file, with a warning", default=None)


@attrs.frozen(kw_only=True, slots=False)
class PairingOptions:
    align: Literal["auto", "index", "time"] | None = argument(
        "Pair frames by content, position or timestamp", default=None, shown_default="auto"
    )
    offset: int | None = argument(
        "Fixed: reference frame that the encode starts at (may be negative)", default=None
    )
    max_offset: float = argument("Seconds searched", default=10, minimum=0, maximum=120)
    start: float | None = argument("Seconds into the reference", default=None, minimum=0)
    end: float | None = argument(
        default=None, minimum=0, flag=Flag(help="seconds into the reference")
    )


@attrs.frozen(kw_only=True, slots=False)
class ScoreEncoded(ScoreOptions, PairingOptions, ConformOptions, RuleOptions, _EncodedFiles):
    def contradictions(self) -> list[str]:
        faults = super().contradictions()
        for side in ("reference", "distorted"):
            file, segments = getattr(self, f"{side}_encoded"), getattr(self, f"{side}_segments")
            if not (file or segments or (side == "reference" and self.no_reference)):
                faults.append(f"{side}_encoded: is required (or {side}_segments)")
            if segments and (file or getattr(self, f"{side}_raw")):
                faults.append(f"{side}_segments cannot go with {side}_encoded or {side}_raw")
        if self.end is not None and self.end <= (self.start or 0):
            faults.append("`end` must come after `start`")
        if self.rules and (self.tolerance or self.subsample > 1):
            faults.append("`rules` cannot go with `tolerance` or `subsample`, which skip frames")
        return faults


@attrs.frozen(kw_only=True, slots=False)
class ScorerOptions(TinyOptions, ConformOptions, MetricOptions):
    max_offset: float = argument(default=10, minimum=0, maximum=120)


@attrs.frozen(kw_only=True, slots=False)
class ScoreInParts:
    tool: Literal["vmaf_score", "vmaf_score_encoded"]
    arguments: dict[str, Any]
    name: str
    most_parts: int = argument(minimum=1)
    passes_shared: int = 0
    chunks: tuple[dict[str, Any], ...] = ()


@attrs.frozen(kw_only=True, slots=False)
class _ComparedFiles:
    reference: InputSource
    # Plain text, guarded one by one, so that a bad path fails only its own row.
    encodes: tuple[str, ...] = argument("Paths", default=(), max_items=200)
    groups: dict[str, tuple[str, ...]] = argument(
        'Paths by name, for BD-rate against the first: {"x264": [...], "av1": [...]}',
        default=attrs.Factory(dict),
    )
    plot: bool = argument("Attach a rate-quality plot", default=False)
    explain: bool = True
    report: OutputFile | None = argument("Write the comparison: .html or .csv", default=None)
    overwrite: bool = False
    reference_raw: RawSide | None = None
    start: float | None = argument(default=None, minimum=0)
    end: float | None = argument(default=None, minimum=0)
    crop: str | None = None
    reference_crop: str | None = None
    scale_to: str | None = None
    cache: bool = True


@attrs.frozen(kw_only=True, slots=False)
class CompareEncodes(TagOptions, EstimateOptions, FeatureOptions, _ComparedFiles):
    def __attrs_post_init__(self) -> None:
        if not (self.encodes or any(self.groups.values())):
            raise ValueError("give encodes, or groups of them")


@attrs.frozen(kw_only=True, slots=False)
class ComputeVmaf:
    reference_path: InputFile
    distorted_path: InputFile
    width: int
    height: int
    bitdepth: int | None = argument("Default 8", default=None, minimum=8, maximum=16)
    model_version: str | None = argument("Default vmaf_v0.6.1", default=None)


@attrs.frozen(kw_only=True, slots=False)
class GetReport:
    report_id: str
    view: Literal["summary", "frames", "worst", "plot"] = "summary"
    start: float | None = argument("Seconds into the reference", default=None, minimum=0)
    end: float | None = argument(default=None, minimum=0)
    page: int = argument("Of frames", default=1, minimum=1)
    page_size: int | None = argument(default=None, minimum=1, maximum=100_000)
    metric: str | None = argument("Summarise, rank and plot by this column", default=None)
    metrics: tuple[str, ...] = argument('Columns to page, plot or list; or ["all"]', default=())
    n: int = argument("Worst stretches", default=5, minimum=1, maximum=32)
    export: Literal["csv", "json", "html"] | None = argument("Write a file", default=None)
    output: OutputFile | None = argument("Default: a new file in the outputs folder", default=None)
    overwrite: bool = False


@attrs.frozen(kw_only=True, slots=False)
class ProbeMedia:
    path: str | None = argument("A file or a folder; omit it for the allowed folders", default=None)
    page: int = argument(default=1, minimum=1)
    recursive: bool = False


@attrs.frozen(kw_only=True, slots=False)
class ListReports:
    path: str | None = argument("Only those about this file, or files in this folder", default=None)
    since: str | None = argument("A date or ISO time, today, yesterday, 36h or 7d", default=None)
    until: str | None = argument(default=None, flag=Flag(help="written in the same way"))
    limit: int = argument(default=20, minimum=1, maximum=1000, flag=Flag())
    offset: int = argument(default=0, minimum=0, maximum=10**9, flag=Flag(help="skip this many"))


@attrs.frozen(kw_only=True, slots=False)
class _Scored:
    """A report, or two files to score first."""

    report_id: str | None = argument("Instead of ref and dis", default=None)
    ref: InputSource | None = argument("Encoded, y4m, or raw with its geometry", default=None)
    dis: InputSource | None = None


@attrs.frozen(kw_only=True, slots=False)
class ScoredPair(ModelOptions, RawGeometry, _Scored):
    def __attrs_post_init__(self) -> None:
        of_files = [getattr(self, name) for name in ("ref", "dis", *attrs.fields_dict(RawGeometry))]
        if self.report_id is None and not (self.ref and self.dis):
            raise ValueError("give report_id, or ref and dis")
        is_usual = self.model in (None, DEFAULT_MODEL) and self.backend == "auto"
        if self.report_id and (any(of_files) or not is_usual):
            raise ValueError("report_id already fixes the files and the model; leave those out")


@attrs.frozen(kw_only=True, slots=False)
class DescribeWorstFrames(ScoredPair):
    n: int = argument(default=5, minimum=1, maximum=32)
    distinct: bool = argument("Spread the picks over separate moments", default=False)
    images: bool = argument("Attach the pictures", default=False)


@attrs.frozen(kw_only=True, slots=False)
class ViewFrame(ScoredPair):
    frame: int | None = argument("A frameNum; default: the worst", default=None, minimum=0)


@attrs.frozen(kw_only=True, slots=False)
class DescribeModel:
    name: str = argument("A name from list_models, or a path")


@attrs.frozen(kw_only=True, slots=False)
class ProbeBackend:
    backend: Literal["cpu", "gpu", "cuda", "sycl", "hip", "metal"]
