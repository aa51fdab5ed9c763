import json
import os
import subprocess
from pathlib import Path

import pytest

from support.jobs import is_running
from support.server import COMMAND, WINDOWS, Server, body, environment, images, wait_for
from vmaf_host._cores import usable_cores


def pids_in(path):
    wait_for(path.exists)
    return [int(pid) for pid in path.read_text().split()]


def test_workers_are_warm(server):
    assert server.call("act", action="pid")["pid"] == server.call("act", action="pid")["pid"]


def test_a_crash_or_an_exception_costs_one_reply(server):
    assert server.fail("act", action="crash")["code"] == "worker_crashed"
    assert server.fail("act", action="raise")["code"] == "internal_error"
    assert server.call("act", action="nested")["height"] == 7


def test_replies_are_strict_json_then_images(server):
    assert server.call("act", action="noise") == {"read": "", "nan": None, "name": "caf?"}
    assert images(server.raw("act", action="image")) == [b"picture"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_progress_and_cancellation(place, mode):
    seen = []

    async def note(done, total, message):
        seen.append((done, total, message))

    with Server(place.home, mode=mode, **place.variables, VMAF_MCP_MAX_CONCURRENT=1) as server:
        server.start("act", {"action": "progress"}, progress_callback=note).result()
        wait_for(lambda: seen == [(step, 3, "counting") for step in (1, 2, 3)])
        output = place.out / mode / "pids"
        hanging = server.start("act", {"action": "hang", "output": output})
        pids = pids_in(output)
        queued = server.start("act", {"action": "pid"})
        assert server.call("echo", height=3)["height"] == 3, "the light lane is free"
        assert not queued.done()
        hanging.cancel()
        assert body(queued.result())["pid"] != pids[0]
        wait_for(lambda: not any(map(is_running, pids)))
        assert os.listdir(output.parent) == ["pids"]


def test_a_slow_call_times_out(place):
    with Server(
        place.home, **place.variables, VMAF_MCP_SUBPROCESS_TIMEOUT_S=15 if WINDOWS else 3
    ) as server:
        error = server.fail("act", action="hang", output=place.out / "slow")
        assert error["code"] == "timeout"
        wait_for(lambda: not any(map(is_running, pids_in(place.out / "slow"))))


def test_cores_are_shared_between_calls(server, place):
    alone = server.call("act", action="pid")["cores"]
    hanging = server.start("act", {"action": "hang", "output": place.out / "sharing"})
    pids_in(place.out / "sharing")
    assert server.call("act", action="pid")["cores"] == (alone + 1) // 2
    hanging.cancel()


def test_a_cgroup_quota_limits_the_cores(tmp_path):
    files = {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/cpu.max": "50000 100000\n"}
    for name, text in (files | {"sys/fs/cgroup/a/b/cpu.max": "max 100000\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == 1


@pytest.mark.parametrize("ending", ["kill", "terminate", "close"])
def test_stdout_is_only_protocol_and_no_worker_outlives_the_server(place, ending):
    process = subprocess.Popen(
        COMMAND,
        env=environment(place.home, **place.variables),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def send(method, params, **identifier):
        print(
            json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **identifier}),
            file=process.stdin,
            flush=True,
        )

    hello = {
        "protocolVersion": "2024-11-05",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    }
    send("initialize", hello, id=1)
    assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "vmaf-host"
    send("notifications/initialized", {})
    send("tools/call", {"name": "act", "arguments": {"action": "noise"}}, id=2)
    assert json.loads(process.stdout.readline())["id"] == 2
    output = place.out / ending
    send(
        "tools/call", {"name": "act", "arguments": {"action": "hang", "output": str(output)}}, id=3
    )
    pids = pids_in(output)
    getattr(process.stdin if ending == "close" else process, ending)()
    assert all(json.loads(line)["id"] == 3 for line in process.stdout)
    process.wait(10)
    wait_for(lambda: not any(map(is_running, pids)))


def test_a_bulky_key_is_left_out_whole(server):
    assert len(server.call("act", action="rows", size=100)["rows"]) == 100
    reply = server.call("act", action="rows", size=10**9)
    assert reply == {"count": 10**9, "omitted": {"rows": "Ask for fewer."}}


def test_any_other_oversize_reply_goes_to_a_file(server, place):
    reply = server.call("act", action="blob", size=30_000)
    assert reply["count"] == 30_000 and "blob" in reply["omitted"]
    assert len(json.loads(Path(reply["reply_file"]).read_text())["blob"]) == 30_000
    with Server(place.home, **place.variables, VMAF_HOST_REPLY_LIMIT=0) as unlimited:
        assert len(unlimited.call("act", action="blob", size=30_000)["blob"]) == 30_000
