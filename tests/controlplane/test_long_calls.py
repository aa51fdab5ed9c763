"""In the core set, a call that lasts goes on as a job."""

import pytest

from support.server import Server, wait_for


@pytest.fixture
def start(tmp_path, lean):
    def server(tools="core,work"):
        flags = "--tools", tools, "--allow-write", tmp_path
        return Server(tmp_path / "home", *flags, **lean, VMAF_HOST_JOB_AFTER_S=2)

    return server


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log").touch()
    return path


def test_a_long_call_becomes_a_job_and_runs_once(start, log):
    with start() as server:
        reply = server.call("work", log=log, seconds=4)
        assert reply["status"] == "RUNNING" and "get_job" in reply["text"]
        job = server.call("get_job", job_id=reply["job_id"], wait=50)
        assert (job["status"], job["attempts"]) == ("COMPLETED", 1)
        assert log.read_text().count("start") == 1
        assert job["result"].keys() == server.call("work", log=log).keys()


def test_such_a_job_can_be_cancelled(start, log, tmp_path):
    with start() as server:
        job = server.call("work", log=log, seconds=60, output=tmp_path / "out")["job_id"]
        wait_for((tmp_path / "out").exists)
        server.call("cancel_job", job_id=job)
        assert server.call("get_job", job_id=job)["status"] == "CANCELLED"
        wait_for(lambda: not (tmp_path / "out").exists())
    assert "end" not in log.read_text()


def test_such_a_job_outlives_its_server_and_replaces_its_own_output(start, log, tmp_path):
    with start() as server:
        job = server.call("work", log=log, seconds=6, output=tmp_path / "out")["job_id"]
        wait_for((tmp_path / "out").exists)
    with start() as server:
        ended = server.call("get_job", job_id=job, wait=50)
    assert (ended["status"], ended["attempts"]) == ("COMPLETED", 2)


def test_other_sets_wait_for_the_result(start, log):
    with start("all") as server:
        assert "job_id" not in server.call("work", log=log, seconds=3)
