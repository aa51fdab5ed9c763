"""The flags that say how to score, for any pack's command. It imports no video library."""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import attrs

from vmaf_host import Flags, Terminal, ToolError
from vmaf_host_media import RawFormat
from vmaf_host_scoring.arguments import CompareEncodes, RawGeometry, ScoreEncoded, ScorerOptions

__all__ = ["SPELT", "SPELT_AS_OPTIONS", "SPELT_AS_SCORE", "add_scoring_flags", "scoring_arguments"]

# The command fills in the files, and chooses what it prints.
_OF_THE_COMMAND = (
    "reference_encoded", "distorted_encoded", "reference_segments", "distorted_segments",
    "no_reference", "rules", "detail", "csv", "sub",
)  # fmt: skip
_SCORING = Flags(ScoreEncoded, without=_OF_THE_COMMAND)
_RAW_SUFFIXES = (".yuv", ".raw", *(f".{name}" for name in get_args(RawFormat)))
_GEOMETRY = Flags(RawGeometry)
SPELT = {
    **dict.fromkeys(("reference_encoded", "distorted_encoded"), ""),
    **dict.fromkeys(("reference_raw", "distorted_raw"), "--width and --height"),
    **{name: f"--set {name}=" for name in ("reference_segments", "distorted_segments")},
    "no_reference": "a single file",
}
"""A command with the scoring flags gives this as its `spelt`."""
SPELT_AS_SCORE = {name: f"vmaf-host score {flag}" for name, flag in _SCORING.names().items()}
"""A command that scores without those flags gives this, so that advice points to `score`."""
SPELT_AS_OPTIONS = SPELT_AS_SCORE | {
    name: f"--set {name}=" for name in attrs.fields_dict(ScorerOptions)
}
"""A command that passes `--set` on to a Scorer gives this as its `spelt`."""


def add_scoring_flags(parser: argparse.ArgumentParser) -> None:
    """Give a command the flags of `vmaf-host score` that say how to score."""
    scoring = parser.add_argument_group("scoring")
    _SCORING.add_to(scoring)
    about = "any argument of vmaf_score_encoded; repeatable"
    scoring.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    _GEOMETRY.add_to(parser.add_argument_group("geometry of .yuv and .raw files"))


def has_scoring_flags(options: argparse.Namespace) -> bool:
    return bool(_SCORING.given(options) or _GEOMETRY.given(options) or options.set)


def scoring_arguments(
    options: argparse.Namespace, reference: str, distorted: str | None, terminal: Terminal
) -> dict[str, Any]:
    """Return vmaf_score_encoded's arguments. With no `distorted`, one file is scored alone."""
    arguments = _of_flags(options, reference, distorted, terminal)
    for pair in options.set:
        for key, value in terminal.arguments("vmaf_score_encoded", [pair]).items():
            is_list = isinstance(value, list)
            if key != "cache" and key in arguments and not is_list and arguments[key] != value:
                raise ToolError("invalid_arguments", f"{key} is given twice", "Give it once.")
            arguments[key] = [*(arguments.get(key) or ()), *value] if is_list else value
    return arguments


def _of_flags(
    options: argparse.Namespace, reference: str, distorted: str | None, terminal: Terminal
) -> dict[str, Any]:
    arguments, geometry = _SCORING.given(options), _GEOMETRY.given(options)
    named = {"reference": reference, "distorted": distorted or ""}
    if distorted is None:
        named = {"distorted": reference}
        arguments["no_reference"] = True
        if not (options.tiny_model or options.metric or options.feature or options.set):
            cure = "Give two files. To score one alone, give --tiny-model or --metric cambi."
            raise ToolError("invalid_arguments", "The encode is missing", cure)
    if list(named.values()) == ["-", "-"]:
        message = "Standard input can bring only one of the two videos"
        raise ToolError("invalid_arguments", message, "Give the other as a file or a named pipe.")
    paths = dict(zip(named, terminal.files(*named.values()), strict=True))
    piped = [side for side in paths if paths[side] != named[side]]
    if options.fps and any("%" in path for path in paths.values()):
        from vmaf_host_media.api import at_rate, is_sequence

        paths = {side: str(at_rate(Path(path), options.fps)) for side, path in paths.items()}
        if any(is_sequence(Path(path)) for path in paths.values()) and not options.width:
            del geometry["fps"]
    raw_sides = _raw_sides(paths, piped, options)
    for side in paths:
        arguments[f"{side}_encoded"] = paths[side]
        if geometry and side in (raw_sides or paths):
            arguments[f"{side}_raw"] = geometry
    return arguments


def _raw_sides(paths: dict[str, str], piped: list[str], options: argparse.Namespace) -> list[str]:
    """Return the sides that are raw YUV, by their names or by what came through their pipes."""
    sides = [side for side, path in paths.items() if path.lower().endswith(_RAW_SUFFIXES)]
    if options.width and piped:
        from vmaf_host_media.api import is_encoded

        copies = {side: Path(paths[side]) for side in piped}
        sides += [side for side, path in copies.items() if path.is_file() and not is_encoded(path)]
    if sides and not (options.width and options.height):
        from vmaf_host_media.api import geometry_hint

        path = Path(paths[sides[0]])
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs --width and --height",
            geometry_hint(path.resolve()) if path.is_file() else "Check the path too.",
        )
    return sides


def can_share_a_pass(arguments: Mapping[str, Any]) -> bool:
    """Return whether compare_encodes takes all of these arguments, but for the two files."""
    others = arguments.keys() - attrs.fields_dict(CompareEncodes).keys()
    return others == {"reference_encoded", "distorted_encoded"}
