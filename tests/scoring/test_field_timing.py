"""Faults of timing that users meet: late starts, drops, freezes and other rates."""

import shlex

import pytest

from support.media import LOSSLESS, MEDIA, X264, close, ffmpeg, judge, make_once, mean
from support.server import codes, first_only, run

RETIME = "setpts=N/FRAME_RATE/TB"
AS_IS = "-fps_mode passthrough"


@pytest.mark.parametrize("container", first_only(["mkv", "ts", "h264", "flv", "avi"]))
def test_a_remux_keeps_the_score(server, studio, container):
    reply = server.score(
        studio.reference, studio.make(f"remux.{container}", "-c copy", source=studio.encode)
    )
    assert mean(reply) == close(mean(judge(studio.reference, studio.encode)))
    assert reply["summary"]["coverage"] == 1 and reply["warnings"] == []


def test_a_late_start_and_a_lead_in(server, studio):
    cut = "trim=start_frame=7,setpts=PTS-STARTPTS"
    late = studio.make("late.mkv", "-vf", cut, X264, "-crf 28")
    reply = server.score(studio.reference, late)
    assert (reply["alignment"]["offset"], codes(reply)) == (7, {"frame_offset"})
    assert mean(reply) == close(mean(judge(studio.reference, late, ref=cut)))
    assert reply["summary"]["coverage"] == close(41 / 48) and reply["frames"][0]["frameNum"] == 7
    held = judge(studio.reference, late, dis="tpad=start=7:start_mode=clone")
    assert reply["summary"]["as_played"] == close(mean(held), 0.3)
    short = studio.lossless("short_ref.mp4", cut)
    reply = server.score(short, studio.encode)
    assert (reply["alignment"]["offset"], reply["summary"]["coverage"]) == (-7, 1)
    assert mean(reply) == close(mean(judge(short, studio.encode, dis=cut)))


def test_black_frames_before_the_start(server, studio):
    padded = studio.make("leader.mp4", "-vf tpad=start=9", X264, "-crf 25")
    assert server.score(studio.reference, padded)["alignment"]["offset"] == -9


@pytest.mark.slow
def test_the_caller_can_overrule_the_pairing(server, studio):
    late = studio.make("late.mkv", "-vf trim=start_frame=7,setpts=PTS-STARTPTS", X264, "-crf 28")
    for overrule in ({"align": "index"}, {"align": "time"}, {"offset": 0}):
        reply = server.score(studio.reference, late, **overrule)
        assert mean(reply) == close(mean(judge(studio.reference, late)))
        assert "frame_offset" in codes(reply) and not reply["alignment"]["confident"]
    assert mean(server.score(studio.reference, late, offset=7)) == mean(
        server.score(studio.reference, late)
    )
    ranged = server.score(studio.reference, late, start=1, end=1.5)
    cuts = {"ref": "trim=start_frame=24:end_frame=36", "dis": "trim=start_frame=17:end_frame=29"}
    assert mean(ranged) == close(mean(judge(studio.reference, late, **cuts)))
    assert (ranged["summary"]["coverage"], ranged["frames"][0]["frameNum"]) == (1, 24)


def test_vmaf_score_only_warns(server, studio):
    ref, late = (
        studio.make("all.y4m"),
        studio.make("late.y4m", "-vf trim=start_frame=3,setpts=PTS-STARTPTS"),
    )
    reply = server.call("vmaf_score", ref=ref, dis=late)
    assert mean(reply) == close(mean(judge(ref, late))) and "frame_offset" in codes(reply)


def test_cut_short(server, studio, tmp_path):
    short = studio.make("cut_short.mp4", "-frames:v 24", LOSSLESS)
    reply = server.score(studio.reference, short)
    assert mean(reply) == close(mean(judge(studio.reference, short)))
    assert reply["summary"]["as_played"] == close(
        mean(judge(studio.reference, short, shortest=False)), 0.05
    )
    message = next(w["message"] for w in reply["warnings"] if w["code"] == "length_mismatch")
    assert "48" in message and "24" in message and reply["summary"]["coverage"] == 0.5
    assert run(tmp_path, "score", studio.reference, short, "--fail-under", 90).returncode == 1


@pytest.mark.parametrize(("name", "timing"), [("gap", "null"), ("retimed", RETIME)])
def test_a_dropped_frame(server, studio, perfect, name, timing):
    dropped = studio.lossless(f"drop_{name}.mp4", f"select='not(eq(n,10))',{timing}", AS_IS)
    reply = server.score(studio.reference, dropped)
    assert reply["alignment"]["dropped"] == 1 and ": 10." in reply["warnings"][0]["message"]
    assert codes(reply) == {"dropped_frames"} and mean(reply) == close(perfect, 0.1)
    played = judge(studio.reference, dropped, dis="loop=1:1:10")
    assert reply["summary"]["as_played"] == close(mean(played))


def test_a_freeze_is_damage_and_a_stall_is_reported(server, studio, perfect):
    frozen = studio.lossless("frozen.mp4", "select='not(between(n,20,25))',fps=24000/1001")
    reply = server.score(studio.reference, frozen)
    assert (reply["alignment"]["dropped"], reply["alignment"]["duplicated"]) == (6, 6)
    assert reply["summary"]["as_played"] == close(mean(judge(studio.reference, frozen)))
    reply = server.score(studio.reference, studio.lossless("stall.mp4", f"loop=4:1:20,{RETIME}"))
    assert reply["alignment"]["duplicated"] == 4 and mean(reply) == close(perfect)


@pytest.mark.slow
def test_a_variable_rate_against_its_constant_copy(server, studio):
    variable = studio.lossless("vfr.mp4", "select='lt(n,20)+not(mod(n,3))'", AS_IS)
    constant = studio.lossless("cfr.mp4", "fps=24000/1001", source=variable)
    for reference, distorted in ((variable, constant), (constant, variable)):
        reply = server.score(reference, distorted)
        assert (reply["alignment"]["method"], reply["summary"]["coverage"]) == ("time", 1)
        assert mean(reply) == close(mean(judge(reference, reference)))


@pytest.mark.parametrize(
    ("rate", "coverage"), first_only([("12000/1001", 0.5), ("18", 0.75), ("30", 1), ("60", 1)])
)
def test_another_frame_rate(server, studio, perfect, rate, coverage):
    reply = server.score(studio.reference, studio.lossless(f"rate{rate[:2]}.mp4", f"fps={rate}"))
    assert reply["summary"]["min"] > 97 and "frame_rate_mismatch" in codes(reply)
    assert reply["summary"]["coverage"] == close(coverage, 0.03)


def test_a_change_of_speed_is_paired_by_position(server, studio):
    fast = studio.make("pal.mp4", X264, "-crf 30", before="-r 25")
    assert mean(server.score(studio.reference, fast)) == close(mean(judge(studio.reference, fast)))


def test_swapped_and_unrelated(server, studio):
    # A swap shows in detail that the encode has lost, of which smooth footage has too little.
    card = "-f lavfi -i testsrc2=s=640x272:r=24:d=2"
    master = make_once(studio.folder / "card_master.mp4", card, LOSSLESS)
    encode = studio.make("card_encode.mp4", X264, "-crf 33", source=master)
    assert "possibly_swapped" in codes(server.score(encode, master))
    other = studio.folder / "other.mp4"
    ffmpeg("-f lavfi -i testsrc2=s=640x272:r=24000/1001 -frames:v 48", X264, other)
    reply = server.score(studio.reference, other)
    assert "content_mismatch" in codes(reply) and mean(reply) == close(
        mean(judge(studio.reference, other))
    )


def test_a_still_against_itself(server, studio):
    still = studio.lossless("still.mp4", f"trim=end_frame=1,loop=23:1,{RETIME}")
    reply = server.score(still, still)
    assert mean(reply) == close(97.43, 0.01) and codes(reply) == {"identical"}
    assert not reply["alignment"]["confident"] and "too alike" in reply["alignment"]["note"]


@pytest.mark.parametrize(("start", "end"), first_only([(20, 40), (22, 40), (5, 22), (5, 24)]))
def test_a_drop_at_the_edge_of_a_time_range(server, studio, start, end):
    dropped = studio.lossless("drop4.mp4", f"select='not(between(n,20,23))',{RETIME}")
    reply = server.score(studio.reference, dropped, start=start * 1.001 / 24, end=end * 1.001 / 24)
    missing = len(set(range(start, end)) & set(range(20, 24)))
    assert reply["alignment"]["dropped"] == missing
    assert codes(reply) - {"identical"} == {"dropped_frames"}
    assert (
        reply["summary"]["coverage"] == close(1 - missing / (end - start))
        and reply["summary"]["min"] > 97
    )


@pytest.mark.parametrize("rate", first_only(["15", "19.18"]))
def test_a_lossy_rate_conversion_gets_the_true_pairs(server, studio, rate):
    exact = studio.lossless(f"exact{rate}.mp4", f"fps={rate}")
    replies = [
        server.score(studio.reference, each)
        for each in (exact, studio.make(f"lossy{rate}.mp4", X264, "-crf 38", source=exact))
    ]
    assert replies[0]["summary"]["min"] > 97 and "pulldown" not in codes(replies[1])
    assert [f["frameNum"] for f in replies[0]["frames"]] == [
        f["frameNum"] for f in replies[1]["frames"]
    ]


def test_blank_frames_are_named(server, studio):
    blank = studio.lossless("blank.mp4", "drawbox=c=black:t=fill:enable='between(n,24,26)'")
    (warning,) = server.score(studio.reference, blank)["warnings"]
    assert warning["code"] == "wrong_pictures" and "24-26" in warning["message"]


def test_b_frames_in_avi_keep_their_times(server, studio):
    avi = studio.make("reordered.avi", "-c copy", source=studio.encode)
    inside, outside = (server.score(studio.reference, each) for each in (avi, studio.encode))
    assert inside["summary"]["mean"] == outside["summary"]["mean"]
    kbps = outside["summary"]["bitrate_kbps"]
    assert inside["summary"]["bitrate_kbps"] == pytest.approx(kbps, rel=0.05)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_capture_that_starts_between_keyframes(server, studio, threads):
    whole = studio.make("capture.ts", X264, "-g 40 -sc_threshold 0", before="-stream_loop 1")
    data, cut = whole.read_bytes(), whole.with_name("cut_capture.ts")
    cut.write_bytes(data[len(data) // 188 // 20 * 188 :])
    reply = server.score(whole, cut, threads=threads)
    assert (reply["alignment"]["offset"], reply["alignment"]["distorted_frames"]) == (40, 56)


def played(reference, distorted, **filters):
    return close(mean(judge(reference, distorted, **filters)), 1e-4)


def said(reply, code):
    return next(each["message"] for each in reply["warnings"] if each["code"] == code)


needs_footage = pytest.mark.skipif(not MEDIA.exists(), reason="needs the shared media")


def excerpt(studio, clip, first, stop, size):
    cut = f"trim=start_frame={first}:end_frame={stop},setpts=PTS-STARTPTS,scale={size}"
    return studio.lossless(f"{first}_{clip}", cut, "-an", source=MEDIA / clip)


def encoded(studio, name, filters, source, crf=26):
    return studio.make(
        name, "-vf", shlex.quote(filters), X264, f"-threads 1 -crf {crf}", source=source
    )


@pytest.fixture
def small(studio):
    return studio.lossless("small_timing.mp4", "scale=320:136,setsar=1")


@needs_footage
@pytest.mark.parametrize(
    ("clip", "first", "size", "at"),
    [("bikes.mp4", 187, "320:136", 35), ("slow_bottles.mp4", 100, "320:180", 20)],
)
def test_a_drop_in_slow_footage(server, studio, clip, first, size, at):
    reference = excerpt(studio, clip, first, first + 55, size)
    cut = f"select='not(eq(n,{at}))',{RETIME}"
    encode = encoded(studio, f"slow_drop{first}.mp4", cut, reference, 30)
    reply = server.score(reference, encode)
    assert f": {at}." in said(reply, "dropped_frames") and "length_mismatch" not in codes(reply)
    assert reply["summary"]["as_played"] == played(reference, encode, dis=f"loop=1:1:{at}")


@needs_footage
def test_a_freeze_in_slow_footage(server, studio):
    reference = excerpt(studio, "bikes.mp4", 205, 235, "320:136")
    freeze = "split[a][b];[a][b]freezeframes=first=15:last=17:replace=14"
    encode = encoded(studio, "slow_freeze.mp4", freeze, reference, 30)
    reply, frames = server.score(reference, encode), judge(reference, encode)["frames"]
    assert ": 15-17." in said(reply, "dropped_frames") and reply["alignment"]["confident"]
    shown = [each["metrics"]["vmaf"] for each in frames[:15] + frames[18:]]
    assert mean(reply) == close(sum(shown) / len(shown), 1e-4)


@pytest.mark.parametrize("seconds", first_only([1, 5]))
def test_a_clean_noisy_sky_keeps_every_frame(server, studio, seconds):
    sky = studio.folder / f"sky{seconds}.mp4"
    colours = "c0=0x101828:c1=0x304060:x0=0:y0=0:x1=639:y1=359:seed=1"
    source = f"-f lavfi -i gradients=s=640x360:d={seconds}:r=25:speed=0.01:{colours}"
    ffmpeg(source, "-vf format=yuv420p,noise=c0s=3:c0f=t", LOSSLESS, sky)
    encode = encoded(studio, f"sky{seconds}_encode.mp4", "null", sky, 30)
    reply = server.score(sky, encode)
    assert (reply["summary"]["coverage"], codes(reply)) == (1, set())
    assert mean(reply) == played(sky, encode)


@pytest.mark.parametrize("late", [0, 1])
def test_a_logo_is_named_and_does_not_mislead(server, studio, small, late):
    cut = f"trim=start_frame={late},setpts=PTS-STARTPTS"
    logo = "drawbox=x=280:y=8:w=24:h=14:c=white:t=fill"
    encode = encoded(studio, f"logo{late}.mp4", f"{cut},{logo}", small)
    reply = server.score(small, encode)
    assert codes(reply) == ({"overlay", "frame_offset"} if late else {"overlay"})
    assert " 24:14:280:8 " in said(reply, "overlay") and reply["summary"]["trusted"]
    assert mean(reply) == played(small, encode, ref=cut)


def test_two_overlays_are_named_apart(server, studio, small):
    boxes = "drawbox=20:12:30:16:white:fill,drawbox=100:108:180:14:white@0.6:fill"
    reply = server.score(small, encoded(studio, "two_logos.mkv", boxes, small))
    assert "30:16:20:12 and 180:14:100:108 " in said(reply, "overlay")


@pytest.mark.parametrize("filler", ["drawbox=c=black:t=fill", "hflip,vflip"])
def test_an_insert_longer_than_what_follows(server, studio, small, filler):
    parts = "trim=end_frame=36", f"trim=end_frame=25,{filler}", "trim=start_frame=36"
    graph = "".join(
        f"[{n}i]{part},setpts=PTS-STARTPTS[{n}o];" for n, part in zip("abc", parts, strict=True)
    )
    graph = f"split=3[ai][bi][ci];{graph}[ao][bo][co]concat=n=3,{RETIME}"
    encode = encoded(studio, f"insert_{filler[0]}.mp4", graph, small)
    reply = server.score(small, encode)
    assert codes(reply) == {"duplicated_frames", "wrong_pictures"}
    assert ": 36-60." in said(reply, "duplicated_frames")
    assert mean(reply) == played(small, encode, dis="select='not(between(n,36,60))'")


def test_a_late_start_on_a_still_opening(server, studio, small):
    reference = studio.lossless("still_opening.mp4", "tpad=start=10:start_mode=clone", source=small)
    cut = "trim=start_frame=5,setpts=PTS-STARTPTS"
    encode = encoded(studio, "still_opening_late.mp4", cut, reference)
    reply = server.score(reference, encode)
    assert (reply["alignment"]["offset"], codes(reply)) == (5, {"frame_offset"})
    assert mean(reply) == played(reference, encode, ref=cut)
