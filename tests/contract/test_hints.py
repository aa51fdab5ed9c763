"""A hint names only arguments that the called tool has. `Server.fail` checks every error."""

import shutil

import pytest

from support.hints import foreign_arguments
from support.media import X264, ffmpeg
from support.server import body, run
from vmaf_host._packs import Packs
from vmaf_host_scoring.flags import SPELT_AS_SCORE


def calls(ref, dis):
    quick = {"src": dis, "preset": "ultrafast"}
    return {
        "vmaf_score_encoded": {"reference_encoded": ref, "distorted_encoded": dis},
        "vmaf_score": {"ref": ref, "dis": dis},
        "compute_vmaf": {"reference_path": ref, "distorted_path": dis, "width": 64, "height": 64},
        "compare_encodes": {"reference": ref, "encodes": [dis]},
        "view_frame": {"ref": ref, "dis": dis},
        "describe_worst_frames": {"ref": ref, "dis": dis},
        "vmaf_vpl": {"ref": ref, "dis": dis, "fallback": True},
        "vmaf_score_remote": {"reference": ref, "distorted": dis},
        "extract_features": {"pairs": [{"reference": ref, "distorted": dis, "mos": 1}]},
        "run_compare": quick | {"target": 60, "encoders": "libx264"},
        "run_ladder": quick | {"target": 60, "resolutions": "32x32"},
        "run_tune_per_shot": quick | {"target": 60},
        "vmaf_per_shot": {"reference": dis},
        "vmaf_roi": {"reference": dis, "frame": 0},
        "analyze_video": {"path": dis},
    }


@pytest.fixture(scope="module")
def pairs(studio):
    small = studio.lossless("hint.mp4", "trim=end_frame=12,scale=160:68")
    tiny, folder = studio.make("hint_32.y4m", "-frames:v 3 -s 32x32"), studio.folder
    (folder / "hint_playlist.mp4").write_text("#EXTM3U\na.ts\n")
    (folder / "hint.yuv").write_bytes(bytes(1000))
    ffmpeg("-i", small, X264, "-movflags faststart", cut := folder / "hint_cut.mp4")
    cut.write_bytes(cut.read_bytes()[:-300])
    changed = {
        "shape_mismatch": "pad=160:120:0:26",
        "hdr_mismatch": "setparams=color_trc=smpte2084",
        "turned": "transpose=1",
        "tinted": "lutyuv=u=60:v=200",
    }
    others = {k: studio.lossless(f"hint_{k}.mp4", v, source=small) for k, v in changed.items()}
    others |= {
        "playlist_refused": folder / "hint_playlist.mp4",
        "unreadable_media": folder / "hint.yuv",
    }
    others |= {"corrupt_media": cut}
    return {name: (small, path) for name, path in others.items()} | {
        "frame_too_small": (tiny, tiny)
    }


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        ("frame_too_small", "scale_to"),
        ("shape_mismatch", "crop"),
        ("turned", "rotate"),
        ("hdr_mismatch", "allow_hdr_mismatch"),
        ("playlist_refused", "distorted_segments"),
        ("unreadable_media", "distorted_raw"),
        ("corrupt_media", "allow_errors"),
    ],
)
def test_a_cure_is_named_only_to_the_tools_that_take_it(server, pairs, fault, cure):
    hints = {}
    for tool, arguments in calls(*pairs[fault]).items():
        if tool.startswith(("run_", "analyze")) and fault in (
            "shape_mismatch",
            "turned",
            "hdr_mismatch",
        ):
            continue  # these read one file, in which nothing is wrong
        reply = body(server.raw(tool, **arguments))
        row = reply.get("encodes", [reply])[0] if tool == "compare_encodes" else reply
        hints[tool] = row.get("hint", "")
    assert {tool: found for tool in hints if (found := foreign_arguments(tool, hints[tool]))} == {}
    assert cure in hints["vmaf_score_encoded"] and hints["view_frame"]


def test_a_foreign_argument_is_noticed():
    hint = "Scale both videos up with scale_to, or pass rotate: 90. Check preset and maxrate."
    assert foreign_arguments("run_compare", hint) == {"scale_to", "rotate"}


def test_hints_name_what_exists(server, studio):
    pair = studio.reference, studio.encode
    assert "float_ssim" in server.refuse(*pair, feature=["ssim"])["hint"]
    bare = server.score(*pair, no_prediction=True, frame_cnt=3)["report_id"]
    hint = server.fail("get_report", report_id=bare, view="worst")["hint"]
    assert "xml" not in hint and "metric" in hint


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    ("command", "fault", "flags"),
    [
        ("score", "hdr_mismatch", "--allow-hdr-mismatch"),
        ("view", "turned", "--rotate 90"),
        ("compare", "corrupt_media", "use vmaf-host score"),
        ("check", "tinted", "--model auto and --set feature=ciede"),
    ],
)
def test_a_command_names_its_own_flags(pairs, tmp_path, command, fault, flags):
    reference, encode = pairs[fault]
    files = (encode, "--master", reference) if command == "check" else (reference, encode)
    text = said(run(tmp_path, command, *files, *(["--json"] if command[0] == "c" else [])))
    assert "vmaf_score" not in text and ": true" not in text
    assert flags in text
    if command == "score":  # and the advice works
        assert run(tmp_path, command, *files, *flags.split()).returncode == 0


def test_warnings_and_pages_name_flags_and_leave_names_alone(studio, server, tmp_path):
    late = studio.make("advised.mp4", "-vf trim=start_frame=3,setpts=PTS-STARTPTS", X264)
    late = shutil.copy(late, tmp_path / "my frame_cnt take.mp4")
    page = tmp_path / "page.html"
    done = run(server.home, "score", studio.reference, late, "--align", "index", "--html", page)
    for text in (said(done), page.read_text()):
        assert "vmaf-host score corrects it, unless --align, --offset or" in text
    assert "my frame_cnt take.mp4" in page.read_text()
    # A tool's caller still reads of arguments.
    files = f"reference_encoded={studio.reference}", f"distorted_encoded={late}"
    called = run(server.home, "call", "vmaf_score_encoded", *files, "align=index")
    assert "vmaf_score_encoded corrects it, unless `align`" in called.stdout
    broken = tmp_path / "my max_offset take.mp4"
    broken.write_text("no video")
    assert broken.name in said(run(server.home, "score", studio.reference, broken))


def test_a_bad_value_is_laid_to_its_flag(studio, tmp_path):
    text = said(run(tmp_path, "score", studio.reference, "gone.mp4", "--max-offset", -1))
    assert "--max-offset: " in text and "distorted_encoded" not in text and "schema" not in text
    text = said(run(tmp_path, "tune", studio.reference, "--bufsize", "2M"))
    assert "--bufsize does nothing without --maxrate" in text


def test_advice_points_only_to_flags_that_exist():
    flags = {e for each in Packs(None).commands["score"].actions() for e in each.option_strings}
    assert {each.split()[-1] for each in SPELT_AS_SCORE.values()} <= flags


def test_a_fact_is_not_taken_for_an_argument(studio, tmp_path):
    done = run(tmp_path, "check", studio.encode, "--facts-only", "--rule", "audio_tracks==1")
    assert done.returncode == 1 and "audio_tracks is 0" in said(done)
