"""MCP's read-only side: instructions, prompts and resources."""

from string import Template
from typing import Any, TypeVar

import anyio
import mcp.types as types
from mcp.shared.exceptions import MCPError

from vmaf_host._declarations import Prompt
from vmaf_host._envelope import dumps, plain, scrubbed
from vmaf_host._errors import nearest, shortened
from vmaf_host._guard import Guard
from vmaf_host._packs import Packs
from vmaf_host._served import Served
from vmaf_host._settings import Settings

_Found = TypeVar("_Found")
_ROOTS_NAMED = 8
_INSTRUCTIONS = "Give absolute paths. An error has a code, and a hint that says what to do next."
_WRITE_A_PACK = Prompt(
    name="write_a_pack",
    description="Add a tool of your own to this server",
    arguments={"idea": "What the tool should do"},
    text="""Write a vmaf-host pack whose tool does this: $idea

A pack is a Python distribution with an entry point that names its module. It depends on attrs, but
must not list vmaf-host, which is on no index. The entry point is under
`[project.entry-points.vmaf_host]`, as `my_pack = "my_pack"`. The module looks like this:

import attrs
from vmaf_host import InputFile, Tool, ToolError, argument, hookimpl

VMAF_HOST_API = 1

@attrs.frozen(kw_only=True)
class Arguments:
    file: InputFile = argument("What it is")  # arrives as a Path that has passed the allowlist

def file_size(arguments, context):
    return {"bytes": arguments.file.stat().st_size}  # or raise ToolError(code, cause, cure)

@hookimpl
def vmaf_host_tools():
    about = "When to use it, and how to read the answer."
    return [Tool(name="file_size", description=about, arguments=Arguments, run=file_size)]

To write a file, type its field OutputFile, add `overwrite: bool = False`, set read_only=False, and
use `with context.write(path, overwrite=arguments.overwrite) as temporary`.
`context.call(tool, arguments).data` runs another tool. Install the pack with the pip of the
server's environment, try it with `vmaf-host call TOOL key=value`, and restart the server.
""",
)


def instructions(packs: Packs, settings: Settings) -> str:
    """Return the server's instructions.

    They name the roots, which a model would otherwise learn from a refusal.
    """
    roots = {
        "read": settings.read_roots,
        "read and write": Guard(settings).write_roots,
    }
    folders = [
        f"You may {verb} under {dumps(plain(paths[:_ROOTS_NAMED]))}."
        for verb, paths in roots.items()
        if paths
    ]
    return " ".join([_INSTRUCTIONS, *folders, *packs.instructions])


def prompt_handlers(packs: Packs, served: Served) -> dict[str, Any]:
    prompts = {n: p for n, p in packs.prompts.items() if not served.names_other_tool(p.text)}
    prompts[_WRITE_A_PACK.name] = _WRITE_A_PACK

    async def list_prompts(*_: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_listed(each) for each in prompts.values()])

    async def get(_: object, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        prompt = _find("prompt", params.name, prompts)
        given = {name: value for name, value in (params.arguments or {}).items() if value}
        values = {**prompt.defaults, **given}
        if missing := [name for name in prompt.arguments if name not in values]:
            raise MCPError(types.INVALID_PARAMS, f"{prompt.name} needs {', '.join(missing)}")
        text = Template(prompt.text).substitute({name: dumps(values[name]) for name in values})
        message = types.PromptMessage(
            role="user", content=types.TextContent(type="text", text=text)
        )
        return types.GetPromptResult(description=prompt.description, messages=[message])

    return {"on_list_prompts": list_prompts, "on_get_prompt": get}


def _listed(prompt: Prompt) -> types.Prompt:
    arguments = [
        types.PromptArgument(name=name, description=about, required=name not in prompt.defaults)
        for name, about in prompt.arguments.items()
    ]
    return types.Prompt(name=prompt.name, description=prompt.description, arguments=arguments)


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

    async def list_templates(*_: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    # Also with no resources, since clients ask whether or not they are offered.
    return {
        "on_list_resources": list_resources,
        "on_read_resource": read,
        "on_list_resource_templates": list_templates,
    }


def _find(kind: str, name: str, known: dict[str, _Found]) -> _Found:
    if name not in known:
        message = f"There is no {kind} {shortened(name)!r}{nearest(name, known)}"
        raise MCPError(types.INVALID_PARAMS, message)
    return known[name]
