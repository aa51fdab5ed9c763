"""The probe_media tool."""

from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_media import probe
from vmaf_host_scoring.arguments import ProbeMedia
from vmaf_host_scoring.tools.folders import list_folder


def probe_media(arguments: ProbeMedia, context: Context) -> dict[str, Any]:
    guard = context.guard
    if arguments.path is None:
        return {
            "roots": [root for root in guard.read_roots if root.is_dir()],
            "write_roots": guard.write_roots,
            "hint": "Call again with one of these as path. --allow DIR adds a folder.",
        }
    try:
        folder = guard.input_folder(arguments.path)
    except ToolError as error:
        if error.code not in ("not_a_folder", "not_found"):
            raise
        return probe(arguments.path).as_json()
    return list_folder(folder, arguments.page, context, recursive=arguments.recursive)
