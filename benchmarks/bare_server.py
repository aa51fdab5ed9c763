"""The least that a server on the MCP SDK can be: the yardstick for our start."""

import anyio
import mcp.types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


async def list_tools(*_: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[])


async def serve() -> None:
    server = Server("bare", on_list_tools=list_tools)
    async with stdio_server() as (inbox, outbox):
        await server.run(inbox, outbox, server.create_initialization_options())


anyio.run(serve)
