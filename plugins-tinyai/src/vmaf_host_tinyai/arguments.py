"""The tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Literal

import attrs

from vmaf_host import InputFile, InputSource, OutputFile, argument


@attrs.frozen(kw_only=True, slots=False)
class Evaluation:
    features: InputFile = argument("Parquet or CSV table")
    split: Literal["train", "val", "test", "all"] = argument(
        "Use all, unless the models were trained on this table", default="test"
    )
    input_name: str | None = argument(default=None, shown_default="features")
    target_column: str = "mos"
    key_column: str | None = argument("Names the clips, for the split", default=None)
    source_column: str | None = argument("Default: source or reference", default=None)
    tiny_codec: str | None = argument("Instead of a codec column", default=None)
    tiny_preset: str | None = None
    tiny_crf: float | None = argument(default=None, minimum=0, maximum=63)
    plot: bool = False


@attrs.frozen(kw_only=True, slots=False)
class EvalModel(Evaluation):
    model: InputFile = argument("ONNX file")


@attrs.frozen(kw_only=True, slots=False)
class CompareModels(Evaluation):
    # Plain text, guarded one by one, so that a bad path fails only its own row.
    models: tuple[str, ...] = argument("ONNX files, or VMAF models (JSON or a name)", default=())
    columns: tuple[str, ...] = argument("The table's own, such as psnr_y", default=())
    rank_by: Literal["plcc", "plcc_mapped", "srocc"] = "plcc"
    group_by: str | None = argument("A column, such as codec", default=None)
    ci_column: str | None = argument("For outlier_ratio", default=None, shown_default="ci")
    predictions: bool = argument("List each clip's", default=False)

    def __attrs_post_init__(self) -> None:
        if not 1 <= len(self.models) + len(self.columns) <= 100:
            raise ValueError("models and columns must list 1 to 100 between them")


@attrs.frozen(kw_only=True)
class FitModel:
    features: InputFile = argument("Parquet or CSV table")
    output: OutputFile = argument(".onnx; its .json sidecar goes beside it")
    kind: Literal["ridge", "svr", "forest", "calibration"] = argument(
        "calibration maps one column to the viewers' scale", default="ridge"
    )
    columns: tuple[str, ...] = argument(
        "Inputs. Default: VMAF's six features, or vmaf for calibration", default=(), max_items=32
    )
    target_column: str = "mos"
    source_column: str | None = argument("Default: source or reference", default=None)
    seed: int = argument(default=0, minimum=0, maximum=2**32 - 1)
    plot: bool = False
    overwrite: bool = False

    def __attrs_post_init__(self) -> None:
        if self.output.suffix != ".onnx" or self.output.name.endswith(".int8.onnx"):
            raise ValueError("output must end in .onnx, and not in .int8.onnx")
        if self.kind == "calibration" and len(self.columns) > 1:
            raise ValueError("a calibration takes one column")


@attrs.frozen(kw_only=True)
class RatedPair:
    reference: InputSource | None = None
    distorted: InputSource
    mos: float
    key: str | None = argument("Default: the distorted file's name", default=None)
    source: str | None = None
    codec: str | None = None
    preset: str | None = None
    crf: float | None = None


@attrs.frozen(kw_only=True)
class ExtractFeatures:
    pairs: tuple[RatedPair, ...] = ()
    pairs_file: InputFile | None = argument(
        "Or a CSV with those columns; others are kept", default=None
    )
    output: OutputFile | None = argument(".csv or .parquet", default=None)
    overwrite: bool = False
    feature: tuple[str, ...] = argument('More metrics, such as "psnr"', default=())
    scale_to: str | None = argument("The display's WxH", default=None)
    model: str | None = argument("As in vmaf_score_encoded, like the next four", default=None)
    neg: bool | None = None
    tiny_model: InputFile | None = None
    tiny_resize: Literal["bilinear", "nearest", "bicubic"] | None = None
    no_reference: bool | None = None
    width: int | None = argument("Of .yuv files; or columns of the list", default=None, minimum=1)
    height: int | None = argument(default=None, minimum=1)
    pixfmt: Literal["420", "422", "444"] | None = None
    bitdepth: Literal[8, 10, 12, 16] | None = None
    fps: float | None = argument(default=None, minimum=0.01, maximum=1000)

    def __attrs_post_init__(self) -> None:
        if not (self.no_reference or all(each.reference for each in self.pairs)):
            raise ValueError("each of pairs needs a reference, unless no_reference is true")
        if self.no_reference and not (self.feature or self.tiny_model):
            raise ValueError("no_reference needs tiny_model, or a feature such as cambi")
        if bool(self.pairs) == bool(self.pairs_file):
            raise ValueError("give either pairs or pairs_file")
        if self.output and self.output.suffix.lower() not in (".csv", ".parquet"):
            raise ValueError("output must end in .csv or .parquet")
