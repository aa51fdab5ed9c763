import pytest

pytest.importorskip("vmaf_host_scoring")


def test_gives_the_known_error(vmaf_host, tmp_path):
    for name, level in (("ref", 100), ("dis", 103)):
        (tmp_path / f"{name}.yuv").write_bytes(bytes([level]) * (16 * 16 * 3 // 2))
    files = {name: tmp_path / f"{name}.yuv" for name in ("ref", "dis")}
    geometry = {"width": 16, "height": 16, "pixfmt": "420", "bitdepth": 8}
    reply = vmaf_host.call("vmaf_score", {**files, **geometry, "metric": "mae"})
    assert reply.data["summary"]["mean"] == 3
