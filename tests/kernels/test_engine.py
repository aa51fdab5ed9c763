"""The native engine, through the installed command."""

import json
import shutil
from pathlib import Path

import pytest

import vmaf_host_kernels
from support.media import close, judge, mean
from support.server import Server, first_only, run

SCALAR = {"engine": "builtin", "cpumask": 65535}
EVERYTHING = {"detail": "frames", "precision": "max", "frame_cnt": 8}


def same_frames(ours, theirs):
    for frame, expected in zip(ours["frames"], theirs["frames"], strict=True):
        assert frame["metrics"] == close(expected["metrics"], 1e-9)
    assert ours["aggregate_metrics"] == close(theirs["aggregate_metrics"], 1e-9)


def test_auto_takes_it_and_agrees_with_ffmpeg(server, studio):
    reply = server.score(studio.reference, studio.encode)
    assert reply["engine"] == "native" and reply["engine_note"].endswith("): adm, motion, vif")
    assert reply["summary"]["mean"] == close(mean(judge(studio.reference, studio.encode)))
    plain = server.score(studio.reference, studio.encode, engine="builtin", frame_cnt=2)
    assert plain["engine"] == "builtin" and "engine_note" not in plain


@pytest.mark.parametrize(
    ("options", "of_libvmaf"),
    [
        ({"neg": True, "feature": ["psnr=enable_apsnr=true", "cambi"]}, "psnr"),
        ({"model": "version=vmaf_b_v0.6.3", "subsample": 3}, None),
        ({"model": "version=vmaf_v1.0.16_hfr_3d0h"}, "speed_chroma"),
        (
            {"feature": ["adm=adm_skip_aim=true", "vif=vif_skip_scale0=true"]},
            "adm, vif=vif_skip_scale0=true",
        ),
        ({"no_prediction": True, "threads": 1}, None),
    ],
)
def test_replies_equal_libvmafs(server, studio, options, of_libvmaf):
    pair = studio.reference, studio.encode
    ours = server.score(*pair, **options, **EVERYTHING)
    same_frames(ours, server.score(*pair, **options, **EVERYTHING, **SCALAR))
    assert ours["engine"] == "native"
    assert (ours["engine_note"].partition("; libvmaf: ")[2] or None) == of_libvmaf


def test_columns_come_in_libvmafs_order(server, studio):
    options = {"neg": True, "feature": ["psnr"], "threads": 1, "csv": True, "frame_cnt": 2}
    pair = studio.reference, studio.encode
    ours, theirs = (server.score(*pair, **options, **each)["output"] for each in ({}, SCALAR))
    assert ours == theirs


def test_libvmafs_cure_for_narrow_frames_does_not_slow_the_kernels(server, studio):
    narrow = studio.lossless("narrow270.mp4", "scale=270:120", "-frames:v 2")
    reply = server.score(narrow, narrow, feature=["adm=adm_noise_weight=0"])
    assert "plain" not in reply["engine_note"] and "without SIMD" in reply["conversions"][0]
    assert reply["pooled_metrics"]["integer_adm2_nw_0"]["min"] == close(1, 1e-3)


def test_it_covers_every_built_in_model(server, studio):
    pair = [
        studio.lossless(f"tall{n}.mp4", "scale=400:340", "-frames:v 3", source)
        for n, source in enumerate((studio.reference, studio.encode))
    ]
    models = [each["path"] for each in server.call("list_models")["models"] if each["built_in"]]
    assert len(models) == 13
    for model in models:
        ours = server.score(*pair, model=model, **EVERYTHING)
        assert ours["engine_note"].partition("; libvmaf: ")[2] == (
            "speed_chroma" if "v1.0" in model else ""
        )
        same_frames(ours, server.score(*pair, model=model, **EVERYTHING, **SCALAR))


def test_encodes_that_share_a_pass_score_as_they_do_alone(server, studio):
    late = studio.make("kernels_late.mp4", "-vf trim=start_frame=3,setpts=PTS-STARTPTS -crf 30")
    encodes = [studio.encode, late]
    rows = server.call("compare_encodes", reference=studio.reference, encodes=encodes)
    assert rows["engine"] == "native"
    for row in rows["encodes"]:
        alone = server.score(studio.reference, row["path"], engine="builtin")
        assert row["as_played"] == close(alone["summary"]["as_played"])


def test_cpumask_chooses_the_instruction_set(server, studio):
    pair, short = (studio.reference, studio.encode), {"cpumask": 255, "frame_cnt": 2}
    assert server.score(*pair, **short)["engine"] == "builtin"
    assert "(plain C)" in server.score(*pair, **short, engine="native")["engine_note"]
    assert "AVX-512" not in server.score(*pair, cpumask=16, frame_cnt=2).get("engine_note", "")


def test_what_it_lacks(server, studio):
    pair = studio.reference, studio.encode
    assert server.score(*pair, metric="ciede", frame_cnt=2)["engine"] == "builtin"
    refusal = server.refuse(*pair, metric="ciede", engine="native")
    assert refusal["code"] == "engine_missing" and "does not compute ciede" in refusal["error"]
    assert server.refuse(*pair, backend="cuda", engine="native")["code"] == "engine_missing"


@pytest.mark.parametrize(
    ("name", "column"),
    [("psnr", "psnr_y"), ("xpsnr", "xpsnr_y"), ("float_ssim",) * 2, ("ms_ssim", "float_ms_ssim")],
)
def test_the_plain_metrics_are_native_and_go_by_their_names(server, studio, name, column):
    pair = studio.reference, studio.encode
    ours = server.score(*pair, metric=name, frame_cnt=5)
    theirs = server.score(*pair, metric=column, frame_cnt=5, engine="builtin")
    assert ours["engine"] == "native" != theirs["engine"]
    assert ours["summary"] == theirs["summary"]
    assert ours["pooled_metrics"] == theirs["pooled_metrics"]


def test_weights_that_libvmaf_lacks_are_refused(server, studio):
    options = {"model": "version=vmaf_v1.0.16_3d0h", "frame_cnt": 2}
    refusal = server.refuse(studio.reference, studio.encode, view_distance=4, **options)
    assert refusal["code"] == "invalid_model" and "1080 from 5" in refusal["hint"]
    overflowing = server.refuse(studio.reference, studio.encode, feature=["adm=adm_csf_mode=1"])
    assert "adm_csf_scale=0.002893" in overflowing["hint"]


def unbuilt(pack):
    shutil.rmtree(pack / "built")
    (pack / "built").mkdir()
    (pack / "built/build.json").write_text(json.dumps({"failure": "no compiler here"}))


def miscompiled(pack):
    for path in (pack / "built").glob("*.so"):
        right, wrong = (ratio.to_bytes(8, "little") for ratio in (0x3EDB7CDFD9D7BDBB, 0x40F << 52))
        assert right in path.read_bytes()  # VIF's 65536e-10
        path.write_bytes(path.read_bytes().replace(right, wrong))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "cause"),
    first_only(
        [(miscompiled, "differs from libvmaf here: integer_vif"), (unbuilt, "no compiler here")]
    ),
)
def test_a_faulty_build_is_passed_over_and_named(studio, tmp_path, damage, cause):
    damage(shutil.copytree(Path(vmaf_host_kernels.__file__).parent, tmp_path / "vmaf_host_kernels"))
    with Server(tmp_path / "home", "--allow", studio.folder, PYTHONPATH=tmp_path) as server:
        reply = server.score(studio.reference, studio.encode)
        assert reply["engine"] == "builtin" and cause in reply["engine_note"]
        assert reply["summary"]["mean"] == close(mean(judge(studio.reference, studio.encode)))
        assert cause in server.refuse(studio.reference, studio.encode, engine="native")["error"]
        checked = server.call("vmaf_bench", resolution="576x324", frames=2, validate=True)
        assert checked["validation_failed"] == (damage is miscompiled)
    doctor = run(tmp_path / "home", "doctor", PYTHONPATH=tmp_path).stdout
    assert any(line.startswith("warn") and cause in line for line in doctor.splitlines())
