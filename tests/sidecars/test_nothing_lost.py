"""Tuning destroys nothing, brings back nothing that was cut, and keeps text as text."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support import masters
from support.editing import decoded
from support.media import FFMPEG, X264, ffmpeg, make_once, run_command
from support.server import Server, first_only, run

QUICK = {"target": 80, "preset": "ultrafast", "overwrite": True}
RECORD = ".vmaf-host-tune.jsonl"


@pytest.fixture
def library(studio, tmp_path):
    """A folder with one video, and a function that tunes it and gives the rows by name."""
    video = studio.make("batch_source.mp4", "-vf scale=96:64 -frames:v 6", X264, "-crf 8")
    (tmp_path / "in").mkdir()
    shutil.copy(video, tmp_path / "in/a.mp4")

    def tune(output, *flags):
        flags = "-o", tmp_path / output, "--preset", "ultrafast", "--target", 70, "--json", *flags
        done = run(tmp_path / "home", "tune", tmp_path / "in", *flags)
        assert done.returncode in (0, 1), done.stderr
        return {row["source"]: row for row in json.loads(done.stdout)["rows"]}

    return video, tune


def test_a_master_in_the_output_folder_is_never_replaced(library, tmp_path):
    video, tune = library
    (tmp_path / "in/done").mkdir()
    master = Path(shutil.copy(video, tmp_path / "in/done/a.mp4"))
    shutil.copy(video, tmp_path / "in/b.mp4")
    rows = tune("in/done", "--overwrite")
    assert {name: row["status"] for name, row in rows.items()} == {
        "a.mp4": "failed",
        "b.mp4": "done",
        "done/a.mp4": "skipped",
    }
    assert tune("in/done", "--overwrite", "--target", 60)["b.mp4"]["status"] == "done"
    assert master.read_bytes() == video.read_bytes()


def test_only_a_file_that_we_wrote_is_replaced(library, tmp_path):
    _, tune = library
    # With no limit on size, the target is the only thing that can stop it.
    out_of_reach = tune("out", "--target", 99.999, "--max-size-percent", 10_000)["a.mp4"]
    assert out_of_reach["status"] == "failed" and "out of reach" in out_of_reach["reason"]
    (tmp_path / "out").mkdir(exist_ok=True)
    (mine := tmp_path / "out/a.mp4").write_text("mine")
    assert "already exists" in tune("out")["a.mp4"]["reason"] and mine.read_text() == "mine"
    mine.unlink()
    size = tune("out")["a.mp4"]["size_bytes"]
    mine.write_bytes(bytes(size))
    assert tune("out")["a.mp4"]["status"] == "failed" and mine.read_bytes() == bytes(size)


@pytest.mark.posix
def test_hidden_and_linked_videos_are_tuned_or_listed(library, tmp_path):
    video, tune = library
    for name in ("in/.hidden.mp4", "in/.folder/b.mp4", "out/c.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(video, tmp_path / name)
    links = {"linked.mp4": video, "loop.mp4": "loop.mp4", "c.mp4": "../out/c.mp4", "up": ".."}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    rows = tune("out", "--overwrite")
    assert {name: row["status"] for name, row in rows.items()} == {
        **dict.fromkeys(["a.mp4", "linked.mp4"], "done"),
        **dict.fromkeys(["c.mp4", "loop.mp4"], "failed"),
        **dict.fromkeys([".hidden.mp4", ".folder/b.mp4", "up"], "skipped"),
    }
    assert "leads to no file" in rows["loop.mp4"]["reason"]
    assert (tmp_path / "out/c.mp4").read_bytes() == video.read_bytes()


@pytest.mark.posix
def test_a_damaged_or_linked_record_stops_nothing(library, tmp_path):
    video, tune = library
    tune("out")
    record, elsewhere = tmp_path / "out" / RECORD, tmp_path / "elsewhere"
    damage = ['{"version": 1}', "[1]", '{"version": 1, "outcome": {"source": 5}}', '{"versi']
    elsewhere.write_text(before := "\n".join([record.read_text(), *damage]))
    record.unlink()
    record.symlink_to(elsewhere)
    shutil.copy(video, tmp_path / "in/b.mp4")
    assert [row["resumed"] for row in tune("out").values()] == [True, False]
    assert elsewhere.read_text() == before
    # With no record at all, the home still proves that the encodes are ours.
    record.unlink()
    record.symlink_to(record)
    assert [row["status"] for row in tune("out").values()] == ["done", "done"]
    assert sorted(os.listdir(record.parent)) == [RECORD, "a.mp4", "b.mp4"]


@pytest.fixture(scope="module")
def trimmed(studio):
    """A tone that ends at 0.9 s is cut out by a copy from 1 s on, which only hides it."""
    tone = "-f lavfi -i \"sine=1000:d=1.92,volume=0:enable='between(t,0.9,1.5)'\""
    whole = studio.make("toned.mp4", tone, X264, "-c:a aac", source=masters.small(studio))
    return make_once(studio.folder / "trimmed.mp4", "-ss 1 -i", whole, "-c copy")


def tone_starts(path):
    """When a player would first make a sound, counted from the first picture."""
    samples = decoded(path, "-vn", "-af", "aresample=48000:first_pts=0", "-f", "f32le")
    return np.flatnonzero(abs(np.frombuffer(samples, np.float32)) > 0.05)[0] / 48_000


@pytest.mark.parametrize("name", ["copy.mp4", "copy.mkv", "aac.mp4", "opus.mkv"])
def test_sound_that_was_cut_out_stays_out(server, studio, trimmed, name):
    output = studio.folder / f"untrimmed_{name}"
    call = {"src": trimmed, "encoders": "libx264", "audio": name.partition(".")[0], **QUICK}
    reply = server.call("run_compare", **call, output=output)
    assert tone_starts(output) == pytest.approx(tone_starts(trimmed), abs=0.012)
    seconds = re.search(r"Duration: 00:00:([\d.]+)", masters.account(output))[1]
    assert float(seconds) == pytest.approx(0.92, abs=0.03 if "mkv" in name else 0.005)
    assert reply["dropped"] == []
    run_command(reply["rows"][0]["command"])
    assert tone_starts(output) == pytest.approx(tone_starts(trimmed), abs=0.05)


def test_trimmed_opus_is_copied_in_sync(server, studio):
    tone = "aevalsrc='if(gt(t,2),sin(2000*t),0)':d=3:s=48000"
    whole, source = studio.folder / "opus.mp4", studio.folder / "trimmed_opus.mp4"
    ffmpeg(
        f"-f lavfi -i testsrc2=s=192x108:d=3 -f lavfi -i {shlex.quote(tone)} -c:a libopus -g 100",
        whole,
    )
    ffmpeg("-ss 1.5 -i", whole, "-c copy", source)
    call = {"src": source, "encoders": "libx264", "audio": "copy", **QUICK}
    server.call("run_compare", **call, output=(output := source.with_suffix(".mkv")))
    assert tone_starts(output) == pytest.approx(0.5, abs=0.012)


def test_a_package_leaves_it_out_too(server, studio, trimmed):
    call = {"format": "hls", "resolutions": "192x108", "output_dir": studio.folder / "untrimmed"}
    reply = server.call("run_ladder", src=trimmed, **call, **QUICK)
    audio = Path(reply["output"]).with_name("audio.mp4")
    assert tone_starts(audio) == pytest.approx(tone_starts(trimmed), abs=0.03)


@pytest.mark.posix
@pytest.mark.parametrize("program", first_only(["", FFMPEG]))
def test_x265_encodes_one_or_two_frames_whatever_is_in_memory(studio, tmp_path, program):
    variables = {"MALLOC_PERTURB_": 1, "VMAF_HOST_FFMPEG": program}
    with Server(tmp_path, "--allow-write", studio.folder, **variables) as server:
        for count in (1, 2):
            source = studio.make(f"brief_{count}.mp4", f"-vf scale=96:64 -frames:v {count}", X264)
            output = studio.folder / f"brief_{count}_x265.mp4"
            server.call("run_compare", src=source, encoders="libx265", output=output, **QUICK)
            assert server.score(source, output)["alignment"]["frames_scored"] == count


def test_webvtt_reads_back_as_it_was_typed(server, studio):
    lines = ["if x<y then stop", "Tom & Jerry &amp; co", "London --> Paris", "<i>I <3 you</i>"]
    lines[0] += ", or y>z: press <Enter>"
    cues = (
        f"{n + 1}\n00:00:00,{2 * n}00 --> 00:00:00,{2 * n + 1}00\n{line}\n\n"
        for n, line in enumerate(lines)
    )
    (text := studio.folder / "marked.srt").write_text("".join(cues))
    source = studio.make("marked.mkv", "-i", text, "-c copy", source=masters.small(studio))
    call = {"format": "hls", "resolutions": "192x108", "output_dir": studio.folder / "marked"}
    written = Path(server.call("run_ladder", src=source, **call, **QUICK)["output"])
    ffmpeg("-i", written.with_name("subtitles.vtt"), back := studio.folder / "marked_back.srt")
    assert back.read_text().splitlines()[2::4] == lines
