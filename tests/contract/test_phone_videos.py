"""Real phone files (HDR, turned, 4K, AV1) through every tool that reads video."""

import io

import pytest
from PIL import Image

from support.media import MEDIA, close, judge, mean
from support.server import body, codes, images
from support.stated import tags

PHONE = MEDIA / "phone"
NAMES = ["hdr10_av1", "hlg_dolby_vision_rotated", "portrait_4k60", "pq_1080p"]


@pytest.mark.skipif(not PHONE.exists(), reason="needs the shared media")
@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", NAMES)
def test_every_tool_reads_it_as_displayed(server, studio, name):
    source = studio.make(f"phone_{name}.mp4", "-c copy -an -t 0.04", source=PHONE / f"{name}.mp4")
    tuned, edited = (source.with_stem(f"{source.stem}_{end}") for end in ("tuned", "edited"))
    truth = {key: value for key, value in tags(source).items() if key != "cl"}
    width, height = map(int, truth["s"].split("x"))
    video = server.call("probe_media", path=PHONE / f"{name}.mp4")["video"]
    assert (video["width"], video["height"]) == (width, height)

    quick = {"src": source, "preset": "ultrafast", "metric": "psnr_y", "fractional_crf": False}
    quick["statistic"] = "mean"  # as the judge pools, though the cut leaves frames of unlike length
    (row,) = server.call("run_compare", **quick, target=38, encoders="x264", output=tuned)["rows"]
    judged = judge(source, tuned, "feature=name=psnr")
    assert row["score"] == close(mean(judged, "psnr_y")) and truth.items() <= tags(tuned).items()
    assert server.call("run_tune_per_shot", **quick, target=38)["shots"][0]["ok"]
    half = f"{width // 4 * 2}x{height // 4 * 2}"
    assert server.call("run_ladder", **quick, target=25, resolutions=half)["manifest"]
    assert server.call("vmaf_per_shot", reference=source)["plan"]["shots"]
    roi = server.call("vmaf_roi", reference=source, frame=0, ctu_size=64)
    assert (roi["grid_cols"], roi["grid_rows"]) == (-(-width // 64), -(-height // 64))

    report = server.score(source, tuned)
    assert mean(report) == close(mean(judged), 0.01)
    pair = {"reference": source, "distorted": tuned}
    server.call("compare_encodes", reference=source, encodes=[tuned])
    server.call("vmaf_score_remote", **pair)
    server.call("vmaf_vpl", ref=source, dis=tuned, fallback=True)
    server.call("extract_features", pairs=[pair | {"mos": 3}])
    assert images(server.raw("view_frame", report_id=report["report_id"]))
    (worst,) = server.call("describe_worst_frames", report_id=report["report_id"], n=1)["frames"]
    assert Image.open(worst["png"]).size == (width, height)

    assert server.call("analyze_video", path=source)["height"] == height
    catalog = server.raw("build_catalog", sources=[source])
    keyframe = Image.open(io.BytesIO(images(catalog)[0]))
    assert keyframe.width / keyframe.height == close(width / height, 0.01)
    plan = {"segments": [{"scene_id": body(catalog)["scenes"][0]["id"]}]}
    reply = server.call("run_edit", plan=plan, output_path=edited, preset="ultrafast")
    assert ("colour_converted" in codes(reply)) == (truth["color_range"] == "pc")
    # An edit is limited range, and has one of BT.601's two codes.
    matrix = truth["color_space"].replace("bt470bg", "smpte170m")
    assert (truth | {"color_range": "tv", "color_space": matrix}).items() <= tags(edited).items()
