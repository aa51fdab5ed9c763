"""Jobs under narrower servers, kills between two writes, and damage to the ledger."""

import json
import os
import signal
import sqlite3
import threading
from contextlib import closing

import grpc
import psutil
import pytest

from support.daemons import controller
from support.jobs import ended, starts, submit_work, wait_until_gone
from support.server import Server, body, first_only, run, wait_for
from vmaf_host_controlplane.wire import protocol


def test_a_job_runs_and_shows_only_where_all_its_files_are_allowed(tmp_path, lean):
    home, shared, private = tmp_path / "home", tmp_path / "shared", tmp_path / "private"
    private.mkdir()
    (private / "row").write_text("x")
    wide_flags = "--allow", private, "--allow-write", shared
    with Server(home, *wide_flags, VMAF_HOST_JOBS=1, **lean) as wide:
        blocker = submit_work(wide, private / "log", 60)
        wait_for(lambda: starts(private / "log"))
        job_id = submit_work(wide, shared / "log", listed=str(private / "row").encode().hex())
        with Server(home, "--allow-write", shared, **lean) as narrow:
            wait_for(lambda: narrow.call("list_jobs")["jobs"] == [])
            assert wide.call("get_job", job_id=job_id)["status"] == "PENDING"
            wide.call("cancel_job", job_id=blocker)
            assert ended(wide, job_id)["result"]["rows"] == 1
            assert narrow.fail("get_job", job_id=job_id)["code"] == "unknown_job"
        assert wide.call("list_jobs")["jobs"][0]["source"] == str(shared / "log")
    assert list((home / "jobs/journals").iterdir()) == []


@pytest.mark.slow
def test_a_job_about_a_report_is_hidden_when_the_roots_shrink(tmp_path, studio):
    home, out = tmp_path / "home", tmp_path / "out"
    with Server(home, "--allow", studio.folder, "--allow-write", out) as server:
        report_id = server.score(studio.reference, studio.encode, frame_cnt=2)["report_id"]
        export = {"report_id": report_id, "export": "csv", "output": out / "a.csv"}
        job_id = server.call("submit_job", tool="get_report", arguments=export)["job_id"]
        assert ended(server, job_id)["status"] == "COMPLETED"
    with Server(home, "--allow-write", out) as server:
        assert server.fail("get_job", job_id=job_id)["code"] == "unknown_job"


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "is_changed"), first_only([("SIGKILL", False), ("SIGHUP", True)]))
@pytest.mark.posix
def test_a_job_replaces_only_its_own_outputs(tmp_path, lean, stop, is_changed):
    out, scratch = tmp_path / "out", tmp_path / "tmp"
    scratch.mkdir()
    flags, variables = (tmp_path / "home", "--allow-write", out), lean | {"TMPDIR": scratch}
    with Server(*flags, **variables) as first:
        job_id = submit_work(first, out / "log", output=out / "first")
        wait_for(lambda: (out / "first").exists() and list(out.glob(".partial-*")))
        server = psutil.Process(starts(out / "log")[0]).parent()
        server.send_signal(signal.Signals[stop])
        wait_until_gone(server.pid, 20)
    assert bool(list(out.glob(".partial-*"))) == (stop == "SIGKILL")
    if is_changed:
        (out / "first").write_text("the user's own")
    with Server(*flags, **variables) as second:
        job = ended(second, job_id)
    assert not list(out.glob(".partial-*")) and not list(scratch.iterdir())
    if is_changed:
        assert job["error_code"] == "output_exists"
        assert (out / "first").read_text() == "the user's own"
    else:
        assert job["status"] == "COMPLETED" and (out / "first.more").read_text() == "attempt 2"


@pytest.mark.slow
@pytest.mark.posix
def test_a_ledger_that_is_moved_or_deleted_is_begun_anew(tmp_path, lean):
    home, folder = tmp_path / "home", tmp_path / "local"
    variables, ledger = lean | {"VMAF_HOST_LEDGER_DIR": folder}, folder / "ledger.sqlite3"
    with Server(home, "--allow", tmp_path / "logs", **variables) as server:
        for number, remove in enumerate((lambda: ledger.rename(tmp_path / "aside"), ledger.unlink)):
            before = submit_work(server, tmp_path / f"logs/before{number}")
            assert ended(server, before)["status"] == "COMPLETED"
            remove()
            after = submit_work(server, tmp_path / f"logs/after{number}")
            assert ended(server, after)["status"] == "COMPLETED"
    listed = json.loads(run(home, "call", "list_jobs", **variables).stdout)["jobs"]
    assert [each["id"] for each in listed] == [after] and not list(home.rglob("*.sqlite3"))
    with closing(sqlite3.connect(tmp_path / "aside")) as moved:
        assert moved.execute("SELECT status FROM jobs").fetchall() == [("COMPLETED",)]


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("harm", first_only(["log", "emptied"]))
def test_a_job_outlives_a_kill_after_the_ledgers_log_or_bytes_went(tmp_path, lean, harm):
    home, ledger = tmp_path / "home", tmp_path / "home/jobs/ledger.sqlite3"
    with controller(home, "--allow", tmp_path, **lean) as up:
        with Server(tmp_path / "client", VMAFX_CONTROLLER_ADDR=up.address, **lean) as client:
            ended(client, submit_work(client, tmp_path / "before"))
            for path in ledger.parent.glob("ledger.sqlite3-*") if harm == "log" else ():
                path.unlink()
            if harm == "emptied":
                ledger.write_bytes(b"")
            after = submit_work(client, tmp_path / "after")
        assert "ledger" in up.log
    assert after in run(home, "call", "list_jobs", **lean).stdout


def test_damaged_rows_are_set_aside(tmp_path, lean):
    damage = ["request = '{'", "files = '[1'", "request = CAST(x'fffe' AS TEXT)", "attempts = 'x'"]
    damage += ["status = 'RUNNING', runner = '../x'"]
    with Server(tmp_path / "home", "--allow", tmp_path, VMAF_HOST_JOBS=1, **lean) as server:
        done, flipped = (submit_work(server, tmp_path / name) for name in ("done", "flipped"))
        blocker = submit_work(server, tmp_path / "blocker", 60)
        *damaged, sound = (submit_work(server, tmp_path / str(n)) for n in range(len(damage) + 1))
        wait_for(lambda: starts(tmp_path / "blocker"))
        with closing(sqlite3.connect(tmp_path / "home/jobs/ledger.sqlite3")) as ledger, ledger:
            for job_id, change in zip(damaged, damage, strict=True):
                ledger.execute(f"UPDATE jobs SET {change} WHERE id = ?", [job_id])
            ledger.execute("UPDATE results SET data = '[' WHERE id = ?", [done])
            changed = "json_set(data, '$.mean', 93)"
            ledger.execute(f"UPDATE results SET data = {changed} WHERE id = ?", [flipped])
        assert all(server.call("cancel_job", job_id=each)["ok"] for each in (damaged[0], blocker))
        assert ended(server, sound)["status"] == "COMPLETED"
        assert {ended(server, each)["error_code"] for each in (done, flipped, *damaged)} == {
            "job_damaged"
        }
        assert server.call("list_jobs")["count"] == 9
        assert server.call("list_jobs", status_filter=["PENDING", "RUNNING"])["count"] == 0


@pytest.mark.slow
def test_waiting_calls_do_not_keep_out_a_cancel(tmp_path, lean):
    with Server(tmp_path / "home", "--allow", tmp_path, **lean) as server:
        job_id = submit_work(server, tmp_path / "log", 100)
        waits = [server.start("get_job", {"job_id": job_id, "wait": 60}) for _ in range(300)]
        wait_for(lambda: any(each.done() for each in waits), 60)
        assert server.call("cancel_job", job_id=job_id)["ok"]
        answers = (body(each.result()) for each in waits)
        assert {each.get("status") or each["code"] for each in answers} == {"CANCELLED", "busy"}


@pytest.mark.slow
def test_idle_streams_block_nothing_and_leave_nothing(tmp_path, studio, pair, true_score):
    method, over = protocol.methods_of(protocol.SCORING)["ScoreStream"], threading.Event()

    def idle():
        yield method.request(config={"width": 64, "height": 64, "pixel_format": 1})
        over.wait(60)

    def open_streams(address, count):
        channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        call = channel.stream_stream(method.path, method.request.SerializeToString)
        streams = [call(idle()) for _ in range(count)]
        wait_for(lambda: len(list(tmp_path.glob("streams/*"))) == count)
        return streams

    flags = "--allow", studio.folder, "--no-auth"
    with controller(tmp_path, *flags, VMAF_HOST_STREAM_IDLE_S=15) as running:
        streams = open_streams(running.address, 32)
        with Server(tmp_path, VMAFX_SERVER_ADDR=running.address) as client:
            assert client.call("vmaf_score_remote", **pair)["score"] == true_score
            assert not any(each.done() for each in streams)
            refusal = client.fail("probe_media", path=tmp_path / "streams")
            assert refusal["code"] == "path_not_allowed"
        wait_for(lambda: all(each.done() for each in streams), 30)
        wait_for(lambda: not os.listdir(tmp_path / "streams"))
        streams = open_streams(running.address, 2)
    over.set()
    run(tmp_path, "plugins")
    assert not os.listdir(tmp_path / "streams")
