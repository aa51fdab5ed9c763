"""ColorVideoVDP. The expected scores are those of its makers' command, version 0.5.7."""

import numpy as np
import pytest
from PIL import Image

from support.media import X264, ffmpeg
from support.server import codes, per_frame

TAGS = {
    "sdr": "bt709:color_primaries=bt709:color_trc=bt709",
    "pq": "bt2020nc:color_primaries=bt2020:color_trc=smpte2084",
    "hlg": "bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67",
}
THEIR_SCORES = {
    ("sdr", 320, 136, 25, 12, "standard_4k"): 8.8309,
    ("sdr", 202, 114, 60, 24, "standard_fhd"): 9.3648,
    ("sdr", 90, 250, 24, 3, "standard_hmd"): 9.1815,
    ("sdr", 18, 16, 30, 11, "standard_phone"): 8.4630,
    ("pq", 320, 136, 25, 12, "standard_hdr_pq"): 5.3827,
    ("pq", 270, 270, 50, 20, "65inch_hdr_pq_4knit"): 6.3209,
    ("hlg", 320, 136, 30, 12, "standard_hdr_hlg"): 7.9310,
    ("hlg", 166, 94, 120, 36, "iphone_14_pro_hdr"): 8.9112,
}


def drawn_pair(folder, kind, width, height, rate, frames):
    """Moving waves, and a copy that has coarser levels, flickers, and has lost some colour."""
    depth, paths = 8 if kind == "sdr" else 10, []
    for is_copy in (False, True):
        raw = folder / f"{kind}-{width}-{frames}-{is_copy}.yuv"
        with raw.open("wb") as file:
            for time, plane in np.ndindex(frames, 3):
                y, x = np.indices((height >> bool(plane), width >> bool(plane)))
                waves = np.sin((x + 2 * time) ** 2 / 900 + plane) * np.cos(y / (9 + 4 * plane))
                levels = 128 + waves * (24 - 4 * is_copy) if plane else 110 + 70 * waves + y / 9
                if is_copy and not plane:
                    levels = levels // 5 * 5 + 2 * (time % 3)
                file.write((levels * 2 ** (depth - 8)).astype("u1" if depth == 8 else "<u2").data)
        layout = f"-f rawvideo -s {width}x{height} -r {rate} -pix_fmt yuv420p{'10le' * (depth > 8)}"
        paths.append(raw.with_suffix(".mp4"))
        ffmpeg(layout, "-i", raw, f"-vf setparams=colorspace={TAGS[kind]} -qp 0", paths[-1])
    return paths


@pytest.mark.parametrize("case", THEIR_SCORES, ids=str)
def test_it_gives_its_makers_scores(server, studio, case):
    pair = drawn_pair(studio.folder, *case[:-1])
    is_usual = case[-1].startswith(("standard_4k", "standard_hdr"))
    chosen = [] if is_usual else [f"cvvdp=display={case[-1]}"]
    reply = server.score(*pair, metric="cvvdp", feature=chosen, align="index")
    assert reply["summary"]["mean"] == pytest.approx(THEIR_SCORES[case], abs=0.002)
    assert f"the display {case[-1]} " in str(reply["conversions"])
    assert "hdr_uncalibrated" not in codes(reply)


def test_a_still_picture(server, studio):
    y, x, colour = np.indices((100, 150, 3))
    levels = 128 + 100 * np.sin(x * x / 700 + colour) * np.cos(y / 7)
    paths = [studio.folder / name for name in ("waves.bmp", "coarse_waves.bmp")]
    for path, step in zip(paths, (1, 32), strict=True):
        Image.fromarray((levels // step * step).astype(np.uint8)).save(path)
    mean = server.score(*paths, metric="cvvdp")["summary"]["mean"]
    assert mean == pytest.approx(9.3803, abs=0.002)


def test_its_options(server, studio):
    pair, brief = (studio.reference, studio.encode), {"metric": "cvvdp", "frame_cnt": 3}
    assert "standard_4k" in server.refuse(*pair, feature=["cvvdp=display=standard_4"])["error"]
    assert "device" in server.refuse(*pair, feature=["cvvdp=device=tpu"])["error"]
    reply = server.score(*pair, feature=["cvvdp=device=cuda"], **brief)
    assert "ran on the CPU" in str(reply["conversions"])
    assert reply["summary"] == server.score(*pair, **brief)["summary"]


@pytest.mark.parametrize("step", [2, 7, 8, 30])
def test_a_subsample_has_the_whole_runs_scores(server, studio, step):
    pair = drawn_pair(studio.folder, "sdr", 64, 48, 25, 40 + step)
    options = {"metric": "cvvdp", "detail": "frames", "align": "index"}
    whole = per_frame(server.score(*pair, **options), "cvvdp")
    assert per_frame(server.score(*pair, subsample=step, **options), "cvvdp") == whole[::step]


def test_an_estimate_scores_each_frame_as_the_whole_run_does(server, studio):
    reference = studio.lossless("cvvdp-long.mp4", "scale=160:68,loop=7:48,setpts=N/FRAME_RATE/TB")
    encode = studio.make("cvvdp-long-36.mp4", X264, "-crf 36", source=reference)
    whole = server.score(reference, encode, metric="cvvdp", detail="frames")
    sampled = server.score(reference, encode, metric="cvvdp", tolerance=0.3, detail="frames")
    assert not sampled["estimate"]["exact"]
    assert sampled["estimate"]["low"] <= whole["summary"]["mean"] <= sampled["estimate"]["high"]
    known = [per_frame(whole, "cvvdp")[each["frameNum"]] for each in sampled["frames"]]
    assert per_frame(sampled, "cvvdp") == pytest.approx(known, abs=1e-3)


def test_hdr_is_told_of_the_metric_that_suits_it(server, studio):
    reply = server.score(*drawn_pair(studio.folder, "pq", 64, 48, 25, 4), metric="ssimulacra2")
    (message,) = (
        each["message"] for each in reply["warnings"] if each["code"] == "hdr_uncalibrated"
    )
    assert "ssimulacra2 is made for SDR" in message and "cvvdp" in message
