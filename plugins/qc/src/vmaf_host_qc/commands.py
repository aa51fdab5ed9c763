"""The `vmaf-host check` command."""

import argparse
import os
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from vmaf_host import Command, Flags, Terminal, ToolError
from vmaf_host_qc.arguments import OUTPUTS, CheckDelivery
from vmaf_host_qc.outputs.words import spec_in_words
from vmaf_host_qc.specs.shipped import shipped_names, shipped_text
from vmaf_host_scoring.flags import SPELT_AS_OPTIONS

_FLAGS = Flags(CheckDelivery, without=("encodes", "options", "first_row"))
_SETTINGS = {
    "model": ("facts_only", "metric"),
    "flashing": ("facts_only",),
    **dict.fromkeys(("rules", "rules_file", "specs", "accept", "forbid"), ()),
}
_INDENTED = textwrap.TextWrapper(
    100, " " * 8, " " * 10, break_long_words=False, break_on_hyphens=False
)


def commands() -> list[Command]:
    about = "check a delivery: every encode against its master and your rules"
    lists = "list the specifications of `check --spec`, or print one to copy and change"
    return [
        Command(
            name="check",
            help=about,
            configure=_configure,
            run=_check,
            settings=_SETTINGS,
            tools=("check_delivery",),
            spelt=SPELT_AS_OPTIONS | {"allow": "--accept", "options": "--set"},
        ),
        Command(name="specs", help=lists, configure=_configure_specs, run=_specs),
    ]


def _configure_specs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="print this one as a rules file")


def _specs(options: argparse.Namespace, terminal: Terminal) -> int:
    import tomllib

    if options.name:
        terminal.print(shipped_text(options.name).rstrip())
        return 0
    for name in shipped_names():
        spec = tomllib.loads(shipped_text(name))
        checked = sum(bool(each.keys() & {"rules", "checks"}) for each in spec["clause"])
        terminal.print(f"{name:<10} {spec['document']}, {spec['document_version']}")
        terminal.print(f"{'':<10} {checked} of {len(spec['clause'])} listed clauses are checked.")
    terminal.print(
        "\n`vmaf-host specs NAME` prints the clauses, and `check --spec NAME` applies them."
    )
    return 0


def _configure(parser: argparse.ArgumentParser) -> None:
    about = "files, folders and manifests"
    parser.add_argument("encodes", nargs="*", metavar="ENCODES", help=about)
    _FLAGS.add_to(parser)
    about = "an argument of vmaf_score_encoded, as crop=auto; repeatable"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=about)
    parser.add_argument("--model", help="a name, a JSON file or auto (default: vmaf_v0.6.1)")
    parser.add_argument("--json", action="store_true", help="print the whole reply as JSON")


def _check(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        if options.allow_after:
            message = "--allow names a server's folders, and check reads any file"
            raise ToolError("invalid_arguments", message, "To let a fault pass, use --accept CODE.")
        model = [f"model={options.model}"] if options.model else []
        masters = options.masters or []
        files = terminal.files(*masters, *options.encodes)
        arguments = _FLAGS.given(options) | {
            "masters": files[: len(masters)],
            "encodes": files[len(masters) :],
            "options": terminal.arguments("vmaf_score_encoded", options.set + model),
        }
        reply = terminal.call("check_delivery", arguments).data
    except ToolError as error:
        if options.json:
            terminal.print_json(error.as_json())
        raise
    if options.json:
        terminal.print_json(reply)
    else:
        terminal.print("\n".join(_table(reply)))
    return 0 if reply["passed"] else 1


def _table(reply: Mapping[str, Any]) -> Iterator[str]:
    rows = reply["rows"]
    names = [_near(row["path"]) for row in rows]
    said: set[str] = set()
    width = min(60, max(len("encode"), *map(len, names)))
    yield f"result  as played     kb/s  {'encode':<{width}}  master"
    for name, row in zip(names, rows, strict=True):
        score, rate = row["as_played"], row["bitrate_kbps"]
        shown = "-" if score is None else f"{score:.{2 if abs(score) > 2 else 4}f}"
        figures = f"{shown:>9}  {'-' if rate is None else round(rate):>7}"
        verdict = "pass" if row["passed"] else "FAIL"
        yield f"{verdict:<6}  {figures}  {name:<{width}}  {_near(row['reference'])}"
        if "calibrated" in row:
            yield _INDENTED.fill(row["calibrated"]["text"])
        yield from map(_INDENTED.fill, _findings(row, said))
    yield ""
    for each in reply.get("specs", ()):
        yield textwrap.fill(
            spec_in_words(each), 100, subsequent_indent="  ", break_on_hyphens=False
        )
    yield from (f"note: {each['message']}" for each in reply["warnings"])
    yield from (f"{kind}: {reply[kind]}" for kind in OUTPUTS if kind in reply)
    yield textwrap.fill(reply["text"], 100)


def _findings(row: Mapping[str, Any], said: set[str]) -> Iterator[str]:
    """Yield a row's lines. A clause that a whole package breaks is put in words only once."""
    if change := row.get("change"):
        score = f"score {change['as_played']:+g}, " if "as_played" in change else ""
        yield f"against the baseline: {score}size with sound {change['size_percent']:+.1f}%"
    again = []
    for each in (*row["failures"], *row["warnings"]):
        if not each["code"].startswith("spec_"):
            if each in row["failures"]:
                yield f"{each['code']}: {each['message']}"
            elif each["code"] == "flashing":  # which is about people's health
                yield f"warning: {each['message']}"
        elif each["message"] in said:
            again.append(each["rule"])
        else:
            said.add(each["message"])
            yield each["message"] if each in row["failures"] else f"warning: {each['message']}"
    if again:
        yield f"as above: {', '.join(again)}"
    codes = [each["code"] for each in row["warnings"] if not each["code"].startswith("spec_")]
    if codes:
        yield f"warnings: {', '.join(dict.fromkeys(codes))}"


def _near(path: str | None) -> str:
    text = path.removeprefix(os.getcwd() + os.sep) if path else "-"
    return text if text.isprintable() else repr(text)
