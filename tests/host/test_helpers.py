"""The helpers that every pack shares, through a pack's own command."""

import json

import pytest

from support.packs import install
from support.server import Server, run

PACK = """
from typing import Literal
from vmaf_host import Cache, Command, Flag, Flags, argument, variable

@attrs.frozen(kw_only=True)
class Arguments:
    page_size: int = argument("Rows on a page, or 5% of them", default=20)
    kind: Literal["a", "b"] = "a"
    cache: bool = True
    tags: tuple[str, ...] = argument(default=(), flag=Flag(names=("--tag",)))
    sizes: tuple[float, ...] = argument(default=(), flag=Flag(separator=","))
    params: dict[str, str] = attrs.Factory(dict)

@attrs.frozen
class Entry:
    key: str
    text: str = ""

@attrs.frozen
class Variables:
    colour: str = variable("HELPED_COLOUR", "HELPED_COLOR", default="red")

def recall(arguments, context):
    cache = Cache(context, "helped", 1000)
    if arguments.text:
        cache.put(arguments.key, arguments.text.encode())
    return {"text": (cache.get(arguments.key) or b"").decode(), "colour": Variables().colour}

FLAGS = Flags(Arguments)

def show(options, terminal):
    terminal.print_json(terminal.call("echo", FLAGS.given(options)).data)
    return 0

@hookimpl
def vmaf_host_tools():
    echo = tool("echo", lambda arguments, _: attrs.asdict(arguments), Arguments)
    return [echo, tool("recall", recall, Entry)]

@hookimpl
def vmaf_host_commands():
    return [Command(name="show", help="show", configure=FLAGS.add_to, run=show)]
"""


@pytest.fixture
def helped(tmp_path):
    install(tmp_path, "helped", PACK)
    return {"PYTHONPATH": tmp_path, "VMAF_HOST_PLUGINS": "helped"}


def test_flags_and_help_come_from_the_arguments(tmp_path, helped):
    flags = "--page-size 3 --kind b --no-cache --tag x --tag y --sizes 1,2.5 --params k=v=w"
    assert json.loads(run(tmp_path / "home", "show", *flags.split(), **helped).stdout) == {
        "page_size": 3,
        "kind": "b",
        "cache": False,
        "tags": ["x", "y"],
        "sizes": [1, 2.5],
        "params": {"k": "v=w"},
    }
    said = " ".join(run(tmp_path / "home", "show", "--help", **helped).stdout.split())
    assert "rows on a page, or 5% of them; default: 20" in said and "--kind" not in said
    wrong = run(tmp_path / "home", "show", "--kind", "c", **helped)
    assert wrong.returncode == 2 and "kind" in wrong.stderr


def test_a_cache_forgets_what_is_damaged_and_what_was_used_longest_ago(tmp_path, helped):
    with Server(tmp_path / "home", **helped, HELPED_COLOUR=" ", HELPED_COLOR=" blue ") as server:
        for key in "abc":
            assert server.call("recall", key=key, text=key * 250)["colour"] == "blue"
        server.call("recall", key="a")
        server.call("recall", key="d", text="d" * 250)
        entry = tmp_path / "home/cache/helped/d"
        entry.write_bytes(entry.read_bytes()[:-1] + b"x")
        kept = {key: server.call("recall", key=key)["text"][:1] for key in "abcd"}
    assert kept == {"a": "a", "b": "", "c": "c", "d": ""}


@pytest.mark.parametrize(("packs", "has_app"), [("scoring,viewer", True), ("scoring", False)])
def test_tools_name_the_viewer_only_if_it_is_loaded(tmp_path, packs, has_app):
    with Server(tmp_path, VMAF_HOST_PLUGINS=packs) as server:
        with_app = {each.name for each in server.tools() if (each.meta or {}).get("ui")}
    assert with_app == ({"compare_encodes", "view_frame", "viewer_data"} if has_app else set())
