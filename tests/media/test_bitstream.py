"""The facts of a bitstream, against what ffprobe and MediaInfo say of the same file."""

import json
import shutil
import subprocess
from itertools import groupby

import numpy as np
import pytest

from support import masters
from support.media import SHARED, X264
from vmaf_host_media import present

X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=0:keyint=12:min-keyint=12"
BEGINS_OPEN = "open-gop=1:keyint=12:scenecut=0:bframes=4:b-adapt=0"
# Each has what its options ask for, which the encoders' manuals say.
MADE = {
    "plain.mp4": (
        f"{X264} -profile:v high -level 4.1 -g 20 -sc_threshold 0 -bf 2 -b_strategy 0 -coder 1"
        " -8x8dct 1 -movflags faststart",
        {"container": "mp4", "profile": "High", "level": 4.1, "sample_entry": "avc1"}
        | {"gop_frames": 20, "gop_seconds": 0.8, "shortest_gop_frames": 20, "b_frames": 2}
        | {"closed_gop": True, "cabac": True, "index_first": True, "edit_list": True},
    ),
    "baseline.mov": (
        f"{X264} -profile:v baseline -use_editlist 0",
        {"container": "mov", "b_frames": 0, "cabac": False, "index_first": False}
        | {"edit_list": False, "fragmented": False},
    ),
    "1b.flv": (f"{X264} -profile:v baseline -level 1b", {"level": "1b"}),
    "open.ts": (
        f"{X264} -x264-params {BEGINS_OPEN}",
        {"container": "mpegts", "closed_gop": False, "b_frames": 4, "gop_frames": 12},
    ),
    "open.avi": (f"{X264} -x264-params {BEGINS_OPEN}", {"closed_gop": False, "gop_frames": 12}),
    "open_hevc.mkv": (
        f"{X265}:open-gop=1:bframes=4:b-adapt=0:high-tier=1:level-idc=41"
        " -b:v 30M -maxrate 30M -bufsize 30M -reserve_index_space 2000",
        {"container": "matroska", "tier": "High", "level": 4.1, "closed_gop": False}
        | {"index_first": True, "sample_entry": None},
    ),
    "closed_hevc.mp4": (
        f"{X265}:open-gop=0 -pix_fmt yuv420p10le -tag:v hvc1 -movflags frag_keyframe+empty_moov",
        {"profile": "Main 10", "tier": "Main", "sample_entry": "hvc1", "closed_gop": True}
        | {"fragmented": True},
    ),
    "hevc.ts": (f"{X265}:bframes=3:b-adapt=0", {"tier": "Main", "b_frames": 3}),
    "mpeg2.ts": ("-c:v mpeg2video -g 12 -bf 2", {"closed_gop": False, "level": "Main"}),
    "closed_mpeg2.mpg": (
        "-c:v mpeg2video -g 12 -bf 2 -flags +cgop -sc_threshold 1000000000",
        {"container": "mpegps", "closed_gop": True, "b_frames": 2},
    ),
    "mpeg4.mp4": ("-c:v mpeg4 -g 12 -bf 2", {"sample_entry": "mp4v", "b_frames": 2}),
    "vp9.webm": (
        "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g 16 -keyint_min 16",
        {"container": "webm", "gop_frames": 16, "closed_gop": True, "index_first": False},
    ),
    "prores.mov": ("-c:v prores_ks -profile:v 3", {"sample_entry": "apch", "gop_frames": 1}),
}
REAL = sorted([*SHARED.glob("media/*.mp4"), *SHARED.glob("media/*/*.mp4")])
needs_peers = pytest.mark.skipif(
    not (shutil.which("ffprobe") and shutil.which("mediainfo")),
    reason="needs ffprobe and mediainfo",
)


def made(studio, name):
    return studio.make(f"bitstream/{name}", MADE[name][0], source=masters.small(studio))


def said_by(*command):
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("name", MADE)
def test_the_facts_are_what_the_encoder_was_asked_for(studio, server, name):
    facts = server.call("probe_media", path=made(studio, name))["presentation"]
    assert {key: facts[key] for key in MADE[name][1]} == MADE[name][1]


def assert_agrees_with_ffprobe(path):
    facts = present(path).as_json()
    probe = "ffprobe", "-v", "error", "-of", "json", path
    streams = said_by(*probe, "-show_streams")["streams"]
    video = next(each for each in streams if each["codec_type"] == "video")
    assert (facts["codec"], facts["profile"]) == (video["codec_name"], video.get("profile"))
    if (scale := {"h264": 10, "hevc": 30}.get(facts["codec"])) and facts["level"] != "1b":
        assert facts["level"] == pytest.approx(video["level"] / scale)
    if facts["container"] in ("mp4", "mov"):
        assert facts["sample_entry"] == video["codec_tag_string"]
    sound = [
        (each["codec_name"], each.get("profile"), int(each["sample_rate"]), each["channels"])
        for each in streams
        if each["codec_type"] == "audio" and "codec_name" in each
    ]
    assert sound == [
        (each["codec"], each.get("profile"), each["sample_rate"], each["channels"])
        for each in facts["tracks"]
        if each["kind"] == "audio" and "sample_rate" in each
    ]
    entries = "-show_entries", "frame=key_frame,pict_type:packet=size,flags"
    listed = said_by(*probe, "-select_streams", "v:0", *entries)["packets_and_frames"]
    frames = [each for each in listed if each["type"] == "frame"]
    keys = [n for n, each in enumerate(frames) if each["key_frame"]]
    assert facts["gop_frames"] == np.diff([*keys, len(frames)]).max()
    runs = groupby(each["pict_type"] for each in frames)
    assert facts["b_frames"] == max([len([*run]) for kind, run in runs if kind == "B"], default=0)
    sizes = [int(e["size"]) for e in listed if e["type"] == "packet" and "D" not in e["flags"]]
    if video["r_frame_rate"] == video["avg_frame_rate"] and facts["seconds"] > 1:
        window = np.ones(round(facts["rate"]))
        assert facts["peak_kbps"] == pytest.approx(
            np.convolve(sizes, window).max() * 8 / 1000, abs=0.1
        )


def assert_agrees_with_mediainfo(path):
    facts = present(path).as_json()
    general, *tracks = said_by("mediainfo", "--Output=JSON", path)["media"]["track"]
    video = next(each for each in tracks if each["@type"] == "Video")
    level = facts["level"]
    ours = {
        "Format_Level": level if isinstance(level, str) else level and float(level),
        "Format_Tier": facts["tier"],
        "BitDepth": str(facts["depth"]),
        "ChromaSubsampling": ":".join(facts["chroma"]),
        "Format_Settings_CABAC": "Yes" if facts["cabac"] else "No",
        "ScanType": "Progressive" if facts["scan"] == "progressive" else "Interlaced",
    }
    if facts["codec"] == "mpeg4":  # whose levels are part of its profiles
        del ours["Format_Level"]
    if isinstance(ours.get("Format_Level"), float):
        video["Format_Level"] = float(video["Format_Level"])
    stated = ours.keys() & video.keys()
    assert stated and {key: ours[key] for key in stated} == {key: video[key] for key in stated}
    if facts["container"] in ("mp4", "mov"):
        assert facts["index_first"] == (general["IsStreamable"] == "Yes")


@needs_peers
@pytest.mark.slow
@pytest.mark.parametrize("name", MADE)
def test_peers_agree_on_each_kind_of_file(studio, name):
    assert_agrees_with_ffprobe(made(studio, name))
    assert_agrees_with_mediainfo(made(studio, name))


@needs_peers
@pytest.mark.slow
@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_peers_agree_on_files_of_others(path):
    assert_agrees_with_ffprobe(path)
    assert_agrees_with_mediainfo(path)
