"""The `config` command, which knows the MCP clients and the variables worth giving them."""

from __future__ import annotations

import json
import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import importlib_metadata

from vmaf_host import Command, Terminal, ToolError, hookimpl

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

_CLIENT_FILES = {
    "claude-desktop": "claude_desktop_config.json (Settings > Developer > Edit Config)",
    "claude-code": ".mcp.json in your project",
    "cursor": "~/.cursor/mcp.json",
    "vscode": ".vscode/mcp.json",
}


@hookimpl
def vmaf_host_commands() -> list[Command]:
    return [
        Command(
            name="config",
            help="print the entry for an MCP client's configuration",
            configure=_configure,
            run=_config,
        ),
    ]


def _configure(parser: ArgumentParser) -> None:
    parser.add_argument("client", choices=_CLIENT_FILES)
    parser.add_argument(
        "--uvx", metavar="git+URL", help="have the client run it with uvx, from there"
    )


def _command(source: str | None) -> list[str]:
    if source := source or _source_under_uvx():
        return [shutil.which("uvx") or "uvx", "--from", source, "vmaf-host"]
    script = Path(sys.argv[0]).absolute()
    return (
        [str(script)] if script.stem == "vmaf-host" else [sys.executable, "-P", "-m", "vmaf_host"]
    )


def _source_under_uvx() -> str | None:
    """Return the source that uvx installed this program from, or None outside uvx.

    uvx runs from its cache, which may be emptied, so no entry can name a path there.
    """
    if not any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents[:2]):
        return None
    for found in importlib_metadata.distributions(name="vmaf-host-all"):
        if origin := json.loads(found.read_text("direct_url.json") or "{}"):
            git = origin.get("vcs_info")
            if not git:
                return str(origin["url"])
            revision = f"@{git['requested_revision']}" if "requested_revision" in git else ""
            return f"git+{origin['url']}{revision}"
    return None


def _config(options: Namespace, terminal: Terminal) -> int:
    settings = terminal.host.settings
    read_roots = settings.read_roots
    if not (read_roots or settings.write_roots):
        read_roots = (_working_folder(),)
        print(f"No --allow was given, so the client may read {Path.cwd()}", file=sys.stderr)
    for root in (*read_roots, *settings.write_roots):
        if not root.is_dir():
            print(f"Warning: {root} is not a folder", file=sys.stderr)
    # Clients start servers with a bare environment, so the entry carries ours.
    command, *arguments = _command(options.uvx)
    for flag, roots in (("--allow", read_roots), ("--allow-write", settings.write_roots)):
        arguments += [part for root in roots for part in (flag, str(root))]
    arguments += ["--tools", options.tools] if options.tools else []
    entry: dict[str, Any] = {"type": "stdio"} if options.client == "vscode" else {}
    entry |= {"command": command, "args": arguments}
    if variables := _variables_to_carry():
        entry["env"] = variables
    print(f"Add this to {_CLIENT_FILES[options.client]}:", file=sys.stderr)
    key = "servers" if options.client == "vscode" else "mcpServers"
    terminal.print_json({key: {"vmaf-host": entry}})
    return 0


def _working_folder() -> Path:
    """Return the working folder, unless it is the user's home folder or above it.

    A shell starts in the home folder, so being there shows no wish to share it.
    """
    folder = Path.cwd().resolve()
    if folder == folder.parent or Path.home().resolve().is_relative_to(folder):
        raise ToolError(
            "invalid_arguments",
            f"No folder is allowed, and the working folder, {folder}, holds far more than videos",
            "Give --allow DIR for each folder that the client may read.",
        )
    return folder


def _variables_to_carry() -> dict[str, str]:
    """Return the environment variables that a client's entry should set.

    The roots go as flags instead. Secrets, and whatever would turn stdio off, are left out.
    """
    left_out = ("VMAF_MCP_ALLOW", "VMAF_HOST_ALLOW_WRITE", "VMAF_ROOT")
    return {
        name: os.path.abspath(value) if name.endswith(("_HOME", "_BIN", "_DIR", "_CA")) else value
        for name, value in sorted(os.environ.items())
        if name.startswith(("VMAF_", "VMAFX_")) and value and name not in left_out
        if not name.startswith("VMAFX_MCP_") and not name.endswith("_TOKEN")
    }
