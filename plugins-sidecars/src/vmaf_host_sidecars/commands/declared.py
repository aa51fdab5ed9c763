"""The commands' flags. This loads at every start, so it imports nothing heavy."""

import argparse
from collections.abc import Callable
from importlib import import_module

from vmaf_host import Command, Terminal


def commands() -> list[Command]:
    return [
        Command(name=name, help=about, configure=configure, run=_runner(name))
        for name, about, configure in (
            ("tune", "find the smallest encode that reaches a score", _configure_tune),
            ("ladder", "build a bitrate ladder", _configure_ladder),
            ("compare", "compare encoders and presets, or finished encodes", _configure_compare),
            ("encoders", "list the encoders, and say which work here", _configure_json),
        )
    ]


def _runner(name: str) -> Callable[[argparse.Namespace, Terminal], int]:
    def run(options: argparse.Namespace, terminal: Terminal) -> int:
        status: int = getattr(import_module(f"{__package__}.run"), name)(options, terminal)
        return status

    return run


def _configure_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")


def _configure_shared(parser: argparse.ArgumentParser, *, is_ladder: bool = False) -> None:
    parser.add_argument("--model", help="default: vmaf_v0.6.1")
    parser.add_argument("--metric", help="go by this column, such as psnr_y, instead of VMAF")
    parser.add_argument("--backend", help="gpu scores on the graphics card (default: the CPU)")
    parser.add_argument(
        "--statistic", help="as_played (the default), mean, harmonic_mean, or a percentile: p5"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing files")
    _configure_json(parser)
    video = parser.add_argument_group("video")
    video.add_argument("--profile", help="such as high or main10")
    video.add_argument("--pix-fmt", help="of the encode, and of a raw source")
    video.add_argument("--maxrate", help="such as 4M")
    video.add_argument("--bufsize", help="default: twice maxrate")
    video.add_argument("--keyint", type=int, metavar="FRAMES")
    video.add_argument(
        "--param", action="append", dest="encoder_params", metavar="KEY=VALUE", help="repeatable"
    )
    video.add_argument(
        "--whole-crf", action="store_true", help="search whole numbers only, for an older encoder"
    )
    video.add_argument(
        "--deinterlace",
        choices=("off", "auto", "frame", "field"),
        help="default: auto; field doubles the rate",
    )
    video.add_argument("--crop", metavar="W:H:X:Y", help="or auto, for black bars")
    if not is_ladder:
        video.add_argument("--size", metavar="WxH", help="or 720p, for the most on the short side")
        video.add_argument(
            "--max-size-percent", type=float, metavar="N", help="give up above N%% of the source"
        )
        video.add_argument(
            "--sample-seconds", type=float, metavar="N", help="probe only this much; 0 for all"
        )
    audio = parser.add_argument_group("audio")
    audio.add_argument(
        "--audio",
        choices=("auto", "copy", "aac", "opus", "none"),
        help="auto copies it into a file",
    )
    audio.add_argument(
        "--audio-tracks",
        metavar="LIST",
        help="default all; such as 2,1 or fra, or 1+2 to join mono",
    )
    audio.add_argument("--audio-bitrate", metavar="RATE", help="of each track, such as 128k")
    raw = parser.add_argument_group("for raw YUV")
    raw.add_argument("--width", type=int)
    raw.add_argument("--height", type=int)
    raw.add_argument("--framerate", type=float)


def _configure_one_encoder(parser: argparse.ArgumentParser, source: str) -> None:
    parser.add_argument("src", metavar="SRC", help=source)
    about = "default: libx264; `vmaf-host encoders` lists them"
    parser.add_argument("--encoder", default="libx264", help=about)
    parser.add_argument("--preset", help="ultrafast to veryslow; default: medium")


def _configure_tune(parser: argparse.ArgumentParser) -> None:
    _configure_one_encoder(parser, "the source video, or a folder of them")
    parser.add_argument("--target", type=float, help="default for VMAF: 93")
    parser.add_argument("-o", "--output", metavar="OUT", help="the file or folder to write")
    _configure_shared(parser)


def _configure_ladder(parser: argparse.ArgumentParser) -> None:
    _configure_one_encoder(parser, "the source video")
    parser.add_argument(
        "--resolutions", metavar="WxH,...", help="default: the source's, and up to three below"
    )
    parser.add_argument("--targets", metavar="N,...", help="default for VMAF: 95,88,78,65")
    parser.add_argument("--rungs", type=int, dest="quality_tiers", help="at most; default: 5")
    parser.add_argument(
        "--format", choices=("hls", "dash", "json"), default="hls", help="default: hls"
    )
    parser.add_argument(
        "-o", "--output-dir", metavar="DIR", help="write the manifest and renditions here"
    )
    parser.add_argument("--plot", metavar="FILE", help="write a PNG of the probes and the rungs")
    _configure_shared(parser, is_ladder=True)


def _configure_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="the source video")
    about = (
        "finished encodes, grouped by codec; or folders, each a group. With none, SRC is encoded"
    )
    parser.add_argument("encodes", metavar="ENCODE", nargs="*", help=about)
    about = "a name, and the finished encodes of that curve; repeatable"
    parser.add_argument("--group", action="append", nargs="+", metavar=("NAME", "FILE"), help=about)
    about = "the first is the anchor; default: libx264,libx265,libsvtav1"
    parser.add_argument("--encoders", metavar="NAME,...", help=about)
    about = "for every encoder, or as libsvtav1:4 for one; default: medium"
    parser.add_argument("--presets", "--preset", metavar="NAME,...", help=about)
    parser.add_argument("--targets", metavar="N,...", help="default for VMAF: 75,85,91,95")
    parser.add_argument("--report", metavar="FILE", help="write an .html page or a .csv table")
    parser.add_argument("--plot", metavar="FILE", help="write the curves as a PNG")
    parser.add_argument("-o", "--output-dir", metavar="DIR", help="keep the encodes here")
    _configure_shared(parser)
