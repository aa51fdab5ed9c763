"""Ladders as packages: played by outside clients, and passed by check_delivery."""

import re
from itertools import pairwise
from pathlib import Path

import m3u8
import pytest
from defusedxml import ElementTree

from support import masters
from support.browser import browse, needs_browser
from support.masters import light
from support.media import ffmpeg
from support.server import first_only

QUICK = {"preset": "veryfast", "keyint": 10, "overwrite": True}
FORMATS = ["hls", "dash"]


@pytest.fixture(scope="module")
def ladder(server, studio):
    def write(source, format, **arguments):
        folder = studio.folder / f"package_{source.name}_{format}_{arguments.get('encoder')}"
        call = {"resolutions": "192x108", "targets": [85], **QUICK, **arguments}
        reply = server.call("run_ladder", src=source, format=format, output_dir=folder, **call)
        checked = server.call("check_delivery", masters=[source], encodes=[reply["output"]])
        assert checked["passed"], str([row["failures"] for row in checked["rows"]])
        return reply

    return write


@pytest.fixture(scope="module", params=FORMATS)
def bilingual(request, ladder, studio):
    source = masters.with_everything(studio)
    return ladder(source, request.param, resolutions="192x108,128x72", targets=[55, 96])


def sets(reply):
    return ElementTree.fromstring(reply["manifest"]).findall(".//{*}AdaptationSet")


def test_each_track_is_a_rendition(bilingual):
    if bilingual["format"] == "hls":
        playlist = m3u8.loads(bilingual["manifest"])
        found = [(m.language, m.channels and int(m.channels)) for m in playlist.media]
        assert bilingual["manifest"].count("SAMPLE-RATE=48000") == 2
        assert {each.stream_info.video_range for each in playlist.playlists} == {"SDR"}
        assert [each.forced for each in playlist.media] == [None, None, None, "YES"]
    else:
        counts = [each.find(".//{*}AudioChannelConfiguration") for each in sets(bilingual)[1:]]
        found = [
            (each.get("lang"), None if count is None else int(count.get("value")))
            for each, count in zip(sets(bilingual)[1:], counts, strict=True)
        ]
        assert bilingual["manifest"].count('audioSamplingRate="48000"') == 2
    assert found == [("en", 2), ("fr", 6), ("en", None), ("fr", None)]
    assert "Commentaire" in bilingual["manifest"] and "ac3" in bilingual["notes"][0]
    lost = {each["kind"] for each in bilingual["dropped"]}
    assert lost == {"attachment", "cover", "chapters", "tags", "timecode", "subtitle_styles"}


def test_the_rungs_are_even_or_the_gap_is_named(server, studio, bilingual):
    steps = [b["bitrate_kbps"] / a["bitrate_kbps"] for a, b in pairwise(bilingual["renditions"])]
    assert len(steps) == 4 and max(steps) < 1.25 * min(steps) and "gap" not in bilingual["text"]
    call = {"resolutions": "192x108,128x72", "targets": [55, 96], "quality_tiers": 2, **QUICK}
    reply = server.call("run_ladder", src=masters.with_everything(studio), **call)
    assert "gap" in reply["text"] and "quality_tiers" in reply["notes"][0] and not reply["encodes"]


@needs_browser
def test_a_player_in_a_browser_switches_rungs_and_reaches_the_end(bilingual):
    manifest = Path(bilingual["output"])
    seen = browse("play.mjs", manifest.parent, manifest.name)
    assert seen["ended"] and not seen["errors"] and seen["seconds"] == pytest.approx(1.92, abs=0.1)
    rungs = bilingual["renditions"]
    assert (
        (seen["heights"][0], seen["heights"][-1])
        == (72, 108)
        == (rungs[0]["height"], rungs[-1]["height"])
    )
    assert seen["audio"] == seen["subtitles"] == ["en", "fr"] and seen["soundBytes"] > 10_000
    assert seen["frames"] >= 48 and "Bye" in seen["cues"]


@pytest.mark.parametrize("format", first_only(FORMATS))
def test_left_and_right_become_stereo(studio, ladder, format):
    reply = ladder(masters.with_mono_pair(studio), format)
    assert [each["layout"] for each in reply["tracks"]] == ["stereo"] and "1+2" in reply["notes"][0]
    assert "stereo" in ffmpeg("-i", Path(reply["output"]), "-map 0:a -f null -")
    apart = ladder(masters.with_mono_pair(studio), format, audio_tracks=["1", "2"])
    assert [each["layout"] for each in apart["tracks"]] == ["mono", "mono"]


def test_the_check_still_fails_joined_tracks_that_are_swapped(server, studio):
    source = masters.with_mono_pair(studio)
    merge = "-filter_complex [0:a:1][0:a:0]amerge -c:v copy -c:a flac"
    swapped = studio.make("mono_pair_swapped.mkv", merge, source=source)
    (row,) = server.call("check_delivery", masters=[source], encodes=[swapped])["rows"]
    assert [each["code"] for each in row["failures"]] == ["audio_layout"]


@pytest.mark.parametrize(
    ("format", "encoder", "codecs"),
    first_only(
        [
            ("dash", "libsvtav1", r"av01\.0\.00M\.10\.0\.112\.09\.16\.09\.0"),
            ("hls", "libx265", r"hvc1\.2\.4\.L\d+\.90"),
            ("hls", "libsvtav1", r"av01\.0\.00M\.10\.0\.112\.09\.16\.09\.0"),
        ]
    ),
)
def test_hdr_is_declared(studio, ladder, format, encoder, codecs):
    reply = ladder(source := masters.hdr10(studio), format, encoder=encoder)
    assert re.search(f'(?i)codecs="{codecs}"', reply["manifest"]) and reply["dropped"] == []
    assert light(Path(reply["output"])) == pytest.approx(light(source), abs=2e-4)
    if format == "hls":
        assert "VIDEO-RANGE=PQ" in reply["manifest"]
    else:
        said = sets(reply)[0].findall("{*}EssentialProperty")
        assert {each.get("schemeIdUri").rpartition(":")[2]: each.get("value") for each in said} == {
            "ColourPrimaries": "9",
            "TransferCharacteristics": "16",
            "MatrixCoefficients": "9",
        }


@pytest.mark.slow
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("name", "before", "options"),
    [
        ("late.mkv", "-itsoffset 0.5", "-c:a aac"),
        ("early.mkv", "-itsoffset -0.5", "-c:a aac"),
        ("adts.ts", "", "-c:a aac -ar 44100"),
        ("opus.mkv", "", "-c:a libopus"),
        ("wide.mov", "", "-c:a pcm_s16le -ac 8 -ar 96000"),
    ],
)
def test_any_sound_stays_in_step(server, studio, ladder, format, name, before, options):
    inputs = f"{before} {masters.noise(5)} -map 0 -map 1 -c:v copy"
    source = studio.make(f"packaged_{name}", inputs, options, source=masters.small(studio))
    manifest = ladder(source, format)["output"]
    (row,) = server.call("check_delivery", masters=[source], encodes=[manifest])["rows"]
    assert abs(row["sound"][0]["audio_offset_ms"]) <= 3


@pytest.mark.parametrize("format", first_only(FORMATS))
def test_a_varying_frame_rate_is_declared_and_scored_as_played(server, studio, ladder, format):
    thinned = "scale=192:108,setsar=1,select='lt(n,14)+not(mod(n,3))'"
    source = studio.lossless("thinned_for_hls.mp4", thinned, "-fps_mode vfr")
    reply = ladder(source, format)
    played = server.score(source, reply["output"])["summary"]["as_played"]
    assert reply["renditions"][0]["score"] == pytest.approx(played, abs=0.05) and played > 84.95
    call = {"src": source, "resolutions": "192x108", "targets": [85], "statistic": "mean"}
    plain = server.call("run_ladder", **call, **QUICK)
    assert "statistic as_played" in str(plain["notes"])
