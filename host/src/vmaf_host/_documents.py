"""MCP's read-only side: the packs' resources."""

from typing import Any, TypeVar

import anyio
import mcp.types as types
from mcp.shared.exceptions import MCPError

from vmaf_host._envelope import scrubbed
from vmaf_host._errors import nearest, shortened
from vmaf_host._packs import Packs

_Found = TypeVar("_Found")


def resource_handlers(packs: Packs) -> dict[str, Any]:
    async def list_resources(*_: object) -> types.ListResourcesResult:
        listed = [
            types.Resource(
                uri=each.uri, name=each.name, description=each.description, mime_type=each.mime_type
            )
            for each in packs.resources.values()
        ]
        return types.ListResourcesResult(resources=listed)

    async def read(_: object, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        resource = _find("resource", str(params.uri), packs.resources)
        text = scrubbed(await anyio.to_thread.run_sync(resource.read))
        whole = types.TextResourceContents(
            uri=resource.uri, mime_type=resource.mime_type, text=text
        )
        return types.ReadResourceResult(contents=[whole])

    return (
        {"on_list_resources": list_resources, "on_read_resource": read} if packs.resources else {}
    )


def _find(kind: str, name: str, known: dict[str, _Found]) -> _Found:
    if name not in known:
        message = f"There is no {kind} {shortened(name)!r}{nearest(name, known)}"
        raise MCPError(types.INVALID_PARAMS, message)
    return known[name]
