"""The `config` command, which knows the MCP clients and the variables worth giving them."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vmaf_host import Command, Terminal, hookimpl

if TYPE_CHECKING:
    from argparse import Namespace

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
            configure=lambda parser: parser.add_argument("client", choices=_CLIENT_FILES),
            run=_config,
        ),
    ]


def _config(options: Namespace, terminal: Terminal) -> int:
    settings = terminal.host.settings
    read_roots = settings.read_roots
    if not (read_roots or settings.write_roots):
        read_roots = (Path.cwd(),)
        print(f"No --allow was given, so the client may read {Path.cwd()}", file=sys.stderr)
    for root in (*read_roots, *settings.write_roots):
        if not root.is_dir():
            print(f"Warning: {root} is not a folder", file=sys.stderr)
    # Clients start servers with a bare environment, so the entry carries ours.
    script = Path(sys.argv[0]).absolute()
    arguments = [] if script.stem == "vmaf-host" else ["-P", "-m", "vmaf_host"]
    command = sys.executable if arguments else str(script)
    for flag, roots in (("--allow", read_roots), ("--allow-write", settings.write_roots)):
        arguments += [part for root in roots for part in (flag, str(root))]
    entry: dict[str, Any] = {"type": "stdio"} if options.client == "vscode" else {}
    entry |= {"command": command, "args": arguments}
    if variables := _variables_to_carry():
        entry["env"] = variables
    print(f"Add this to {_CLIENT_FILES[options.client]}:", file=sys.stderr)
    key = "servers" if options.client == "vscode" else "mcpServers"
    terminal.print_json({key: {"vmaf-host": entry}})
    return 0


def _variables_to_carry() -> dict[str, str]:
    """Not the roots, which go as flags; nor secrets, nor what would turn stdio off."""
    left_out = ("VMAF_MCP_ALLOW", "VMAF_HOST_ALLOW_WRITE", "VMAF_ROOT")
    return {
        name: os.path.abspath(value) if name.endswith(("_HOME", "_BIN", "_DIR", "_CA")) else value
        for name, value in sorted(os.environ.items())
        if name.startswith(("VMAF_", "VMAFX_")) and value and name not in left_out
        if not name.startswith("VMAFX_MCP_") and not name.endswith("_TOKEN")
    }
