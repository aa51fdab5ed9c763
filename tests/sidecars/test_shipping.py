"""A finished file has all that its source had, by ffmpeg's account, or the reply says what not."""

import re

import av
import numpy as np
import pytest

from support import masters
from support.masters import account, cues, light
from support.media import close, ffmpeg, judge, mean, run_command
from support.server import first_only

QUICK = {"target": 80, "preset": "ultrafast", "overwrite": True}


@pytest.fixture
def tune(server, studio):
    def run(source, name, encoder="libx264", **arguments):
        output = studio.folder / f"shipped_{name}"
        call = {"src": source, "encoders": encoder, "output": output, **QUICK, **arguments}
        return server.call("run_compare", **call), output

    return run


def kinds(reply):
    return sorted({each["kind"] for each in reply["dropped"]})


def streams(path):
    found = re.findall(r"Stream #0:(\d)(?:\[\w+\])?(\(\w+\))?: (\w+): (\w+)(.*)", account(path))
    flags = r"\((default|forced|comment|hearing impaired|attached pic)\)"
    return [
        (kind, codec, tag, re.findall(flags, rest)) for _, tag, kind, codec, rest in sorted(found)
    ]


def chapters(path):
    return re.findall(r"start (\d\.\d)\d+, end .*\n.*\n +title +: (.*)", account(path))


def samples(path, track=0, channels=2):
    raw = path.with_name(f"{path.name}.{track}.f32")
    ffmpeg("-i", path, f"-map 0:a:{track} -af aresample=48000:first_pts=0 -f f32le", raw)
    return np.fromfile(raw, "<f4").reshape(-1, channels).T


def likeness(one, other):
    return np.corrcoef(one[:80_000], other[:80_000])[0, 1]


def test_matroska_keeps_everything(studio, tune):
    source = masters.with_everything(studio)
    reply, output = tune(source, "everything.mkv")
    assert reply["dropped"] == [] and streams(output)[1:] == streams(source)[1:]
    assert chapters(output) == chapters(source) == [("0.0", "Début"), ("0.8", "End")]
    assert [cues(output, n) for n in (0, 1)] == [cues(source, n) for n in (0, 1)]
    said = account(output)
    for tag in ('A "title" & <more>', "A001", "10:00:00:12", "Commentaire", "font.ttf"):
        assert tag in said
    assert "25 fps, 25 tbr" in said and b"not a font" in output.read_bytes()
    assert (samples(output, 1, 6) == samples(source, 1, 6)).all()
    (row,) = reply["rows"]
    assert row["size_bytes"] == pytest.approx(row["predicted_size_bytes"], rel=0.03)
    run_command(row["command"])
    assert streams(output)[1:6] == streams(source)[1:6] and chapters(output) == chapters(source)


@pytest.mark.parametrize("suffix", first_only(["mp4", "mov"]))
def test_mp4_keeps_what_it_can_and_lists_the_rest(studio, tune, suffix):
    source = masters.with_everything(studio)
    reply, output = tune(source, f"everything.{suffix}")
    found = streams(output)
    assert [each[:3] for each in found[1:5]] == [
        ("Audio", "aac", "(eng)"),
        ("Audio", "ac3", "(fre)" if suffix == "mp4" else "(fra)"),
        ("Subtitle", "mov_text", "(eng)"),
        ("Subtitle", "mov_text", "(fre)" if suffix == "mp4" else "(fra)"),
    ]
    assert chapters(output) == chapters(source) and cues(output) == cues(source)
    assert re.search(
        r"00,200 --> .*00,800\nUn panneau\nBonjour\n.*01,200\nUn", cues(output, 1), re.S
    )
    assert all(each in account(output) for each in ("10:00:00:12", "Commentaire", '"title"'))
    lost = " ".join(each["message"] for each in reply["dropped"])
    assert "font.ttf" in lost and "subtitle_styles" in kinds(reply) and "Dropped" in reply["text"]
    # Each is either in the file or in the list, and never in both.
    assert ("A001" in account(output)) != ("reel" in lost)
    assert ("attached pic" in account(output)) != ("cover.png" in lost)
    assert ("forced" in found[4][3]) != ("forced" in lost)
    assert ("comment" in found[2][3]) != ("flag comment" in lost)


@pytest.mark.slow
def test_mov_keeps_a_language_in_either_of_its_codes(studio, tune):
    codes = {"fre": "fra", "deu": "ger", "cze": "ces", "nld": "dut", "rum": "ron", "slo": "slk"}
    tracks = [f"-map 1 -metadata:s:a:{n} language={code}" for n, code in enumerate(codes)]
    sound = "-f lavfi -i sine=d=0.5 -map 0:v -t 0.5 -ac 2 -c:a aac -vf scale=160:68"
    reply, output = tune(studio.make("six_languages.mkv", sound, *tracks), "six_languages.mov")
    assert [each[2] for each in streams(output)[1:]] == [f"({each})" for each in codes.values()]
    assert "track_labels" not in kinds(reply)


def test_audio_is_encoded_mapped_or_left_out(server, studio, tune):
    source = masters.with_everything(studio)
    chosen = {"audio": "opus", "audio_tracks": ["fr", "1"], "audio_bitrate": "192k"}
    reply, output = tune(source, "opus.mkv", **chosen)
    assert [each[:3] for each in streams(output)[1:3]] == [
        ("Audio", "opus", "(fre)"),
        ("Audio", "opus", "(eng)"),
    ]
    assert "5.1" in account(output) and reply["dropped"] == []
    assert likeness(samples(output, 1)[0], samples(source)[0]) > 0.8
    reply, output = tune(source, "mute.mkv", audio="none")
    assert "Audio" not in account(output) and len(reply["dropped"]) == 2
    call = {"src": source, "encoders": "x264", "output": output, **QUICK}
    assert "Commentaire" in server.fail("run_compare", **call, audio_tracks=["deu"])["hint"]
    for wrong in (
        {"audio_tracks": ["1+2"]},
        {"audio_tracks": [1, "eng"]},
        {"audio_bitrate": "96k"},
    ):
        assert server.fail("run_compare", **call, **wrong)["code"] == "invalid_arguments"


def test_mono_tracks_are_joined_and_the_timecode_stays(studio, tune):
    source = masters.with_mono_pair(studio)
    reply, output = tune(source, "joined.mp4", audio_tracks=["1+2"])
    for _ in range(2):
        left, right = samples(output)
        assert likeness(left, samples(source, 0, 1)[0]) > 0.8 and reply["dropped"] == []
        assert likeness(right, samples(source, 1, 1)[0]) > 0.8 and "01:02:03:04" in account(output)
        run_command(reply["rows"][0]["command"])


@pytest.mark.parametrize(
    ("encoder", "suffix"),
    first_only([("libx265", "mp4"), ("libx264", "mkv"), ("libsvtav1", "mkv"), ("av1", "mp4")]),
)
def test_hdr10_is_kept_in_the_stream_and_in_the_container(studio, tune, encoder, suffix):
    source = masters.hdr10(studio)
    reply, output = tune(source, f"hdr_{encoder}.{suffix}", encoder, keyint=24)
    assert reply["dropped"] == [] and {1234, 321, 4000, 0.708} <= set(light(source))
    bare = output.with_suffix({"libx265": ".hevc", "libx264": ".h264"}.get(encoder, ".obu"))
    ffmpeg("-i", output, "-c copy", bare)
    for path, frame in ((output, 0), (bare, 0), (bare, 24)):
        assert light(path, frame) == pytest.approx(light(source), abs=2e-4)
    assert "MaxCLL=1234" in account(output) and "bt2020nc/bt2020/smpte2084" in account(output)
    assert "cl:topleft" in ffmpeg("-i", output, "-frames:v 1 -vf showinfo -f null -")
    assert reply["rows"][0]["score"] == close(mean(judge(source, output)))


@pytest.mark.parametrize("suffix", first_only(["mkv", "mp4", "mov"]))
def test_a_broadcast_keeps_the_name_of_its_own_service(studio, tune, suffix):
    tracks = "-f lavfi -i sine=d=1 -map 0 -map 1 -c:v copy -c:a aac"
    services = "-program title=Radio:st=1 -program title=Télé:st=0"
    source = studio.make("broadcast.ts", tracks, services, source=masters.small(studio))
    reply, output = tune(source, f"broadcast.{suffix}")
    assert re.findall(r"(service_\w+) *: (.*)", account(output).lower()) == [
        ("service_name", "télé")
    ]
    assert reply["dropped"] == []


def test_dolby_vision_and_alpha_are_listed(server, studio, tune):
    assert kinds(tune(masters.dolby_vision(studio, 8, 1), "dolby.mp4")[0]) == ["dolby_vision"]
    error = server.fail("run_compare", src=masters.dolby_vision(studio, 5, 0), encoders="x264")
    assert "profile 5" in error["error"]
    clear = studio.make("alpha.mov", "-pix_fmt argb -c:v qtrle", source=masters.small(studio))
    assert kinds(tune(clear, "opaque.mp4")[0]) == ["alpha"]


@pytest.mark.parametrize("encoder", first_only(["libx264", "libx265", "libsvtav1"]))
def test_closed_captions_stay_with_their_frames(studio, tune, encoder):
    def captions(path):
        with av.open(path) as container:
            return [bytes(f.side_data.get("A53_CC") or b"") for f in container.decode(video=0)]

    source = masters.with_captions(studio)
    reply, output = tune(source, f"captioned_{encoder}.mp4", encoder, preset="veryfast")
    assert len(set(captions(source))) == 48
    is_kept = captions(output) == captions(source)
    assert (is_kept, kinds(reply)) == (
        (False, ["closed_captions"]) if "av1" in encoder else (True, [])
    )


@pytest.mark.parametrize(
    ("arguments", "likewise"),
    first_only(
        [
            (
                {"deinterlace": "field", "crop": "auto", "size": "144x-2", "profile": "baseline"},
                "bwdif,crop=192:108:0:14,scale=144:80:flags=bicubic",
            ),
            ({}, "bwdif=send_frame"),
            ({"crop": "160:96:2:20", "deinterlace": "off"}, "crop=160:96:2:20"),
            ({"size": "68p"}, "bwdif=send_frame,scale=96:68:flags=bicubic"),
        ]
    ),
)
def test_the_score_is_against_the_source_treated_likewise(studio, tune, arguments, likewise):
    filters = "pad=192:136:0:14,interlace=lowpass=0"
    source = masters.lossless(studio, "barred.mov", filters, "-flags +ildct -timecode 00:00:01:05")
    reply, output = tune(source, f"treated_{len(likewise)}.mp4", **arguments, preset="veryfast")
    (row,), is_doubled = reply["rows"], arguments.get("deinterlace") == "field"
    report = judge(source, output, ref=likewise)
    assert row["score"] == close(mean(report)) and len(report["frames"]) == 24 * (1 + is_doubled)
    assert "treated likewise" in " ".join(reply["notes"]) and reply["treatment"]
    assert ("Constrained Baseline" in account(output)) == ("profile" in arguments)
    assert f"00:00:01:{10 if is_doubled else 5:02d}" in account(output)
    assert reply["dropped"] == []
    run_command(row["command"])
    assert mean(judge(source, output, ref=likewise)) == pytest.approx(row["score"], abs=1.5)


def test_a_render_of_shots_keeps_everything_too(server, studio):
    source, output = masters.with_everything(studio), studio.folder / "shipped_shots.mkv"
    call = {"src": source, "render": True, "output": output, "scene_threshold": 14, **QUICK}
    reply = server.call("run_tune_per_shot", **call, deinterlace="frame")
    assert reply["dropped"] == [] and streams(output)[1:] == streams(source)[1:]
    assert len(reply["shots"]) > 1 and chapters(output) == chapters(source)
    truth = mean(judge(source, output, ref="bwdif=send_frame"))
    assert reply["rendered"]["scores"]["mean"] == close(truth, 1e-4)
