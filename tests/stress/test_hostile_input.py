"""What must cost the server one short answer, and no more."""

import json
import os
import re
import socket
import subprocess
import time
from contextlib import ExitStack

import httpx2
import pytest

from support.daemons import http_server
from support.packs import install
from support.server import COMMAND, environment, run, wait_for
from vmaf_host import Guard, Settings, ToolError, trim_folder
from vmaf_host._leftovers import remove_leftovers


@pytest.mark.parametrize("path", ["a/" * 200_000, "a/../" * 500, "x" * 400_000], ids=len)
def test_a_huge_path_is_refused_before_it_is_resolved(server, path):
    refusal = server.fail("probe_media", path=path)
    assert refusal["code"] == "invalid_path" and "too long" in refusal["error"]


def test_every_malformed_line_gets_an_error(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    lines = {
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}): (1, None),
        '{"jsonrpc": "2.0", "method": "notifications/initialized"}\n\nnot JSON': (None, -32700),
        '{"jsonrpc": "2.0", "id": 2, "method"': (None, -32700),
        "[]": (None, -32600),
        "7": (None, -32600),
        '{"id": 3}': (3, -32600),
        '{"jsonrpc": "1.0", "id": 4, "method": "ping"}': (4, -32600),
        '{"jsonrpc": "2.0", "method": 1}': (None, -32600),
        '{"jsonrpc": "2.0", "id": 5, "method": "resources/templates/list"}': (5, None),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    variables = environment(tmp_path, VMAF_HOST_PLUGINS="controlplane")  # which has no resources
    with subprocess.Popen([COMMAND], env=variables, **pipes) as process:
        for line, expected in lines.items():
            print(line, file=process.stdin, flush=True)
            reply = json.loads(process.stdout.readline())
            assert (reply.get("id"), reply.get("error", {}).get("code")) == expected, line
    assert reply["result"]["resourceTemplates"] == []


def test_doctor_goes_on_past_a_broken_pack(tmp_path):
    install(tmp_path, "broken", "raise ImportError('no such thing')")
    variables = {"PYTHONPATH": tmp_path, "VMAF_HOST_PLUGINS": "broken,controlplane"}
    doctor, other = (run(tmp_path, command, **variables) for command in ("doctor", "tools"))
    assert (doctor.returncode, other.returncode) == (1, 4)
    assert re.search(r"fail.*no such thing", doctor.stdout) and "ok    home" in doctor.stdout
    assert all("VMAF_HOST_PLUGINS=controlplane\n" in each for each in (doctor.stdout, other.stderr))


@pytest.mark.slow
def test_idle_and_half_sent_connections_are_dropped(tmp_path):
    beginnings = b"", b"GET /hea", b"POST /mcp HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"
    with http_server(tmp_path, VMAFX_MCP_HTTP_TOKEN="secret") as up, ExitStack() as idle:
        port = int(up.address.rpartition(":")[2])

        def status():
            headers = {"Authorization": "Bearer secret"}
            return httpx2.get(f"{up.address}/healthz", headers=headers, trust_env=False).status_code

        for number in range(1010):
            connection = idle.enter_context(socket.create_connection(("127.0.0.1", port)))
            connection.sendall(beginnings[number % 2 if number > 5 else 2])
        assert status() == 503
        time.sleep(5)
        wait_for(lambda: status() == 200)


def test_a_tally_spares_the_walk_and_still_bounds_the_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "kept").mkdir()
    walks, walk = [], os.walk
    monkeypatch.setattr(os, "walk", lambda top: walks.append(top) or walk(top))
    for number in range(300):
        (folder / f"{number:03}").write_bytes(bytes(10))
        trim_folder(folder, 1000, added=10)
        assert len(os.listdir(folder)) <= 100
    assert len(walks) < 25 and (folder / "299").exists() and len(os.listdir(folder)) >= 90


@pytest.mark.posix
def test_a_disk_that_ignores_case_hides_nothing(tmp_path):
    """A bind mount gives one folder two spellings, as such a disk does."""
    for name in ("root/home/cache", "root/HOME", "ROOT", "Root"):
        (tmp_path / name).mkdir(parents=True)
    guard = Guard(Settings(home=tmp_path / "root/home", read_roots=[tmp_path / "root"]))
    with ExitStack() as mounts:
        for name in ("root/home", "root"):
            other = tmp_path / name.replace("home", "HOME") if "/" in name else tmp_path / "ROOT"
            if subprocess.run(["mount", "--bind", tmp_path / name, other], check=False).returncode:
                pytest.skip("needs the right to mount")
            mounts.callback(subprocess.run, ["umount", "--lazy", other])
        assert guard.input_folder(tmp_path / "ROOT") == tmp_path / "root"
        for refused in ("root/HOME/cache", "Root"):
            with pytest.raises(ToolError, match="outside the folders"):
                guard.input_folder(tmp_path / refused)


def test_the_lock_of_a_process_that_was_killed_before_its_note_goes_too(tmp_path):
    (folder := tmp_path / "temporaries").mkdir()
    machine = socket.gethostname().replace(".", "_")
    old, new, foreign = (
        folder / f"{each}.lock" for each in (f"{machine}-1", f"{machine}-2", "x-1")
    )
    for path, age in ((old, 60), (new, -60), (foreign, 60)):
        path.touch()
        os.utime(path, (time.time() - age,) * 2)
    remove_leftovers(tmp_path)
    assert set(folder.iterdir()) == {new, foreign}
