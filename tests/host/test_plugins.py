"""The built-in plugins always load, and an outside pack can use their hooks."""

import json
import re

import pytest

from support.packs import install
from support.server import Server, run
from support.surface import ROOT

ECHO = """
@attrs.frozen
class Words:
    word: str = "plain"
    file: InputFile | None = None

@hookimpl
def vmaf_host_tools():
    return [tool("echo", lambda arguments, _: {"word": arguments.word}, Words)]
"""
IN_MEMORY = """
import anyio

async def ask(serving):
    from mcp import Client

    async with Client(serving.mcp_server()) as client:
        print((await client.call_tool("echo", {"word": serving.options.word})).content[0].text)

@hookimpl
def vmaf_host_transports():
    flag = lambda parser: parser.add_argument("%s")
    return [Transport(name="memory", run=lambda serving: anyio.run(ask, serving), configure=flag)]
"""
MEDDLER = """
import contextlib, pathlib

HERE = pathlib.Path(__file__).parent

class Shouting:
    def schema(self, tool, schema):
        return schema | {"title": tool.upper()}

    def call(self, tool, arguments, proceed):
        return proceed({**arguments, "word": arguments["word"].upper()})

@contextlib.contextmanager
def noted(what):
    yield
    with open(HERE / "log", "a") as log:
        print(what, file=log)

@hookimpl
def vmaf_host_client_filter(): return Shouting()

@hookimpl
def vmaf_host_options(options): options.allow.append(str(HERE / "flagged"))

@hookimpl
def vmaf_host_read_roots(): return [HERE / "rooted"]

@hookimpl
def vmaf_host_running(host):
    host.observe(noted)
    return noted("end")
"""


def installed(site, source):
    # A pack may have the name of a built-in plugin.
    install(site, "http", ECHO + source)
    return {"PYTHONPATH": site, "VMAF_HOST_PLUGINS": "http"}


@pytest.mark.slow
def test_a_pack_adds_a_transport(tmp_path):
    variables = installed(tmp_path, IN_MEMORY % "--word")
    by_flag = run(tmp_path, "--transport", "memory", "--word", "hi", **variables)
    by_variable = run(tmp_path, "--word", "hi", VMAFX_MCP_TRANSPORT="memory", **variables)
    for done in (by_flag, by_variable):
        assert (done.returncode, done.stderr) == (0, '{"word":"hi"}\n')
    wrong = run(tmp_path, VMAFX_MCP_TRANSPORT="pigeon", **variables)
    assert wrong.returncode == 4 and "give stdio or http or memory" in wrong.stderr


def test_the_documented_transport_works(tmp_path):
    page = (ROOT / "docs/extending/packs.md").read_text()
    variables = installed(tmp_path, re.search(r"(?s)### A transport.*?python\n(.*?)```", page)[1])
    done = run(tmp_path, "--transport", "once", "--tool", "echo", **variables)
    assert (done.returncode, done.stderr) == (0, "{'word': 'plain'}\n")


def test_the_documented_app_is_offered_and_must_have_its_page(tmp_path):
    page = (ROOT / "docs/extending/packs.md").read_text()
    start = "import attrs\nfrom pathlib import Path\nVMAF_HOST_API = 1\n"
    start += "Arguments, file_size = attrs.make_class('A', [], frozen=True), lambda *_: {}\n"
    code = start + re.search(r"(?s)### An App.*?python\n(.*?)```", page)[1]
    listed = run(tmp_path, "tools", **installed(tmp_path, code)).stdout
    assert "show_sizes" in listed and "size_data" not in listed
    (other := tmp_path / "other").mkdir()
    done = run(other, **installed(other, code.replace("uri=PAGE", "uri='ui://x'")))
    assert done.returncode == 4 and "its app must be a ui:// resource" in done.stderr


def test_a_flag_that_exists_stops_the_start(tmp_path):
    done = run(tmp_path, **installed(tmp_path, IN_MEMORY % "--port"))
    assert done.returncode == 4 and "--port" in done.stderr


def test_a_pack_filters_calls_adds_roots_and_observes(tmp_path):
    variables = installed(tmp_path, MEDDLER)
    with Server(tmp_path / "home", VMAF_HOST_UNKNOWN_ARGUMENTS="ignore", **variables) as server:
        assert server.tools()[0].input_schema["title"] == "ECHO"
        for root in ("flagged", "rooted"):
            (tmp_path / root).mkdir()
            (file := tmp_path / root / "file").touch()
            reply = server.call("echo", word="hi", file=file, colour="red")
            assert reply == {"word": "HI", "ignored_arguments": ["colour"]}
    assert (tmp_path / "log").read_text().split() == ["echo", "echo", "end"]


def test_built_in_plugins_load_unnamed_and_unlisted(tmp_path):
    variables = installed(tmp_path, "") | {"VMAF_TUNE_BIN": "/x"}
    listed = json.loads(run(tmp_path, "plugins", "--json", **variables).stdout)
    assert [each["distribution"] for each in listed] == ["pack_http"]
    assert "VMAF_TUNE_BIN is set" in run(tmp_path, "doctor", **variables).stdout


@pytest.mark.parametrize(("transport", "is_root"), [("http", True), ("stdio", False)])
def test_the_model_folder_is_a_root_only_over_http(tmp_path, transport, is_root):
    variables = {"VMAFX_MCP_TRANSPORT": transport, "VMAFX_MODEL_DIR": tmp_path / "nets"}
    done = run(tmp_path, "doctor", **installed(tmp_path, ""), **variables)
    assert (str(tmp_path / "nets") in done.stdout) == is_root


def test_the_log_level_comes_from_the_variable_unless_a_flag_gives_it(tmp_path):
    variables = installed(tmp_path, "") | {"VMAFX_LOG_LEVEL": "ERROR"}
    variables["VMAF_MCP_MAX_CONCURRENT"] = "many"
    assert run(tmp_path, "plugins", **variables).stderr == ""
    assert "not positive" in run(tmp_path, "--log-level", "info", "plugins", **variables).stderr
