"""Faults that are put in at known times, and must be found there."""

import re

import pytest

from support.media import LOSSLESS, MEDIA, X264, ffmpeg
from support.server import codes, first_only

DURING = "enable='between(t,1,2.49)'"
PICTURES = {
    "black": (f'-vf "drawbox=t=fill:c=black:{DURING}"', 0.05),
    "frozen": ("-vf \"select='not(between(t,1.01,2.49))',fps=24\"", 0.1),
    "blur": (f'-vf "gblur=sigma=6:steps=3:{DURING}"', 0.35),
    "blocking": (f'-vf "pixelize=8:8:{DURING}" -crf 10', 0.35),
    "silent": (f'-af "asetnsamples=240,volume=0:{DURING}"', 0.05),
}


def near(start, end, slack=0.05):
    return pytest.approx((start, end), abs=slack)


def test_each_fault_has_its_times_with_a_master_and_alone(shop, check):
    files = [shop.make(f"faults/alpha_{code}.mp4", made) for code, (made, _) in PICTURES.items()]
    clean = shop.make("faults/alpha_clean.mp4"), shop.make("faults/alpha_small.mp4", "-s 160x68")
    for masters in ([shop.master], []):
        rows = check(masters, *files, *clean)["named"]
        for code, (_, slack) in PICTURES.items():
            start, end = rows[f"alpha_{code}.mp4"]["times"][code]
            # x264 goes on refining a frozen picture, which without a master looks like motion.
            # By its threads and instruction set, the freeze is found on time or 0.25 s late.
            late = 0.4 if code == "frozen" and not masters else 0
            assert 1 - slack <= start <= 1 + slack + late, (code, masters)
            assert end == pytest.approx(2.5, abs=slack), (code, masters)
        assert [rows[each.name]["failures"] for each in clean] == [[], []]
    assert (
        rows["alpha_black.mp4"]["codes"] == {"black"} and not rows["alpha_clean.mp4"]["as_played"]
    )


@pytest.mark.parametrize("code", first_only(list(PICTURES)))
def test_what_the_master_has_too_is_no_fault(shop, check, code):
    master = shop.make(f"own/{code}.mov", PICTURES[code][0], "-qp 0 -c:a pcm_s16le", video=LOSSLESS)
    assert check([master], shop.make(f"own/{code}_x.mp4", "-crf 14", source=master))["passed"]


def test_banding_that_the_encode_adds(shop, check):
    master = shop.folder / "sky.mkv"
    sky = "color=s=640x360:d=0.5,format=yuv420p10,geq=lum='100+X/6+N':cb=512:cr=512"
    ffmpeg(f'-f lavfi -i "{sky},noise=c0s=3:c0f=t"', LOSSLESS, master)
    encode = shop.make(
        "sky_8.mkv", "-vf \"format=yuv420p,geq=lum='25+X/24':cb=128:cr=128\"", source=master
    )
    assert "banding" in check([master], encode)["rows"][0]["codes"]
    rows = check([], master, encode)["named"]
    assert "banding" in rows["sky_8.mkv"]["codes"] - rows["sky.mkv"]["codes"]


def test_damage_and_a_lost_end_say_where(shop, check):
    data = bytearray(shop.make("whole.ts", "-g 12").read_bytes())
    at = len(data) // 2 // 188 * 188
    del data[at : at + 188 * 12]
    (damaged := shop.folder / "alpha_damaged.ts").write_bytes(data)
    rows = check([shop.master], damaged, shop.make("alpha_short.mp4", "-t 3"))["named"]
    assert rows[damaged.name]["times"]["decode_errors"] == near(2, 2, 0.8)
    short = rows["alpha_short.mp4"]["times"]
    assert short == {"length_mismatch": near(3, 4)}
    assert "decode_errors" in check([], damaged)["rows"][0]["codes"]


def test_offsets_are_measured_against_the_picture(shop, check):
    ahead = "atrim=start={},asetpts=PTS-STARTPTS"
    made = {
        shop.with_sound("sync/alpha_0.ts"): 0,
        shop.with_sound("sync/alpha_30.mkv", "-af adelay=30:all=1 -c:a libopus"): 30,
        shop.with_sound("sync/alpha_55.mp4", "-af adelay=55:all=1 -b:a 32k -ar 22050"): 55,
        shop.with_sound("sync/alpha_70.mp4", "-af adelay=70:all=1"): 70,
        shop.with_sound("sync/alpha_ahead.mp4", "-af", ahead.format(0.046)): -46,
        shop.with_sound("sync/alpha_early.mp4", "-af", ahead.format(0.08)): -80,
        shop.with_sound("sync/alpha_stamps.mkv", "-af asetpts=PTS+0.2/TB -c:a flac"): 200,
        shop.with_sound("sync/alpha_far.mp4", "-af adelay=2500:all=1"): 2500,
        shop.make("sync/alpha_late_picture.mp4", "-vf tpad=start=12:start_mode=clone"): -500,
        shop.make("sync/alpha_both_cut.mp4", "-ss 0.5"): 0,
    }
    rows = check([shop.master], *made)["named"]
    for path, offset in made.items():
        row = rows[path.name]
        assert row["sound"][0]["audio_offset_ms"] == pytest.approx(offset, abs=5), path.name
        # EBU R 37. The picture that starts late is the cause of its own offset.
        found = "audio_offset" in row["codes"] | codes(row)
        assert found == (not -40 <= offset <= 60), path.name


def test_drift_a_jump_and_another_soundtrack(shop, check):
    drift = shop.with_sound("drift/alpha_drift.mp4", "-af asetrate=47040,aresample=48000")
    jump = "-af \"asetnsamples=240,aselect='not(between(t,2,2.099))',asetpts=N/SR/TB\""
    jump = shop.with_sound("drift/alpha_jump.mp4", jump)
    wrong = shop.make(
        "drift/alpha_wrong.mp4", video=f"-i {shop.other.as_posix()} -map 0:v -map 1:a {X264}"
    )
    rows = check([shop.master], drift, jump, wrong)["named"]
    # 2% slow: 81.6 ms late after 4 s, and 60 ms late from 2.94 s.
    assert rows[drift.name]["sound"][0]["audio_offset_ms"] == pytest.approx(81.6, abs=10)
    assert rows[drift.name]["times"]["audio_offset"] == near(2.94, 4, 0.3)
    assert rows[jump.name]["sound"][0]["audio_offset_ms"] == pytest.approx(-100, abs=5)
    assert rows[jump.name]["times"]["audio_offset"] == near(2.1, 4, 0.5)
    assert "audio_mismatch" in rows[wrong.name]["codes"]


def test_a_steady_tone_gets_no_offset(shop, check):
    master = shop.make(
        "tone.mov", "-t 4 -c:a pcm_s16le", video=f"-f lavfi -i sine -map 0:v -map 1 {LOSSLESS}"
    )
    (row,) = check([master], shop.make("tone_x.mp4", source=master))["rows"]
    assert row["passed"] and "audio_offset_ms" not in row["sound"][0]
    assert codes(row) == {"audio_sync_unknown"}


def test_tracks_layouts_and_loudness(shop, check, server):
    mute = shop.make("tracks/alpha_mute.mp4", "-an")
    mono = shop.with_sound("tracks/alpha_mono.mp4", "-ac 1")
    loud = shop.with_sound("tracks/alpha_loud.mp4", "-af volume=6dB")
    rows = check([shop.master], mute, mono, loud)["named"]
    assert [rows[each.name]["codes"] for each in (mute, loud)] == [
        {"audio_missing"},
        {"audio_loudness"},
    ]
    assert "audio_layout" in rows[mono.name]["codes"]
    for path in (mono, loud):
        said = ffmpeg("-i", path, "-vn -af ebur128=peak=true -f null -").rpartition("Summary")[2]
        theirs = [float(re.search(rf"{name}: +(\S+)", said)[1]) for name in ("I", "LRA", "Peak")]
        ours = [rows[path.name]["sound"][0][n] for n in ("loudness", "loudness_range", "true_peak")]
        assert ours[:2] == pytest.approx(theirs[:2], abs=0.06)  # ffmpeg prints one decimal
        # Our peak is from an amplitude of three decimals, which adds up to 0.03 dB at this level.
        assert ours[2] == pytest.approx(theirs[2], abs=0.09)
    limit = rows[loud.name]["sound"][0]["loudness"] - 1
    (failure,) = check([], loud, rules=[f"loudness<={limit:.2f}"])["rows"][0]["failures"]
    assert failure["code"] == "rule"
    assert "audio_missing" in codes(server.score(shop.master, mute, frame_cnt=2))
    assert "audio_missing" not in codes(server.score(shop.master, mono, frame_cnt=2))


def test_each_channel_is_the_masters_all_along(shop, check):
    graph = "[0:a]pan=mono|c0=c0[l];[1:a]pan=mono|c0=c0,areverse[r];[l][r]amerge"
    both = f'-i {shop.other.as_posix()} -filter_complex "{graph}" -map 0:v -c:v copy'
    master = shop.make("channels.mov", "-ac 2 -c:a pcm_s16le", video=both)
    tone = "if(between(t,2,3),0.1*sin(6000*t),val(ch))"
    made = {
        "good": "anull",
        "dead": "pan=stereo|c0=c0|c1=0*c1,volume=3dB",
        "swapped": "pan=stereo|c0=c1|c1=c0",
        "tone": f"aeval='{tone}':c=same",
        "early": "atrim=start=0.03,asetpts=PTS-STARTPTS",
    }
    files = [
        shop.make(f"channels_{name}.mp4", f'-af "{how}" -b:a 48k', source=master)
        for name, how in made.items()
    ]
    reply = check([master], *files, allow=["audio_loudness"], rules=["audio_offset_ms<=20"])
    good, dead, swapped, tone, early = (reply["named"][each.name] for each in files)
    assert good["passed"] and early["codes"] == {"rule"}
    assert dead["times"] == {"silent": near(0, 4, 0.2)} and "FR" in dead["failures"][0]["message"]
    assert swapped["codes"] == {"audio_layout"}
    assert tone["times"] == {"audio_mismatch": near(2, 3, 0.15)}


def test_an_avi_with_sound_has_its_rate(shop, check):
    avi = shop.make("alpha.avi", "-c:a libmp3lame", video="-c:v mpeg4 -q:v 2")
    assert check([], avi, rules=["fps==24"])["passed"]


def test_tracks_are_paired_by_language(shop, check):
    def with_tracks(name, *tracks, codec="aac"):
        maps = (
            f"-map {n}:a -metadata:s:a:{place} language={said}"
            for place, (n, said) in enumerate(tracks)
        )
        return shop.make(
            name,
            *maps,
            f"-c:a {codec}",
            video=f"-i {shop.other.as_posix()} -map 0:v {X264} -crf 15",
        )

    master = with_tracks("two.mkv", (0, "eng"), (1, "ger"), codec="flac")
    turned, less = (
        with_tracks("two_turned.mp4", (1, "deu"), (0, "eng")),
        with_tracks("two_less.mp4", (1, "deu")),
    )
    rows = check([master], turned, less, with_tracks("two_mixed.mp4", (1, "eng"), (0, "deu")))[
        "named"
    ]
    assert [rows[f"two_{name}.mp4"]["codes"] for name in ("turned", "less")] == [
        set(),
        {"audio_missing"},
    ]
    assert "audio_mismatch" in rows["two_mixed.mp4"]["codes"]


@pytest.mark.slow
@pytest.mark.skipif(not MEDIA.exists(), reason="needs the shared clips")
def test_real_clips_raise_no_alarm(check):
    reply = check([], *MEDIA.glob("*.mp4"), MEDIA / "phone")
    assert [row for row in reply["rows"] if row["codes"] - {"silent"}] == []
