"""`vmaf-host tune` and `vmaf-host ladder`."""

import argparse
from typing import Any

from vmaf_host import Command, Terminal

_SHARED = (
    "src",
    "model",
    "metric",
    "preset",
    "maxrate",
    "bufsize",
    "keyint",
    "statistic",
    "overwrite",
)
_RAW = ("width", "height", "pix_fmt", "framerate")


def commands() -> list[Command]:
    return [
        Command(
            name="tune",
            help="find the smallest encode that reaches a score",
            configure=_configure_tune,
            run=_tune,
        ),
        Command(
            name="ladder", help="build a bitrate ladder", configure=_configure_ladder, run=_ladder
        ),
    ]


def _configure_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="the source video")
    parser.add_argument(
        "--encoder",
        default="libx264",
        help="libx264 (the default), libx265, libsvtav1 or libvpx-vp9",
    )
    parser.add_argument("--preset", help="default: medium")
    parser.add_argument("--model", help="default: vmaf_v0.6.1")
    parser.add_argument("--metric", help="tune to this column, such as psnr_y, instead of VMAF")
    parser.add_argument(
        "--statistic", help="mean (the default), harmonic_mean, or a percentile such as p5"
    )
    parser.add_argument("--maxrate", help="such as 4M")
    parser.add_argument("--bufsize", help="default: twice maxrate")
    parser.add_argument("--keyint", type=int, metavar="FRAMES")
    parser.add_argument(
        "--param", action="append", default=[], metavar="KEY=VALUE", help="for the encoder"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")
    parser.add_argument("--pix-fmt", help="of the encode, and of a raw source")
    raw = parser.add_argument_group("for raw YUV")
    raw.add_argument("--width", type=int)
    raw.add_argument("--height", type=int)
    raw.add_argument("--framerate", type=float)


def _configure_tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", type=float, help="default for VMAF: 93")
    parser.add_argument("-o", "--output", metavar="OUT", help="write the encode here")
    _configure_shared(parser)


def _configure_ladder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--resolutions", metavar="WxH,...", help="default: the source's, and up to three below"
    )
    parser.add_argument("--targets", metavar="N,...", help="default for VMAF: 95,88,78,65")
    parser.add_argument("--rungs", type=int, help="at most; default: 5")
    parser.add_argument(
        "--format", choices=("hls", "dash", "json"), default="hls", help="default: hls"
    )
    parser.add_argument(
        "-o", "--output-dir", metavar="DIR", help="write the manifest and renditions here"
    )
    _configure_shared(parser)


def _call(
    tool: str, options: argparse.Namespace, terminal: Terminal, **own: object
) -> dict[str, Any]:
    arguments = {name: getattr(options, name) for name in (*_SHARED, *_RAW)}
    (arguments["src"],) = terminal.files(options.src)
    arguments["encoder_params"] = dict(pair.partition("=")[::2] for pair in options.param)
    reply = dict(terminal.call(tool, arguments | own).data)
    if options.json:
        terminal.print_json(reply)
    else:
        for note in reply["notes"]:
            terminal.print(f"note: {note}")
    return reply


def _label(reply: dict[str, Any]) -> str:
    return "VMAF" if reply["metric"] == "vmaf" else str(reply["metric"])


def _number(score: float) -> str:
    return f"{score:.{2 if abs(score) > 2 else 4}f}"


def _tune(options: argparse.Namespace, terminal: Terminal) -> int:
    reply = _call(
        "run_compare",
        options,
        terminal,
        encoders=options.encoder,
        target=93
        if options.target is None and options.metric in (None, "vmaf")
        else options.target,
        output=options.output,
    )
    for row in () if options.json else reply["rows"]:
        if not row["ok"]:
            terminal.print(f"{row['codec']}: {row['error']}")
            continue
        kind = "predicted from samples" if row["predicted"] else "measured"
        terminal.print(
            f"{row['codec']} CRF {row['best_crf']:g}: {_label(reply)} {_number(row['score'])} "
            f"({reply['statistic']}, {kind}) at {row['bitrate_kbps']:.0f} kb/s"
        )
        terminal.print(f"  wrote {row['output']}" if "output" in row else f"  {row['command']}")
    return 0


def _ladder(options: argparse.Namespace, terminal: Terminal) -> int:
    own = {"encoder": options.encoder, "format": options.format, "quality_tiers": options.rungs}
    own |= {"resolutions": options.resolutions}
    reply = _call(
        "run_ladder",
        options,
        terminal,
        targets=options.targets and options.targets.split(","),
        output_dir=options.output_dir,
        **own,
    )
    if options.json:
        return 0
    terminal.print(f"{'size':<11}{'kb/s':>8}{'peak':>8}{' ' + _label(reply):>8}{'CRF':>8}  codecs")
    for rung in reply.get("renditions") or reply["manifest"]["renditions"]:
        size = f"{rung['width']}x{rung['height']}"
        figures = f"{rung['bitrate_kbps']:8.0f}{rung['bandwidth_bps'] / 1000:8.0f}"
        figures += f"{_number(rung['score']):>{max(8, 1 + len(_label(reply)))}}{rung['crf']:8g}"
        terminal.print(f"{size:<11}{figures}  {rung['codecs']}")
    for target in reply["unreachable_targets"]:
        terminal.print(f"no rung reaches {target:g}")
    if "output" in reply:
        terminal.print(f"wrote {reply['output']}")
    return 0
