"""backend: "gpu", as a user meets it."""

import json

import pytest

from support.gpu import needs_an_adapter
from support.media import X264, judge
from support.server import Server, per_frame, run

SOFTWARE = {"VMAF_HOST_GPU_SOFTWARE": 1}


@pytest.fixture(scope="module")
def gpu(studio, tmp_path_factory):
    defaults = json.dumps({"compare_encodes": {"backend": "gpu"}})
    home, flags = tmp_path_factory.mktemp("home"), ("--allow-write", studio.folder)
    with Server(home, *flags, **SOFTWARE, VMAF_HOST_DEFAULTS=defaults) as running:
        yield running


@pytest.fixture(scope="module")
def short(studio):
    reference = studio.lossless("gpu.mp4", "scale=384:164", "-frames:v 10")
    return reference, *(
        studio.make(f"gpu{n}.mp4", X264, f"-crf {n}", source=reference) for n in (34, 24)
    )


@needs_an_adapter
def test_it_gives_libvmafs_scores_and_says_what_ran_where(gpu, short):
    reply = gpu.score(*short[:2], backend="gpu", feature=["psnr"], neg=True)
    theirs = [each["metrics"]["vmaf"] for each in judge(*short[:2])["frames"]]
    assert per_frame(reply) == pytest.approx(theirs, abs=0.001)
    assert (reply["engine"], reply["backend_used"]) == ("gpu", "gpu")
    adapter = gpu.call("probe_backend", backend="gpu")["engine"]
    assert reply["engine_note"] == f"{adapter}: adm, motion, vif; libvmaf: psnr"
    assert gpu.score(*short[:2])["backend_used"] == "cpu" and gpu.call("list_backends")["gpu"]
    ranked = gpu.call("compare_encodes", reference=short[0], encodes=short[1:])
    assert ranked["engine"] == "gpu"
    assert ranked["encodes"][1]["mean"] == pytest.approx(sum(theirs) / 10, abs=0.001)


@pytest.mark.thorough
@pytest.mark.timeout(900)
@needs_an_adapter
def test_the_other_tools_know_it(gpu, short, tmp_path):
    v1 = [gpu.score(*short[:2], backend=name, model="auto") for name in ("gpu", "cpu")]
    assert per_frame(v1[0]) == pytest.approx(per_frame(v1[1]), abs=0.001)
    rows = gpu.call("vmaf_bench", validate=True, gpu_only=True, resolution="576x324", frames=2)[
        "rows"
    ]
    assert [(row["feature"], row["result"]) for row in rows] == [
        (name, "PASS") for name in ("motion", "vif", "adm")
    ]
    search = {"src": short[0], "encoders": "libx264", "preset": "veryfast", "target": 90}
    assert gpu.call("run_compare", **search, backend="gpu")["rows"][0]["ok"]
    assert "ok    gpu engine" in run(tmp_path, "doctor", **SOFTWARE).stdout
    timed = gpu.call("run_benchmark")["rows"]
    assert [row["status"] for row in timed if row["backend"] == "gpu"] == ["OK"] * 3


def test_without_it_each_refusal_names_the_cure(server, studio, tmp_path):
    pair = studio.reference, studio.encode
    assert '"gpu"' in server.refuse(*pair, backend="cuda")["hint"]
    done = run(tmp_path, "score", *pair, "--backend", "gpu", VMAF_HOST_PLUGINS="scoring")
    assert "backend_unavailable" in done.stderr and '".[gpu]"' in done.stderr
    done = run(tmp_path, "tune", pair[0], "--backend", "gpu", VMAF_HOST_GPU_ADAPTER="no such")
    assert "backend_unavailable" in done.stderr
