"""The `vmaf-host check` command."""

import argparse
import os
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from vmaf_host import Command, Flags, Terminal, ToolError
from vmaf_host_qc.arguments import CheckDelivery

_FLAGS = Flags(CheckDelivery, without=("encodes", "options", "first_row"))
_INDENTED = textwrap.TextWrapper(
    100, " " * 8, " " * 10, break_long_words=False, break_on_hyphens=False
)


def commands() -> list[Command]:
    about = "check a delivery: every encode against its master and your rules"
    return [Command(name="check", help=about, configure=_configure, run=_check)]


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
    width = min(60, max(len("encode"), *map(len, names)))
    yield f"result  as played     kb/s  {'encode':<{width}}  master"
    for name, row in zip(names, rows, strict=True):
        score, rate = row["as_played"], row["bitrate_kbps"]
        shown = "-" if score is None else f"{score:.{2 if abs(score) > 2 else 4}f}"
        figures = f"{shown:>9}  {'-' if rate is None else round(rate):>7}"
        verdict = "pass" if row["passed"] else "FAIL"
        yield f"{verdict:<6}  {figures}  {name:<{width}}  {_near(row['reference'])}"
        lines = [f"{each['code']}: {each['message']}" for each in row["failures"]]
        if codes := dict.fromkeys(each["code"] for each in row["warnings"]):
            lines.append(f"warnings: {', '.join(codes)}")
        for line in lines:
            yield _INDENTED.fill(line)
    yield ""
    yield from (f"note: {each['message']}" for each in reply["warnings"])
    yield from (f"{kind}: {reply[kind]}" for kind in ("csv", "junit", "html") if kind in reply)
    yield textwrap.fill(reply["text"], 100)


def _near(path: str | None) -> str:
    text = path.removeprefix(os.getcwd() + os.sep) if path else "-"
    return text if text.isprintable() else repr(text)
