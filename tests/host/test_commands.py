import json
import os
import re
import subprocess
from contextlib import suppress

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.server import COMMAND, environment, run


def test_call_needs_no_roots_and_has_no_cap(place):
    secret = place.private / "secret"
    done = run(
        place.home,
        "call",
        "echo",
        f"file={secret}",
        "numbers=1",
        "numbers=[2,3]",
        **place.variables,
    )
    assert done.returncode == 0
    assert (json.loads(done.stdout)["file"], json.loads(done.stdout)["numbers"]) == (
        str(secret),
        [1, 2, 3],
    )
    done = run(place.home, "call", "act", "action=rows", "size=9000", **place.variables)
    assert len(json.loads(done.stdout)["rows"]) == 9000


@pytest.mark.parametrize(
    ("words", "status", "code"),
    [
        ("echo height=x", 2, "invalid_arguments"),
        ("nope", 2, "unknown_tool"),
        ("act action=crash", 3, "worker_crashed"),
    ],
)
def test_call_fails_with_json_and_a_status(place, words, status, code):
    done = run(place.home, "call", *words.split(), **place.variables)
    assert (done.returncode, json.loads(done.stdout)["code"]) == (status, code)


@pytest.mark.parametrize("client", ["claude-desktop", "claude-code", "cursor", "vscode"])
def test_config_prints_an_entry_that_works(tmp_path, client):
    done = run(tmp_path / "home", "config", client, "--allow", tmp_path)
    entry = json.loads(done.stdout)["servers" if client == "vscode" else "mcpServers"]["vmaf-host"]
    assert os.path.isabs(entry["command"])
    assert entry["args"] == ["--allow", str(tmp_path), "--tools", "core"]

    async def names():
        parameters = StdioServerParameters(
            command=entry["command"], args=entry["args"], env=entry["env"], cwd="/"
        )
        async with Client(parameters) as connected:
            return [tool.name for tool in (await connected.list_tools()).tools]

    assert "vmaf_score_encoded" in anyio.run(names)


def test_doctor_passes_and_fails(tmp_path):
    healthy = run(tmp_path, "doctor")
    assert healthy.returncode == 0 and "libvmaf" in healthy.stdout
    (tmp_path / "file").write_text("")
    sick = run(tmp_path / "file/home", "doctor")
    assert sick.returncode == 1 and "VMAF_HOST_HOME" in sick.stdout


def test_help_and_listings_reach_stdout(place):
    for words, text in (
        ("--help", "Exit status"),
        ("tools echo", "maximum 5000"),
        ("plugins", "pack_probe 1.0"),
    ):
        assert text in run(place.home, *words.split(), **place.variables).stdout


def test_a_terminal_gets_a_progress_bar(place):
    ours, theirs = pytest.importorskip("pty").openpty()
    argv = [COMMAND, "call", "act", "action=progress"]
    subprocess.run(argv, env=environment(place.home, **place.variables), stderr=theirs, check=True)
    assert b"100% 00:00 left, counting" in os.read(ours, 10_000)


def test_a_terminal_is_shown_the_time_left(place):
    ours, theirs = pytest.importorskip("pty").openpty()
    variables = environment(place.home, **place.variables, COLUMNS=80, LINES=24)
    subprocess.run(
        [COMMAND, "call", "act", "action=progress"], env=variables, stderr=theirs, check=True
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert re.search(rb"67% \d\d:\d\d left, counting", shown), shown


@pytest.mark.posix
def test_config_allows_no_home_folder_unasked(tmp_path, monkeypatch):
    (tmp_path / "me/videos").mkdir(parents=True)
    for folder, status in {
        "/": 2,
        tmp_path: 2,
        tmp_path / "me": 2,
        tmp_path / "me/videos": 0,
    }.items():
        monkeypatch.chdir(folder)
        done = run(tmp_path / "home", "config", "cursor", HOME=tmp_path / "me")
        assert done.returncode == status and "--allow" in (done.stderr if status else done.stdout)
