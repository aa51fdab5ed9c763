"""Encoders from the user's ffmpeg, from hardware and from another pack."""

import os
import re
import sys

import av
import pytest

from support import masters
from support.masters import account, light
from support.media import FFMPEG, close, ffmpeg, judge, mean, run_command
from support.packs import install
from support.server import Server, first_only, run

QUICK = {"target": 80, "preset": "ultrafast", "overwrite": True}
OUTSIDER = """
from vmaf_host import hookimpl

VMAF_HOST_API = 1

@hookimpl(optionalhook=True)
def sidecars__encoders():
    from vmaf_host_sidecars.api import Encoder

    return [
        Encoder(name="mpeg4", quality_option=("qmin", "qmax"), quality_range=(2, 31)),
    ]
"""


@pytest.fixture(scope="module")
def short(studio):
    return studio.make("master_short.y4m", "-frames:v 12", source=masters.small(studio))


@pytest.fixture(scope="module")
def own(studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    install(folder, "outsider", OUTSIDER)
    variables = {"VMAF_HOST_FFMPEG": FFMPEG, "PYTHONPATH": folder}
    with Server(folder / "home", "--allow-write", studio.folder, **variables) as running:
        yield running


@pytest.mark.parametrize("encoder", ["libaom-av1", "librav1e", "libvvenc", "mpeg4"])
def test_an_encoder_of_the_users_ffmpeg_is_searched(own, studio, short, encoder):
    output = studio.folder / f"own_{encoder}.mkv"
    call = QUICK | ({"preset": "medium"} if encoder == "mpeg4" else {})
    reply = own.call("run_compare", src=short, encoders=encoder, output=output, **call)
    (row,), deep = reply["rows"], "format=yuv420p10le" if "vvenc" in encoder else "null"
    assert row["score"] == close(mean(judge(short, output, ref=deep))) and row["score"] >= 80
    assert row["ffmpeg_bin"] == FFMPEG and row["encodes"] <= 8 and reply["dropped"] == []
    assert "25 fps" in account(output)
    run_command(row["command"].replace(row["command"].split(" -i ")[0], "ffmpeg"))
    assert mean(judge(short, output, ref=deep)) == pytest.approx(row["score"], abs=0.5)


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["libaom-av1", "librav1e", "libvvenc", "libvpx-vp9", "libx265"])
def test_hdr_shots_and_ladders_come_through_the_pipe(own, studio, encoder):
    source, output = masters.hdr10(studio), studio.folder / f"own_hdr_{encoder}.mkv"
    call = {"src": source, "encoder": encoder, **QUICK}
    reply = own.call("run_tune_per_shot", **call, render=True, output=output, scene_threshold=14)
    assert light(output) == pytest.approx(light(source), abs=2e-4)
    assert {each["kind"] for each in reply["dropped"]} <= {"chroma_siting"}
    assert reply["rendered"]["scores"]["mean"] == close(mean(judge(source, output)), 1e-4)
    assert len(reply["shots"]) > 1 and reply["rendered"]["worst_shot"] >= 79
    package = {"format": "hls", "keyint": 16, "output_dir": output.with_suffix("")}
    manifest = own.call("run_ladder", **call, resolutions="192x108,128x72", **package)["output"]
    checked = own.call("check_delivery", masters=[source], encodes=[manifest])
    assert checked["passed"], checked["rows"]


@pytest.mark.posix
def test_the_program_gets_a_pipe_and_another_program_gets_new_probes(short, tmp_path):
    def tune(comment):
        program.write_text(f'#!/bin/sh\n# {comment}\necho "$@" >>{log}\nexec {FFMPEG} "$@"\n')
        program.chmod(0o755)
        return [server.call("run_compare", src=short, encoders="x264", **QUICK) for _ in "12"]

    program, log = tmp_path / "ffmpeg", tmp_path / "log"
    with Server(tmp_path, "--allow", short.parent, VMAF_HOST_FFMPEG=program) as server:
        counts = [reply["rows"][0]["encodes"] for name in ("a", "bb") for reply in tune(name)]
        assert [bool(each) for each in counts] == [True, False, True, False]
        assert short.name not in log.read_text() and "-i pipe:0" in log.read_text()
        wrong = server.fail("run_compare", src=short, encoders="x264", encoder_params={"me": "no"})
        assert wrong["code"] == "encoder_failed" and "me" in wrong["error"]
        program.unlink()
        assert "VMAF_HOST_FFMPEG" in server.fail("run_compare", src=short)["error"]


@pytest.mark.posix
def test_an_encode_that_lacks_frames_is_done_again_or_refused(short, tmp_path):
    # It stops early and says nothing, unless it is told to take one frame at a time.
    program = tmp_path / "ffmpeg"
    program.write_text(
        f"#!{sys.executable}\nimport subprocess, sys\nargv = sys.argv[1:]\n"
        "if 'pipe:0' in argv and 'maxparallelframes=0' not in ' '.join(argv):\n"
        "    argv[-1:-1] = ['-frames:v', '3']\n"
        "given = sys.stdin.buffer.read() if 'pipe:0' in argv else b''\n"
        f"sys.exit(subprocess.run([{FFMPEG!r}, *argv], input=given).returncode)\n"
    )
    program.chmod(0o755)
    with Server(tmp_path, "--allow", short.parent, VMAF_HOST_FFMPEG=program) as server:
        error = server.fail("run_compare", src=short, encoders="x264", **QUICK)
        assert error["code"] == "encoder_failed" and "only 3 of" in error["error"]
        assert server.call("run_compare", src=short, encoders="vvenc", **QUICK)["rows"][0]["ok"]


def test_an_encoder_that_cannot_run_says_why(server, short, tmp_path):
    absent = server.fail("run_compare", src=short, encoders="libvvenc")
    assert absent["code"] == "encoder_unavailable" and "VMAF_HOST_FFMPEG" in absent["hint"]
    assert "libx264" in server.fail("run_compare", src=short, encoders="libx266")["hint"]
    rows = server.call("run_compare", src=short, encoders="x264,h264_nvenc", **QUICK)["rows"]
    if not any(map(os.path.exists, ("/dev/nvidiactl", "C:/Windows/System32/nvcuda.dll"))):
        assert rows[0]["ok"] and re.search("trial frame.*cuda|built without", rows[1]["error"])
    listed = run(tmp_path, "encoders", VMAF_HOST_FFMPEG=FFMPEG).stdout
    assert re.search("ok +librav1e", listed) and "hevc_videotoolbox" in listed


@pytest.mark.slow
def test_ffmpeg_knows_every_option_that_hardware_is_given():
    from vmaf_host_scoring.api import Geometry
    from vmaf_host_sidecars.encoding.encoders.own import own_encoders
    from vmaf_host_sidecars.encoding.encoders.runner import BundledFfmpeg
    from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings

    for encoder in (each for each in own_encoders() if re.search("nvenc|qsv|amf", each.name)):
        stated = av.CodecContext.create(encoder.name, "w").supported_options
        known = {each.name: each for each in (*stated.generic, *stated.private)}
        assert set(encoder.allowed_params) <= known.keys(), encoder.name
        for preset, profile in zip(encoder.presets, [None, *encoder.profiles] * 20, strict=False):
            chosen = {"preset": preset, "profile": profile, "keyint": 9, "fixed_gop": True}
            settings = EncoderSettings(encoder=encoder, runner=BundledFfmpeg(), **chosen)
            assert settings.formats()
            for key, value in settings.options(encoder.quality_range[1], Geometry(64, 64)).items():
                names = {each.name for each in known[key].choices}
                assert value.lstrip("+") in names or float(value) <= known[key].max, (
                    encoder.name,
                    key,
                )


@pytest.mark.parametrize(
    ("encoder", "option", "presets", "real"),
    first_only(
        [("libvpx-vp9", "cpu-used", ["8", "5"], "5"), ("libsvtav1", "preset", ["13", "11"], "11")]
    ),
)
def test_presets_that_run_alike_are_reported_as_what_ran(
    server, short, encoder, option, presets, real
):
    digests = {
        re.search("MD5=.*", ffmpeg("-i", short, f"-c:v {encoder} -{option} {each} -f md5 pipe:2"))[
            0
        ]
        for each in presets
    }
    reply = server.call("run_compare", src=short, encoders=encoder, presets=presets, target=80)
    (row,) = reply["rows"]
    assert (
        len(digests) == 1 and row["settings"]["preset"] == real and "same as" in reply["notes"][1]
    )
    assert f"-{option}:v {real} " in row["command"]


def test_hardware_is_told_what_it_needs_for_a_constant_quality():
    from vmaf_host_scoring.api import Geometry
    from vmaf_host_sidecars.encoding.encoders.own import own_encoders
    from vmaf_host_sidecars.encoding.encoders.runner import BundledFfmpeg
    from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings

    def options(name, **chosen):
        encoder = next(each for each in own_encoders() if each.name == name)
        settings = EncoderSettings(
            encoder=encoder, runner=BundledFfmpeg(), preset="medium", **chosen
        )
        return settings.options(30, Geometry(1920, 1080))

    # ffmpeg's own -q:v 30 sets this flag, and the quality times FF_QP2LAMBDA.
    assert options("hevc_videotoolbox") == {"global_quality": "3540", "flags": "+qscale"}
    assert int(options("h264_nvenc")["maxrate"]) > 50e6
    assert options("h264_nvenc", maxrate=4_000_000)["maxrate"] == "4000000"
