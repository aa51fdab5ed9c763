"""Analyses as files, and the operations that follow the transcript which one of them brings."""

import hashlib
import json
import shutil

import numpy as np
import pytest

from support.editing import beeps, make_film, pictures, shot, with_ops
from support.server import Server, codes

WORDS = [(0.52, 0.72, "one"), (2.52, 2.72, "two"), (2.72, 3.2, "more."), (4.52, 4.72, "six")]
QUIET = {"op": "silence_removal", "padding": 0.12}


@pytest.fixture(scope="module")
def exported(editor, room):
    """`talk` has a word on each beep."""
    video, file = make_film(room / "talk.mkv"), room / "talk.json"
    editor.call("analyze_video", path=video)
    reply = editor.call("export_analysis", source=video, output_path=file)
    assert reply["provenance"]["source_sha256"] == hashlib.sha256(video.read_bytes()).hexdigest()
    words = [dict(zip(("start", "end", "text"), word, strict=True)) for word in WORDS]
    shutil.copy(file, room / "wordless.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"words": words}), "utf-8-sig")
    assert editor.call("import_analysis", path=file)["replaced"]
    return file


def test_an_analysis_moves_to_another_home_with_its_video(exported, editor, room, tmp_path):
    moved, file = (
        shutil.copy(room / "talk.mkv", tmp_path / "m.mkv"),
        shutil.copy(exported, tmp_path),
    )
    with Server(tmp_path / "home", "--allow-write", tmp_path) as server:
        assert server.fail("import_analysis", path=file)["code"] == "path_not_allowed"
        reply = server.call("import_analysis", path=file, source=moved)
        assert {"path", "source", "config", "provenance", "analyzers"} < set(reply)
        scenes = server.call("build_catalog")["scenes"]
        assert [(each["start"], each["transcript"]) for each in scenes] == [
            (0, "one"), (2, "two more."), (4, "six")
        ]  # fmt: skip
        with open(moved, "ab") as video:
            video.write(b"0")
        assert (
            server.fail("import_analysis", path=file, source=moved)["code"] == "analysis_mismatch"
        )


def test_an_import_or_an_export_loses_nothing(exported, editor, room):
    assert not editor.call("import_analysis", path=room / "wordless.json")["replaced"]
    assert "two more." in json.dumps(editor.call("scene_transcripts", scene_ids=["talk#1"]))
    video = room / "talk.mkv"
    for target, overwrite in ((exported, False), (video, True)):
        error = editor.fail(
            "export_analysis", source=video, output_path=target, overwrite=overwrite
        )
        assert error["code"] == "output_exists"


@pytest.mark.parametrize(
    "damage",
    [
        {"format": "other"},
        {"version": None},
        {"shots": [{"start": 0, "end": 60}]},
        {"shots": [{"start": 0, "end": 4}, {"start": 2, "end": 6}]},
        {"words": [{"start": 2, "end": 1, "text": "x"}]},
        {"words": [{"start": 1, "end": 2}]},
        {"words": [{"start": 520, "end": 720, "text": "milliseconds"}]},
    ],
)
def test_a_damaged_analysis_is_refused(exported, editor, room, damage):
    (room / "bad.json").write_text(json.dumps(json.loads(exported.read_bytes()) | damage))
    assert editor.fail("import_analysis", path=room / "bad.json")["code"] == "invalid_analysis"


def test_silence_goes_from_picture_and_sound_alike(exported, render, room):
    reply = render("talk#0", "talk#1", "talk#2", post=[QUIET])
    kept = [*range(21), *range(60, 83), *range(110, 121)]
    ours = pictures(reply["output_path"])
    assert abs(ours - pictures(room / "talk.mkv")[kept]).mean((1, 2, 3)).max() < 2
    assert beeps(reply["output_path"]) == pytest.approx([0.52, 0.96, 1.88], abs=0.003)


def test_a_word_that_a_trim_cuts_through_is_still_speech(exported, editor):
    segment = with_ops("talk#1", QUIET | {"min_silence_duration": 0.3}) | {"trim": {"start": 1}}
    assert editor.call("validate_edit", plan={"segments": [segment]})["frames"] == 8


def test_a_trim_moves_the_sound_with_the_picture(exported, render):
    reply = render({"scene_id": "talk#1", "trim": {"start": 0.41, "end": 9}})
    assert (reply["frames"], reply["repairs"][0]["code"]) == (40, "segment_end_exceeds_source")
    assert beeps(reply["output_path"]) == pytest.approx([0.12], abs=0.003)


@pytest.mark.parametrize(
    ("before", "frames"),
    [
        ([], range(13, 30)),
        ([{"op": "speed_change", "speed": 0.5}], range(26, 60)),
        ([{"op": "freeze_frame", "timestamp": 0.2, "duration": 1}], range(38, 55)),
        ([QUIET | {"min_silence_duration": 0.5}], range(3, 20)),
    ],
)
def test_subtitles_show_while_the_words_are_said(exported, render, before, frames):
    plain = pictures(render(with_ops("talk#1", *before))["output_path"])
    ours = pictures(render(with_ops("talk#1", *before, {"op": "add_subtitles"}))["output_path"])
    changed = (abs(ours - plain).max(3) > 60).sum(2)
    assert np.flatnonzero(changed.sum(1) > 50).tolist() == list(frames)
    assert not changed[:, :120].any()


@pytest.mark.parametrize("style", ["boxed", "outline", "clean", "karaoke"])
def test_the_highlight_follows_the_word(exported, render, room, style):
    op = {"op": "add_subtitles", "style": style, "region": "top", "font_size": 28}
    ours = pictures(
        render(with_ops("talk#1", op | {"highlight_color": [255, 128, 0]}))["output_path"]
    )
    lit = abs(ours - [255, 128, 0]).max(3) < 40
    first, second = (np.argwhere(lit[n]).mean(0) for n in (16, 25))
    assert max(first[0], second[0]) < 90 and tuple(first.round(-1)) != tuple(second.round(-1))
    assert abs(ours - pictures(room / "talk.mkv", shot(1)))[:, 100:].mean() < 1


def test_a_phrase_is_drawn_as_its_words_are(editor, render, room):
    video, file, films = make_film(room / "phrase.mkv"), room / "phrase.json", []
    editor.call("analyze_video", path=video)
    editor.call("export_analysis", source=video, output_path=file)
    said = ["these", "seven", "words", "share", "their", "times", "alike"]
    apart = [{"start": n / 5, "end": (n + 1) / 5, "text": word} for n, word in enumerate(said)]
    for words in (apart, [{"start": 0, "end": 1.4, "text": " ".join(said)}]):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"words": words}))
        editor.call("import_analysis", path=file, overwrite=True)
        segment = with_ops("phrase#0", {"op": "add_subtitles", "font_size": 24})
        reply = render(segment | {"trim": {"start": 0.28}})
        assert not reply["warnings"]
        films.append(pictures(reply["output_path"]))
    assert np.array_equal(*films) and abs(films[0] - pictures(video, shot(0))[7:]).max() > 100


def test_without_a_transcript_the_cure_is_named(exported, editor):
    for op in ("add_subtitles", "silence_removal"):
        plan = {"segments": [with_ops("film#0", {"op": op})]}
        assert (
            editor.call("validate_edit", plan=plan)["errors"][0]["code"] == "context_source_missing"
        )
        plan["segments"][0] |= {"scene_id": "talk#0", "trim": {"start": 1}}
        assert codes(editor.call("validate_edit", plan=plan)) == {"no_speech"}
    plan["segments"][0]["trim"]["end"] = 0.5
    assert editor.call("validate_edit", plan=plan)["errors"][0]["code"] == "segment_range"
