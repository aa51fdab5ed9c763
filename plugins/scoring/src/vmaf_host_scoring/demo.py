"""The whole product in a few seconds: sample videos, the real server, a real client."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters

from vmaf_host import Terminal, ToolError
from vmaf_host_media.api import encode_sample, sample_frames
from vmaf_host_scoring.shell import readable


def run_demo(terminal: Terminal) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        terminal.print("Making a 720p reference and an x264 encode of it ...")
        # With far fewer bits, x264 repeats a frame on some machines, and that gets a warning.
        for file, crf in (("reference.mp4", 8), ("encode.mp4", 24)):
            encode_sample(folder / file, sample_frames(1280, 720, 50), crf, "veryfast")
        terminal.print("Starting the server, and calling vmaf_score_encoded over MCP ...\n")
        reply = anyio.run(_ask, folder)
    if "error" in reply:
        raise ToolError(reply["code"], reply["error"], reply["hint"])
    terminal.print("\n".join(line for line in readable(reply) if reply["report_id"] not in line))
    command = sys.argv[0] if Path(sys.argv[0]).stem == "vmaf-host" else "vmaf-host"
    terminal.print(f"\nYour own files:  {command} score REF DIS")
    terminal.print(f"Your MCP client: {command} config claude-desktop --allow DIR")
    return 0


async def _ask(folder: Path) -> dict[str, Any]:
    server = StdioServerParameters(
        command=sys.executable,
        args=["-P", "-m", "vmaf_host", "--allow", str(folder)],
        env={**os.environ, "VMAF_HOST_HOME": str(folder / "home")},
    )
    files = {"reference_encoded": "reference.mp4", "distorted_encoded": "encode.mp4"}
    async with Client(server) as client:
        result = await client.call_tool(
            "vmaf_score_encoded", {key: str(folder / name) for key, name in files.items()}
        )
    block = result.content[0]
    assert block.type == "text"
    reply: dict[str, Any] = json.loads(block.text)
    return reply
