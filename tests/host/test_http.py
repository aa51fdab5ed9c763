import json
import queue
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from support.daemons import Daemon, http_server, make_certificate
from support.media import judge, mean
from support.packs import install
from support.server import COMMAND, WINDOWS, environment, first_only, run, wait_for

CLIENTS = Path(__file__).parents[1] / "clients"
GEOMETRY = {"width": 640, "height": 272, "pixfmt": "420", "bitdepth": 8}
ROUTED = """
import time

def nap(request):
    return 200, request.call("nap", {}).data

@hookimpl
def vmaf_host_tools():
    return [tool("nap", lambda *_: time.sleep(60))]

@hookimpl
def vmaf_host_routes():
    return [Route(method="GET", path="/nap", run=nap)]
"""


def client(address, token="secret", **options):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=address, headers=headers, timeout=30, trust_env=False, **options)


@pytest.fixture(scope="module")
def web(studio, tmp_path_factory):
    variables = {"VMAFX_MCP_HTTP_TOKEN": " secret ", "VMAF_HOST_HTTP_HOSTS": "vmaf.example"}
    home = tmp_path_factory.mktemp("web")
    with http_server(home, "--allow", studio.folder, **variables) as up, client(up.address) as web:
        yield web


def test_the_rest_routes(web, studio):
    raw = studio.raw_pair()
    pair = {"reference": str(raw["ref"]), "distorted": str(raw["dis"])} | GEOMETRY
    reply = web.post("/v1/score", json=pair).json()
    truth = mean(judge(*raw.values(), inputs="-s 640x272"))
    assert mean(reply) == pytest.approx(truth, abs=1e-6) and len(reply["request_id"]) == 8
    bad = [{"width": "wide"}, {"width": None}, {"distorted": ""}, {"reference": "/etc/passwd"}]
    responses = [web.post("/v1/score", content=text) for text in ("{", "[]", "[" * 10**5)]
    responses += [web.post("/v1/score", json=pair | change) for change in [*bad, {"width": 642}]]
    assert [each.status_code for each in responses] == [400] * 7 + [500]
    assert all({"error", "request_id"} <= each.json().keys() for each in responses)
    assert not any(str(studio.folder) in each.text or "/etc" in each.text for each in responses)
    assert web.get("/healthz").json() == {"status": "healthy"}
    assert "libvmaf" in web.get("/readyz").json()["vmaf_binary"]
    assert (web.get("/nothing").status_code, web.get("/v1/score").status_code) == (404, 405)
    metrics = web.get("/metrics").text
    assert 'vmaf_scoring_requests_total{endpoint="/v1/score",status="400"} 7' in metrics
    assert "vmaf_scoring_errors_total 1" in metrics and 'seconds_bucket{le="2.5"}' in metrics
    assert 'vmaf_host_calls_total{code="ok",tool="vmaf_score"} 1' in metrics


@pytest.mark.parametrize("path", ["/mcp", "/healthz", "/metrics", "/v1/score"])
def test_every_path_is_behind_the_gate(web, path):
    def status(content=b"{}", **headers):
        return web.post(path, content=content, headers=headers).status_code

    wrong = ("", "Bearer secre", "bearer secret", "Bearer sécret".encode())
    assert {status(Authorization=each) for each in wrong} == {401}
    assert (status(Host="evil.example"), status(Origin="http://evil.example")) == (421, 403)
    assert status(Host="vmaf.example:1", Origin="http://vmaf.example:1") not in (401, 403, 421)
    assert status(bytes(4 * 2**20 + 1), Authorization="") == status(iter([bytes(2**20)] * 5)) == 413


@pytest.mark.skipif(not (CLIENTS / "node_modules").exists(), reason="run `npm install`")
@pytest.mark.parametrize(("major", "path"), first_only([("1", "/"), ("2", "/mcp")]))
def test_the_typescript_client_works_over_http(web, studio, major, path):
    files = {"reference_encoded": str(studio.reference), "distorted_encoded": str(studio.encode)}
    url = str(web.base_url.join(path))
    argv = ["node", CLIENTS / "call.mjs", major, url, "vmaf_score_encoded", json.dumps(files)]
    seen = json.loads(subprocess.check_output(argv, env=environment("", TOKEN="secret")))
    reply = json.loads(seen["result"]["content"][0]["text"])
    assert mean(reply) == pytest.approx(mean(judge(studio.reference, studio.encode)), abs=1e-6)
    assert "submit_job" in seen["tools"] and seen["refusal"]["isError"]


def test_with_no_token_it_is_closed_and_tls_is_whole_or_absent(tmp_path):
    certificate, key = make_certificate(tmp_path)
    variables = {"VMAFX_MCP_TRANSPORT": "http", "VMAFX_MCP_HTTP_ADDR": ":0"}
    variables["VMAFX_MCP_HTTP_TLS_CERT"] = certificate
    half = run(tmp_path, **variables)
    assert half.returncode == 4 and "TLS needs both" in half.stderr
    variables["VMAFX_MCP_HTTP_TLS_KEY"] = key
    with Daemon(tmp_path, [COMMAND], r"on (https://127.0.0.1:\d+)/", **variables) as running:
        trust = ssl.create_default_context(cafile=certificate)
        with client(running.address, "x", verify=trust) as web:
            assert web.get("/healthz").status_code == 401
        running.process.terminate()
        assert running.process.wait(20) == (1 if WINDOWS else 143)


def test_a_full_queue_answers_at_once_and_a_leaver_frees_its_place(tmp_path):
    install(tmp_path, "routed", ROUTED)
    variables = {"PYTHONPATH": tmp_path, "VMAF_HOST_PLUGINS": "routed"}
    variables |= {"VMAF_MCP_MAX_CONCURRENT": 1, "VMAFX_MCP_HTTP_NO_AUTH": 1}
    with http_server(tmp_path, **variables) as running, client(running.address) as web:
        waiting = []
        for count in range(1, 258):
            waiting.append(socket.create_connection((web.base_url.host, web.base_url.port)))
            waiting[-1].sendall(b"GET /nap HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if count in (1, 257):
                wait_for(lambda count=count: f"open_calls {count}.0" in web.get("/metrics").text)
        refused = web.get("/nap")
        assert (refused.status_code, refused.json()["code"]) == (429, "busy")
        for connection in waiting:
            connection.close()
        wait_for(lambda: "open_calls 0.0" in web.get("/metrics").text)
        assert web.get("/readyz").json() == {"status": "ready"}


def test_each_call_is_a_span(tmp_path):
    exports = queue.SimpleQueue()

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            exports.put(request.resource_spans[0])
            return trace_service_pb2.ExportTraceServiceResponse()

    collector = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
    endpoint = f"127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
    collector.start()
    run(tmp_path, "call", "get_job", "job_id=private", VMAFX_OTEL_ENDPOINT=endpoint)
    collector.stop(0)
    exported = exports.get_nowait()
    (span,) = exported.scope_spans[0].spans
    assert (span.name, span.attributes[0].value.string_value) == ("get_job", "unknown_job")
    assert "private" not in str(exported)
