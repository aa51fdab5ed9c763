import os
from pathlib import Path

import pytest

from support.media import judge, mean
from support.server import Server

SMALL = {"resolution": "576x324", "frames": 2}


@pytest.fixture(scope="module")
def data_dir(studio):
    (studio.folder / "bench").mkdir()
    for name, source in (("ref", studio.reference), ("dis", studio.encode)):
        studio.make(f"bench/{name}_576x324.yuv", "-s 576x324 -frames:v 3", source=source)
    return studio.folder / "bench"


def test_each_feature_is_timed(server, data_dir):
    reply = server.call("vmaf_bench", data_dir=data_dir, frames=3, bpc=10)
    assert len(reply["rows"]) == 6 and all(row["FPS"] > 0 for row in reply["rows"])
    assert reply["stdout"].split()[:2] == ["Feature", "Res"] and reply["mode"] == "benchmark"
    assert server.fail("vmaf_bench", data_dir=data_dir, frames=4)["code"] == "no_frames"
    assert server.fail("vmaf_bench", gpu_only=True)["code"] == "backend_unavailable"
    assert server.call("vmaf_bench", device_list=True)["devices"] == []


def test_simd_is_validated_against_scalar(server):
    reply = server.call("vmaf_bench", **SMALL, validate=True)
    compared = {}
    for row in reply["rows"]:
        compared.setdefault(row["paths"], []).append(row["feature"])
    assert reply["validation_failed"] is False and len(compared.pop("SIMD against scalar")) == 7
    native = ["motion", "vif", "adm", "float_ssim", "float_ms_ssim", "psnr", "cambi"]
    assert compared == {"native against scalar": native}


@pytest.mark.skipif(not os.environ.get("VMAF_BENCH_BIN"), reason="set VMAF_BENCH_BIN")
def test_the_real_program(studio, data_dir, tmp_path):
    with Server(
        tmp_path, "--allow", studio.folder, VMAF_BENCH_BIN=os.environ["VMAF_BENCH_BIN"]
    ) as server:
        reply = server.call("vmaf_bench", **SMALL, data_dir=data_dir)
        assert reply["engine"] == "cli" and "vif (CPU)" in reply["stdout"]
        checked = server.call("vmaf_bench", **SMALL, data_dir=data_dir, validate=True)
        assert checked["validation_failed"] == (checked["exit_code"] != 0)


@pytest.mark.skipif(
    Path("/dev/dri").exists() or Path("/dev/nvidiactl").exists(), reason="there may be hardware"
)
def test_vpl_without_hardware(server, studio):
    pair = {"ref": studio.reference, "dis": studio.encode}
    assert "fallback" in server.fail("vmaf_vpl", **pair)["hint"]
    reply = server.call("vmaf_vpl", **pair, fallback=True)
    assert (reply["decoder"], reply["frames_processed"]) == ("software", 48)
    assert reply["vmaf_score"] == pytest.approx(mean(judge(*pair.values())), abs=1e-6)
    for bad in (
        {"render_node": "/etc/passwd"},
        {"render_node": "/dev/dri/../null"},
        {"model": "a/b"},
    ):
        assert server.fail("vmaf_vpl", **pair, fallback=True, **bad)["code"] == "invalid_arguments"
