"""HLS and DASH as FFmpeg's muxers write them, and then with lies in them."""

import random
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support.media import X264, close, ffmpeg, judge, mean
from support.server import codes, first_only
from vmaf_host import ToolError
from vmaf_host_media.packages.dash import read_dash
from vmaf_host_media.packages.reader import renditions_of

KEYED = "-g 24 -sc_threshold 0"
HLS = "-f hls -hls_time 1 -hls_playlist_type vod"
DASH = "-f dash -seg_duration 1"
LAYOUTS = {
    "ts/a.m3u8": HLS,
    "timeline/a.mpd": DASH,
    "ranges/a.m3u8": f"{HLS} -hls_segment_type fmp4 -hls_flags single_file",
    "list/a.mpd": f"{DASH} -single_file 1",
    "fmp4/a.m3u8": f"{HLS} -hls_segment_type fmp4",
    "tsranges/a.m3u8": f"{HLS} -hls_flags single_file",
    "numbers/a.mpd": f"{DASH} -use_timeline 0",
    # FFmpeg names a first segment of AAC after its priming, which is not the manifest's time.
    "times/a.mpd": f"{DASH} -c:a flac -strict -2 -media_seg_name '$RepresentationID$ $Time$.m4s'",
}
MASTER = """#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="main",URI="sound/a.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH={high},RESOLUTION=320x136,CODECS="avc1.64001f,mp4a.40.2",AUDIO="a"
high/a.m3u8
#EXT-X-STREAM-INF:BANDWIDTH={low},RESOLUTION=160x68,CODECS="avc1.64001f,mp4a.40.2",AUDIO="a"
low/a.m3u8?token=1
"""


@pytest.fixture(scope="module")
def encode(shop):
    return shop.make("keyed.mp4", KEYED)


@pytest.fixture(scope="module")
def score(shop, encode):
    return close(mean(judge(shop.master, encode)), 1e-4)


@pytest.fixture(scope="module")
def package(shop, encode):
    """With separate sound, and bandwidths from the sizes of its one-second segments."""
    shop.make("alpha/high/a.m3u8", "-an", HLS, source=encode, video="-c copy")
    shop.make("alpha/low/a.m3u8", "-an -s 160x68", KEYED, HLS)
    shop.make("alpha/sound/a.m3u8", "-output_ts_offset 0.0833333", HLS, video="-vn")
    folder = shop.folder / "alpha"
    peak = {
        n: 8 * max(f.stat().st_size for f in (folder / n).glob("*.ts"))
        for n in ("high", "low", "sound")
    }
    (folder / "master.m3u8").write_text(MASTER.format(**{n: peak[n] + peak["sound"] for n in peak}))
    return folder


@pytest.fixture
def changed(package):
    def changed(name, old, new):
        folder = Path(tempfile.mkdtemp(dir=package.parent), "alpha")
        shutil.copytree(package, folder)
        text = (folder / name).read_text()
        assert re.search(old, text)
        (folder / name).write_text(re.sub(old, new, text, count=1))
        return folder

    return changed


@pytest.mark.parametrize("name", [*list(LAYOUTS)[:3], *first_only(list(LAYOUTS)[3:])])
def test_a_package_scores_as_the_file_that_it_was_cut_from(shop, encode, score, check, name):
    manifest = shop.make(f"layouts/{name}", LAYOUTS[name], source=encode, video="-c copy")
    (row,) = check([shop.master], manifest.parent)["rows"]
    assert row["as_played"] == score and row["codes"] <= {"manifest_bandwidth"}
    assert abs(row["sound"][0]["audio_offset_ms"]) <= 22  # a muxer may not hide AAC's priming


def test_every_rendition_is_a_row_and_any_tool_takes_one(shop, package, score, check, server):
    rows = check([shop.master], package)["named"]
    high, low = (rows.pop(f"master.m3u8#{n}") for n in ("high_a.m3u8", "low_a.m3u8_token=1"))
    assert not rows and high["passed"] and low["passed"] and high["as_played"] == score
    reply = server.score(shop.master, package / "master.m3u8")
    assert reply["summary"]["mean"] == score and codes(reply) == {"several_videos"}
    assert server.call("view_frame", report_id=low["report_id"], frame=60)["frame_index"] == 60
    probed = server.call("probe_media", path=package / "master.m3u8")
    assert [each["path"] for each in probed["renditions"]] == [high["path"], low["path"]]
    listed = server.call("probe_media", path=package, recursive=True)["media"]
    assert [(Path(each["path"]).name, each.get("renditions")) for each in listed] == [
        ("master.m3u8", 2)
    ]
    ranked = server.call("compare_encodes", reference=high["path"], encodes=[low["path"]], end=0.2)
    assert ranked["encodes"][0]["trusted"]
    assert server.call("analyze_video", path=low["path"])["width"] == 160


@pytest.mark.slow
def test_a_package_can_be_tuned_and_our_own_ladders_pass(shop, package, check, server):
    quick = {
        "preset": "veryfast",
        "target_vmafs": "90,60",
        "resolutions": "320x136,160x68",
        "keyint": 24,
    }
    for format, source in (("hls", package / "master.m3u8"), ("dash", shop.master)):
        folder = shop.folder / f"ladder_{format}"
        server.call("run_ladder", src=source, format=format, output_dir=folder, **quick)
        reply = check([shop.master], folder)
        assert reply["passed"] and len(reply["rows"]) >= 2, reply


@pytest.mark.parametrize(
    ("name", "old", "new", "code"),
    [
        ("master.m3u8", r"BANDWIDTH=(\d+)\d,", r"BANDWIDTH=\1,", "manifest_bandwidth"),
        ("master.m3u8", "320x136", "640x272", "manifest_resolution"),
        ("master.m3u8", "avc1.64001f", "avc1.42001f", "manifest_codecs"),
        ("high/a.m3u8", r"EXTINF:1\.0", "EXTINF:1.4", "manifest_duration"),
        ("high/a.m3u8", "a2.ts", "gone.ts", "not_found"),
        ("high/a.m3u8", "a2.ts", "https://example.invalid/a2.ts", "playlist_refused"),
        ("high/a.m3u8", "a2.ts", "../" * 9 + "outside.ts", "path_not_allowed"),
        ("high/a.m3u8", "#EXTINF", '#EXT-X-KEY:METHOD=AES-128,URI="k"\n#EXTINF',
         "playlist_refused"),
        *first_only([("high/a.m3u8", r"#EXTINF.*\n", "", "invalid_manifest"),
        ("master.m3u8", "mp4a.40.2", "ec-3", "manifest_codecs"),
        ("master.m3u8", "avc1.64001f", "avc1.640009", "manifest_codecs"),
        ("high/a.m3u8", "#EXT-X-ENDLIST", "", "manifest_duration")]),
    ],
)  # fmt: skip
def test_a_lie_or_a_refusal_costs_one_row(shop, check, changed, name, old, new, code):
    failed, passed = check([shop.master], changed(name, old, new) / "master.m3u8")["rows"]
    assert failed["codes"] == {code} and "high" in failed["path"] and passed["passed"]


def test_the_other_parts_of_a_package_must_be_there_and_be_as_declared(
    shop, encode, check, changed
):
    subtitles = '\n#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="en.m3u8"'
    folder = changed("master.m3u8", '"sound/a.m3u8"', f'"sound/a.m3u8",CHANNELS="6"{subtitles}')
    rows = check([shop.master], folder)["rows"]
    assert [row["codes"] for row in rows] == [{"not_found"}, *[{"manifest_codecs"}] * 2]
    assert "en.m3u8" in rows[0]["failures"][0]["message"]
    dash = shop.make("layouts/timeline/a.mpd", DASH, source=encode, video="-c copy")
    dash = Path(shutil.copytree(dash.parent, folder / "dash"), dash.name)
    text = re.sub(r'bandwidth="\d+" audio', 'bandwidth="9000" audio', dash.read_text())
    dash.write_text(text.replace('Rate="48000"', 'Rate="44100"'))
    said = " ".join(each["message"] for each in check([], dash)["rows"][0]["failures"])
    assert "audio of 9 kb/s" in said and "44100 Hz" in said


def test_keyframes_are_held_against_the_other_renditions(shop, check, changed):
    folder = changed("master.m3u8", r"BANDWIDTH=\d+,RESOLUTION=160", "BANDWIDTH=1,RESOLUTION=160")
    shutil.rmtree(folder / "low")
    (folder / "low").mkdir()
    ffmpeg(
        "-i", shop.master, X264, "-an -s 160x68 -g 36 -sc_threshold 0", HLS, folder / "low/a.m3u8"
    )
    failed, passed = check([shop.master], folder, allow=["manifest_bandwidth"])["rows"]
    assert (
        "low" in failed["path"]
        and failed["times"]["keyframes_misaligned"][0] == 1
        and passed["passed"]
    )


def test_sync_holds_over_a_discontinuity(shop, check):
    parts = [
        shop.make(f"joined/alpha{n}.ts", f"-ss {2 * n} -t 2 -output_ts_offset {50 * n}")
        for n in (0, 1)
    ]
    entries = "#EXT-X-DISCONTINUITY\n".join(f"#EXTINF:2,\n{each.name}\n" for each in parts)
    (parts[0].parent / "alpha.m3u8").write_text(f"#EXTM3U\n{entries}#EXT-X-ENDLIST\n")
    (row,) = check([shop.master], parts[0].parent)["rows"]
    assert row["passed"] and abs(row["sound"][0]["audio_offset_ms"]) <= 5


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("<MPD", '<!DOCTYPE MPD [<!ENTITY a SYSTEM "secret">]><MPD', "entities"),
        (
            "<Period([^>]*)>",
            r"<Period\1><BaseURL>http://example.invalid/</BaseURL>",
            "example.invalid",
        ),
        ("<SegmentTemplate", '<ContentProtection value="cenc"/><SegmentTemplate', "encrypted"),
        (r' r="\d+"', ' r="999999999999"', "over 200000"),
    ],
)
def test_dash_refusals(shop, encode, server, old, new, said):
    manifest = shop.make("layouts/timeline/a.mpd", DASH, source=encode, video="-c copy")
    (other := shop.folder / "refused.mpd").write_text(
        re.sub(old, new, manifest.read_text(), count=1)
    )
    assert said in server.refuse(shop.master, other)["error"]


def test_a_damaged_manifest_gives_streams_or_an_error(shop, encode, package, tmp_path):
    dash = shop.make("layouts/timeline/a.mpd", DASH, source=encode, video="-c copy")
    chance, outcomes = random.Random(1), set()
    for source in [dash, package / "master.m3u8", package / "high/a.m3u8"] * 150:
        words = re.findall(r"\w+|\W", source.read_text())
        for _ in range(chance.randint(1, 3)):
            words[chance.randrange(len(words))] = chance.choice(
                ["", "0", "-1", "1e99", "x", ",", "\n", "%00", "nan"]
            )
        (path := tmp_path / source.name).write_text("".join(words))
        try:
            outcomes.add(
                all(read().runs() for r in renditions_of(path) for read in (r.video, *r.audio))
            )
        except ToolError as error:
            outcomes.add(error.code)
    assert outcomes >= {True, "invalid_manifest"}


def test_a_manifest_is_read_only_until_its_segments_are_missing(server, studio):
    template = '<SegmentTemplate media="$Number$.m4s"><SegmentTimeline><S d="1" r="199000"/>'
    template += "</SegmentTimeline></SegmentTemplate>"
    video = f'<Representation id="v" width="64" height="64">{template}</Representation>'
    (path := studio.folder / "endless.mpd").write_text(
        f"<MPD><Period><AdaptationSet>{video}</AdaptationSet></Period></MPD>"
    )
    assert len(read_dash(path)[0].video().segments) <= 50
    (row,) = server.call("check_delivery", encodes=[path])["rows"]
    assert "1.m4s is named by a manifest" in row["failures"][0]["message"]
