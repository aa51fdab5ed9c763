import base64
import os
import shutil
import subprocess

import av
import numpy as np
import pytest

from support.media import ffmpeg
from support.packs import install
from support.server import Server

SIZE = {"width": 576, "height": 324}


@pytest.fixture(scope="module")
def raw(studio):
    return studio.make("roi.yuv", "-vf scale=576:324 -frames:v 8")


def test_the_documented_map(server, raw):
    text = server.call("vmaf_roi", reference=raw, **SIZE, frame=2)
    lines = text["qpfile"].splitlines()
    assert lines[1] == "# frame=2 ctu=64 cols=9 rows=6 strength=6.000" and text["bytes"] == 216
    assert (lines[2], lines[-1]) == ("4 2 1 -1 -1 -1 1 2 4", "5 3 1 0 0 0 1 3 5")
    assert text["saliency"] == "placeholder" and "centre prior" in text["note"]
    binary = server.call("vmaf_roi", reference=raw, **SIZE, frame=2, encoder="svt-av1")
    offsets = np.frombuffer(base64.b64decode(binary["roi_map_base64"]), np.int8)
    assert offsets.tolist() == [int(n) for line in lines[2:] for n in line.split()]
    assert server.fail("vmaf_roi", reference=raw, **SIZE, frame=8)["code"] == "no_frames"


@pytest.mark.skipif(not os.environ.get("VMAF_ROI_BIN"), reason="set VMAF_ROI_BIN")
def test_both_formats_equal_the_program(studio, raw, tmp_path):
    with Server(
        tmp_path, "--allow", studio.folder, VMAF_ROI_BIN=os.environ["VMAF_ROI_BIN"]
    ) as server:
        for encoder, cell, strength in (
            ("x265", 64, 6),
            ("x265", 17, 30.5),
            ("svt-av1", 8, 11),
            ("svt-av1", 128, 0),
        ):
            call = {
                "reference": raw,
                **SIZE,
                "frame": 3,
                "encoder": encoder,
                "ctu_size": cell,
                "strength": strength,
            }
            assert server.call("vmaf_roi", **call) == server.call(
                "vmaf_roi", **call, engine="builtin"
            ) | {"engine": "cli"}


def centre_advantage(raw, encode):
    """How many dB better the centre is than the sides."""
    source = np.fromfile(raw, np.uint8).reshape(-1, 486, 576)[:, :324].astype(float)
    with av.open(encode) as container:
        errors = (np.array([f.to_ndarray()[:324] for f in container.decode(video=0)]) - source) ** 2
    return 10 * np.log10(
        errors[:, :, np.r_[:64, 512:576]].mean() / errors[:, 128:192, 192:384].mean()
    )


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_addroi_moves_quality_to_the_centre(server, raw, tmp_path, encoder):
    chain = server.call("vmaf_roi", reference=raw, **SIZE, frame=0, strength=10)["addroi"]
    for name, filters in (("plain.mp4", "null"), ("roi.mp4", chain)):
        ffmpeg(
            "-s 576x324 -i",
            raw,
            f"-vf {filters} -c:v {encoder} -preset veryfast -crf 26",
            tmp_path / name,
        )
    assert (
        centre_advantage(raw, tmp_path / "roi.mp4")
        > centre_advantage(raw, tmp_path / "plain.mp4") + 1.5
    )


@pytest.mark.skipif(not shutil.which("SvtAv1EncApp"), reason="needs SvtAv1EncApp 1.6 or newer")
def test_the_svt_map_moves_quality_to_the_centre(server, raw, tmp_path):
    reply = server.call(
        "vmaf_roi", reference=raw, **SIZE, frame=0, strength=10, encoder="svt-av1", ctu_size=32
    )
    (tmp_path / "map.txt").write_text(reply["svt_roi_map"])
    for name, extra in (("plain.ivf", []), ("roi.ivf", ["--roi-map-file", "map.txt"])):
        argv = [
            "SvtAv1EncApp",
            "-i",
            raw,
            "-w",
            "576",
            "-h",
            "324",
            "--preset",
            "9",
            "--crf",
            "35",
            "-b",
            name,
        ]
        subprocess.run([*argv, *extra], cwd=tmp_path, check=True, capture_output=True)
    assert (
        centre_advantage(raw, tmp_path / "roi.ivf")
        > centre_advantage(raw, tmp_path / "plain.ivf") + 1
    )


def test_saliency_comes_through_the_hook(studio, raw, tmp_path):
    call = {"reference": raw, **SIZE, "frame": 0, "saliency_model": studio.encode}
    hook = """
        @hookimpl
        def sidecars__saliency(planes):
            left = planes[0] * 0.0
            left[:, :64] = 1
            return left
    """
    install(tmp_path, "left", hook)
    packs = {"PYTHONPATH": tmp_path, "VMAF_HOST_PLUGINS": "left,sidecars"}
    with Server(tmp_path / "home", "--allow", studio.folder, **packs) as own:
        reply = own.call("vmaf_roi", **call)
    assert reply["saliency"] == "onnx" and reply["qpfile"].endswith("\n-6 6 6 6 6 6 6 6 6\n")
