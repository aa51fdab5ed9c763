"""A controller serves only its own user, and a cancelled job leaves nothing in the way."""

import re
import stat
from pathlib import Path

import grpc
import pytest

from support.daemons import controller
from support.jobs import ended, submit_work
from support.server import Server, run, wait_for


def status_without_a_token(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            channel.unary_unary("/vmafhost.v1.Jobs/GetDetails")(b"", timeout=20)
        except grpc.RpcError as error:
            return error.code()


@pytest.mark.posix
def test_a_controller_makes_a_token_that_only_its_user_finds(tmp_path, lean):
    with controller(tmp_path / "home", "--allow", tmp_path, **lean) as running:
        assert status_without_a_token(running.address) == grpc.StatusCode.UNAUTHENTICATED
        token = Path(re.search(r"first line of (.*)", running.log)[1])
        assert stat.S_IMODE(token.stat().st_mode) == 0o600
        assert token.read_text().split()[0] not in running.log
        for address in (running.address, running.address.replace("127.0.0.1", "localhost")):
            client = lean | {"VMAFX_CONTROLLER_ADDR": address}
            assert run(tmp_path / "other", "call", "list_jobs", **client).returncode == 0
        stranger = run(tmp_path / "other", "call", "list_jobs", **client, XDG_DATA_HOME=tmp_path)
        assert '"unauthenticated"' in stranger.stdout
        running.process.terminate()
        running.process.wait()
        assert not token.exists()


def test_a_flag_lets_every_local_client_in(tmp_path, lean):
    with controller(tmp_path, "--no-auth", **lean) as running:
        assert status_without_a_token(running.address) != grpc.StatusCode.UNAUTHENTICATED
    flags = "controller", "--no-auth", "--listen", "127.0.0.1:0"
    assert run(tmp_path, *flags, **lean, VMAFX_CONTROLLER_TOKEN="x").returncode == 4


def test_a_cancelled_job_takes_its_outputs_back_unless_they_were_changed(tmp_path, lean):
    log, output = tmp_path / "work/log", tmp_path / "work/out.txt"
    with Server(tmp_path / "home", "--allow-write", log.parent, **lean) as server:
        job = submit_work(server, log, output=output)
        wait_for(output.exists)
        server.call("cancel_job", job_id=job)
        assert ended(server, submit_work(server, log, output=output))["status"] == "COMPLETED"
        assert output.read_text() == "first"
        edited = output.with_name("edited.txt")
        job = submit_work(server, log.with_name("second"), output=edited)
        wait_for(edited.exists)
        edited.write_text("my notes")
        server.call("cancel_job", job_id=job)
        wait_for(lambda: not list(log.parent.glob(".partial*")))
        assert edited.read_text() == "my notes"
