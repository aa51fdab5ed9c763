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
    models: tuple[str, ...] = argument("ONNX files", min_items=1)

    def __attrs_post_init__(self) -> None:
        if len(self.models) > 100:
            raise ValueError("models may list 100 files at most")


@attrs.frozen(kw_only=True)
class RatedPair:
    reference: InputSource
    distorted: InputSource
    mos: float
    key: str | None = argument("Default: the distorted file's name", default=None)
    codec: str | None = None
    preset: str | None = None
    crf: float | None = None


@attrs.frozen(kw_only=True)
class ExtractFeatures:
    pairs: tuple[RatedPair, ...] = ()
    pairs_file: InputFile | None = argument("Or a CSV with those columns", default=None)
    output: OutputFile | None = argument(".csv or .parquet", default=None)
    overwrite: bool = False
    feature: tuple[str, ...] = argument('More metrics, such as "psnr"', default=())
    scale_to: str | None = argument("The display's WxH", default=None)

    def __attrs_post_init__(self) -> None:
        if bool(self.pairs) == bool(self.pairs_file):
            raise ValueError("give either pairs or pairs_file")
        if self.output and self.output.suffix.lower() not in (".csv", ".parquet"):
            raise ValueError("output must end in .csv or .parquet")
