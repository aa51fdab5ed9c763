"""Our client against a server that shares nothing with our .proto: it reads and writes bytes."""

import struct
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from support.server import Server, run

PAIR = {"reference": "/far/a.mp4", "distorted": "/far/b.mp4"}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


PATHS = field(1, PAIR["reference"]) + field(2, PAIR["distorted"])


def job(name):
    scoring = field(3, PATHS + field(4, "cuda"))
    partial = field(4, struct.pack("<2d", 80.0, 90.5))
    times = field(7, 1_700_000_000) + field(8, 1_700_000_009)
    return (
        field(1, name) + field(2, 2) + scoring + partial + field(5, "n1") + times + field(9, 85.25)
    )


class Foreign(grpc.GenericRpcHandler):
    def __init__(self):
        self.seen = {}

    def service(self, details):
        service, method = details.method[1:].split("/")
        if service not in ("vmafx.controller.v1.VmafxController", "vmafx.v1.VmafxScoring"):
            return None

        def answer(request, call):
            self.seen[method] = request, dict(details.invocation_metadata).get("authorization")
            name = request[2:].decode(errors="replace")
            if name in grpc.StatusCode.__members__:
                call.abort(grpc.StatusCode[name], "their words")
            time.sleep(2 * (name == "slow"))
            yield from {
                "SubmitJob": [field(1, "j1")],
                "GetJob": [job(name)],
                "CancelJob": [field(1, 1) + field(2, "done")],
                "StreamJobs": [job(f"j{n}") for n in range(3)],
                "Score": [field(1, 91.5) + field(2, field(1, "adm2") + field(2, 0.5))],
            }[method]

        return grpc.unary_stream_rpc_method_handler(answer)


@pytest.fixture(scope="module")
def far(tmp_path_factory):
    foreign = Foreign()
    server = grpc.server(ThreadPoolExecutor(4), [foreign])
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    variables = dict.fromkeys(("VMAFX_CONTROLLER_ADDR", "VMAFX_SERVER_ADDR"), address)
    variables |= {"VMAFX_CONTROLLER_TOKEN": "jwt", "VMAFX_GRPC_TIMEOUT": 1}
    home = tmp_path_factory.mktemp("home")
    with Server(home, VMAF_HOST_PLUGINS="controlplane", **variables) as client:
        yield client, foreign.seen, address
    server.stop(0)


def test_the_five_tools_speak_the_protocol(far):
    client, seen, address = far
    assert client.call("submit_job", **PAIR, backend="auto") == {
        "job_id": "j1",
        "status": "PENDING",
        "controller": address,
        "scoring": PAIR | {"model": "", "backend": ""},
    }
    assert seen["SubmitJob"] == (field(1, PATHS), "Bearer jwt")
    assert client.call("get_job", job_id=" j7 ") == {
        "id": "j7",
        "status": "COMPLETED",
        "assigned_node": "n1",
        "error": "",
        "created_at": 1_700_000_000,
        "updated_at": 1_700_000_009,
        "final_score": 85.25,
        "scoring": PAIR | {"model": "", "backend": "cuda"},
        "partial_results": [80, 90.5],
        "partial_result_count": 2,
        "controller": address,
    }
    assert client.call("cancel_job", job_id="j1")["message"] == "done"
    for limit, truncated in ((2, True), (3, False)):
        listed = client.call("list_jobs", status_filter=["PENDING", "failed"], limit=limit)
        assert (listed["count"], listed["truncated"]) == (limit, truncated)
    assert seen["StreamJobs"] == (field(1, bytes([0, 3])), "Bearer jwt")
    scored = client.call("vmaf_score_remote", **PAIR, model="m")
    assert scored == PAIR | {
        "score": 91.5,
        "features": {"adm2": 0.5},
        "model": "m",
        "server": address,
    }
    assert seen["Score"] == (PATHS + field(3, "m"), None)


def test_statuses_and_bad_paths_become_envelopes(far):
    client, _, address = far
    expected = {"NOT_FOUND": "unknown_job", "UNAUTHENTICATED": "unauthenticated"}
    expected |= {"PERMISSION_DENIED": "permission_denied", "INTERNAL": "remote_error"}
    for status, code in expected.items():
        error = client.fail("get_job", job_id=status)
        assert (error["code"], error["error"]) == (
            code,
            f"GetJob on {address}: {status}: their words",
        )
    assert client.fail("get_job", job_id="slow")["code"] == "timeout"
    assert client.fail("submit_job", tool="run_ladder")["code"] == "unsupported"
    for path in ("a.mp4", "/far/../a.mp4", "/far/a\n.mp4", "C:a.mp4", "C:\\..\\a.mp4"):
        assert client.fail("submit_job", **PAIR | {"reference": path})["code"] == "invalid_path"
    assert client.fail("list_jobs", controller="elsewhere:1")["code"] == "invalid_arguments"


def test_a_token_needs_tls_or_consent_beyond_loopback(far, tmp_path):
    _, seen, address = far
    # On Linux this reaches the same server, but it is not a loopback address.
    variables = {"VMAFX_CONTROLLER_ADDR": address.replace("127.0.0.1", "0.0.0.0")}
    variables |= {"VMAFX_CONTROLLER_TOKEN": "other", "no_grpc_proxy": "0.0.0.0"}
    asked = ("call", "cancel_job", "job_id=x")
    assert "plaintext_token" in run(tmp_path, *asked, **variables).stdout
    assert "Bearer other" not in str(seen)
    assert run(tmp_path, *asked, VMAF_HOST_GRPC_PLAINTEXT_TOKEN=1, **variables).returncode == 0
    assert seen["CancelJob"][1] == "Bearer other"
