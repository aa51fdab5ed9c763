import pickle
from pathlib import Path

import pytest

from support.packs import install
from vmaf_host import Access, Host, Settings, ToolError

READER = """
@attrs.frozen
class File:
    file: InputFile

@hookimpl
def vmaf_host_tools():
    return [tool("read", lambda arguments, _: {"text": arguments.file.read_text()}, File)]
"""


@pytest.mark.parametrize("roots", ["/a/b", Path("/a/b"), ["/a/b"], ("/a/b", ""), [Path("/a/b")]])
def test_strings_and_lists_give_the_same_frozen_value(roots):
    given = {"read_roots": roots, "write_roots": roots, "folder": "/a", "trusted": False}
    for made in (Settings(home="/h", packs="scoring", **given), Access(**given)):
        assert (made.read_roots, made.write_roots) == ((Path("/a/b"),),) * 2
        assert made.folder == Path("/a")
        assert {made} == {pickle.loads(pickle.dumps(made))}


def test_packs_and_the_home():
    named = [Settings(home="~/h", packs=each) for each in ("ab", ["a", "b"], (), None)]
    assert [each.packs for each in named] == [("ab",), ("a", "b"), (), None]
    assert (named[0].home, named[0].folder) == (Path.home() / "h", None)


def test_a_host_made_of_strings_guards_its_worker(place, tmp_path, monkeypatch):
    install(tmp_path, "reader", READER)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    data = str(place.data)
    access = Access(read_roots=data, write_roots=[], trusted=False, folder=data)
    with Host(Settings(home=str(place.home), read_roots=data, packs="reader")) as host:
        assert host.call("read", {"file": "inside"}, access=access).data == {"text": "in"}
        with pytest.raises(ToolError, match="outside the folders"):
            host.call("read", {"file": place.private / "secret"})


def test_a_script_gets_the_roots_of_a_vmafx_checkout(tmp_path, monkeypatch):
    for name in ("testdata", "model"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path.parent)
    monkeypatch.setenv("VMAF_ROOT", tmp_path.name)
    monkeypatch.setenv("VMAF_MCP_ALLOW", str(tmp_path / "first"))
    roots = Settings.from_environment(allow=[str(tmp_path / "second")]).read_roots
    assert roots == tuple(tmp_path / name for name in ("first", "second", "testdata", "model"))


def test_numbers_may_be_text(tmp_path):
    given = {"max_concurrent": "2", "timeout": "1.5", "reply_limit": "0", "trusted": "false"}
    settings = Settings(home=tmp_path, **given)
    assert [getattr(settings, name) for name in given] == [2, 1.5, 0, False]
    with pytest.raises(ValueError, match="max_concurrent must be a number"):
        Settings(home=tmp_path, max_concurrent="two")
