"""`vmaf-host score` and `vmaf-host demo`."""

import argparse
import math
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vmaf_host import Command, Terminal, ToolError
from vmaf_host_scoring.notices import UNTRUSTWORTHY

_PASSED_ON = (
    "model",
    "feature",
    "neg",
    "align",
    "offset",
    "start",
    "end",
    "crop",
    "scale_to",
    "tolerance",
    "cache",
)


def commands() -> list[Command]:
    return [
        Command(
            name="score",
            help="score an encode against its reference",
            configure=_configure,
            run=_score,
        ),
        Command(name="demo", help="score a sample pair through a real MCP client", run=_demo),
    ]


def readable(reply: Mapping[str, Any]) -> Iterator[str]:
    summary, alignment = reply["summary"], reply["alignment"]
    yield textwrap.fill(summary["text"], 100)
    rows = []
    if "mean" in summary:
        names = ("mean", "as_played", "harmonic_mean", "p5", "p1", "min")
        rows.append(("scores", ", ".join(f"{name} {summary[name]:.2f}" for name in names)))
    others = {
        name: values["mean"]
        for name, values in reply.get("pooled_metrics", {}).items()
        if not name.lower().startswith(("integer_", "vmaf")) or name == "vmaf_neg"
    }
    if others:
        listed = (
            f"{name} {math.inf if mean is None else mean:.4g}" for name, mean in others.items()
        )
        rows.append(("features", ", ".join(listed)))
    if summary["bitrate_kbps"]:
        rows.append(("bitrate", f"{summary['bitrate_kbps']:.0f} kb/s"))
    rows += [("model", reply["model"]), ("pairing", alignment["note"])]
    rows += [("converted", step) for step in reply["conversions"]]
    if "mismatched_model_warning" in reply:
        rows.append(("note", reply["mismatched_model_warning"]))
    rows += [("warning", f"{each['code']}: {each['message']}") for each in reply["warnings"]]
    rows.append(("report", reply["report_id"] + ", from the cache" * reply["cached"]))
    for label, text in rows:
        yield textwrap.fill(text, 100, initial_indent=f"  {label:<10}", subsequent_indent=" " * 12)


def _configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REF", help="the source video")
    parser.add_argument("distorted", metavar="DIS", help="the encode")
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")
    parser.add_argument(
        "--fail-under", type=_finite, metavar="N", help="exit with 1 if as_played is below N"
    )
    parser.add_argument(
        "--html", metavar="FILE", help="write a page with the plot and worst frames"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --html replace a file")
    parser.add_argument("--model", help="a name, a JSON file or auto (default: vmaf_v0.6.1)")
    parser.add_argument("--feature", action="append", help="also measure this, such as psnr")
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
    raw.add_argument("--fps", type=_finite)


def _finite(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def _score(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        if options.html:
            terminal.host.guard.output_file(options.html, overwrite=options.overwrite)
        reply = dict(terminal.call("vmaf_score_encoded", _arguments(options)).data)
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
    if options.fail_under is not None and (failure := _failure(reply, options.fail_under)):
        print(failure, file=sys.stderr)
        return 1
    return 0


def _failure(reply: Mapping[str, Any], threshold: float) -> str | None:
    played = reply["summary"].get("as_played")
    if played is None:
        raise ToolError(
            "invalid_arguments",
            "--fail-under needs a VMAF score",
            "Drop no_prediction or no_reference.",
        )
    if played < threshold:
        return f"as_played is {played:.3f}, under {threshold:g}"
    estimate = reply.get("estimate")
    if estimate and played - (estimate["mean"] - estimate["low"]) < threshold:
        return f"undecided: the estimate's interval reaches under {threshold:g}; lower --tolerance"
    doubts = (each["code"] for each in reply["warnings"] if each["code"] in UNTRUSTWORTHY)
    return next((f"the score cannot pass with the warning {code}" for code in doubts), None)


def _arguments(options: argparse.Namespace) -> dict[str, Any]:
    arguments = {name: getattr(options, name) for name in _PASSED_ON}
    arguments["detail"] = "auto" if options.json else "summary"
    geometry = {
        name: getattr(options, name) for name in ("width", "height", "pixfmt", "bitdepth", "fps")
    }
    has_geometry = any(value is not None for value in geometry.values())
    paths = {"reference": options.reference, "distorted": options.distorted}
    raw_sides = [side for side, path in paths.items() if path.lower().endswith((".yuv", ".raw"))]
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
    return arguments | dict(pair.partition("=")[::2] for pair in options.set)


def _demo(options: argparse.Namespace, terminal: Terminal) -> int:
    from vmaf_host_scoring.demo import run_demo

    return run_demo(terminal)
