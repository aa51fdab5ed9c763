"""A pass is earned: whatever a player presents otherwise fails, under one name."""

import math
import re
import subprocess
import sys

import pytest

from support.media import LOSSLESS, MEDIA, X264, ffmpeg
from support.server import codes
from support.surface import ROOT

DURING = "enable='between(t,1,1.99)'"
HLS = "-g 24 -sc_threshold 0 -f hls -hls_time 1 -hls_playlist_type vod"
PACKAGES = MEDIA.parent / "packages"
X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none"
TAGS = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=bt709:range=tv"
CUES = "1\n00:00:00,500 --> 00:00:01,500\nI <3 you\n\n2\n00:00:02,000 --> 00:00:03,000\nParis\n"
BROKEN = {
    "strobe": ("-vf \"fps=48,drawbox=c=black:t=fill:enable='mod(n,2)'\"", "black"),
    "tinted_between": ("-vf \"fps=48,eq=brightness=0.15:enable='mod(n,2)'\"", "picture_differs"),
    "tenth_black": ("-vf \"drawbox=c=black:t=fill:enable='between(n,40,51)'\"", "black"),
    "grey": ("-vf hue=s=0", "picture_differs"),
    "swapped": ("-vf shuffleplanes=0:2:1", "picture_differs"),
    "dark": ("-vf eq=brightness=-0.1", "picture_differs"),
    "ruined": ("-crf 44", "ruined"),
    "range": ("-vf scale=in_range=tv:out_range=pc,setparams=range=tv", "misread"),
    "wide": ("-vf setsar=2", "shape_differs"),
    "enlarged": ("-s 640x272", "upscaled"),
    "gamut": ("-vf setparams=color_primaries=bt2020", "colour_differs"),
    "flagged": ("-vf setfield=tff -flags +ilme+ildct", "scan_differs"),
    "one_frame_lost": ("-vf \"select='not(eq(n,30))',setpts=N/24/TB\"", "dropped_frames"),
    "every_other_lost": ("-vf fps=12,fps=24", "dropped_frames"),
    "left_hidden": ("-bsf:v h264_metadata=crop_left=24", "shape_mismatch"),
    "inverted": ('-af "pan=stereo|c0=c0|c1=-1*c1"', "sound_differs"),
    "muffled": (f'-af "lowpass=900:{DURING}"', "sound_differs"),
}
HONEST = {
    "low_rung": "-s 160x68 -crf 34 -b:a 32k",
    "thirty": "-r 30",
    "twelve": "-r 12",
    "doubled": "-vf fps=48",
    "full_range": "-vf scale=out_range=pc -color_range pc",
    "deep": "-pix_fmt yuv422p10le",
    "denoised": "-vf hqdn3d -c:a libopus",
    "twice": "-map 0:v -map 0:a -map 0:a -c:a:1 ac3",
}


def near(start, end, slack=0.05):
    return pytest.approx((start, end), abs=slack)


def only(reply):
    (row,) = reply["rows"]
    return row


def test_each_fault_gives_one_failure_and_honest_copies_pass(shop, check):
    made = {name: options for name, (options, _) in BROKEN.items()} | HONEST
    files = [shop.make(f"earned/alpha_{name}.mp4", options) for name, options in made.items()]
    rows = check([shop.master], *files)["named"]
    found = {name: [e["code"] for e in rows[f"alpha_{name}.mp4"]["failures"]] for name in made}
    expected = {name: [code] for name, (_, code) in BROKEN.items()} | {n: [] for n in HONEST}
    for name in ("strobe", "tinted_between"):  # which have 24 flashes a second
        expected[name].append("flashing")
    assert found == expected
    assert rows["alpha_tenth_black.mp4"]["as_played"] > 70
    assert rows["alpha_strobe.mp4"]["as_played"] < 0.6 * rows["alpha_doubled.mp4"]["as_played"]
    assert re.findall(r"[\d.]+:1", rows["alpha_wide.mp4"]["failures"][0]["message"]) == [
        "4.71:1",
        "2.35:1",
    ]
    assert "inverted in channel FR" in rows["alpha_inverted.mp4"]["failures"][0]["message"]
    assert rows["alpha_muffled.mp4"]["times"]["sound_differs"] == near(1, 2, 0.3)


def test_accepting_a_code_restores_the_pass_and_hides_no_other_fault(shop, check):
    names = "grey", "wide", "ruined", "inverted", "enlarged"
    files = [shop.make(f"earned/alpha_{name}.mp4", BROKEN[name][0]) for name in names]
    assert check([shop.master], *files, allow=[BROKEN[name][1] for name in names])["passed"]
    both = shop.make("earned/alpha_soft_and_grey.mp4", "-vf gblur=sigma=6,hue=s=0")
    assert not check([shop.master], both, allow=["blur"], rules=["as_played>=0"])["passed"]
    assert check([shop.master], files[2], rules=["as_played>=0"])["rows"][0]["codes"] != {"ruined"}


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("frame_offset", "-vf tpad=start_duration=1 -af adelay=1000:all=1"),
        ("length_mismatch", "-vf tpad=stop_duration=1 -af apad=pad_dur=1"),
    ],
)
def test_a_lead_in_or_a_tail_is_one_failure(shop, check, code, options):
    padded = shop.make(f"earned/alpha_{code}.mp4", options)
    assert only(check([shop.master], padded))["codes"] == {code}
    assert check([shop.master], padded, allow=[code])["passed"]


def test_a_gain_is_only_a_change_of_loudness_and_hides_no_dropout(shop, check):
    quiet = shop.with_sound("earned/alpha_quiet.mov", "-af volume=-6dB -c:a pcm_s16le")
    gap = "-af \"volume=-6dB,volume=0:enable='between(t,1.5,1.56)'\" -c:a pcm_s16le"
    holed = shop.with_sound("earned/alpha_quiet_and_holed.mov", gap)
    rows = check([shop.master], quiet, holed, allow=["audio_loudness"])["named"]
    assert rows["alpha_quiet.mov"]["passed"]
    assert rows["alpha_quiet_and_holed.mov"]["times"] == {"sound_differs": near(1.5, 1.56)}


def test_a_gap_in_the_masters_own_sound_is_no_fault(shop, check):
    lost = "-c:a aac -bsf:a \"noise=drop='between(n,60,75)'\""
    master = shop.with_sound("earned/gapped_master.mkv", lost)
    copy = shop.make("earned/gapped_copy.mkv", source=master, video="-c copy")
    assert only(check([master], copy))["failures"] == []


def test_a_track_that_changes_what_plays_fails(shop, check):
    (cues := shop.folder / "slate.srt").write_text(CUES)
    base = shop.make("earned/alpha_plain.mkv")
    added = {
        "presentation_differs": ("-i", shop.other, "-map 0 -map 1:v"),
        "subtitles_differ": ("-i", cues, "-map 0 -map 1 -disposition:s:0 forced"),
        "labels_differ": ("-disposition:a:0 visual_impaired",),
    }
    for code, options in added.items():
        copy = shop.make(f"earned/alpha_{code}.mkv", *options, "-c copy", source=base, video="")
        assert only(check([shop.master], copy))["codes"] == {code}


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (',AUDIO="group_a"', "", "audio_missing"),
        (',AUDIO="group_a"', ',AUDIO="group_a",SUBTITLES="subs"', "invalid_manifest"),
        (',AUDIO="group_a"', ',AUDIO="group_a",VIDEO-RANGE=PQ', "manifest_codecs"),
    ],
)
def test_a_variant_must_declare_what_it_plays(shop, check, old, new, code):
    groups = "-var_stream_map 'v:0,agroup:a a:0,agroup:a' -master_pl_name master.m3u8"
    folder = shop.make("grouped/alpha/p%v.m3u8", "-map 0:v -map 0:a", HLS, groups).parent
    (edited := folder / f"{code}.m3u8").write_text(
        (folder / "master.m3u8").read_text().replace(old, new)
    )
    assert code in only(check([shop.master], edited))["codes"]


def test_a_difference_has_its_time_and_its_region(shop, check):
    boxed = shop.make("earned/alpha_box.mp4", f'-vf "drawbox=200:40:48:32:red:fill:{DURING}"')
    (failure,) = only(check([shop.master], boxed))["failures"]
    assert (failure["code"], (failure["start"], failure["end"])) == ("picture_differs", near(1, 2))
    assert list(map(int, failure["region"].split(":"))) == pytest.approx([48, 32, 200, 40], abs=12)


def test_inserted_black_frames_count_as_played(shop, check):
    master = shop.make("mute.mov", "-an", video="-c:v copy")
    black = "loop=4:1:20,setpts=N/24/TB,drawbox=c=black:t=fill:enable='between(n,20,23)'"
    gap, clean = (
        shop.make(f"mute_{n}.mp4", "-an -vf", f'"{f}"') for n, f in enumerate([black, "null"])
    )
    rows = check([master], gap, clean)["named"]
    assert rows[gap.name]["times"] == {"black": near(20 / 24, 1)}
    # Four frames in a hundred score next to nothing.
    assert rows[gap.name]["as_played"] == pytest.approx(0.96 * rows[clean.name]["as_played"], abs=1)


def test_fields_keep_their_order_or_are_deinterlaced(shop, check):
    fields = "-flags +ilme+ildct -an"
    master = shop.make("fields.mp4", "-vf interlace=tff:lowpass=0 -crf 8", fields)
    made = {
        "kept": (fields, set()),
        "reversed": (f"-vf setfield=bff {fields}", {"scan_differs"}),
        "deinterlaced": ("-vf bwdif=mode=send_frame", set()),
        "by_field": ("-vf bwdif=mode=send_field", set()),
        "combed": ("-vf setfield=prog", {"scan_differs"}),
    }
    files = [
        shop.make(f"fields_{n}.mp4", how, "-crf 18", source=master) for n, (how, _) in made.items()
    ]
    rows = check([master], *files)["named"]
    assert [rows[each.name]["codes"] for each in files] == [found for _, found in made.values()]


def test_hdr_keeps_its_depth_and_its_metadata(shop, check):
    light = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    tags = "colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"
    pq = f"-vf format=yuv420p10,setparams={tags}"
    master = shop.make("hdr.mp4", pq, "-an -t 1 -crf 8", video=f"{X265}:{light}:max-cll=900,200")
    made = {
        "kept": f":{light}:max-cll=900,200",
        "eight": " -pix_fmt yuv420p",
        "bare": " -vf sidedata=delete",
    }
    files = [shop.make(f"hdr_{n}.mp4", source=master, video=X265 + how) for n, how in made.items()]
    rows = check([master], *files)["named"]
    assert [rows[each.name]["codes"] for each in files] == [set(), {"hdr_lost"}, {"hdr_lost"}]


@pytest.fixture(scope="module")
def subtitled(shop):
    (text := shop.folder / "lines.srt").write_text(CUES)
    chapters = ";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=0\nEND=4\ntitle=One\n"
    (marks := shop.folder / "marks.txt").write_text(chapters)
    inputs = f"-i {text.as_posix()} -i {marks.as_posix()} -map_chapters 2 -c copy"
    return shop.make("film.mkv", video=inputs)


def test_subtitles_must_be_somewhere_in_the_title(shop, check, subtitled):
    bare = shop.make("cues/a/film_bare.mp4", "-sn", source=subtitled)
    assert only(check([subtitled], bare))["codes"] == {"subtitles_missing"}
    full = shop.make("cues/b/film_full.mp4", "-c:s mov_text", source=subtitled)
    assert check([subtitled], bare, full)["passed"]
    (beside := bare.with_suffix(".en.srt")).write_text(CUES.replace("Paris", "Rome"))
    assert not check([subtitled], bare)["passed"]
    beside.write_text(CUES, newline="\r\n", encoding="utf-8-sig")
    assert check([subtitled], bare)["passed"]


def test_moved_cues_and_lost_chapters_fail(shop, check, subtitled):
    late = shop.make("cues/film_late.mkv", "-c:s copy -bsf:s setts=ts=TS+400", source=subtitled)
    plain = shop.make("cues/film_plain.mkv", "-c:s copy -map_chapters -1", source=subtitled)
    stream = shop.make("cues/film_stream.ts", source=subtitled)
    rows = check([subtitled], late, plain, stream)["named"]
    found = [rows[each.name]["codes"] for each in (late, plain, stream)]
    assert found == [{"subtitles_differ"}, {"chapters_differ"}, set()]
    assert "metadata_lost" in codes(rows[stream.name])


def package(shop, name, **more):
    return shop.make(f"{name}/alpha.m3u8", HLS, **more)


def test_cues_need_a_tie_to_the_videos_clock(shop, check):
    folder = package(shop, "tied").parent
    entry = '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="s.m3u8"'
    (top := folder / "top.m3u8").write_text(
        f'#EXTM3U\n{entry}\n#EXT-X-STREAM-INF:BANDWIDTH=9000000,SUBTITLES="s"\nalpha.m3u8\n'
    )
    (folder / "s.m3u8").write_text("#EXTM3U\n#EXTINF:4,\ns.vtt\n#EXT-X-ENDLIST\n")
    for tie, found in (
        ("", {"subtitles_differ"}),
        ("X-TIMESTAMP-MAP=MPEGTS:133500,LOCAL:00:00.000\n", set()),
    ):
        (folder / "s.vtt").write_text(f"WEBVTT\n{tie}\n00:02.000 --> 00:03.000\nline\n")
        assert only(check([], top))["codes"] == found


def test_a_gap_is_missing_pictures_and_variables_are_filled_in(shop, check):
    text = (playlist := package(shop, "gap")).read_text()
    named = re.sub(r"(?m)^alpha", "{$stem}", text)
    (playlist.parent / "alpha_named.m3u8").write_text(
        named.replace("#EXTM3U", '#EXTM3U\n#EXT-X-DEFINE:NAME="stem",VALUE="alpha"')
    )
    assert check([shop.master], playlist.with_name("alpha_named.m3u8"))["passed"]
    (gap := playlist.with_name("alpha_gap.m3u8")).write_text(
        text.replace("alpha2.ts", "#EXT-X-GAP\nabsent.ts")
    )
    for masters in ([shop.master], []):
        assert only(check(masters, gap))["times"] == {"dropped_frames": near(2, 3)}


def test_segments_that_were_encoded_apart_drop_out_at_each_join(shop, check):
    parts = [
        shop.make(f"seams/alpha{n}.ts", f"-ss {n} -t 1 -output_ts_offset {n + 10}")
        for n in range(4)
    ]
    entries = "".join(f"#EXTINF:1,\n{each.name}\n" for each in parts)
    (playlist := parts[0].with_name("alpha.m3u8")).write_text(f"#EXTM3U\n{entries}#EXT-X-ENDLIST\n")
    (failure,) = only(check([shop.master], playlist))["failures"]
    times = list(map(float, re.findall(r"0:(\d\d\.\d\d)", failure["message"])))
    assert failure["code"] == "sound_differs" and times == pytest.approx([1, 2, 3], abs=0.05)


def test_an_empty_track_of_the_master_is_only_a_warning(shop, check):
    master = shop.make("hollow.ts", "-crf 10 -c:a aac -bsf:a noise=drop=1")
    row = only(check([master], shop.make("hollow_x.mp4", "-an")))
    assert row["passed"] and "empty_track" in codes(row)


@pytest.mark.parametrize(
    ("layout", "channel", "weight"),
    [
        ("5.1", "BL", 1.41),
        ("7.1", "BL", 1),
        ("7.1", "SL", 1.41),
        ("6.1", "BC", 1),
        ("5.1", "LFE", 0),
    ],
)
def test_channels_are_weighed_as_bs_1770_says(shop, check, layout, channel, weight):
    # A full-scale sine of 997 Hz in a front channel is -3.01 LUFS. Matroska states no layout.
    pan = f'-af "pan={layout}|FL=0.1*c0|{channel}=0.1*c0" -t 1 -c:a pcm_s24le'
    tone = '-f lavfi -i "aevalsrc=sin(2*PI*997*t):s=48000" -map 0:v -map 1 -c:v copy'
    path = shop.make(f"weights_{layout}_{channel}.mkv", pan, video=tone)
    expected = -23.01 + 10 * math.log10(1 + weight)
    assert only(check([], path))["sound"][0]["loudness"] == pytest.approx(expected, abs=0.1)


def test_a_downmix_must_be_declared_or_stand_beside_the_whole(shop, check):
    spread = '-af "pan=5.1|FL=c0|FR=0.7*c1|FC=0.5*c0|BL=0.3*c0|BR=0.3*c1"'
    master = shop.make("wide.mov", spread, "-c:a pcm_s16le", video="-c:v copy")
    alone = shop.make("wide_alone.mp4", "-ac 2", source=master)
    beside = shop.make("wide_both.mp4", "-map 0:v -map 0:a -map 0:a -ac:a:0 2", source=master)
    delayed = shop.make("wide_delayed.m4a", "-vn -ac 2 -af adelay=300:all=1", source=master)
    tracks = f"-i {delayed.as_posix()} -map 0:v -map 0:a -map 1 {X264}"
    late = shop.make("wide_late.mp4", source=master, video=tracks)
    rows = check([master], alone, beside, late)["named"]
    found = [rows[each.name]["codes"] for each in (alone, beside, late)]
    assert found == [{"audio_layout"}, set(), {"audio_offset"}]


def test_a_slide_show_is_not_frozen(shop, check):
    assert check([], shop.make("slides.mp4", "-an -vf fps=1", video=LOSSLESS))["passed"]


@pytest.mark.skipif(not PACKAGES.exists(), reason="needs the shared packages")
def test_shaka_packagers_packages(check):
    def rows(name, master="stereo_master.mov"):
        return check([PACKAGES / master], PACKAGES / name)["rows"]

    for name in ("two_periods/m.mpd", "two_sets", "thumbnails", "variables"):
        assert [row["failures"] for row in rows(name) if row["failures"]] == [], name
    assert all(row["passed"] for row in rows("stereo_and_surround", "surround_master.mov"))
    assert [row["codes"] for row in rows("late_second_track")] == [{"audio_offset"}]
    unknown = rows("unknown_audio_codec")
    assert all(row["passed"] for row in unknown) and len(unknown) == 6
    assert sum("audio_not_measurable" in codes(row) for row in unknown) == 2
    path = PACKAGES / "ac3_with_drc.mp4"
    said = ffmpeg("-drc_scale 0 -i", path, "-vn -af ebur128 -f null -").rpartition("Summary")[2]
    theirs = float(re.search(r"I: +(\S+)", said)[1])
    assert only(check([], path))["sound"][0]["loudness"] == pytest.approx(theirs, abs=0.1)


@pytest.mark.slow
@pytest.mark.skipif(not MEDIA.exists(), reason="needs the shared clips")
@pytest.mark.timeout(600)
def test_a_slice_of_the_mutation_test():
    command = [sys.executable, ROOT / "benchmarks/verdicts.py", MEDIA, "--half", "tuning"]
    done = subprocess.run([*command, "--count", "30"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_rate_that_ffmpegs_r_lowers_passes(shop, check):
    encodes = [shop.make(f"rates/alpha_{rate}.mp4", f"-r {rate}") for rate in (12, 15)]
    assert check([shop.master], *encodes)["passed"]
