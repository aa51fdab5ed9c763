"""No speed-up may change an exact score."""

import os
import shutil

import attrs
import numpy as np
import pytest

from support.media import EXACT, X264, judge, mean
from support.server import Server, codes, first_only, per_frame, run, wait_for
from vmaf_host_scoring import arguments
from vmaf_host_scoring.metrics.libvmaf import embedded_model
from vmaf_host_scoring.run.sampling import Sample

MODELS = ["vmaf_v0.6.1", "vmaf_v1.0.16_3d0h", "vmaf_v1.0.16_hfr_3d0h"]
FRAMES = 1680
EVERYTHING = {"detail": "frames", "precision": "max"}


@pytest.fixture(scope="module")
def long_pair(studio):
    """Longer than one stretch, with an open GOP and B-frames to seek through."""
    small = studio.lossless("small.mp4", "scale=224:160")
    reference = studio.make(
        "long_ref.mp4", X264, "-crf 16 -g 100", source=small, before="-stream_loop 34"
    )
    options = "-crf 30 -x264-params keyint=70:open-gop=1:scenecut=0"
    return reference, studio.make("long.mkv", X264, options, source=reference)


@pytest.mark.parametrize("model", first_only(MODELS))
def test_chunked_parallel_cached_and_sampled_frames_equal_a_plain_run(server, long_pair, model):
    chunked = server.score(*long_pair, model=model, **EVERYTHING)
    plain = judge(*long_pair, f"model=version={model}:n_threads=2")
    assert len(chunked["frames"]) == FRAMES and not chunked["cached"]
    assert per_frame(chunked) == pytest.approx(per_frame(plain), abs=EXACT)
    assert (
        server.score(*long_pair, model=model, threads=8, cache=False, **EVERYTHING)["frames"]
        == chunked["frames"]
    )
    cached = server.score(*long_pair, model=model, threads=3, **EVERYTHING)
    assert cached == chunked | {"cached": True}
    sampled = server.score(*long_pair, model=model, tolerance=1, **EVERYTHING)
    assert 48 <= sampled["estimate"]["frames_scored"] == len(sampled["frames"]) < FRAMES / 2
    assert sampled["frames"] == [
        chunked["frames"][frame["frameNum"]] for frame in sampled["frames"]
    ]


@pytest.mark.parametrize("model", first_only(MODELS[::-1]))
@pytest.mark.slow
def test_a_stopped_call_resumes(server, studio, long_pair, model, tmp_path):
    longer = [
        studio.make(f"twice_{path.name}", "-c copy", source=path, before="-stream_loop 1")
        for path in long_pair[:1]
    ]
    longer.append(
        studio.make("twice.mp4", "-c:v libx264 -preset ultrafast -crf 32", source=longer[0])
    )
    call = {
        "reference_encoded": longer[0],
        "distorted_encoded": longer[1],
        "model": model,
        **EVERYTHING,
    }
    with Server(tmp_path, "--allow", studio.folder) as own:
        running = own.start("vmaf_score_encoded", call)
        wait_for(lambda: list(tmp_path.glob("cache/chunks/[!.]*")), 100)
        running.cancel()
        resumed = own.call("vmaf_score_encoded", **call)
    assert resumed["resumed_frames"] >= 1500 and not list(tmp_path.glob("cache/chunks/*"))
    plain = judge(*longer, f"model=version={model}:n_threads=2")
    assert per_frame(resumed) == pytest.approx(per_frame(plain), abs=EXACT)


@pytest.mark.slow
def test_subsampling_keeps_its_grid_across_chunks(server, long_pair):
    reply = server.score(*long_pair, subsample=7, **EVERYTHING)
    assert per_frame(reply) == pytest.approx(
        per_frame(judge(*long_pair, "n_subsample=7")), abs=1e-6
    )


def test_a_replaced_video_or_model_is_never_stale(server, studio):
    ref, dis = (
        shutil.copy(path, studio.folder / f"own_{path.name}") for path in studio.raw_pair().values()
    )
    model = studio.folder / "own.json"
    model.write_bytes(embedded_model("vmaf_v0.6.1"))
    call = {
        "ref": ref,
        "dis": dis,
        "width": 640,
        "height": 272,
        "pixfmt": "420",
        "bitdepth": 8,
        "model": model,
    }
    first = server.call("vmaf_score", **call)
    assert (
        server.call("vmaf_score", **call)["cached"]
        and not server.call("vmaf_score", **call, cache=False)["cached"]
    )
    model.write_bytes(embedded_model("vmaf_4k_v0.6.1"))
    assert mean(server.call("vmaf_score", **call)) != mean(first)
    before = dis.stat()
    dis.write_bytes(ref.read_bytes())
    os.utime(dis, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "identical" in codes(server.call("vmaf_score", **call))


@pytest.mark.slow
def test_the_cache_outlives_a_server_and_survives_damage(studio, tmp_path):
    pair = studio.reference, studio.encode
    with (
        Server(tmp_path, "--allow", studio.folder) as one,
        Server(tmp_path, "--allow", studio.folder) as other,
    ):
        first = one.score(*pair)
        assert other.score(*pair) == first | {"cached": True}
        assert (
            other.call("describe_worst_frames", ref=pair[0], dis=pair[1])["report_id"]
            == first["report_id"]
        )
        for damage in ("report", "entry", "gone"):
            report = tmp_path / f"reports/{one.score(*pair)['report_id']}.json"
            if damage == "report":
                report.write_text(report.read_text().replace("5", "6"))
            elif damage == "entry":
                next(tmp_path.glob("cache/scores/*")).write_bytes(b"\xff")
            else:
                report.unlink()
            again = other.score(*pair)
            assert not again["cached"] and again["frames"] == first["frames"]
            assert (
                one.call("get_report", report_id=again["report_id"])["summary"] == first["summary"]
            )


def test_every_argument_that_can_change_a_number_is_in_the_key():
    in_key = (
        arguments.MetricOptions,
        arguments.FrameRange,
        arguments.EstimateOptions,
        arguments.ConformOptions,
        arguments.PairingOptions,
        arguments.TinyOptions,
    )
    # These only shape the reply, or name the files.
    outside = (arguments.ReplyOptions, arguments.RuleOptions, arguments._EncodedFiles)
    placed = {field.name for group in (*in_key, *outside) for field in attrs.fields(group)}
    reserved = {"target_width", "target_height", "target_scaling"}
    assert set(attrs.fields_dict(arguments.ScoreEncoded)) - placed == reserved


def test_an_estimate_says_what_it_is(server, long_pair):
    reply = server.score(*long_pair, tolerance=1)
    estimate = reply["estimate"]
    assert estimate["high"] - estimate["mean"] <= 1 and not estimate["exact"]
    assert (
        reply["summary"]["text"].startswith("ESTIMATE") and "sampled" in reply["alignment"]["note"]
    )
    assert reply["summary"]["as_played"] == estimate["mean"] and reply["warnings"] == []
    assert server.score(*long_pair, tolerance=1, seed=1)["estimate"]["mean"] != estimate["mean"]


@pytest.mark.slow
def test_an_estimate_follows_an_offset_and_gives_way_to_a_drop(server, studio, long_pair):
    late = studio.make(
        "long_late.ts",
        "-vf trim=start_frame=9:end_frame=1500,setpts=PTS-STARTPTS",
        X264,
        "-crf 26",
        source=long_pair[0],
    )
    sampled, exact = server.score(long_pair[0], late, tolerance=1), server.score(long_pair[0], late)
    assert sampled["alignment"]["offset"] == 9 and not sampled["estimate"]["exact"]
    for figure in ("mean", "as_played", "coverage"):
        assert sampled["summary"][figure] == pytest.approx(exact["summary"][figure], abs=1.5)
    drop = "\"select='not(eq(n,900))',setpts=N/FRAME_RATE/TB\""
    reply = server.score(
        long_pair[0],
        studio.make("long_drop.mp4", "-vf", drop, X264, source=long_pair[0]),
        tolerance=1,
    )
    assert reply["estimate"]["exact"] and codes(reply) == {"dropped_frames", "not_sampled"}


@pytest.mark.parametrize("period", [4, 24, 50, 125])
def test_the_interval_covers_and_does_not_beat_with_a_gop(period):
    chance = np.random.default_rng(period)
    shots = chance.normal(80, 6, 60).repeat(100)
    scores = shots + 12 * (np.arange(6000) % period == 0) + chance.normal(0, 1, 6000)
    samples = [Sample(6000, 0.5, seed) for seed in range(200)]
    for sample in samples:
        while sample.wanted:
            sample.add(scores[sample.wanted])
    assert (
        np.mean([abs(each.mean - scores.mean()) <= each.margin <= 0.5 for each in samples]) >= 0.93
    )


@pytest.mark.slow
def test_an_estimate_passes_a_threshold_only_with_its_whole_interval(server, long_pair, tmp_path):
    estimate = server.score(*long_pair, tolerance=3)["estimate"]
    for threshold, status in ((estimate["mean"] - 0.01, 1), (estimate["low"] - 0.01, 0)):
        assert (
            run(
                tmp_path, "score", *long_pair, "--tolerance", 3, "--fail-under", threshold
            ).returncode
            == status
        )
    ranking = server.call(
        "compare_encodes", reference=long_pair[0], encodes=long_pair[1:], tolerance=3
    )
    assert ranking["text"].startswith("ESTIMATE")


def test_a_step_beyond_the_video_scores_its_first_frame(server, studio):
    pair = studio.reference, studio.encode
    far, first = server.score(*pair, subsample=2**63), server.score(*pair, detail="frames")
    assert far["summary"]["mean"] == per_frame(first)[0]
