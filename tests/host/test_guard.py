import os
import random

import pytest

from support.server import Server
from vmaf_host import Guard, Settings, ToolError


def test_read_and_write_roots_are_readable(server, place):
    (place.out / "made").write_text("x")
    for path in (place.data / "inside", place.out / "made"):
        assert server.call("echo", file=path)["file"] == str(path)


def test_outside_is_denied_alike_whether_or_not_it_exists(server, place):
    there, absent = (
        server.fail("echo", file=place.private / name) for name in ("secret", "absent")
    )
    assert str(there).replace("secret", "absent") == str(absent)
    assert there["code"] == "path_not_allowed"
    assert str(place.data) in there["hint"] and "VMAF_MCP_ALLOW" in there["hint"]


@pytest.mark.posix
def test_links_dots_and_nested_fields_do_not_escape(server, place):
    (place.data / "link").symlink_to(place.private / "secret")
    (place.data / "loop").symlink_to(place.data / "loop")
    for path in (place.data / "link", place.data / "../data-private/secret"):
        assert server.fail("echo", layers=[{"file": path}])["code"] == "path_not_allowed"
    through_loop = server.fail("echo", file=place.data / "loop/../link")
    assert through_loop["code"] in ("invalid_path", "path_not_allowed")
    assert server.fail("act", action="nested", size=1)["code"] == "path_not_allowed"


@pytest.mark.posix
def test_only_regular_files_pass(server, place):
    os.mkfifo(place.data / "fifo")
    assert server.fail("echo", file=place.data / "fifo")["code"] == "not_a_file"
    assert server.fail("echo", file=place.data)["code"] == "not_a_file"
    assert server.fail("echo", folder=place.data / "inside")["code"] == "not_a_folder"
    assert server.fail("echo", file=place.data / "gone")["code"] == "not_found"


def test_outputs_are_atomic_and_replace_nothing_unasked(server, place):
    target = place.out / "deep/result"
    server.call("act", action="write", output=target)
    target.write_text("old")
    assert server.fail("act", action="write", output=target)["code"] == "output_exists"
    server.fail("act", action="write_and_fail", output=target, overwrite=True)
    assert target.read_text() == "old" and os.listdir(target.parent) == ["result"]
    server.call("act", action="write", output=target, overwrite=True)
    assert target.read_text() == "new"


@pytest.mark.posix
def test_outputs_stay_in_write_roots(server, place):
    (place.out / "dangling").symlink_to(place.private / "new")
    for path in (place.data / "new", place.out / "dangling"):
        error = server.fail("act", action="write", output=path, overwrite=True)
        assert error["code"] == "path_not_allowed" and "--allow-write" in error["hint"]


def test_the_home_is_private_even_inside_a_root_and_a_checkout_adds_roots(place, tmp_path):
    files = [
        place.home / "models/a",
        place.home / "cache/a",
        tmp_path / "model/a",
        tmp_path / "src/a",
    ]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.write_text("x")
    with Server(place.home, "--allow", place.base, **place.variables, VMAF_ROOT=tmp_path) as server:
        assert [server.raw("echo", file=file).is_error for file in files] == [
            False,
            True,
            False,
            True,
        ]


@pytest.mark.posix
def test_no_random_path_reaches_a_file_outside(tmp_path):
    root = tmp_path / "root"
    (root / "sub").mkdir(parents=True)
    (root / "file").write_text("inside")
    (tmp_path / "file").write_text("outside")
    for name, target in {"up": "..", "loop": "loop", "self": ".", "out": "../file"}.items():
        (root / name).symlink_to(target)
    guard = Guard(Settings(home=tmp_path / "home", read_roots=(root,)))
    parts, chance, allowed = (
        ["..", ".", "sub", "up", "loop", "self", "out", "root", "file"],
        random.Random(1),
        0,
    )
    for _ in range(5000):
        path = "/".join([str(root), *chance.choices(parts, k=chance.randint(1, 6))])
        try:
            assert guard.input_file(path).read_text() == "inside", path
            allowed += 1
        except ToolError:
            pass
    assert allowed > 50
    with pytest.raises(ToolError):
        guard.input_file("http://localhost/file")


@pytest.mark.posix
def test_a_folder_that_becomes_a_link_after_the_check_leads_nowhere(server, place):
    for name in ("reading", "writing", "harmless", "inner"):
        (place.out / name).mkdir()
        (place.out / name / "secret").write_text(name)
    before = (place.private / "secret").read_text()
    read = {"action": "swap_and_read", "file": place.out / "reading/secret"}
    assert server.fail("act", **read, swap=place.private)["code"] == "path_not_allowed"
    write = {"action": "swap_and_write", "output": place.out / "writing/secret"}
    assert server.fail("act", **write, swap=place.private, overwrite=True)["code"] == "file_changed"
    assert os.listdir(place.private) == ["secret"]
    assert (place.private / "secret").read_text() == before
    read["file"] = place.out / "harmless/secret"
    assert server.call("act", **read, swap=place.out / "inner")["text"] == "inner"


@pytest.mark.posix
def test_an_input_is_never_an_output_under_any_name(server, place):
    (master := place.out / "master").write_text("master")
    os.link(master, place.out / "hard")
    (place.out / "soft").symlink_to(master)
    for name in ("master", "hard", "soft", "../out/master"):
        call = {"action": "write", "file": master, "output": place.out / name, "overwrite": True}
        error = server.fail("act", **call)
        assert error["code"] == "output_exists" and "one of the inputs" in error["error"]
    assert master.read_text() == "master"


@pytest.mark.posix
def test_a_private_file_stays_private_when_it_is_replaced(server, place):
    (target := place.out / "private").touch(0o600)
    server.call("act", action="write", output=target, overwrite=True)
    assert target.read_text() == "new" and target.stat().st_mode & 0o077 == 0
