import io
import json
import os
import shutil
from pathlib import Path

import jsonschema
import pytest
from PIL import Image

from support.editing import make_film
from support.media import ffmpeg
from support.server import Server, body, images, run

OPERATIONS = {
    "resize", "resample_fps", "crop", "speed_change", "freeze_frame", "fade", "volume_adjust",
    "color_adjust", "blur_effect", "sharpen", "text_overlay", "image_overlay", "add_subtitles",
    "silence_removal", "zoom_effect", "ken_burns", "punch_in", "shake", "mirror_flip", "vignette",
    "pixelate", "flash", "chromatic_aberration", "glitch", "film_grain", "kaleidoscope",
    "full_image_overlay",
}  # fmt: skip


def plan_with(*operations, scene_id="film#0"):
    return {"segments": [{"scene_id": scene_id, "operations": list(operations)}]}


def test_the_catalog_shows_scenes_within_the_reply_limits(editor, room):
    result = editor.raw("build_catalog", sources=[room / "film.mkv", room / "small.ts"])
    scenes = body(result)["scenes"]
    assert [(each["id"], each["start"], each["end"]) for each in scenes[:3]] == [
        (f"film#{n}", 2 * n, 2 * n + 2) for n in range(3)
    ]
    assert body(result)["keyframes"] == [each["id"] for each in scenes]
    bars = Image.open(io.BytesIO(images(result)[1]))
    assert bars.getpixel((70, 20)) == pytest.approx((191, 191, 0), abs=4)
    assert editor.fail("scene_keyframes", scene_ids=["film#3"])["code"] == "unknown_scene_ids"
    assert editor.fail("scene_transcripts", scene_ids=["film#0"])["code"] == "no_transcript"


@pytest.mark.slow
def test_twelve_noisy_keyframes_fit_and_a_long_catalog_pages(tmp_path):
    shots = "color=gray:s=16x10:r=3:d=5,noise=alls=99:allf=t,scale=800:300,noise=alls=60,fps=15"
    ffmpeg(f'-f lavfi -i "{shots}" -preset ultrafast -crf 30', path := tmp_path / "noisy.mp4")
    with Server(tmp_path / "home", "--allow", tmp_path, VMAF_HOST_REPLY_LIMIT=3600) as server:
        assert server.fail("build_catalog")["code"] == "analysis_missing"
        assert server.call("analyze_video", path=path)["scenes"] == 15
        page = server.call("build_catalog")
        assert "omitted" not in page and f"offset: {len(page['scenes'])}" in page["note"]
        result = server.raw("scene_keyframes", scene_ids=[f"noisy#{n}" for n in range(12)])
    assert len(result.model_dump_json()) < 140_000
    assert {Image.open(io.BytesIO(each)).width <= 768 for each in images(result)} == {True}


def test_a_repaired_plan_can_be_sent_again(editor):
    plan = plan_with(
        {"op": "fade", "mode": "in", "window": {"start": -1, "stop": 9}},
        {"op": "freeze_frame", "timestamp": 5, "duration": 1},
    )
    second = plan_with({"op": "resize", "width": 160}, scene_id="film#1")["segments"][0]
    plan["segments"].append(second | {"transition_in": {"type": "fade", "duration": 7}})
    checked, repaired = (editor.call(tool, plan=plan) for tool in ("validate_edit", "repair_edit"))
    expected = [
        ("window_negative", "segments[0].operations[0]", 0),
        ("effect_window_exceeds_duration", "segments[0].operations[0]", 2),
        ("op_timestamp_out_of_range", "segments[0].operations[1]", 1.96),
        ("concat_mismatch", "segments[1]", [320, 180]),
        ("transition_too_long", "segments[1]", 1.96),
    ]
    assert [(r["code"], r["location"], r["new"]) for r in repaired["repairs"]] == expected
    assert [each["code"] for each in checked["errors"]] == [each[0] for each in expected]
    again = editor.call("validate_edit", plan=repaired["edit"])
    assert not checked["valid"] and again["valid"] and again["frames"] == 76
    assert editor.call("repair_edit", plan=repaired["edit"])["edit"] == repaired["edit"]


@pytest.mark.parametrize(
    ("plan", "code", "named"),
    [
        (plan_with({"op": "zoom_effect"}), "schema_invalid", "zoom_effect"),
        (plan_with() | {"music": 1}, "schema_invalid", "music"),
        ({"segments": []}, "schema_invalid", "segments"),
        (plan_with(scene_id="film#7"), "unknown_scene_ids", "film#7"),
        (plan_with({"op": "sharpen", "window": {"start": 1, "stop": 0}}), "window_order", "stop"),
        (plan_with({"op": "crop", "width": 400, "height": 10}), "crop_exceeds_source", "320"),
        (plan_with({"op": "speed_change", "speed": 99}), "degenerate_duration", "speed_change"),
        (plan_with({"op": "image_overlay", "source": "/etc/hosts"}), "path_not_allowed", "source"),
        (plan_with({"op": "text_overlay", "text": "x", "font_filename": "/etc/hosts"}),
         "path_not_allowed", "font_filename"),
        (plan_with({"op": "text_overlay", "text": "\ue123"}), "op_prediction_failed", "no letter"),
    ],
)  # fmt: skip
def test_a_fault_is_an_ordinary_reply_and_writes_nothing(editor, room, plan, code, named):
    reply = editor.call("run_edit", plan=plan, output_path=room / "never.mp4")
    (error,) = reply["errors"]
    assert error.keys() == {
        "code",
        "message",
        "location",
        "op",
        "field",
        "value",
        "limit",
        "detail",
    }
    assert error["code"] == code and named in str(error)
    assert reply["output_path"] is None and not (room / "never.mp4").exists()


def test_the_schema_is_a_resource_that_names_only_what_works(editor):
    schema = json.loads(
        editor.ask("read_resource", "schema://videopython/edit-plan").contents[0].text
    )
    assert schema["properties"]["post_operations"]["items"]["discriminator"]["mapping"].keys() == (
        OPERATIONS
    )
    jsonschema.validate(plan_with({"op": "crop", "width": 0.5, "height": 100}), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(plan_with({"op": "face_crop"}), schema)
    assert "edit-plan" in [each.name for each in editor.ask("list_resources").resources]


def test_outputs_stay_in_a_write_root_and_off_other_files(editor, room):
    source = make_film(room / "mute.mp4", codecs="-preset ultrafast", sound=False)
    editor.call("analyze_video", path=source)
    os.link(source, room / "twin.mp4")
    (room / "taken.mp4").write_text("mine")
    before, plan = source.read_bytes(), plan_with(scene_id="mute#0")

    def refusal(name, **more):
        return editor.fail("run_edit", plan=plan, output_path=room / name, **more)["code"]

    assert refusal("mute.mp4", overwrite=True) == refusal("twin.mp4", overwrite=True)
    assert refusal("twin.mp4", overwrite=True) == refusal("taken") == "output_exists"
    assert refusal("../outside.mp4") == "path_not_allowed"
    assert refusal("taken", overwrite=True) == "output_exists"
    assert refusal("taken.avi", overwrite=True) == "unsupported_format"
    reply = editor.call("run_edit", plan=plan, output_path=room / "taken.mov", overwrite=True)
    assert reply["output_path"] == str(room / "taken.mov") and not reply["has_audio"]
    assert (room / "taken.mov").read_bytes()[4:12] == b"ftypqt  "
    assert source.read_bytes() == before and (room / "taken.mp4").read_text() == "mine"


@pytest.mark.slow
def test_ids_outlive_a_restart_but_not_a_change_or_the_roots(editor, room, tmp_path):
    for name in ("a", "b"):
        (room / name).mkdir()
        editor.call("analyze_video", path=shutil.copy2(room / "film.mkv", room / name / "take.mkv"))
    plan = plan_with(scene_id="take-2#1")
    with Server(editor.home, "--allow", room / "b") as later:
        assert later.call("analyze_video", path=room / "b/take.mkv")["cached"]
        assert {each["id"][:6] for each in later.call("build_catalog")["scenes"]} == {"take-2"}
        assert later.call("validate_edit", plan=plan)["valid"]
        hidden = later.call("validate_edit", plan=plan_with(scene_id="take#1"))
        assert hidden["errors"][0]["code"] == "unknown_scene_ids"
        shutil.copy(room / "small.ts", room / "b/take.mkv")
        assert later.call("validate_edit", plan=plan)["errors"][0]["code"] == "source_unreadable"


def test_a_released_analysis_opens(tmp_path):
    video = tmp_path / "old.mp4"
    video.write_bytes(b"only its identity is read")
    os.utime(video, ns=(10**18, 10**18))
    stored = Path(__file__).with_name("analysis_v1.json").read_text()
    (tmp_path / "analyses").mkdir()
    (tmp_path / "analyses" / f"{json.loads(stored)['stamp']}.json").write_text(stored)
    assert json.loads(run(tmp_path, "call", "analyze_video", f"path={video}").stdout)["scenes"] == 2
    said = run(tmp_path, "call", "scene_transcripts", "scene_ids=old#1").stdout
    assert json.loads(said) == {"old#1": "Hello."}
