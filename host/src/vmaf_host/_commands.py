"""The host's own subcommands."""

import argparse
import json
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vmaf_host._context import Context
from vmaf_host._declarations import Check, Image
from vmaf_host._errors import ToolError
from vmaf_host._files import atomic_file
from vmaf_host._packs import Packs
from vmaf_host._served import Served
from vmaf_host._settings import Settings
from vmaf_host._terminal import Command, Terminal

_USAGE_CODES = ("invalid_arguments", "unknown_tool")
_TOOL_FAILED = 3


def exit_status(error: ToolError) -> int:
    return 2 if error.code in _USAGE_CODES else _TOOL_FAILED


def all_commands(packs: Packs, faults: Sequence[str] = ()) -> dict[str, Command]:
    own = [
        Command(
            name="call",
            help="run one tool and print its JSON reply",
            configure=_configure_call,
            run=_call,
        ),
        Command(
            name="tools",
            help="list the tools, or one tool's arguments",
            configure=_configure_tools,
            run=partial(_tools, packs),
        ),
        Command(
            name="plugins",
            help="list the loaded packs",
            configure=_add_json_flag,
            run=partial(_plugins, packs),
        ),
        Command(
            name="doctor",
            help="check the installation and the configuration",
            configure=_add_json_flag,
            run=partial(_doctor, packs, faults),
        ),
    ]
    return packs.commands | {each.name: each for each in own} | packs.built_in_commands


def _add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _configure_call(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", help="see `vmaf-host tools`")
    parser.add_argument(
        "pairs", nargs="*", metavar="key=value", help="for a list, repeat the key or give JSON"
    )


def _call(options: argparse.Namespace, terminal: Terminal) -> int:
    try:
        reply = terminal.call(options.tool, terminal.arguments(options.tool, options.pairs))
    except ToolError as error:
        terminal.print_json(error.as_json())
        return exit_status(error)
    saved = [_save(image, terminal.host.settings.home) for image in reply.images]
    terminal.print_json({**reply.data, "image_files": saved} if saved else reply.data)
    if reply.failure:
        print(reply.failure, file=sys.stderr)
        return _TOOL_FAILED
    return 0


def _save(image: Image, home: Path) -> Path:
    extension = image.mime_type.rpartition("/")[2]
    path = (home / "pictures").resolve() / f"{secrets.token_hex(8)}.{extension}"
    with atomic_file(path, overwrite=False) as temporary:
        temporary.write_bytes(image.data)
    return path


def _configure_tools(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", nargs="?", help="show this tool's arguments")
    _add_json_flag(parser)


def _tools(packs: Packs, options: argparse.Namespace, terminal: Terminal) -> int:
    served = Served(packs, options.tools)
    tools = [each for each in served.tools.values() if not each.app_only]
    if options.tool:
        tools = [packs.tool(options.tool)]
        served.check(options.tool)
    if options.json:
        terminal.print_json(
            {
                "name": each.name,
                "description": served.text(each.description),
                "inputSchema": served.schema(each.name),
            }
            for each in tools
        )
    elif options.tool:
        terminal.print(f"{served.text(tools[0].description)}\n")
        schema = served.schema(options.tool)
        for name, field in schema["properties"].items():
            terminal.print(f"  {name:<20} {_explained(field, name in schema.get('required', ()))}")
    else:
        for tool in tools:
            terminal.print(f"{tool.name:<22} {tool.description.partition('. ')[0].rstrip('.')}")
    return 0


def _explained(field: dict[str, Any], required: bool) -> str:
    facts = ["|".join(map(str, field["enum"])) if "enum" in field else field["type"]]
    if "properties" in field:
        facts.append("keys " + " ".join(field["properties"]))
    bounds = ("minimum", "maximum", "default")
    facts += [f"{key} {json.dumps(field[key])}" for key in bounds if key in field]
    if required:
        facts.append("required")
    return f"({', '.join(facts)}) {field.get('description', '')}".rstrip()


def _plugins(packs: Packs, options: argparse.Namespace, terminal: Terminal) -> int:
    if options.json:
        terminal.print_json(list(packs.loaded.values()))
        return 0
    for pack in packs.loaded.values():
        terminal.print(
            f"{pack.name:<14} {pack.distribution} {pack.version}, {len(pack.tools)} tools"
        )
    if not packs.loaded:
        terminal.print("No packs are installed.")
    return 0


def _doctor(
    packs: Packs, faults: Sequence[str], options: argparse.Namespace, terminal: Terminal
) -> int:
    settings = terminal.host.settings
    checks = [*(Check("start", "fail", each) for each in faults), *_host_checks(settings, packs)]
    for pack in packs.plugins:
        try:
            checks += (
                packs.call_pack(pack, "vmaf_host_checks", context=Context(settings, packs)) or ()
            )
        except Exception as error:
            checks.append(Check(pack, "fail", str(error)))
    if options.json:
        terminal.print_json(checks)
    else:
        for check in checks:
            terminal.print(f"{check.status:<5} {check.name:<14} {check.detail}")
    return int(any(check.status == "fail" for check in checks))


def _host_checks(settings: Settings, packs: Packs) -> Iterator[Check]:
    yield Check("python", "ok", f"{sys.version.split()[0]} at {sys.executable}")
    if packs.loaded:
        yield Check("packs", "ok", f"{', '.join(packs.loaded)}: {len(packs.tools)} tools")
    else:
        yield Check("packs", "fail", "none is installed, so there are no tools")
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.home).close()
        yield Check("home", "ok", str(settings.home))
    except OSError as error:
        yield Check("home", "fail", f"{settings.home}: {error.strerror}; set VMAF_HOST_HOME")
    for kind, roots in (("read root", settings.read_roots), ("write root", settings.write_roots)):
        for root in roots:
            if root.is_dir():
                yield Check(kind, "ok", str(root))
            else:
                yield Check(kind, "warn", f"{root} is no folder")
    if not (settings.read_roots or settings.write_roots):
        yield Check("read root", "warn", "none, so a client can read no file of yours; use --allow")
