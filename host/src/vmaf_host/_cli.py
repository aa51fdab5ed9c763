"""The `vmaf-host` command."""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, redirect_stdout
from io import TextIOWrapper
from typing import BinaryIO

import importlib_metadata

from vmaf_host._commands import all_commands, exit_status
from vmaf_host._declarations import function_of
from vmaf_host._errors import StartError, ToolError
from vmaf_host._host import Host
from vmaf_host._packs import STDIO, Packs, PacksFailed
from vmaf_host._project import FILE_NAME, apply_project
from vmaf_host._served import ALL, CORE, Served
from vmaf_host._settings import Settings, named_packs
from vmaf_host._streams import claim_stdin, claim_stdout, log_to_stderr
from vmaf_host._terminal import Command, Terminal
from vmaf_host._transports import Serving, Transport
from vmaf_host_start import save_help

_START_FAULT = 4
_CHOOSE_TOOLS = {"config": CORE, "tools": ALL}
_LOG_LEVELS = ("debug", "info", "warn", "warning", "error")
_EPILOG = """\
With no command, vmaf-host serves MCP over stdin and stdout, and opens no port.
`vmaf-host config CLIENT --allow DIR` prints the entry for your client.

Exit status: 0 done, 1 a threshold or check was not met, 2 bad arguments,
3 the tool failed, 4 the host could not start."""


class _Terminated(BaseException):
    """SIGTERM has arrived. This is not SystemExit, which a tool's own failure may be."""


def _terminate(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # `timeout` sends two
    raise _Terminated


def main() -> int:
    # Imports make many objects and no garbage; collecting meanwhile only slows the start.
    gc.disable()
    stdout = claim_stdout()
    log_to_stderr(logging.WARNING)
    try:
        return _run(stdout)
    except StartError as error:
        print("vmaf-host cannot start:", *error.faults, sep="\n  ", file=sys.stderr)
        return _START_FAULT
    except ToolError as error:
        print(f"error ({error.code}): {error.message}\n{error.hint}", file=sys.stderr)
        return exit_status(error)
    except KeyboardInterrupt:
        return 130
    except _Terminated:
        return 143
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        return 141


def _load_packs() -> tuple[Packs, Sequence[str]]:
    """Return the packs and their faults. Only `doctor` may go on without those that failed."""
    try:
        return Packs(named_packs()), ()
    except PacksFailed as failure:
        if "doctor" not in sys.argv[1:]:
            raise
        return Packs(failure.sound), failure.faults


def _run(stdout: BinaryIO) -> int:
    packs, faults = _load_packs()
    commands = all_commands(packs, faults)
    try:
        parser = build_parser(commands, packs.transports)
    except argparse.ArgumentError as error:
        raise StartError([f"a pack adds a flag that exists: {error}"]) from None
    if sys.argv[1:] in (["-h"], ["--help"]):
        save_help(parser.format_help().encode())
    options = _parse(parser, stdout)
    if faults and options.command != "doctor":
        raise StartError(faults)
    options.allow += options.allow_after
    options.allow_write += options.allow_write_after
    packs.call_hook("vmaf_host_options", options=options)
    if options.log_level in _LOG_LEVELS:
        log_to_stderr(logging.getLevelNamesMapping()[options.log_level.upper()])
    command = commands.get(options.command)
    _choose_tools(options, packs)
    settings = Settings.from_environment(
        allow=options.allow,
        allow_write=options.allow_write,
        trusted=command is not None and not command.guarded,
        _call_hook=packs.call_hook,
    )
    signal.signal(signal.SIGTERM, _terminate)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with ExitStack() as running:
        host = Host(settings, packs)
        for manager in packs.call_hook("vmaf_host_running", host=host):
            running.enter_context(manager)
        running.enter_context(host)
        if command:
            gc.freeze()
            gc.enable()
            return _run_command(command, commands, options, host, stdout)
        if options.transport in (None, STDIO):
            _serve_stdio(Serving(host, options, packs), stdout, running)
        else:
            serve = function_of(packs.transports[options.transport].run)
            gc.enable()
            serve(Serving(host, options, packs))
    return 0


def _choose_tools(options: argparse.Namespace, packs: Packs) -> None:
    """Check `--tools`, and give `config` the core set if any pack has tools in it."""
    if options.tools is None:
        has_core = any(CORE in tool.sets for tool in packs.tools.values())
        options.tools = CORE if options.command == "config" and has_core else None
    elif options.command in (None, *_CHOOSE_TOOLS):
        Served(packs, options.tools)
    else:
        message = f"--tools chooses what a server offers, and does nothing for {options.command}"
        raise ToolError("invalid_arguments", message, "Leave it out.")


def _run_command(
    command: Command,
    commands: Mapping[str, Command],
    options: argparse.Namespace,
    host: Host,
    stdout: BinaryIO,
) -> int:
    project = apply_project(command, commands, options)
    with closing(Terminal(host, stdout, command, project.note)) as terminal:
        try:
            return command.run(options, terminal)
        except ToolError as error:
            said = terminal._advice.error(error)
            raise ToolError(said.code, said.message, said.hint + project.origins(error)) from None


def _serve_stdio(serving: Serving, stdout: BinaryIO, running: ExitStack) -> None:
    stdin = claim_stdin()
    running.enter_context(serving.host.services())
    from vmaf_host._stdio import serve_stdio

    server = serving.mcp_server()
    gc.freeze()
    gc.enable()
    if stdin.isatty():
        print("Serving MCP on stdin and stdout. For commands, see --help.", file=sys.stderr)
    serve_stdio(serving.host, server, stdin, stdout, running.close)


def build_parser(
    commands: dict[str, Command], transports: dict[str, Transport]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="vmaf-host",
        description="Serve the installed packs' tools to an MCP client, or run them from a shell.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    version = importlib_metadata.version("vmaf-host")
    parser.add_argument("--version", action="version", version=f"vmaf-host {version}")
    _add_root_flags(parser, "", listed=True)
    about = "serve only these sets, packs and tools, such as core; default: all"
    parser.add_argument("--tools", metavar="NAME,...", help=about)
    choices = (STDIO, *transports)
    parser.add_argument("--transport", choices=choices, help="how clients connect")
    for transport in transports.values():
        transport.configure(parser)
    parser.add_argument("--log-level", type=str.lower, choices=_LOG_LEVELS, help="on stderr")
    parser.set_defaults(transports=choices, allow_after=[], allow_write_after=[])
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="[COMMAND]")
    for command in commands.values():
        subparser = subparsers.add_parser(command.name, help=command.help, description=command.help)
        command.configure(subparser)
        uses_roots = command.guarded or command.name in ("config", "doctor")
        _add_root_flags(subparser, "_after", listed=uses_roots)
        if command.name in _CHOOSE_TOOLS:
            about = f"sets, packs and tools; default: {_CHOOSE_TOOLS[command.name]}"
            subparser.add_argument(
                "--tools", metavar="NAME,...", default=argparse.SUPPRESS, help=about
            )
        if command.settings:
            about = f"do not read {FILE_NAME}"
            subparser.add_argument("--no-settings", action="store_true", help=about)
    return parser


def _parse(parser: argparse.ArgumentParser, stdout: BinaryIO) -> argparse.Namespace:
    text = TextIOWrapper(stdout, encoding="utf-8", write_through=True)
    try:
        with redirect_stdout(text):
            options, strays = parser.parse_known_args()
        if strays:
            command = " ".join(filter(None, ("vmaf-host", options.command)))
            message = f"{command} does not take {' '.join(strays)}"
            raise ToolError("invalid_arguments", message, f"See {command} --help.")
        return options
    finally:
        text.detach()


def _add_root_flags(parser: argparse.ArgumentParser, suffix: str, *, listed: bool) -> None:
    for flag, verbs in (("allow", "read"), ("allow-write", "read and write")):
        parser.add_argument(
            f"--{flag}",
            dest=flag.replace("-", "_") + suffix,
            action="append",
            default=[],
            metavar="DIR",
            help=f"a folder that clients may {verbs}; repeatable" if listed else argparse.SUPPRESS,
        )
