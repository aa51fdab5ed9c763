"""Our numbers against Netflix's, and against ffmpeg's libvmaf filter."""

import csv
import json
from xml.etree import ElementTree

import pytest

from support.media import EXACT, MEDIA, close, judge, mean
from support.server import codes, per_frame
from vmaf_host_scoring.metrics.libvmaf import embedded_model

EXPECTED = MEDIA / "netflix/expected.json"
GEOMETRY = {"width": 640, "height": 272, "pixfmt": "420", "bitdepth": 8}
RAW_INPUT = "-f rawvideo -s 640x272 -pix_fmt "


def assert_same_frames(reply, report):
    assert len(reply["frames"]) == len(report["frames"])
    for ours, theirs in zip(reply["frames"], report["frames"], strict=True):
        assert ours["frameNum"] == theirs["frameNum"]
        shared = ours["metrics"].keys() & theirs["metrics"].keys()
        assert "vmaf" in shared and len(shared) > 5
        for name in shared:
            assert ours["metrics"][name] == pytest.approx(theirs["metrics"][name], abs=EXACT), name


@pytest.mark.parametrize("case", json.loads(EXPECTED.read_text()) if EXPECTED.exists() else [])
def test_netflix_values(server, case):
    files = {side: EXPECTED.with_name(case["arguments"][side]) for side in ("ref", "dis")}
    reply = server.call("vmaf_score", **case["arguments"] | files)
    for name, (value, places) in case["means"].items():
        assert round(mean(reply, name) - value, places) == 0, name
    assert codes(reply) <= {"identical", "levels_differ", "possibly_swapped"}


@pytest.mark.skipif(not MEDIA.exists(), reason="needs the shared media")
def test_a_real_pair_equals_ffmpeg(server):
    pair = MEDIA / "carphone_pristine.mp4", MEDIA / "carphone_distorted.mp4"
    assert_same_frames(server.score(*pair, detail="frames", precision="max"), judge(*pair))


@pytest.mark.parametrize(
    "model",
    [
        "vmaf_v0.6.1",
        "vmaf_v0.6.1neg",
        "vmaf_4k_v0.6.1",
    ],
)
def test_models_equal_ffmpeg(server, studio, model):
    reply = server.score(
        studio.reference, studio.encode, model=model, detail="frames", precision="max"
    )
    assert_same_frames(reply, judge(studio.reference, studio.encode, f"model=version={model}"))
    assert reply["warnings"] == [] and reply["conversions"] == []


@pytest.mark.parametrize("model", ["vmaf_v1.0.16_3d0h", "vmaf_v1.0.16_hfr_5d0h"])
def test_v1_models_equal_ffmpeg(server, studio, model):
    """vmaf_score takes the frames as they are, and vmaf_score_encoded follows the procedure."""
    exact = {"model": model, "detail": "frames", "precision": "max"}
    pair, geometry = studio.raw_pair(), GEOMETRY | {"pixfmt": "420", "bitdepth": 8}
    plain = judge(*pair.values(), f"model=version={model}", inputs=RAW_INPUT + "yuv420p")
    assert_same_frames(server.call("vmaf_score", **pair, **geometry, **exact), plain)
    told = rf"model=version={model}\\:cambi.enc_bitdepth=8"
    deep = judge(studio.reference, studio.encode, told, *["format=yuv420p10le"] * 2)
    reply = server.score(studio.reference, studio.encode, **exact)
    assert per_frame(reply) == close(per_frame(deep)) and reply["warnings"] == []


@pytest.mark.parametrize("chroma", ["420", "422", "444"])
@pytest.mark.parametrize("depth", [8, 10, 12, 16])
def test_raw_formats_equal_ffmpeg(server, studio, chroma, depth):
    pix_fmt = f"yuv{chroma}p" + (f"{depth}le" if depth > 8 else "")
    pair = studio.raw_pair(pix_fmt, 3)
    geometry = GEOMETRY | {"pixfmt": chroma, "bitdepth": depth}
    reply = server.call("vmaf_score", **pair, **geometry, feature=["psnr"], precision="max")
    assert_same_frames(
        reply, judge(*pair.values(), "feature=name=psnr", inputs=RAW_INPUT + pix_fmt)
    )


def test_y4m_needs_no_geometry_but_must_match_one(server, studio):
    sides = {"ref": studio.reference, "dis": studio.encode}
    pair = {
        name: studio.make(f"{name}.y4m", "-frames:v 4", source=file) for name, file in sides.items()
    }
    assert_same_frames(server.call("vmaf_score", **pair), judge(*pair.values()))
    assert server.fail("vmaf_score", **pair, width=320)["code"] == "geometry_mismatch"


@pytest.mark.parametrize(
    ("arguments", "theirs"),
    [
        ({"enable_transform": True}, r"enable_transform=true"),
        (
            {"model": "version=vmaf_v0.6.1:vif.vif_enhn_gain_limit=1.0"},
            r"vif.vif_enhn_gain_limit=1.0",
        ),
        ({"view_distance": 5}, r"adm.adm_norm_view_dist=5"),
        ({"display_height": 2160}, r"adm.adm_ref_display_height=2160"),
    ],
)
def test_model_options_equal_ffmpeg(server, studio, arguments, theirs):
    pair = studio.raw_pair()
    reply = server.call("vmaf_score", **pair, **GEOMETRY, **arguments)
    options = rf"model='version=vmaf_v0.6.1\:{theirs}'"
    assert_same_frames(reply, judge(*pair.values(), options, inputs=RAW_INPUT + "yuv420p"))
    assert mean(reply) != mean(server.call("vmaf_score", **pair, **GEOMETRY))


def test_frame_ranges(server, studio):
    pair = studio.raw_pair(frames=12)
    reply = server.call(
        "vmaf_score", **pair, **GEOMETRY, frame_skip_ref=3, frame_skip_dist=2, frame_cnt=5
    )
    cuts = {"ref": "trim=start_frame=3:end_frame=8", "dis": "trim=start_frame=2:end_frame=7"}
    assert_same_frames(reply, judge(*pair.values(), **cuts, inputs=RAW_INPUT + "yuv420p"))
    assert server.fail("vmaf_score", **pair, **GEOMETRY, frame_skip_ref=12)["code"] == "no_frames"


@pytest.mark.parametrize("name", ["vmaf_v0.6.1neg", "vmaf_b_v0.6.3"])
def test_a_model_file_scores_as_the_built_in_one(server, studio, name):
    path = studio.folder / f"my:{name}.json"
    path.write_bytes(embedded_model(name))
    arguments = studio.raw_pair() | GEOMETRY
    by_path = server.call("vmaf_score", **arguments, model=f"path={path}:disable_clip")
    by_name = server.call("vmaf_score", **arguments, model=f"version={name}", disable_clip=True)
    assert by_path["frames"] == by_name["frames"]
    if "_b_" in name:
        assert (
            mean(by_path, "vmaf_ci_p95_lo")
            < mean(by_path, "vmaf_bagging")
            < mean(by_path, "vmaf_ci_p95_hi")
        )


def test_ctc_presets(server, studio):
    pair = studio.raw_pair(frames=3)
    aom = server.call("vmaf_score", **pair, **GEOMETRY, aom_ctc="v3.0")
    wanted = {
        "vmaf",
        "vmaf_neg",
        "psnr_y",
        "ciede2000",
        "float_ssim",
        "float_ms_ssim",
        "psnr_hvs",
        "cambi",
    }
    assert wanted <= aom["pooled_metrics"].keys() and "apsnr_y" in aom["aggregate_metrics"]
    netflix = server.call("vmaf_score", **pair, **GEOMETRY, nflx_ctc="v1.0")
    theirs = judge(*pair.values(), "model=version=vmaf_4k_v0.6.1neg", inputs=RAW_INPUT + "yuv420p")
    assert per_frame(netflix, "vmaf_neg") == pytest.approx(per_frame(theirs), abs=1e-6)
    clash = server.fail("vmaf_score", **pair, **GEOMETRY, aom_ctc="v1.0", model="vmaf_4k_v0.6.1")
    assert ":name=" in clash["hint"]


def test_output_formats_and_precision(server, studio):
    arguments = studio.raw_pair() | GEOMETRY
    scores = per_frame(server.call("vmaf_score", **arguments))
    xml = ElementTree.fromstring(server.call("vmaf_score", **arguments, output_fmt="xml")["output"])
    assert [float(frame.get("vmaf")) for frame in xml.find("frames")] == scores
    rows = csv.DictReader(
        server.call("vmaf_score", **arguments, format="csv")["output"].splitlines()
    )
    assert [float(row["vmaf"]) for row in rows] == scores
    subtitle = server.call("vmaf_score", **arguments, sub=True)["output"].splitlines()[1]
    assert subtitle.startswith("{1}{2}frame: 1|") and f"vmaf: {scores[1]:.6f}|" in subtitle
    assert per_frame(server.call("vmaf_score", **arguments, precision="3")) == [
        round(s, 1) for s in scores
    ]
    assert (
        server.fail("vmaf_score", **arguments, csv=True, output_fmt="xml")["code"]
        == "invalid_arguments"
    )
    features_only = server.call("vmaf_score", **arguments, no_prediction=True)["pooled_metrics"]
    assert "vmaf" not in features_only and "integer_adm2" in features_only


def test_compute_vmaf(server, studio):
    ref, dis = studio.raw_pair().values()
    reply = server.call(
        "compute_vmaf", reference_path=ref, distorted_path=dis, width=640, height=272
    )
    assert reply["score"] == pytest.approx(
        mean(judge(ref, dis, inputs=RAW_INPUT + "yuv420p")), abs=1e-6
    )
    assert (reply["frames_scored"], reply["pool_method"]) == (6, "mean")


def test_a_width_that_breaks_libvmaf_simd_still_scores_right(server, studio):
    narrow = studio.lossless("narrow.mp4", "scale=136:320,trim=end_frame=1")
    reply = server.score(narrow, narrow)
    assert mean(reply, "integer_adm2") == pytest.approx(1, abs=1e-3)
