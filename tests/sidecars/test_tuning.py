"""Every score is checked by ffmpeg, on the file that was written."""

import json
import math
import random
import re
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest

from support.media import FFMPEG, ffmpeg, judge, mean, run_command
from support.server import body, first_only, images, per_frame, run
from vmaf_host_sidecars.api import Encoder
from vmaf_host_sidecars.encoding.tuning.search import search

ENCODERS = ["libx264", "libx265", "libsvtav1", "libvpx-vp9"]
FAST = {"preset": "veryfast"}


def timing(path, kind="video"):
    with av.open(path) as container:
        return [frame.time for frame in container.decode(**{kind: 0})]


def sound(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0) if packet.size]


@pytest.mark.parametrize("encoder", first_only(ENCODERS))
def test_the_written_encode_meets_its_target_and_its_command_reproduces_it(
    server, studio, three_shots, encoder
):
    output = studio.folder / f"-it's {encoder};.{'mkv' if 'vp9' in encoder else 'mp4'}"
    (row,) = server.call(
        "run_compare", src=three_shots, encoders=encoder, target_vmaf=90, output=output, **FAST
    )["rows"]
    measured = mean(judge(three_shots, output))
    assert measured == pytest.approx(row["vmaf_score"], abs=1e-5) and measured >= 90
    next_step = [each for each in row["bisect_samples"] if 0 < each["crf"] - row["best_crf"] <= 1]
    assert measured <= 90.5 or next_step[0]["vmaf_score"] < 90
    assert row["encodes"] <= 6 and sound(output) == sound(three_shots)
    assert np.diff(timing(output)) == pytest.approx(np.diff(timing(three_shots)), abs=1e-3)
    assert timing(output, "audio")[5] - timing(output)[0] == pytest.approx(
        timing(three_shots, "audio")[5], abs=0.03
    )
    output.unlink()
    run_command(row["command"])
    assert mean(judge(three_shots, output)) == pytest.approx(measured, abs=0.5)


@pytest.mark.slow
def test_targets_share_probes_and_probes_are_remembered(server, three_shots):
    call = {
        "src": three_shots.as_uri(),
        "encoders": "libx264",
        "target_vmafs": "85,85.1,70",
        "statistic": "p5",
        **FAST,
    }
    first, again = server.call("run_compare", **call), server.call("run_compare", **call)
    assert first["schema_version"] == 2 and [row["target_vmaf"] for row in first["rows"]] == [
        85,
        85.1,
        70,
    ]
    assert first["rows"][1]["encodes"] <= 1 and not any(row["encodes"] for row in again["rows"])
    assert [row["best_crf"] for row in again["rows"]] == [row["best_crf"] for row in first["rows"]]
    assert all(
        row["scores"]["mean"] > row["scores"]["p5"] >= row["target_vmaf"] for row in first["rows"]
    )


def test_depth_tags_shape_and_variable_timing_are_kept(server, studio):
    tags = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=pc"
    filters = f"select='lt(n,10)+not(mod(n,3))',scale=320:180,format=yuv420p10le,{tags}"
    source, output = (
        studio.lossless("tagged.mp4", filters, "-fps_mode passthrough"),
        studio.folder / "kept.mp4",
    )
    settings = {"maxrate": "900k", "keyint": 6, "encoder_params": {"aq-mode": 2}}
    (row,) = server.call(
        "run_compare", src=source, encoders="libx264", target_vmaf=88, output=output, **settings
    )["rows"]
    assert (
        row["settings"]["bufsize"] == 1_800_000
        and b"aq=2:" in output.read_bytes()
        and b"keyint=6" in output.read_bytes()
    )
    assert timing(output) == pytest.approx(timing(source), abs=1e-4)
    descriptions = [
        re.search(r"yuv420p10le\(.*?\), 320x180", ffmpeg("-i", p, "-f null -"))[0]
        for p in (source, output)
    ]
    assert descriptions[0] == descriptions[1] and "DAR 40:17" in ffmpeg("-i", output, "-f null -")


@pytest.mark.slow
def test_a_miss_of_the_samples_is_corrected(server, studio):
    parts = "split=3[a][b][c];[b]gblur=sigma=6[m];[a][m][c]concat=n=3,scale=320:136"
    source, output = studio.lossless("easy_middle.mp4", parts), studio.folder / "corrected.mp4"
    call = {"src": source, "encoders": "libx264", "target_vmaf": 85, "sample_seconds": 1.5, **FAST}
    assert server.call("run_compare", **call)["rows"][0]["predicted"]
    (row,) = server.call("run_compare", **call, output=output)["rows"]
    assert not row["predicted"] and abs(row["first_guess"]["crf"] - row["best_crf"]) > 0.3
    assert 85 <= mean(judge(source, output)) <= 85.5


def test_an_unreachable_target_stops_early_with_the_reason(server, studio):
    still = studio.lossless("tune_still.mp4", "trim=end_frame=1,loop=23:1,setpts=N/FRAME_RATE/TB")
    rows = server.call("run_compare", src=still, encoders="libx264", target_vmafs="98,90", **FAST)[
        "rows"
    ]
    assert (rows[0]["ok"], rows[0]["best_crf"], rows[0]["vmaf_score"]) == (
        False,
        -1,
        None,
    ) and rows[1]["ok"]
    assert rows[0]["encodes"] <= 4 and "97.43 against itself" in rows[0]["error"]
    error = server.fail("run_compare", src=still, encoders="libx264", target_vmaf=98, **FAST)
    assert error["code"] == "target_unreachable"
    assert 96 < float(re.search(r"The best was ([\d.]+),", error["error"])[1]) <= 97.43


@pytest.mark.slow
def test_a_raw_source_and_whole_crfs(server, studio):
    raw = {"src": studio.raw_pair(frames=12)["ref"], "width": 640, "height": 272, "framerate": 25}
    reply = server.call(
        "run_compare",
        **raw,
        encoders="libx264",
        target_vmafs="80,90",
        fractional_crf=False,
        output_dir=studio.folder / "both",
        **FAST,
    )
    assert all(
        type(row["best_crf"]) is int and Path(row["output"]).exists() for row in reply["rows"]
    )


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"encoder_params": {"stats": "/tmp/x"}}, "invalid_arguments"),
        ({"encoder_params": {"ref": "1:dump-yuv=x"}}, "invalid_arguments"),
        ({"encoder_params": {"me": "nonsense"}}, "encoder_failed"),
        ({"maxrate": 800}, "invalid_arguments"),
        ({"preset": "quick"}, "invalid_arguments"),
        ({"output": "/etc/out.mp4"}, "path_not_allowed"),
        ({"src": "http://localhost/a.mp4"}, "invalid_path"),
        ({"framerate": 60}, "invalid_arguments"),
    ],
)
def test_refusals(server, three_shots, arguments, code):
    call = {"src": three_shots, "encoders": "libx264", "target_vmaf": 90}
    assert server.fail("run_compare", **call | arguments)["code"] == code


def test_the_source_is_never_overwritten(server, studio, three_shots):
    call = {"src": three_shots, "encoders": "libx264", "target_vmaf": 90, "overwrite": True}
    assert server.fail("run_compare", **call, output=three_shots)["code"] == "output_exists"
    assert (
        "aac"
        in server.fail(
            "run_compare", **call | {"encoders": "vp9"}, output=studio.folder / "a.webm"
        )["error"]
    )


def test_the_search_never_lands_under_its_target():
    chance = random.Random(6)
    encoder = Encoder(name="like_x264", quality_range=(4, 51), usual_quality=26, slope=0.14)
    for _ in range(500):
        middle, slope, target = (
            chance.uniform(30, 50),
            chance.uniform(0.08, 0.25),
            chance.uniform(50, 98),
        )
        ceiling, tried = chance.choice([97.4, 100, 103]), {}

        def score_at(crf, middle=middle, slope=slope, ceiling=ceiling, tried=tried):
            tried[crf] = min(100, ceiling / (1 + math.exp(slope * (crf - middle)))) + chance.gauss(
                0, 0.03
            )
            return tried[crf]

        found = search(score_at, {}, target, encoder, 0.05)
        assert found.is_met == (tried[found.crf] >= target) and len(tried) <= 8
        if found.is_met:
            assert tried[found.crf] <= target + 0.5 or found.crf == 51
        else:
            assert tried[4] < target


@pytest.mark.parametrize(
    ("kind", "encoder"),
    first_only(
        [
            ("hls", "libx264"),
            ("dash", "libx264"),
            ("hls", "libx265"),
            ("json", "libsvtav1"),
            ("dash", "libvpx-vp9"),
        ]
    ),
)
def test_a_ladder_is_written_and_plays(server, studio, three_shots, kind, encoder):
    folder = studio.folder / f"ladder_{kind}_{encoder}"
    call = {
        "src": three_shots,
        "resolutions": "320x180,192x108",
        "target_vmafs": "60,90",
        "quality_tiers": 3,
    }
    result = server.raw(
        "run_ladder",
        **call,
        encoder=encoder,
        format=kind,
        keyint=25,
        output_dir=folder,
        plot=True,
        **FAST,
    )
    assert not result.is_error, result.content[0].text
    reply = body(result)
    rungs = reply.get("renditions") or reply["manifest"]["renditions"]
    assert (
        2 <= len(rungs) <= 3
        and rungs[0]["vmaf"] >= 60
        and rungs[-1]["vmaf"] >= 90
        and images(result)
    )
    assert np.diff([[each["bitrate_kbps"], each["vmaf"]] for each in rungs], axis=0).min() > 0
    for rung in rungs:
        path = (
            folder
            / f"rendition_{rung['width']}x{rung['height']}_{round(rung['bitrate_kbps'])}k.mp4"
        )
        assert mean(judge(three_shots, path, dis="scale=320:180:flags=bicubic")) == pytest.approx(
            rung["vmaf"], abs=0.01
        )
        with av.open(path) as container:
            packets = [each for each in container.demux(video=0) if each.size]
        keys = [n for n, each in enumerate(packets) if each.is_keyframe]
        seconds = [8 * sum(each.size for each in packets[n : n + 25]) for n in keys]
        assert (
            keys == [0, 25, 50] and max(seconds) <= rung["bandwidth_bps"] <= max(seconds) + 100_000
        )
        # FFmpeg's own DASH muxer is the judge of the codec string.
        ffmpeg("-i", path, "-map 0:v -c copy -f dash", folder / "judge.mpd")
        theirs = re.search(r'codecs="(.*?)"', (folder / "judge.mpd").read_text())[1]
        if encoder == "libx265":  # for which it writes none; this is Main profile, progressive
            headers = ffmpeg(
                "-i", path, "-map 0:v -c copy -bsf:v trace_headers -frames:v 1 -f null -"
            )
            theirs = f"hvc1.1.6.L{re.search(r'general_level_idc.*= (.+)', headers)[1]}.90"
        assert theirs.startswith(rung["codecs"].split(",")[0])
    if kind != "json":
        log = ffmpeg("-i", Path(reply["output"]), "-map 0:v:0 -map 0:a:0 -xerror -f null -")
        assert re.findall(r"frame= *(\d+)", log)[-1] == "75"


@pytest.mark.parametrize("encoder", first_only(ENCODERS))
def test_per_shot_render_has_every_frame_once(server, studio, three_shots, encoder):
    output = studio.folder / f"joined_{encoder}.mp4"
    reply = server.call(
        "run_tune_per_shot",
        src=three_shots,
        encoder=encoder,
        target_vmaf=88,
        render=True,
        output=output,
        **FAST,
    )
    shots, scores = reply["shots"], per_frame(judge(three_shots, output))
    assert [(shot["start_frame"], shot["end_frame"]) for shot in shots] == [
        (0, 20),
        (20, 45),
        (45, 75),
    ]
    assert timing(output) == pytest.approx(timing(three_shots), abs=1e-4) and sound(
        output
    ) == sound(three_shots)
    by_shot = [np.mean(scores[shot["start_frame"] : shot["end_frame"]]) for shot in shots]
    assert (
        by_shot == pytest.approx(reply["rendered"]["shot_scores"], abs=1e-3) and min(by_shot) >= 88
    )
    assert len({shot["crf"] for shot in shots}) > 1


@pytest.mark.slow
def test_a_plan_writes_nothing_and_its_script_works(server, three_shots, tmp_path):
    output = tmp_path / "it's $(here).mp4"
    call = {"src": three_shots, "target_vmaf": 88, "output": output, **FAST}
    script = server.call("run_tune_per_shot", **call, format="shell")["text"]
    assert not list(tmp_path.iterdir())
    (tmp_path / "ffmpeg").symlink_to(FFMPEG)
    subprocess.run(
        ["/bin/sh", "-c", script], env={"PATH": str(tmp_path)}, check=True, capture_output=True
    )
    assert len(timing(output)) == 75 and mean(judge(three_shots, output)) == pytest.approx(
        88.3, abs=1.5
    )
    assert (
        server.call("run_tune_per_shot", **call, format="csv")["text"]
        .splitlines()[2]
        .startswith("20,45,")
    )
    assert (
        server.fail("run_tune_per_shot", **call | {"output": tmp_path / "x.mp4"}, render=True)[
            "code"
        ]
        == "path_not_allowed"
    )


@pytest.mark.slow
def test_the_commands(three_shots, tmp_path):
    done = run(
        tmp_path,
        "tune",
        three_shots,
        "--target",
        93,
        "-o",
        tmp_path / "out.mp4",
        "--preset",
        "veryfast",
    )
    assert done.returncode == 0 and 93 <= mean(judge(three_shots, tmp_path / "out.mp4")) <= 93.5
    done = run(tmp_path, "ladder", three_shots, "--preset", "veryfast", "--targets", "97,65")
    assert done.returncode == 0 and "320x180" in done.stdout and "avc1." in done.stdout


@pytest.mark.parametrize(
    ("name", "codec"), first_only([("adts.ts", "aac"), ("pcm.mov", "pcm_s24le"), ("mp2.ts", "mp2")])
)
def test_a_streamed_ladder_has_audio_that_players_take(server, studio, three_shots, name, codec):
    source = studio.make(name, f"-c:v copy -c:a {codec}", source=three_shots)
    call = {"src": source, "resolutions": "320x180", "target_vmafs": "80", "format": "hls", **FAST}
    reply = server.call("run_ladder", **call, output_dir=studio.folder / f"{name}.d")
    of_sound = [note for note in reply["notes"] if "several bitrates" not in note]
    assert ',mp4a.40.2"' in reply["manifest"] and bool(of_sound) == (codec != "aac")
    assert "time=00:00:03.0" in ffmpeg("-i", Path(reply["output"]), "-map 0:a -xerror -f null -")
    assert (
        server.fail("run_ladder", **call | {"resolutions": "180x320"})["code"] == "shape_mismatch"
    )


@pytest.mark.slow
def test_sound_before_the_first_picture_stays_in_sync(server, studio, three_shots, tmp_path):
    source, output = studio.folder / "late_video.ts", studio.folder / "late_video.mp4"
    ffmpeg("-itsoffset 0.5 -i", three_shots, "-i", three_shots, "-map 0:v -map 1:a -c copy", source)
    plan = server.call(
        "run_tune_per_shot", src=source, target_vmaf=80, output=output, render=True, **FAST
    )
    rendered = shutil.move(output, tmp_path / "rendered.mp4")
    for command in (*plan["segment_commands"], plan["concat_command"]):
        subprocess.run([FFMPEG, *command[1:]], check=True, capture_output=True)
    wanted = timing(source)[0] - timing(source, "audio")[0]
    for path in (rendered, output):
        assert timing(path)[0] - timing(path, "audio")[0] == pytest.approx(wanted, abs=0.04)


@pytest.mark.slow
def test_every_tool_tunes_to_psnr(server, studio, three_shots):
    def psnr(path, **options):
        return judge(three_shots, path, "feature=name=psnr", **options)

    call, folder = {"src": three_shots, "metric": "psnr_y", **FAST}, studio.folder / "by_psnr"
    reply = server.call(
        "run_compare", **call, targets=[36, 41], encoders="libx264", output_dir=folder
    )
    for row, target in zip(reply["rows"], (36, 41), strict=True):
        assert row["score"] == pytest.approx(mean(psnr(row["output"]), "psnr_y"), abs=1e-5)
        assert target <= row["score"] < target + 0.3 and row["encodes"] <= 6
    assert "vmaf" not in json.dumps(reply).lower().replace("vmaf_host", "")
    ladder = server.call("run_ladder", **call, targets=[41, 36], resolutions="320x180", plot=True)
    scores = [rung["score"] for rung in ladder["manifest"]["renditions"]]
    assert 36 <= scores[0] < 36.3 and 41 <= scores[-1] < 41.3 and "dB" in ladder["text"]
    output = folder / "shots.mp4"
    shots = server.call("run_tune_per_shot", **call, target=38, render=True, output=output)["shots"]
    frames = per_frame(psnr(output), "psnr_y")
    for shot in shots:
        measured = np.mean(frames[shot["start_frame"] : shot["end_frame"]])
        assert measured == pytest.approx(shot["predicted_score"], abs=1e-4) and measured >= 38
    for wrong in ({}, {"target_vmaf": 93}, {"target": 120}, {"target": 40, "model": "auto"}):
        assert server.fail("run_compare", **call, **wrong)["code"] == "invalid_arguments"
