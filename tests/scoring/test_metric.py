"""Any column can decide. ffmpeg's libvmaf filter is the judge."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from support.media import X264, close, judge, mean
from support.server import body, codes, images, per_frame, run
from vmaf_host_scoring.metrics.grammar import parse_feature
from vmaf_host_scoring.metrics.scales import columns_of

PSNR = "feature=name=psnr"


@pytest.fixture(scope="module")
def truth(studio):
    return judge(studio.reference, studio.encode, "feature=name=psnr|name=cambi")


def test_psnr_alone_decides_and_no_vmaf_is_computed(server, studio, truth):
    reply = server.score(studio.reference, studio.encode, metric="psnr_y")
    summary, expected = reply["summary"], per_frame(truth, "psnr_y")
    assert list(reply["pooled_metrics"]) == ["psnr_y", "psnr_cb", "psnr_cr"]
    assert per_frame(reply, "psnr_y") == close(expected) and summary["min"] == close(min(expected))
    assert summary["as_played"] == close(np.mean(expected)) and summary["higher_is_better"]
    assert summary["text"].startswith(f"psnr_y {np.mean(expected):.2f} dB over 48 frames: higher")
    assert reply["model"] is None and "mismatched_model_warning" not in reply
    both = server.score(studio.reference, studio.encode, metric="psnr_y", model="vmaf_v0.6.1")
    assert both["summary"] == summary and mean(both) == close(mean(truth))


def test_where_lower_is_better_the_worst_is_the_highest(server, studio, truth):
    expected = np.array(per_frame(truth, "cambi"))
    reply = server.score(None, studio.encode, metric="cambi", no_reference=True)
    seconds = np.convolve(expected, np.ones(24) / 24, "valid")
    assert reply["summary"]["worst_second"]["mean"] == close(seconds.max())
    assert reply["summary"]["trusted"] and "lower is better" in reply["summary"]["text"]
    worst = server.call("view_frame", ref=studio.reference, dis=studio.encode, metric="cambi")
    assert (worst["frame_index"], worst["score"]) == (expected.argmax(), close(expected.max()))
    assert "vmaf" not in worst


def test_a_stored_report_answers_by_any_of_its_columns(server, studio, truth):
    stored = {
        "report_id": server.score(studio.reference, studio.encode, feature=["psnr"])["report_id"]
    }
    expected = np.array(per_frame(truth, "psnr_cb"))
    summary = server.call("get_report", **stored, metric="psnr_cb")["summary"]
    assert (summary["metric"], summary["as_played"]) == ("psnr_cb", close(expected.mean()))
    (worst,) = server.call("get_report", **stored, view="worst", n=1, metrics=["psnr_cb"])["worst"]
    assert worst["mean"] == close(np.convolve(expected, np.ones(24) / 24, "valid").min())
    plots = images(server.raw("get_report", **stored, view="plot", metrics=["vmaf", "psnr_cb"]))
    (alone,) = images(server.raw("get_report", **stored, view="plot", metric="psnr_cb"))
    assert plots[1] == alone != plots[0] and Image.open(io.BytesIO(alone)).width > 800
    (frame,) = server.call("describe_worst_frames", **stored, n=1, metric="psnr_cb")["frames"]
    assert frame["frame_index"] == expected.argmin()
    assert frame["vmaf"] == close(per_frame(truth)[expected.argmin()])
    assert "'psnr_y'" in server.fail("get_report", **stored, metric="psnr")["error"]
    assert (
        server.fail("get_report", **stored, metric="integer_motion2")["code"] == "invalid_arguments"
    )


def test_missing_frames_count_for_the_metric_that_decides_and_are_unknown_for_others(
    server, studio
):
    short = studio.make("half_x264.mp4", "-frames:v 24", X264)
    held = judge(studio.reference, short, PSNR, shortest=False)
    reply = server.score(studio.reference, short, metric="psnr_y")
    assert reply["summary"]["as_played"] == close(mean(held, "psnr_y"))
    stored = {"report_id": server.score(studio.reference, short, feature=["psnr"])["report_id"]}
    other = server.call("get_report", **stored, metric="psnr_y", view="plot")["summary"]
    assert other["mean"] == reply["summary"]["mean"] and other["as_played"] is None
    assert "not measured as played" in other["text"]


@pytest.mark.slow
def test_a_ranking_follows_the_metric(server, studio):
    plain = studio.make("crf28.mp4", X264, "-crf 28")
    sharp = studio.lossless("sharpened.mp4", "unsharp=5:5:1,eq=contrast=1.1", source=plain)
    call = {"reference": studio.reference, "encodes": [plain, sharp]}
    by_vmaf = server.call("compare_encodes", **call, feature=["psnr"])["encodes"]
    result = server.raw("compare_encodes", **call, metric="psnr_y", plot=True)
    by_psnr = body(result)["encodes"]
    assert [row["path"] for row in by_psnr] == [str(plain), str(sharp)] and images(result)
    for row, other in zip(by_psnr, by_vmaf[::-1], strict=True):
        expected = close(mean(judge(studio.reference, row["path"], PSNR), "psnr_y"))
        assert row["as_played"] == expected and other["means"]["psnr_y"] == expected


def test_equal_frames_have_a_finite_summary(server, studio):
    reply = server.score(studio.reference, studio.reference, metric="xpsnr_y", frame_cnt=3)
    assert (
        reply["summary"]["mean"] == 100 and "Infinite scores (3 frames)" in reply["summary"]["text"]
    )
    assert (reply["engine"], per_frame(reply, "xpsnr_y")) == ("native", [None] * 3)
    stored = server.call("get_report", report_id=reply["report_id"], metric="xpsnr_u")
    assert stored["summary"]["min"] == 100


def test_gates_follow_the_direction(studio, truth, tmp_path):
    def status(metric, flag, margin):
        gate = "--metric", metric, flag, mean(truth, metric) + margin
        return run(tmp_path, "score", studio.reference, *gate, studio.encode).returncode

    assert [status("psnr_y", "--fail-under", n) for n in (-0.01, 0.01)] == [0, 1]
    assert [status("cambi", "--fail-over", n) for n in (0.001, -0.001)] == [0, 1]
    assert status("cambi", "--fail-under", 0) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"model": "version=vmaf_v0.6.1:name=psnr_y", "feature": ["psnr"]},
        {"model": "version=vmaf_v0.6.1:name=xpsnr_y", "feature": ["xpsnr"]},
        {"model": "version=vmaf_v0.6.1:name=integer_adm2"},
        {"model": "version=vmaf_v0.6.1:name=cambi_ws_63", "feature": ["cambi=window_size=63"]},
    ],
)
def test_two_columns_of_one_name_are_refused(server, studio, options):
    error = server.refuse(studio.reference, studio.encode, **options)["error"]
    assert f"two columns would be called {options['model'].partition('name=')[2]!r}" in error


def test_options_rename_columns_as_libvmaf_does(server, studio):
    features = [
        "cambi=window_size=63:topk=0.50:eotf=pq:max_log_contrast=2",
        "vif=vif_skip_scale0=true:vif_enhn_gain_limit=1.0",
        "psnr=enable_mse=true",
    ]
    reply = server.score(
        studio.reference, studio.encode, feature=features, metric="cambi", frame_cnt=2
    )
    foreseen = {name for each in features for name in columns_of(parse_feature(each))}
    assert set(reply["pooled_metrics"]) <= foreseen
    assert reply["summary"]["mean"] == mean(reply, reply["summary"]["metric"])
    assert (
        reply["summary"]["metric"].startswith("cambi_") and "cambi" not in reply["pooled_metrics"]
    )


def test_no_prediction_is_not_held_to_its_model(studio, tmp_path):
    pair = [
        studio.make(f"32_{each.stem}.y4m", "-frames:v 3 -s 32x32", source=each)
        for each in (studio.reference, studio.encode)
    ]
    settings = "--set", "no_prediction=true", "--set", "feature=psnr"
    reply = json.loads(run(tmp_path, "score", *pair, *settings, "--json").stdout)
    assert not codes(reply) and "mismatched_model_warning" not in reply
    luma = [np.frombuffer(p.read_bytes()[-1536:-512], np.uint8).astype(float) for p in pair]
    expected = 10 * np.log10(255**2 / np.square(luma[0] - luma[1]).mean())
    assert per_frame(reply, "psnr_y")[-1] == close(expected)
    shown = run(tmp_path, "score", *pair, *settings, "--html", tmp_path / "page.html").stdout
    assert f"psnr_y {mean(reply, 'psnr_y'):.4g}" in shown
    assert f"{mean(reply, 'psnr_y'):.4f}" in (tmp_path / "page.html").read_text()
