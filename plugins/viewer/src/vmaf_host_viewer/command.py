"""The `vmaf-host view` command."""

import argparse
import os
import re
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from vmaf_host import Command, Context, Terminal, ToolError, finite_number
from vmaf_host_media import plural
from vmaf_host_scoring.flags import (
    SPELT,
    add_scoring_flags,
    can_share_a_pass,
    has_scoring_flags,
    scoring_arguments,
)
from vmaf_host_viewer.arguments import MOST_VIEWED

if TYPE_CHECKING:
    from vmaf_host_viewer.content import ViewerContent

_DEFAULT_MEGABYTES = 20


def command() -> Command:
    about = "flip between a reference and its encodes in a browser"
    return Command(
        name="view",
        help=about,
        configure=_configure,
        run=_view,
        tools=("viewer_data",),
        spelt=SPELT,
    )


def _configure(parser: argparse.ArgumentParser) -> None:
    about = f"the reference and up to {MOST_VIEWED} encodes; or the ids of their reports"
    parser.add_argument("files", nargs="+", metavar="FILE", help=about)
    about = "write one page with the plots and the worst moments, instead of serving"
    parser.add_argument("--export", metavar="FILE", help=about)
    about = f"the most that this page may weigh (default: {_DEFAULT_MEGABYTES})"
    parser.add_argument("--export-mb", type=finite_number, metavar="MB", help=about)
    parser.add_argument("--overwrite", action="store_true", help="let --export replace a file")
    parser.add_argument("--no-open", action="store_true", help="only print the link")
    parser.add_argument("--port", type=int, help="default: any that is free")
    add_scoring_flags(parser)


def _view(options: argparse.Namespace, terminal: Terminal) -> int:
    if options.export and options.port is not None:
        raise _refusal("--export serves nothing, so it has no --port", "Leave one of them out.")
    if not options.export and (options.export_mb is not None or options.overwrite):
        raise _refusal("--export-mb and --overwrite are for --export", "Name a file in --export.")
    if not 0 <= (options.port or 0) < 2**16:
        raise _refusal(f"There is no port {options.port}", "Give one up to 65535, or none.")
    if options.export:
        terminal.guard.output_file(options.export, overwrite=options.overwrite)
    report_ids = _report_ids(options, terminal)
    context = Context.current()
    from vmaf_host_viewer.content import ViewerContent

    with ViewerContent(report_ids, context) as content:
        for name, report in zip(content.names, content.reports, strict=True):
            terminal.print(f"{name}: {report.summary.text}")
        if options.export:
            _export(content, options, terminal, context)
        else:
            _serve(content, options, terminal)
    return 0


def _report_ids(options: argparse.Namespace, terminal: Terminal) -> list[str]:
    names: list[str] = options.files
    are_ids = all(re.fullmatch(r"[0-9a-f]{16}", n) and not Path(n).exists() for n in names)
    encode_count = len(names) if are_ids else len(names) - 1
    if encode_count > MOST_VIEWED:
        raise _refusal(f"The viewer shows up to {MOST_VIEWED} encodes", "Give fewer.")
    if are_ids:
        if has_scoring_flags(options):
            raise _refusal("A report already fixes how it was scored", "Give the files instead.")
        return names
    encodes: list[str | None] = [*names[1:]] or [None]
    calls = [scoring_arguments(options, names[0], each, terminal) for each in encodes]
    if len(calls) > 1 and options.cache is None and can_share_a_pass(calls[0]):
        # One pass over the reference fills the cache for them all.
        shared = dict(calls[0], encodes=[each["distorted_encoded"] for each in calls])
        shared["reference"] = shared.pop("reference_encoded")
        del shared["distorted_encoded"]
        with suppress(ToolError):  # the calls below say it in their own terms
            terminal.call("compare_encodes", shared | {"explain": False})
    report_ids = []
    for call in calls:
        try:
            reply = terminal.call("vmaf_score_encoded", call | {"detail": "summary"})
        except ToolError as error:
            name = Path(call["distorted_encoded"]).name
            message = error.renamed({"reference_encoded": "", "distorted_encoded": ""}).message
            message = message if name in message else f"{name}: {message}"
            raise ToolError(error.code, message, error.hint, error.advice) from None
        report_ids.append(reply.data["report_id"])
    return report_ids


def _export(
    content: "ViewerContent", options: argparse.Namespace, terminal: Terminal, context: Context
) -> None:
    from vmaf_host_viewer.export import export

    terminal.guard.protect(name for each in content.reports for name in each.sources)
    megabytes = _DEFAULT_MEGABYTES if options.export_mb is None else options.export_mb
    page = export(content, int(megabytes * 1e6), context)
    path = options.export
    with terminal.write(path, overwrite=options.overwrite) as temporary:
        temporary.write_bytes(page.html)
    cropped = f", {page.cropped} of them cropped to the worst region" if page.cropped else ""
    terminal.print(
        f"{path} has the plots and {plural(page.whole + page.cropped, 'moment')}{cropped}. "
        f"It is {len(page.html) / 1e6:.1f} MB, and may be {megabytes:g}."
    )


def _serve(content: "ViewerContent", options: argparse.Namespace, terminal: Terminal) -> None:
    from vmaf_host_viewer.server import ViewerServer

    def offer(link: str) -> None:
        print(f"That link is used up. For another window: {link}", file=sys.stderr, flush=True)

    try:
        server = ViewerServer(content, options.port or 0, offer)
    except OSError as error:
        message = f"Port {options.port} cannot be opened: {os.strerror(error.errno or 0)}"
        raise _refusal(message, "Give another --port, or none.") from None
    with suppress(KeyboardInterrupt):
        terminal.print(f"The viewer is at {server.link}\nThe link works once. Ctrl-C ends it.")
        if not options.no_open:
            threading.Thread(target=webbrowser.open, args=[server.link], daemon=True).start()
        server.serve()


def _refusal(message: str, hint: str) -> ToolError:
    return ToolError("invalid_arguments", message, hint)
