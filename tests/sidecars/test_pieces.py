"""tune_video encodes in steered pieces. ffmpeg's libvmaf judges what comes out."""

import json
import os
import signal
import subprocess

import av
import numpy as np
import pytest

from support import masters
from support.browser import browse, needs_browser
from support.editing import decoded
from support.media import close, decoding_errors, judge, mean
from support.server import COMMAND, environment, first_only, run, wait_for

FAST = {"preset": "veryfast", "overwrite": True}


@pytest.fixture(scope="module")
def tune(server, studio):
    def tuned(name, source=None, **arguments):
        source, output = source or masters.reel(studio), studio.folder / f"pieces_{name}"
        reply = server.call("tune_video", src=source, output=output, **FAST | arguments)
        return reply, output

    return tuned


@pytest.fixture(scope="module")
def plain(tune):
    return tune("plain.mp4", target=85)


def scores(source, output):
    return np.array([each["metrics"]["vmaf"] for each in judge(source, output)["frames"]])


def test_the_joined_file_is_the_one_that_was_measured(server, studio, plain):
    source, (reply, output) = masters.reel(studio), plain
    (row,), truth = reply["rows"], scores(source, output)
    assert row["score"] == close(truth.mean()) and 85 <= row["score"] <= 85.5
    assert row["scores"]["min"] == close(truth.min()) and len(truth) == 300
    assert row["pieces"]["count"] >= 4 and row["pieces"]["encodes_of_each_frame"] < 2.2
    assert reply["dropped"] == [] and not decoding_errors(output)
    assert decoded(output, "-vn", "-f", "f32le") == decoded(source, "-vn", "-f", "f32le")
    assert server.call("check_delivery", masters=[source], encodes=[output])["passed"]


@pytest.mark.parametrize(
    ("encoder", "name"),
    first_only([("x265", "hevc.mp4"), ("av1", "av1.mkv"), ("vp9", "vp9.mp4")]),
)
def test_other_encoders_join_too(studio, tune, encoder, name):
    reply, output = tune(name, encoder=encoder, target=80, preset="ultrafast")
    (row,) = reply["rows"]
    assert row["score"] == close(mean(judge(masters.reel(studio), output))) and row["score"] >= 80
    assert row["pieces"]["lowest_crf"] < row["pieces"]["highest_crf"]
    assert ("hvc1" in masters.account(output)) == (encoder == "x265")
    assert not decoding_errors(output)


def test_a_render_of_shots_is_hvc1(server, studio):
    output = studio.folder / "pieces_shots.mp4"
    call = {"src": masters.small(studio), "encoder": "x265", "preset": "ultrafast", "target": 80}
    reply = server.call("run_tune_per_shot", **call, render=True, output=output, scene_threshold=14)
    assert len({each["crf"] for each in reply["shots"]}) > 1 and "hvc1" in masters.account(output)
    assert not decoding_errors(output)


@needs_browser
@pytest.mark.slow
def test_a_browser_plays_across_the_joins(tune, plain):
    av1 = tune("browser.mp4", encoder="av1", target=80, preset="ultrafast")
    for seen in browse("play-file.mjs", plain[1], av1[1]):
        assert seen == {"ended": True, "seconds": pytest.approx(12, abs=0.1), "error": None}


def test_a_floor_spends_bits_only_where_it_is_broken(server, studio, tune, plain):
    source, before = masters.reel(studio), scores(masters.reel(studio), plain[1])
    floor = round(before.min() + 4)
    reply, output = tune("floor.mp4", target=85, rules=[f"min>={floor}"])
    after = scores(source, output)
    assert after.min() >= floor and reply["rows"][0]["score"] == close(after.mean())
    # To lift the whole video by 4 points would show in both its mean and its size.
    assert 85 <= after.mean() <= 85.5 and output.stat().st_size < 1.1 * plain[1].stat().st_size


@pytest.mark.parametrize(
    "rules", first_only([["worst_second>=84", "p5>83"], ["psnr_y.min>=33"], ["mean>=90"]])
)
def test_rules_mean_what_they_do_to_check(server, studio, tune, rules):
    source, (_, output) = masters.reel(studio), tune("rules.mp4", target=80, rules=rules)
    checked = server.call("check_delivery", masters=[source], encodes=[output], rules=rules)
    assert checked["passed"], checked["text"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"rules": ["min<=50"]}, "invalid_rule", "min>=50"),
        ({"rules": ["min>=101"]}, "invalid_rule", "0 to 100"),
        ({"rules": ["loudness>=-20"]}, "invalid_rule", "check"),
        ({"rules": ["psnr_y.min>=59"]}, "target_unreachable", "psnr_y.min>=59 is out of reach"),
        ({"rules": ["bitrate_kbps<=1"]}, "not_small_enough", "breaks bitrate_kbps<=1"),
        ({"options": {"targets": [1]}}, "invalid_arguments", "targets"),
        ({"options": {"sise": "72p"}}, "invalid_arguments", "size"),
    ],
)
def test_what_cannot_be_held_writes_nothing(server, studio, arguments, code, words):
    output = studio.folder / "pieces_refused.mp4"
    call = {"src": masters.small(studio), "output": output, "preset": "ultrafast"}
    error = server.fail("tune_video", **call, **arguments)
    assert error["code"] == code and words in str(error) and not output.exists()


@pytest.mark.posix
def test_a_killed_run_resumes_and_leaves_no_pieces(studio, tmp_path):
    source, output = masters.reel(studio), tmp_path / "out.mp4"
    words = "tune", source, "-o", output, "--preset", "veryfast", "--json"
    argv, pieces = [COMMAND, *map(str, words)], tmp_path / "cache/pieces"
    with subprocess.Popen(argv, env=environment(tmp_path), start_new_session=True) as first:
        wait_for(lambda: len(list(pieces.glob("*/*-first"))) >= 3, 120)
        os.killpg(first.pid, signal.SIGKILL)
    finished = sorted(pieces.glob("*/*.mp4"))
    assert not output.exists()
    # One of them is damaged meanwhile, and must not reach the file.
    (damaged := max(finished, key=lambda each: each.stat().st_size)).write_bytes(b"lost")
    (row,) = json.loads(run(tmp_path, *words).stdout)["rows"]
    assert row["pieces"]["resumed"] >= 2 and row["score"] == close(mean(judge(source, output)))
    assert not damaged.parent.exists()


def test_a_dry_run_predicts_and_writes_nothing(studio, tune, plain):
    reply, output = tune("dry.mp4", target=85, dry_run=True)
    (row,) = reply["rows"]
    assert not output.exists() and row["predicted"] and row["predicted_seconds"] > 0
    assert row["predicted_size_bytes"] == pytest.approx(plain[1].stat().st_size, rel=0.5)


def test_maxrate_holds_because_the_video_stays_whole(tune):
    reply, _ = tune("capped.mp4", target=70, preset="ultrafast", options={"maxrate": "900k"})
    assert reply["rows"][0]["pieces"]["count"] == 1 and "maxrate" in reply["notes"][0]


def test_a_long_first_frame_does_not_cost_the_last_one(studio, tmp_path):
    options = "-frames:v 10 -vf 'setpts=PTS+gt(N\\,0)/FR/TB' -fps_mode passthrough -bf 0 -crf 10"
    source, output = studio.make("long_first_frame.mp4", options), tmp_path / "out.mp4"
    flags = "--target", 85, "--encoder", "libx265", "--preset", "ultrafast", "-o", output
    done = run(tmp_path, "tune", source, *flags)
    assert done.returncode == 0, done.stderr
    with av.open(output) as container:
        assert sum(1 for _ in container.decode(video=0)) == 10
