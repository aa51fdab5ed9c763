"""The flags that say how to score, which `score` and `view` share."""

import argparse
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from vmaf_host import Terminal, ToolError

_PASSED_ON = (
    "backend", "model", "metric", "feature", "neg", "tiny_model", "align", "offset",
    "start", "end", "crop", "scale_to", "tolerance", "cache",
)  # fmt: skip


def add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--metric", help="the column that decides, such as psnr_y (default: vmaf)")
    parser.add_argument("--model", help="a name, a JSON file or auto (default: vmaf_v0.6.1)")
    parser.add_argument("--backend", help="gpu scores on the graphics card (default: the CPU)")
    parser.add_argument("--feature", action="append", help="also measure this, such as psnr")
    parser.add_argument("--tiny-model", metavar="FILE", help="also score with this ONNX model")
    parser.add_argument("--neg", action="store_true", default=None, help="also score the NEG model")
    parser.add_argument(
        "--tolerance", type=finite, metavar="POINTS", help="estimate by sampling, to +/- this"
    )
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="score afresh")
    parser.add_argument("--align", choices=("auto", "index", "time"), help="how frames are paired")
    parser.add_argument(
        "--offset", type=int, metavar="N", help="the reference frame that the encode starts at"
    )
    parser.add_argument("--start", type=finite, metavar="SECONDS", help="of the reference")
    parser.add_argument("--end", type=finite, metavar="SECONDS")
    parser.add_argument("--crop", metavar="W:H:X:Y", help="of the encode; or auto")
    parser.add_argument(
        "--scale-to", metavar="WxH", help="or reference (the default), or distorted"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any other argument of vmaf_score_encoded",
    )
    raw = parser.add_argument_group("geometry of .yuv and .raw files")
    raw.add_argument("--width", type=int)
    raw.add_argument("--height", type=int)
    raw.add_argument("--pixfmt", choices=("420", "422", "444"), help="default: 420")
    raw.add_argument("--bitdepth", type=int, choices=(8, 10, 12, 16), help="default: 8")
    raw.add_argument("--fps", type=finite, help="also of numbered pictures, such as f%%04d.png")


def finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def scoring_arguments(
    options: argparse.Namespace, reference: str, distorted: str | None, terminal: Terminal
) -> dict[str, Any]:
    """For vmaf_score_encoded. With no `distorted`, the first file is scored alone."""
    arguments = _of_flags(options, reference, distorted, terminal)
    for pair in options.set:
        for key, value in terminal.arguments("vmaf_score_encoded", [pair]).items():
            is_list = isinstance(value, list)
            is_flagged = key != "cache" and arguments.get(key) is not None
            if is_flagged and not is_list and arguments[key] != value:
                raise ToolError("invalid_arguments", f"{key} is given twice", "Give it once.")
            arguments[key] = [*(arguments.get(key) or ()), *value] if is_list else value
    return arguments


def _of_flags(
    options: argparse.Namespace, reference: str, distorted: str | None, terminal: Terminal
) -> dict[str, Any]:
    arguments = {name: getattr(options, name) for name in _PASSED_ON}
    geometry = {
        name: getattr(options, name) for name in ("width", "height", "pixfmt", "bitdepth", "fps")
    }
    paths = {"reference": reference, "distorted": distorted or ""}
    if distorted is None:
        paths, arguments["no_reference"] = {"distorted": reference}, True
        if not (options.tiny_model or options.metric or options.feature or options.set):
            cure = "Give two files. To score one alone, give --tiny-model or --metric cambi."
            raise ToolError("invalid_arguments", "The encode is missing", cure)
    if list(paths.values()) == ["-", "-"]:
        message = "Standard input can bring only one of the two videos"
        raise ToolError("invalid_arguments", message, "Give the other as a file or a named pipe.")
    named, paths = paths, dict(zip(paths, terminal.files(*paths.values()), strict=True))
    if options.fps and any("%" in path for path in paths.values()):
        from vmaf_host_media.api import at_rate, is_sequence

        paths = {side: str(at_rate(Path(path), options.fps)) for side, path in paths.items()}
        if any(is_sequence(Path(path)) for path in paths.values()) and not options.width:
            geometry["fps"] = None
    has_geometry = any(value is not None for value in geometry.values())
    raw_sides = [side for side, path in paths.items() if path.lower().endswith((".yuv", ".raw"))]
    if options.width and (piped := [side for side in paths if paths[side] != named[side]]):
        from vmaf_host_media.api import is_encoded

        copies = {side: Path(paths[side]) for side in piped}
        raw_sides += [
            side for side, path in copies.items() if path.is_file() and not is_encoded(path)
        ]
    if raw_sides and not (options.width and options.height):
        from vmaf_host_media.api import geometry_hint

        path = Path(paths[raw_sides[0]])
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs --width and --height",
            geometry_hint(path.resolve()) if path.is_file() else "Check the path too.",
        )
    for side in paths:
        arguments[f"{side}_encoded"] = paths[side]
        if has_geometry and side in (raw_sides or paths):
            arguments[f"{side}_raw"] = geometry
    return arguments
