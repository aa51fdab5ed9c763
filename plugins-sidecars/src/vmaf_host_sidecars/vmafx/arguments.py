"""The helper tools' arguments. This loads at every start, so it imports nothing heavy."""

from typing import Literal

import attrs

from vmaf_host import InputFile, InputFolder, InputSource, argument

Chroma = Literal["420", "422", "444"]
Depth = Literal[8, 10, 12, 16]
Engine = Literal["auto", "builtin", "cli"]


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
