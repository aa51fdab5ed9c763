"""A tuned folder mirrors its source, so that the originals can go."""

import json
import os
import shutil

import pytest

from support import masters
from support.media import close, judge, mean
from support.server import Server, body, run

RECORD = ".vmaf-host-tune.jsonl"
WHEN = 1_500_000_000


@pytest.fixture
def sources(studio, tmp_path):
    folder, small = tmp_path / "in", masters.small(studio)
    for name in ("day 1", "empty", ".hidden"):
        (folder / name).mkdir(parents=True)
    shutil.copy(small, folder / "day 1/a.mp4")
    shutil.copy(small, folder / ".hidden/b.mp4")
    shutil.copy(studio.make("folder_thin.mp4", "-crf 40", source=small), folder / "thin.mp4")
    texts = {"broken.avi": "no video", "day 1/a.srt": masters.CUES, "nothing.txt": ""}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    for number, path in enumerate(folder.rglob("*")):
        os.utime(path, (WHEN, WHEN + number))
    return folder


def tree(folder):
    paths = (each for each in folder.rglob("*") if each.name != RECORD)
    return {each.relative_to(folder): each.is_file() and each.stat().st_mtime for each in paths}


def test_the_output_mirrors_the_input(sources, studio, tmp_path):
    output, heard = tmp_path / "out", []
    call = {"src": sources, "output": output, "preset": "ultrafast"}

    async def listen(done, total, message):
        heard.append((done / total, message))

    with Server(tmp_path / "home", "--allow-write", tmp_path) as server:
        dry = server.call("tune_video", **call, dry_run=True)
        assert not output.exists() and dry["totals"]["seconds"] > 0
        reply = body(server.start("tune_video", call, progress_callback=listen).result())
        rows = {row["source"]: row for row in reply["rows"]}
        assert {name: (row["status"], row["copied"]) for name, row in rows.items()} == {
            "day 1/a.mp4": ("done", False),
            "thin.mp4": ("skipped", True),
            "broken.avi": ("failed", True),
            ".hidden/b.mp4": ("skipped", True),
        }
        assert tree(output) == tree(sources) and reply["left_out"] == []
        for name in ("thin.mp4", "broken.avi", ".hidden/b.mp4", *reply["copied"]):
            assert (output / name).read_bytes() == (sources / name).read_bytes()
        pair = sources / "day 1/a.mp4", output / "day 1/a.mp4"
        assert rows["day 1/a.mp4"]["score"] == close(mean(judge(*pair)))
        written = sum((output / name).stat().st_size for name in rows)
        assert reply["totals"]["size_bytes"] == written
        assert dry["totals"]["size_bytes"] == pytest.approx(written, rel=0.02)
        assert heard == sorted(heard) and any("of 3: day 1/a.mp4" in text for _, text in heard)
        # Once the broken file is mended, its encode takes the place of its copy.
        mended = studio.make("folder_mended.avi", "-c:v ffv1", source=masters.small(studio))
        shutil.copy(mended, sources / "broken.avi")
        again = {row["source"]: row for row in server.call("tune_video", **call)["rows"]}
    assert again["broken.avi"]["output"] == "broken.mkv" and not (output / "broken.avi").exists()
    assert again["day 1/a.mp4"]["resumed"] and again["thin.mp4"]["resumed"]


def test_a_copy_replaces_nothing_of_the_users(sources, tmp_path):
    (output := tmp_path / "out").mkdir()
    for name in ("thin.mp4", "broken.avi", "nothing.txt"):
        (output / name).write_text("mine")
    done = run(tmp_path / "home", "tune", sources, "-o", output, "--preset", "ultrafast", "--json")
    names = json.loads(done.stdout)["left_out"]
    assert sorted(names) == ["broken.avi", "nothing.txt", "thin.mp4"] and done.returncode == 1
    assert {(output / name).read_text() for name in names} == {"mine"}


@pytest.mark.posix
def test_a_link_out_of_the_roots_is_not_copied(sources, tmp_path_factory, tmp_path):
    (secret := tmp_path_factory.mktemp("outside") / "secret.txt").write_text("secret")
    for name in ("note.txt", "film.mp4"):
        (sources / name).symlink_to(secret)
    shutil.rmtree(sources / "day 1")
    with Server(tmp_path / "home", "--allow-write", tmp_path) as server:
        reply = server.call("tune_video", src=sources, output=tmp_path / "out", preset="ultrafast")
    assert sorted(reply["left_out"]) == ["film.mp4", "note.txt"]
    assert not any((tmp_path / "out" / name).exists() for name in reply["left_out"])


def test_nothing_under_the_source_folder_is_replaced(sources, tmp_path):
    shutil.rmtree(sources / "day 1")
    (sources / "done").mkdir()
    (mine := sources / "done/nothing.txt").write_text("mine")
    for flags in (["--dry-run"], []):
        words = "tune", sources, "-o", mine.parent, "--preset", "ultrafast", "--overwrite", *flags
        assert json.loads(run(tmp_path, *words, "--json").stdout)["left_out"] == ["nothing.txt"]
    assert mine.read_text() == "mine"
