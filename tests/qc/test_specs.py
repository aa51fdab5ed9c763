"""Each checked clause of each specification, against a file that breaks it."""

import re
import shutil
import tomllib

import pytest

from support import masters
from support.media import X264, ffmpeg, make_once
from support.server import run
from support.surface import ROOT
from vmaf_host_qc.specs.shipped import shipped_names, shipped_text

X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=0"
AV1 = "-c:v libsvtav1 -preset 12"
TS = "-f hls -hls_time 1 -hls_playlist_type vod"
FMP4 = f"{TS} -hls_segment_type fmp4"
PQ = "setparams=color_trc=smpte2084:color_primaries=bt709"
ANY_TYPE = "-f hls -hls_time 0.2 -hls_list_size 0"
FEW = "-frames:v 4"
UPLOAD = (
    f"{X264} -g 12 -sc_threshold 0 -bf 2 -b_strategy 0 -use_editlist 0 -movflags faststart"
    " -vf setparams=color_trc=bt709:color_primaries=bt709:colorspace=bt709 -c:a aac -ac 2"
)

OPEN = "open-gop=1:scenecut=0:b-adapt=0:bframes=3"
TWO_SOUNDS = "-map 0:v -map 0:a -map 0:a -c:a libopus -ac:a:1 6"

# Packages of one playlist that ffmpeg writes with these options, and the clauses that each breaks.
ENCODED = {
    "mpeg2": (f"{FEW} -c:v mpeg2video -c:a mp2 {TS}", "1.1 1.12 2.1 2.2 2.3 6.1 9.5 9.9 9.12"),
    "baseline": (f"{FEW} {X264} -profile:v baseline -level 5 -r 120 {TS}", "1.3a 1.4 1.18 1.19"),
    "high_10": (f"{FEW} {X264} -pix_fmt yuv420p10le -tag:v avc3 {FMP4}", "1.3b 1.10"),
    "hevc": (
        f"{FEW} {X265} -pix_fmt yuv422p -vf {PQ} -r 50 {TS}",
        "1.5 1.6a 1.6b 1.7 1.20 1.24 1.35 9.16",
    ),
    "fields": (
        f"{X264} -flags +ildct -vf setfield=tff,loop=1:48 -g 99 -sc_threshold 0 {TS}",
        "1.13 1.14",
    ),
    "open": (f"{X264} -x264-params keyint=25:{OPEN} {TS}", "7.4 7.5 7.6"),
    "uhd": (f"-frames:v 2 {X264} -vf scale=3840:64,noise=alls=99:allf=t -qp 4 {TS}", "1.34"),
    "surround": (f"{TWO_SOUNDS} {X264} {FMP4}", "2.5 2.17 9.6"),
    "burst": (
        f"{X264} -g 5 -vf \"noise=alls=80:allf=t:enable='lt(n,5)'\" {ANY_TYPE}",
        "1.30 8.6",
    ),
}
# Changes to our own ladder (in which files, from what pattern, to what), and what they break.
TOP, LOW, IFRAMES = "master.m3u8", "rendition_96x54_*k.m3u8", "*_iframes.m3u8"
STATED = r',(CODECS="[^"]*"|(RESOLUTION|FRAME-RATE|AVERAGE-BANDWIDTH|LANGUAGE)=[^,]+)'
EDITED = {
    "stated": ([(TOP, STATED, "")], "4.7 8.10 9.1 9.2 9.3 9.4 9.14 9.15"),
    "bandwidths": ([(TOP, r"(BANDWIDTH=\d+)", r"\g<1>0")], "1.26 1.27"),
    "chosen": (
        [
            (TOP, "AUTOSELECT=YES", "AUTOSELECT=NO"),
            (TOP, "auxiliary-content", "accessibility.describes-video"),
        ],
        "2.13 4.6 5.11",
    ),
    "subtitles": (
        [("*.vtt", "X-TIMESTAMP.*\n", ""), ("subtitles.m3u8", "EXTINF:1", "EXTINF:0")],
        "5.3 5.5",
    ),
    "iframes": (
        [
            (IFRAMES, "#EXT-X-I-FRAMES-ONLY\n", ""),
            (IFRAMES, r"RANGE:\d+@\d+", "RANGE:20@2000"),
            (TOP, r"(I-FRAME-STREAM-INF:BANDWIDTH=)\d+(.*)SDR", r"\g<1>9\2PQ"),
        ],
        "6.6 6.8 6.10 6.16",
    ),
    "targets": (
        [(LOW, "TARGETDURATION:1", "TARGETDURATION:0"), (LOW, "EXTINF:0.96", "EXTINF:1.2")],
        "5.5 7.7 8.1 8.2 8.3",
    ),
    "breaks": (
        [
            (LOW, r"(?s)(.*)(#EXTINF)", r"\1#EXT-X-DISCONTINUITY\n\2"),
            (TOP, "#EXT-X-INDEPENDENT-SEGMENTS\n", ""),
        ],
        "8.15 9.11",
    ),
    "score": ([(TOP, "RESOLUTION=192x108,", "SCORE=1,RESOLUTION=1280x720,")], "9.10 9.19"),
}
OF_DASH = {
    "3.2.1": (r' indexRange="[^"]*"', ""),
    "3.2.2": (r'(?s)<AdaptationSet contentType="video".*?</AdaptationSet>', r"\g<0>\g<0>"),
    "3.2.2.2": (' subsegmentAlignment="true"', ""),
    "3.2.4": (r' par="[^"]*"', ""),
    "3.2.7.4": ('minBufferTime="P', 'minBufferTime="P0Y0M'),
    "3.2.13": ("audio/mp4", "audio/webm"),
    "3.10.3": (' subsegmentStartsWithSAP="1"', ""),
    "6.2.5.2": ("<Period>", '<Period bitstreamSwitching="true">'),
}
OF_YOUTUBE = {
    "a.mov": (
        f"{FEW} -c:v mpeg2video -flags +ildct -pix_fmt yuv422p -c:a ac3 -ar 44100 -ac 1",
        "container container.edit-lists container.fast-start audio-codec audio-codec.channels"
        " audio-codec.sample-rate video-codec video-codec.scan video-codec.chroma color-space",
    ),
    "b.mp4": (
        f"{X264} -profile:v main -x264-params cabac=0:keyint=20:{OPEN} -c:a aac",
        "video-codec.profile video-codec.b-frames video-codec.closed-gop video-codec.gop"
        " video-codec.cabac",
    ),
}
# A 997 Hz tone in both channels is as loud in LUFS as its peak is in dBFS (EBU Tech 3341).
TONES = {
    "-23": {"ebu-r128": "", "atsc-a85": ""},
    "-23.6": {"ebu-r128": "i", "atsc-a85": ""},
    "-25.5": {"ebu-r128": "h", "atsc-a85": ""},
    "-1.5": {"ebu-r128": "h", "atsc-a85": "6.loudness 6.true-peak"},
    "-0.5": {"ebu-r128": "h m", "atsc-a85": "6.loudness 6.true-peak"},
}
BY_HAND = {
    "apple-hls": "1.2 1.21 1.33 1.37 1.39 4.4 8.20 8.22",
    "dash-if": "3.10.3.2",
    "youtube": "audio-codec.profile",
}


def test_every_checked_clause_has_a_case():
    cases = {name: BY_HAND.get(name, "").split() for name in shipped_names()}
    cases["apple-hls"] += [
        n for _, own in (*ENCODED.values(), *EDITED.values()) for n in own.split()
    ]
    cases["dash-if"] += OF_DASH
    cases["youtube"] += [n for _, own in OF_YOUTUBE.values() for n in own.split()]
    for name, own in (each for tone in TONES.values() for each in tone.items()):
        cases[name] += own.split()
    for name in shipped_names():
        clauses = tomllib.loads(shipped_text(name))["clause"]
        assert {e["number"] for e in clauses if e.keys() & {"rules", "checks"}} == set(cases[name])


@pytest.fixture(scope="module")
def verdicts(check):
    def verdicts(path, spec):
        reply = check([], path, specs=[spec], facts_only=True)
        (own,) = reply["specs"]
        assert own["rows_checked"], reply
        assert not (reply["passed"] and "spec_must" in str(reply["rows"])), reply
        return own | {"passed": reply["passed"], "rows": reply["rows"]}

    return verdicts


@pytest.fixture(scope="module")
def source(studio):
    sound = f"{masters.noise(1)} -c:v copy -c:a pcm_s16le -ac 2"
    return studio.make("specs/source.mkv", sound, source=masters.small(studio))


@pytest.fixture(scope="module")
def ladder(studio, server):
    def ladder(format, source=None, **arguments):
        source = source or masters.with_everything(studio)
        folder = studio.folder / f"specs/ladder_{format}_{source.stem}"
        if not folder.exists():
            quick = {"resolutions": "192x108,96x54", "target_vmafs": "85,50", "preset": "veryfast"}
            arguments = quick | {"keyint": 24, "quality_tiers": 2} | arguments
            server.call("run_ladder", src=source, format=format, output_dir=folder, **arguments)
        return folder

    return ladder


def edited(folder, name, changes):
    copy = shutil.copytree(folder, folder.with_name(f"{folder.name}_{name}"))
    for files, pattern, text in changes:
        paths = list(copy.glob(files))
        for path in paths:
            changed, count = re.subn(pattern, text, path.read_text("utf-8"))
            assert count, (path, pattern)
            path.write_text(changed, "utf-8")
        assert paths, files
    return copy


def test_our_ladders_pass_with_their_master(studio, check, ladder):
    for format, spec, broken in (("hls", "apple-hls", ["7.5", "7.6"]), ("dash", "dash-if", [])):
        reply = check([masters.with_everything(studio)], ladder(format), specs=[spec])
        assert reply["passed"] and reply["specs"][0]["broke"] == broken, reply


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "-c:v prores_ks -c:a pcm_s24le -ac 6",
        "-c:v copy -c:a libopus",
        f"{X264} -crf 10 -flags +ildct -vf setfield=tff -an",
        f"{X264} -crf 10 -r 30000/1001 -c:a aac -ar 44100",
    ],
)
def test_ladders_of_other_sources_pass_too(studio, check, source, ladder, options):
    name = "".join(filter(str.isalnum, options))
    master = studio.make(f"specs/{name}.mkv", options, source=source)
    for format, spec in (("hls", "apple-hls"), ("dash", "dash-if")):
        reply = check([master], ladder(format, master), specs=[spec])
        assert reply["passed"], reply


def test_an_iframe_playlist_plays(ladder, tmp_path):
    for playlist in ladder("hls").glob("*_iframes.m3u8"):
        ranges = re.findall(r"(\d+)@(\d+)", playlist.read_text())
        data = playlist.with_name(playlist.name.replace("_iframes.m3u8", ".mp4")).read_bytes()
        header, *entries = (data[int(start) :][: int(size)] for size, start in ranges)
        assert len(entries) == 2
        for entry in entries:
            (tmp_path / "one.mp4").write_bytes(header + entry)
            said = ffmpeg("-i", tmp_path / "one.mp4", "-fps_mode passthrough -f null -")
            assert re.findall(r"frame= *(\d+)", said)[-1] == "1"


@pytest.mark.parametrize("name", ENCODED)
def test_apple_hls_by_encode(studio, source, verdicts, name):
    options, broken = ENCODED[name]
    found = verdicts(studio.make(f"specs/{name}/a.m3u8", options, source=source), "apple-hls")
    assert set(broken.split()) <= set(found["broke"])


@pytest.mark.parametrize("name", EDITED)
def test_apple_hls_by_playlist(ladder, verdicts, name):
    changes, broken = EDITED[name]
    found = verdicts(edited(ladder("hls"), name, changes), "apple-hls")
    assert set(found["broke"]) == {"7.5", "7.6", *broken.split()}


def whole_files(studio, name, source, *files):
    """A package in which each variant is one file, as a segment with no EXT-X-MAP."""
    lines = ["#EXTM3U"]
    for file, options in files:
        path = studio.make(f"specs/{name}/{file}", options, source=source)
        segment = f"#EXTINF:1.92,\n{file}\n#EXT-X-ENDLIST\n"
        if path.suffix != ".m3u8":
            path.with_suffix(".m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{segment}")
        lines += ["#EXT-X-STREAM-INF:BANDWIDTH=1000", f"{path.stem}.m3u8"]
    path.with_name("top.m3u8").write_text("\n".join(lines))
    return path.with_name("top.m3u8")


def test_apple_hls_by_package(studio, source, verdicts):
    files = (
        ("a.mp4", f"{X264} -vf setparams=color_primaries=bt709"),
        (
            "b.m3u8",
            f"{X264} -g 25 -sc_threshold 0 -vf crop=108:108,setparams=color_primaries=bt470bg {TS}",
        ),
        ("c.mp4", f"{FEW} {AV1} -svtav1-params level=63"),
    )
    found = verdicts(whole_files(studio, "mixed", source, *files), "apple-hls")
    assert set(BY_HAND["apple-hls"].split()) - set(found["broke"]) == {"4.4"}


def test_captions_are_declared(studio, ladder, verdicts):
    package = ladder("hls", masters.with_captions(studio))
    assert "4.4" in verdicts(package, "apple-hls")["held"]
    undeclared = edited(package, "bare", [(TOP, ',CLOSED-CAPTIONS="captions"', "")])
    assert "4.4" in verdicts(undeclared, "apple-hls")["broke"]


def test_segments_of_six_seconds_hold(studio, source, verdicts):
    options = f"-an {X264} -vf loop=7:48 -g 50 -sc_threshold 0 {FMP4} -hls_time 6"
    found = verdicts(studio.make("specs/six/a.m3u8", options, source=source), "apple-hls")
    assert {"1.13", "7.4", "7.5", "7.6", "7.7", "8.1"} <= set(found["held"])


@pytest.mark.parametrize("number", OF_DASH)
def test_dash_if(ladder, verdicts, number):
    package = edited(ladder("dash"), number, [("manifest.mpd", *OF_DASH[number])])
    assert verdicts(package, "dash-if")["broke"] == [number]


def test_dash_if_wants_one_index(ladder, verdicts):
    package = edited(ladder("dash"), "indexes", [])
    with (package / "audio.mp4").open("ab") as file:
        file.write(b"\0\0\0\x20sidx" + bytes(24))
    assert verdicts(package, "dash-if")["broke"] == ["3.10.3.2"]


def test_youtube(studio, source, verdicts):
    for name, (options, broken) in OF_YOUTUBE.items():
        found = verdicts(studio.make(f"specs/youtube/{name}", options, source=source), "youtube")
        assert set(broken.split()) <= set(found["broke"]) and found["passed"]
    good = studio.make("specs/youtube/c.mp4", UPLOAD, source=source)
    assert verdicts(good, "youtube")["broke"] == []
    # FFmpeg encodes only AAC-LC, so this relabels its configuration as AAC Main.
    main = good.with_name("main.mp4")
    main.write_bytes(good.read_bytes().replace(b"\x11\x90\x56\xe5", b"\x09\x90\x56\xe5", 1))
    assert verdicts(main, "youtube")["broke"] == ["audio-codec.profile"]


def tone(studio, level):
    peak = 10 ** (float(level) / 20)
    sound = f"-f lavfi -i aevalsrc='{peak}*sin(2*PI*997*t)':c=stereo:s=48000:d=1.92"
    path = studio.folder / f"specs/tone{level}.mkv"
    return make_once(path, "-i", masters.small(studio), sound, "-c:v copy -c:a flac")


@pytest.mark.parametrize("level", TONES)
def test_loudness(studio, verdicts, level):
    for spec, broken in TONES[level].items():
        assert verdicts(tone(studio, level), spec)["broke"] == broken.split()


def test_a_specification_never_passes_what_it_could_not_try(studio, check):
    for spec in ("apple-hls", "dash-if", "ebu-r128"):
        reply = check([], studio.encode, specs=[spec])
        assert not reply["passed"] and reply["specs"][0]["held"] == []


def test_facts_only_still_holds_a_manifest_to_its_media(ladder, check):
    package = edited(ladder("hls"), "codecs", [(TOP, r"avc1\.\w+", "hvc1.1.6.L93.B0")])
    rows = check([], package, specs=["apple-hls"], facts_only=True)["rows"]
    assert [row["codes"] for row in rows] == [{"manifest_codecs"}] * 2


def test_a_clause_can_be_allowed_or_forbidden(studio, check):
    assert check([], tone(studio, "-25.5"), specs=["EBU-R128"], allow=["ebu-r128:h"])["passed"]
    for strict in ("ebu-r128:i", "spec_should"):
        assert not check([], tone(studio, "-23.6"), specs=["ebu-r128"], forbid=[strict])["passed"]


def test_a_printed_specification_can_be_copied_or_extended(studio, server, check, tmp_path):
    listed = run(tmp_path, "specs").stdout
    assert all(
        name in listed for name in ("apple-hls", "dash-if", "youtube", "ebu-r128", "atsc-a85")
    )
    copy, house = studio.folder / "specs/copy.toml", studio.folder / "specs/house.toml"
    quiet = tone(studio, "-25.5")
    copy.write_text(run(tmp_path, "specs", "ebu-r128").stdout.replace(">=-24", ">=-26"))
    assert check([], quiet, specs=[str(copy)])["specs"][0]["broke"] == ["i"]
    house.write_text(
        'extends = "ebu-r128"\n[[clause]]\nnumber = "h"\nlevel = "should"\n'
        '[[clause]]\nnumber = "own"\nrules = ["audio_codec==aac"]'
    )
    reply = check([], quiet, rules_file=house)
    assert (reply["specs"][0]["name"], reply["specs"][0]["broke"]) == ("house", ["h", "own"])
    assert [each["rule"] for each in reply["rows"][0]["failures"]] == ["house:own"]
    for text in (
        'extends = "house.toml"',
        "[[clause]]\nnumber = 1.10",
        '[[clause]]\nnumber = "1"\nchecks = ["x"]',
    ):
        house.write_text(text)
        assert (
            server.fail("check_delivery", encodes=[quiet], specs=[str(house)])["code"]
            == "invalid_rule"
        )


def test_the_manuals_specification(studio, check):
    page = (ROOT / "docs/guides/specifications.md").read_text(encoding="utf-8")
    (own := studio.folder / "specs/manual.toml").write_text(
        re.search("(?s)```toml(.*?)```", page)[1]
    )
    (row,) = check([], tone(studio, "-23.6"), specs=[str(own)])["rows"]
    assert [each["rule"] for each in row["failures"]] == ["manual:i", "manual:house.1"]
