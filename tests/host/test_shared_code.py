"""Advice by argument, and finding the running call."""

import json
import subprocess
import sys

import pytest

from support.packs import install
from support.server import Server, environment

SHARING = """
from concurrent.futures import ThreadPoolExecutor

@attrs.frozen
class Narrow:
    via: str = ""
    width: int = 0

@attrs.frozen
class Wide(Narrow):
    height: int = 0
    crop: str = ""

@attrs.frozen
class Relay:
    via: str = ""

def fail(arguments, context):
    if arguments.via:
        try:
            context.call(arguments.via)
        except ToolError as error:
            if getattr(arguments, "width", 0):
                return {"caught": error.hint}
            raise
    advice = {"width": "Width.", "width height": "Both.", "crop": "Crop."}
    raise ToolError("odd_size", "The size is odd", "Resize.", advice)

def current(arguments, context):
    with ThreadPoolExecutor(1) as pool:
        in_thread = pool.submit(Context.current).result()
    return {
        "tool": Context.current() is context,
        "thread": in_thread is context,
        "trusted": Context.current().guard.trusted,
    }

@hookimpl
def vmaf_host_tools():
    kinds = {"narrow": Narrow, "wide": Wide, "relay": Relay}
    return [
        *(tool(name, fail, kind) for name, kind in kinds.items()),
        *(tool(f"inline_{name}", fail, kind, inline=True) for name, kind in kinds.items()),
        tool("hidden", fail, Wide, internal=True),
        tool("current", current),
        tool("inline_current", current, inline=True),
    ]
"""
SCRIPT = """
import json, sys
from vmaf_host import Context

context = Context.current()
text = context.guard.input_file(sys.argv[1]).read_text()
print(json.dumps([text, str(context.home), context.call("current").data["tool"]]))
"""
HINTS = {"relay": "Resize.", "narrow": "Width. Resize.", "wide": "Width. Both. Crop. Resize."}


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    install(site := tmp_path_factory.mktemp("site"), "sharing", SHARING)
    return {"PYTHONPATH": site, "VMAF_HOST_PLUGINS": "sharing"}


@pytest.fixture(scope="module")
def server(place, variables):
    with Server(place.home, **variables) as running:
        yield running


@pytest.mark.parametrize("via", ["", "wide", "relay", "inline_wide", "hidden"])
@pytest.mark.parametrize("where", ["", "inline_"])
def test_advice_names_only_the_arguments_of_the_called_tool(server, where, via):
    assert {name: server.fail(where + name, via=via)["hint"] for name in HINTS} == HINTS


@pytest.mark.parametrize("tool", ["wide", "inline_wide"])
def test_a_pack_that_catches_the_error_sees_the_advice_of_the_tool_it_called(server, tool):
    assert server.call(tool, via="narrow", width=1) == {"caught": HINTS["narrow"]}


def test_a_client_cannot_call_an_internal_tool(server):
    assert server.fail("hidden")["code"] == "unknown_tool"


def test_a_tool_and_its_threads_find_their_call(server):
    for _ in range(2):  # the second call meets a used worker
        assert server.call("current") == {"tool": True, "thread": True, "trusted": False}
    inline = server.call("inline_current")
    assert inline["tool"] and not inline["trusted"]


def test_a_script_gets_a_context_with_the_packs_and_any_file(place, variables):
    argv = [sys.executable, "-c", SCRIPT, place.private / "secret"]
    printed = subprocess.check_output(argv, env=environment(place.home, **variables))
    assert json.loads(printed) == ["out", str(place.home), True]
