"""Rules on the facts of a bitstream, as people type them."""

import pytest

from support import masters
from support.media import X264
from support.server import run

KEPT = [
    "codec==h264", "CODEC = H.264", "codec==AVC", "codec==hevc|h264", "codec in [hevc, 'h264']",
    "codec==hevc,h264", "codec!=hevc", "codec not in (av1, vp9)", "profile==high", "level<=4,1",
    "level==3.1", "chroma==4:2:0", "depth==8", "height==108,216", "fps==23.976|25",
    "gop_seconds<=0.8", "gop_frames==20", "closed_gop==yes", "index_first==TRUE", "b_frames<=2",
    "container==mp4", "sample_entry==avc1", "primaries==none", "tier==none", "audio_codec==aac",
    "audio_profile==AAC-LC", "audio_sample_rate==48000", "audio_layout==stereo|5.1",
    "audio_language==en|fre", "audio_tracks==2", "peak_kbps<=8000", "dynamic_range==sdr",
    "scan!=interlaced", "fps!=30000/1001", "audio_profile!=he-aac", "profile!=0",
]  # fmt: skip
BROKEN = [
    "codec==hevc", "codec!=h264|av1", "profile==main", "level<3.1", "gop_seconds<0.8",
    "index_first==false", "primaries==bt709", "audio_layout==stereo", "audio_channels<=2",
    "audio_language==en", "peak_kbps<=10", "scan==interlaced", "tier==main",
]  # fmt: skip


@pytest.fixture(scope="module")
def encode(studio):
    video = f"{X264} -level 3.1 -g 20 -sc_threshold 0 -bf 2 -movflags faststart"
    options = "-map 0:v:0 -map 0:a -c:a aac -map_chapters -1"
    return studio.make("facts.mp4", options, video, source=masters.with_everything(studio))


@pytest.mark.parametrize("facts_only", [False, True])
def test_rules_take_words_and_lists_with_no_master(check, encode, facts_only):
    assert check([], encode, rules=KEPT, facts_only=facts_only)["passed"]
    (row,) = check([], encode, rules=BROKEN, facts_only=facts_only)["rows"]
    assert [each["rule"] for each in row["failures"]] == BROKEN
    assert "audio_layout of audio track 2 is 5.1" in str(row["failures"])
    assert row["as_played"] is None and (row["report_id"] is None) == facts_only


def test_a_rule_on_sound_fails_where_there_is_none(check, studio):
    rules = ["audio_codec==aac", "loudness<=-20", "audio_sample_rate!=44100", "audio_tracks==0"]
    (row,) = check([], studio.encode, rules=rules, facts_only=True)["rows"]
    assert [each["rule"] for each in row["failures"]] == rules[:3]


def test_the_peak_has_its_place_and_its_window(check, studio):
    burst = "-vf \"noise=alls=60:allf=t:enable='between(n,30,34)'\" -qp 20"
    encode = studio.make("burst.mp4", X264, burst, source=masters.small(studio))
    short = studio.folder / "short_window.toml"
    short.write_text("[limits]\npeak_seconds = 0.2")
    (row,) = check([], encode, rules=["peak_kbps<=100"], rules_file=short, facts_only=True)["rows"]
    assert row["times"]["rule"] == pytest.approx((1.2, 1.4), abs=0.13)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("codec!=h246", "never 'h246'"),
        ("codek==h264", "did you mean 'codec'"),
        ("gop_second<=2", "did you mean 'gop_seconds'"),
        ("profile!=hihg", "never 'hihg'"),
        ("container!=mp5", "never"),
        ("audio_layout!=sterio", "never"),
        ("profile<=high", "no order"),
        ("scan==progresive", "did you mean 'progressive'"),
        ("peak_kbps<=8,000", "comma"),
        ("codec==h264|", "gap"),
        ("height==tall", "not a rule"),
    ],
)
def test_a_mistyped_rule_is_refused(server, encode, rule, said):
    reply = server.fail("check_delivery", encodes=[encode], rules=[rule])
    assert reply["code"] == "invalid_rule" and said in reply["error"]


def test_facts_only_never_passes_for_more_than_it_is(server, check, encode, tmp_path):
    unseen = {"rules": ["codec==h264"], "forbid": ["flashing"]}
    for arguments in (
        {},
        unseen,
        {"rules": ["cambi.max<=5"]},
        {"masters": [encode], "specs": ["youtube"]},
    ):
        server.fail("check_delivery", encodes=[encode], facts_only=True, **arguments)
    done = run(tmp_path, "check", encode, "--facts-only", "--rule", "codec==h264")
    assert done.returncode == 0 and "no picture was looked at" in " ".join(done.stdout.split())


def test_the_bitrate_is_of_what_is_shown(studio, check):
    whole = studio.make("one_gop.mp4", X264, "-sc_threshold 0", source=masters.small(studio))
    trimmed = studio.make("trimmed_gop.mp4", "-c copy", source=whole, before="-ss 1")
    rates = [
        check([], trimmed, rules=["codec==h264"], facts_only=each)["rows"][0]["bitrate_kbps"]
        for each in (False, True)
    ]
    assert rates[0] == pytest.approx(rates[1], abs=0.1)
