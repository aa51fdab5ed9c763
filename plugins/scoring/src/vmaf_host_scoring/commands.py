"""`vmaf-host score`, `reports` and `demo`."""

import argparse
import math
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vmaf_host import Command, Terminal, ToolError
from vmaf_host_scoring.notices import UNTRUSTWORTHY
from vmaf_host_scoring.shell import listed, readable

_PASSED_ON = (
    "model", "metric", "feature", "neg", "tiny_model", "align", "offset", "start", "end", "crop",
    "scale_to", "tolerance", "cache", "rules",
)  # fmt: skip


def commands() -> list[Command]:
    return [
        Command(
            name="score",
            help="score an encode against its reference",
            configure=_configure,
            run=_score,
        ),
        Command(
            name="reports",
            help="list earlier scores, newest first",
            configure=_configure_reports,
            run=_reports,
        ),
        Command(name="demo", help="score a sample pair through a real MCP client", run=_demo),
    ]


def _configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REF", help="the source video; - reads standard input")
    # With nargs="?", argparse would refuse a flag between the two.
    alone = "the encode; leave it out to score REF alone, by --tiny-model or --metric"
    parser.add_argument("distorted", metavar="[DIS]", help=alone).required = False
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")
    parser.add_argument("--metric", help="the column that decides, such as psnr_y (default: vmaf)")
    for flag, side in (("--fail-under", "below"), ("--fail-over", "above")):
        about = f"exit with 1 if as_played is {side} N"
        parser.add_argument(flag, type=_finite, metavar="N", help=about)
    about = "exit with 1 unless it holds, as 'worst_second>=70' or 'cambi.max<=5'; repeatable"
    parser.add_argument("--rule", dest="rules", action="append", metavar="RULE", help=about)
    parser.add_argument(
        "--html", metavar="FILE", help="write a page with the plot and worst frames"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --html replace a file")
    parser.add_argument("--model", help="a name, a JSON file or auto (default: vmaf_v0.6.1)")
    parser.add_argument("--feature", action="append", help="also measure this, such as psnr")
    parser.add_argument("--tiny-model", metavar="FILE", help="also score with this ONNX model")
    parser.add_argument("--neg", action="store_true", default=None, help="also score the NEG model")
    parser.add_argument(
        "--tolerance", type=_finite, metavar="POINTS", help="estimate by sampling, to +/- this"
    )
    parser.add_argument("--no-cache", dest="cache", action="store_false", help="score afresh")
    parser.add_argument("--align", choices=("auto", "index", "time"), help="how frames are paired")
    parser.add_argument(
        "--offset", type=int, metavar="N", help="the reference frame that DIS starts at"
    )
    parser.add_argument("--start", type=_finite, metavar="SECONDS", help="of the reference")
    parser.add_argument("--end", type=_finite, metavar="SECONDS")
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
    raw.add_argument("--fps", type=_finite, help="also of numbered pictures, such as f%%04d.png")


def _finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _score(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        if options.html:
            terminal.host.guard.output_file(options.html, overwrite=options.overwrite)
        arguments = _arguments(options, terminal)
        for pair in options.set:
            for key, value in terminal.arguments("vmaf_score_encoded", [pair]).items():
                is_list = isinstance(value, list)
                is_flagged = key not in ("detail", "cache") and arguments.get(key) is not None
                if is_flagged and not is_list and arguments[key] != value:
                    raise ToolError("invalid_arguments", f"{key} is given twice", "Give it once.")
                if key == "output_fmt" and not options.json:
                    raise ToolError("invalid_arguments", f"{key} needs --json", "Add --json.")
                arguments[key] = [*(arguments.get(key) or ()), *value] if is_list else value
        reply = dict(terminal.call("vmaf_score_encoded", arguments).data)
        if options.html:
            export = {"export": "html", "output": options.html, "overwrite": options.overwrite}
            reply["html"] = terminal.call(
                "get_report", {"report_id": reply["report_id"], **export}
            ).data["output"]
    except ToolError as error:
        if options.json:
            terminal.print_json(error.as_json())
        raise
    if options.json:
        terminal.print_json(reply)
    else:
        terminal.print("\n".join(readable(reply)))
        if options.html:
            terminal.print(f"  {'page':<10}{reply['html']}")
    failures = [each["message"] for each in reply.get("failures", ())]
    if (options.fail_under, options.fail_over) != (None, None):
        failures += filter(None, [_failure(reply, options.fail_under, options.fail_over)])
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def _failure(reply: Mapping[str, Any], floor: float | None, ceiling: float | None) -> str | None:
    summary, estimate = reply["summary"], reply.get("estimate")
    if (played := summary.get("as_played")) is None:
        raise ToolError("invalid_arguments", "A gate needs a column that decides", "Give --metric.")
    rises = summary["higher_is_better"]
    threshold, other, side, sign = (
        (floor, ceiling, "under", 1) if rises else (ceiling, floor, "over", -1)
    )
    if threshold is None or other is not None:
        message = f"For {summary['metric']}, {'higher' if rises else 'lower'} is better"
        raise ToolError("invalid_arguments", message, f"Gate it with --fail-{side}.")
    if sign * played < sign * threshold:
        return f"as_played is {played:.{3 if abs(played) > 2 else 5}f}, {side} {threshold:g}"
    if estimate and sign * played - (estimate["mean"] - estimate["low"]) < sign * threshold:
        return f"undecided: the estimate's interval reaches {side} {threshold:g}; lower --tolerance"
    doubts = (each["code"] for each in reply["warnings"] if each["code"] in UNTRUSTWORTHY)
    return next((f"the score cannot pass with the warning {code}" for code in doubts), None)


def _arguments(options: argparse.Namespace, terminal: Terminal) -> dict[str, Any]:
    arguments = {name: getattr(options, name) for name in _PASSED_ON}
    arguments["detail"] = "auto" if options.json else "summary"
    geometry = {
        name: getattr(options, name) for name in ("width", "height", "pixfmt", "bitdepth", "fps")
    }
    paths = {"reference": options.reference, "distorted": options.distorted}
    if options.distorted is None:
        paths, arguments["no_reference"] = {"distorted": options.reference}, True
        if not (options.tiny_model or options.metric or options.feature or options.set):
            cure = "Give REF and DIS. To score one file alone, give --tiny-model or --metric cambi."
            raise ToolError("invalid_arguments", "The encode is missing", cure)
    if list(paths.values()) == ["-", "-"]:
        message = "Standard input can bring only one of the two videos"
        raise ToolError("invalid_arguments", message, "Give the other as a file or a named pipe.")
    named, paths = paths, dict(zip(paths, terminal.files(*paths.values()), strict=True))
    if options.fps and any("%" in path for path in paths.values()):
        from vmaf_host_scoring.media.sequence import at_rate, is_sequence

        paths = {side: str(at_rate(Path(path), options.fps)) for side, path in paths.items()}
        if any(is_sequence(Path(path)) for path in paths.values()) and not options.width:
            geometry["fps"] = None
    has_geometry = any(value is not None for value in geometry.values())
    raw_sides = [side for side, path in paths.items() if path.lower().endswith((".yuv", ".raw"))]
    if options.width and (piped := [side for side in paths if paths[side] != named[side]]):
        from vmaf_host_scoring.media.guess import is_encoded

        copies = {side: Path(paths[side]) for side in piped}
        raw_sides += [
            side for side, path in copies.items() if path.is_file() and not is_encoded(path)
        ]
    if raw_sides and not (options.width and options.height):
        from vmaf_host_scoring.media.guess import geometry_hint

        path = Path(paths[raw_sides[0]])
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs --width and --height",
            geometry_hint(path.resolve()) if path.is_file() else "Check the path too.",
        )
    for side, path in paths.items():
        arguments[f"{side}_encoded"] = path
        if has_geometry and side in (raw_sides or paths):
            arguments[f"{side}_raw"] = geometry
    return arguments


def _configure_reports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", help="only those about this file or folder")
    parser.add_argument("--since", help="a date or ISO time, today, yesterday, 36h or 7d")
    parser.add_argument("--until")
    parser.add_argument("--limit", type=int, help="default: 20")
    parser.add_argument("--offset", type=int, help="skip this many")
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")


def _reports(options: argparse.Namespace, terminal: Terminal) -> int:
    names = "path", "since", "until", "limit", "offset"
    reply = terminal.call("list_reports", {name: getattr(options, name) for name in names}).data
    if options.json:
        terminal.print_json(reply)
    else:
        terminal.print("\n".join(listed(reply)))
    return 0


def _demo(options: argparse.Namespace, terminal: Terminal) -> int:
    from vmaf_host_scoring.demo import run_demo

    return run_demo(terminal)
