"""The commands' flags. This loads at every start, so it imports nothing heavy."""

import argparse
from collections.abc import Callable
from importlib import import_module

from vmaf_host import Command, Flag, Flags, Terminal
from vmaf_host_scoring.flags import SPELT_AS_SCORE
from vmaf_host_sidecars.encoding.arguments import Compare, Ladder, Tune

# VMAFx's own ways to give targets have no flags, and a plot's flag names a file.
_OWN = ("src", "plot", "target_vmaf", "target_vmafs")
TUNE = Flags(
    Tune,
    without=(*_OWN, "targets", "presets", "output_dir", "report"),
    spelt={
        "encoders": Flag(
            names=("--encoder",),
            metavar="NAME",
            help="default: libx264, or libx265 for HDR; `vmaf-host encoders` lists them",
        ),
        "target": Flag(help="default for VMAF: 93"),
        "output": Flag(names=("-o", "--output"), metavar="OUT", help="the file or folder to write"),
    },
)
LADDER = Flags(
    Ladder,
    without=(*_OWN, "target"),
    spelt={
        "targets": Flag(metavar="N,...", separator=",", help="default for VMAF: 95,88,78,65"),
        "format": Flag(help="default: hls"),
    },
)
COMPARE = Flags(
    Compare,
    without=(*_OWN, "target", "preset", "output"),
    spelt={
        "encoders": Flag(
            metavar="NAME,...", help="the first is the anchor; default: libx264,libx265,libsvtav1"
        ),
        "targets": Flag(metavar="N,...", separator=",", help="default for VMAF: 75,85,91,95"),
    },
)

# A project's target is on the scale of its own metric, and its profile is its own encoder's.
_OF_SCORING = {"model": ("metric",), "metric": ()}
_OF_ENCODING = dict.fromkeys(("statistic", "preset", "maxrate", "bufsize", "keyint", "audio"), ())
_SETTINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "tune": {
        **_OF_SCORING,
        **_OF_ENCODING,
        **dict.fromkeys(("rules", "encoders", "size", "max_size_percent"), ()),
        "target": ("metric",),
        "profile": ("encoders",),
    },
    "ladder": {
        **_OF_SCORING,
        **_OF_ENCODING,
        **dict.fromkeys(("encoder", "resolutions", "quality_tiers", "format"), ()),
        "targets": ("metric",),
        "profile": ("encoder",),
    },
    "compare": {**_OF_SCORING, "targets": ("metric", "encodes", "group")},
}
_TOOLS = {
    "tune": ("tune_video",),
    "ladder": ("run_ladder",),
    "compare": ("run_compare", "compare_encodes"),
    "encoders": ("list_encoders",),
}


def commands() -> list[Command]:
    return [
        Command(
            name=name,
            help=about,
            configure=configure,
            run=_runner(name),
            settings=_SETTINGS.get(name, {}),
            tools=_TOOLS[name],
            spelt=SPELT_AS_SCORE,
        )
        for name, about, configure in (
            ("tune", "shrink a video or a folder to a score", _configure_tune),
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


def _configure_tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="the source video, or a folder of them")
    TUNE.add_to(parser)
    _configure_json(parser)


def _configure_ladder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="the source video")
    LADDER.add_to(parser)
    parser.add_argument("--plot", metavar="FILE", help="write a PNG of the probes and the rungs")
    _configure_json(parser)


def _configure_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("src", metavar="SRC", help="the source video")
    about = (
        "finished encodes, grouped by codec; or folders, each a group. With none, SRC is encoded"
    )
    parser.add_argument("encodes", metavar="ENCODE", nargs="*", help=about)
    about = "a name, and the finished encodes of that curve; repeatable"
    parser.add_argument("--group", action="append", nargs="+", metavar=("NAME", "FILE"), help=about)
    COMPARE.add_to(parser)
    parser.add_argument("--plot", metavar="FILE", help="write the curves as a PNG")
    _configure_json(parser)
