"""`vmaf-host score`, `reports` and `demo`, and the list of all the pack's commands."""

import argparse
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import attrs

from vmaf_host import Command, Flags, Terminal, ToolError, finite_number
from vmaf_host_media import plural
from vmaf_host_scoring.arguments import ListReports, RuleOptions, ScorerOptions
from vmaf_host_scoring.flags import SPELT, add_scoring_flags, scoring_arguments
from vmaf_host_scoring.notices import UNTRUSTWORTHY
from vmaf_host_scoring.shell import listed, readable

_RULES = Flags(RuleOptions)
_LISTING = Flags(ListReports, without=("path",))


def commands() -> list[Command]:
    return [
        Command(
            name="score",
            help="score an encode against its reference",
            configure=_configure,
            run=_score,
            settings={"model": ("metric",), "metric": (), "rules": ()},
            tools=("vmaf_score_encoded", "vmaf_score"),
            spelt=SPELT,
        ),
        Command(
            name="reports",
            help="list earlier scores, newest first",
            configure=_configure_reports,
            run=_reports,
            tools=("list_reports",),
        ),
        Command(name="demo", help="score a sample pair through a real MCP client", run=_demo),
    ]


def _configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="REF", help="the source video; - reads standard input")
    # With nargs="?", argparse would refuse a flag between the two.
    alone = "the encode; leave it out to score REF alone, by --tiny-model or --metric"
    parser.add_argument("distorted", metavar="[DIS]", help=alone).required = False
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")
    for flag, side in (("--fail-under", "below"), ("--fail-over", "above")):
        about = f"exit with 1 if as_played is {side} N"
        parser.add_argument(flag, type=finite_number, metavar="N", help=about)
    _RULES.add_to(parser)
    parser.add_argument(
        "--html", metavar="FILE", help="write a page with the plot and worst frames"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --html replace a file")
    add_scoring_flags(parser)


def _score(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        reply = _score_reply(options, terminal)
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
    is_gated = (options.fail_under, options.fail_over) != (None, None)
    if is_gated and (of_gate := _failure(reply, options.fail_under, options.fail_over)):
        failures.append(of_gate)
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


def _score_reply(options: argparse.Namespace, terminal: Terminal) -> dict[str, Any]:
    """Check the options, score the pair, and write any page that is asked for."""
    if options.html:
        terminal.guard.output_file(options.html, overwrite=options.overwrite)
    arguments = scoring_arguments(options, options.reference, options.distorted, terminal)
    if "output_fmt" in arguments and not options.json:
        raise ToolError("invalid_arguments", "output_fmt needs --json", "Add --json.")
    arguments.setdefault("detail", "auto" if options.json else "summary")
    arguments["rules"] = [*(options.rules or ()), *arguments.get("rules", ())]
    if (options.fail_under, options.fail_over) != (None, None):
        _check_gate(arguments, options.fail_under, options.fail_over, terminal)
    reply = dict(terminal.call("vmaf_score_encoded", arguments).data)
    if options.html:
        export = {"export": "html", "output": options.html, "overwrite": options.overwrite}
        exported = terminal.call("get_report", {"report_id": reply["report_id"], **export})
        reply["html"] = exported.data["output"]
    return reply


def _check_gate(
    arguments: Mapping[str, Any], floor: float | None, ceiling: float | None, terminal: Terminal
) -> None:
    """Refuse a gate that cannot be applied, before the score is computed."""
    known, decider = attrs.fields_dict(ScorerOptions), None
    with suppress(ToolError):  # the score says at once what is wrong, and in its own terms
        options = {name: value for name, value in arguments.items() if name in known}
        decider = terminal.host.call("scorer_columns", options).data
    if decider:
        _gate(decider, floor, ceiling)


def _gate(
    decider: Mapping[str, Any], floor: float | None, ceiling: float | None
) -> tuple[float, str, int]:
    """Return the threshold, the side on which it fails, and the sign of an improvement."""
    if (rises := decider.get("higher_is_better")) is None:
        raise ToolError("invalid_arguments", "A gate needs a column that decides", "Give --metric.")
    if rises:
        threshold, other, side, sign = floor, ceiling, "under", 1
    else:
        threshold, other, side, sign = ceiling, floor, "over", -1
    if threshold is None or other is not None:
        message = f"For {decider['metric']}, {'higher' if rises else 'lower'} is better"
        raise ToolError("invalid_arguments", message, f"Gate it with --fail-{side}.")
    return threshold, side, sign


def _failure(reply: Mapping[str, Any], floor: float | None, ceiling: float | None) -> str | None:
    summary, estimate = reply["summary"], reply.get("estimate")
    threshold, side, sign = _gate(summary, floor, ceiling)
    if (played := summary.get("as_played")) is None:
        return "as_played could not be measured"
    if sign * played < sign * threshold:
        return f"as_played is {played:.{3 if abs(played) > 2 else 5}f}, {side} {threshold:g}"
    if estimate and sign * played - (estimate["mean"] - estimate["low"]) < sign * threshold:
        return f"undecided: the estimate's interval reaches {side} {threshold:g}; lower --tolerance"
    doubts = (each["code"] for each in reply["warnings"] if each["code"] in UNTRUSTWORTHY)
    return next((f"the score cannot pass with the warning {code}" for code in doubts), None)


def _configure_reports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", help="only those about this file or folder")
    _LISTING.add_to(parser)
    about = "delete those that the path and times choose; or else the oldest beyond 500 MB"
    parser.add_argument("--prune", action="store_true", help=about)
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")


def _reports(options: argparse.Namespace, terminal: Terminal) -> int:
    arguments = _LISTING.given(options) | {"path": options.path}
    if not options.prune:
        reply = terminal.call("list_reports", arguments).data
    elif (options.limit, options.offset) == (None, None):
        reply = terminal.host.call("prune_reports", arguments).data
    else:
        message = "--limit and --offset cannot go with --prune"
        raise ToolError("invalid_arguments", message, "Choose reports by a path, or --until.")
    if options.json:
        terminal.print_json(reply)
    elif options.prune:
        terminal.print(f"Deleted {plural(reply['deleted'], 'report')}. Those of jobs are kept.")
    else:
        terminal.print("\n".join(listed(reply)))
    return 0


def _demo(options: argparse.Namespace, terminal: Terminal) -> int:
    from vmaf_host_scoring.demo import run_demo

    return run_demo(terminal)
