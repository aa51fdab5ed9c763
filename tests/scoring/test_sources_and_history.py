"""Numbered pictures, pipes, and finding earlier reports."""

import json
import re
import shutil
import subprocess
from datetime import datetime
from pathlib import Path

import pytest

from support.media import FFMPEG, close, ffmpeg, judge, mean
from support.server import COMMAND, WINDOWS, Server, environment, run
from support.surface import ROOT
from vmaf_host_scoring.api import WARNING_CODES


@pytest.fixture(scope="module")
def pictures(studio):
    (folder := studio.folder / "pictures").mkdir()
    ffmpeg("-i", studio.reference, "-frames:v 8 -start_number 98", folder / "f%04d.png")
    return folder


def test_a_sequence_scores_as_its_pictures_in_one_file(studio, pictures, server):
    movie, name = studio.folder / "pictures.mov", pictures / "f%04d.png"
    ffmpeg("-framerate 24000/1001 -start_number 98 -i", name, "-c copy", movie)
    whole, numbered = (server.score(each, studio.encode) for each in (movie, f"{name}@23.976"))
    assert numbered["frames"] == whole["frames"] and numbered["summary"] == whole["summary"]
    assert server.call("view_frame", report_id=numbered["report_id"], frame=5)["time"] == 0.209
    (listed,) = server.call("probe_media", path=pictures)["media"]
    assert (listed["path"], listed["frames"]) == (str(name), 8)
    done = run(server.home, "score", name, name, "--fps", 4, "--json")
    assert json.loads(done.stdout)["summary"]["worst_second"]["end"] <= 2
    tuned = server.call(
        "run_compare",
        src=name,
        framerate=4,
        target_vmaf=80,
        encoders="h264",
        preset="ultrafast",
        output=pictures / "o.mp4",
    )
    assert server.call("probe_media", path=pictures / "o.mp4")["video"]["seconds"] == 2, tuned


@pytest.mark.posix
def test_a_sequence_notices_a_change_a_gap_and_a_link_out(studio, pictures, server):
    folder = shutil.copytree(pictures, studio.folder / "changing")
    name, middle = folder / "f%04d.png", folder / "f0100.png"
    assert [server.score(pictures / name.name, name)["cached"] for _ in range(2)] == [False, True]
    shutil.copy(folder / "f0101.png", middle)
    assert not server.score(pictures / name.name, name)["cached"]
    middle.unlink()
    assert "lacks f0100.png" in server.refuse(name, studio.encode)["error"]
    middle.symlink_to(__file__)
    assert server.refuse(name, studio.encode)["code"] == "path_not_allowed"


@pytest.mark.posix
def test_standard_input_and_pipes(studio, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    raw = f"<({FFMPEG} -nostdin -i {studio.reference} -f rawvideo -) --width 640 --height 272"
    line = f"cat {studio.encode} | {COMMAND} score {raw} --json -"
    variables = environment(tmp_path, TMPDIR=scratch)
    reply = json.loads(subprocess.check_output(["bash", "-c", line], env=variables))
    assert reply["summary"]["mean"] == close(mean(judge(studio.reference, studio.encode)))
    assert not list(scratch.iterdir())
    assert "is empty" in run(tmp_path, "score", studio.reference, "-").stderr


@pytest.mark.slow
def test_reports_are_found_newest_first_under_the_roots(studio, tmp_path):
    home, old = (
        tmp_path / "home",
        json.loads(Path(__file__).with_name("report_v1.json").read_text()),
    )
    (private := tmp_path / "private").mkdir()
    secret = shutil.copy(studio.encode, private)
    old_folder = Path(next(iter(old["sources"]))).parent

    def found(server, **arguments):
        return [each["report_id"] for each in server.call("list_reports", **arguments)["reports"]]

    with Server(home, "--allow", studio.folder, "--allow", private) as server:
        assert found(server) == []
        pairs = [
            (studio.reference, studio.encode),
            (secret, studio.encode),
            (studio.reference, studio.reference),
        ]
        replies = [server.score(*pair, frame_cnt=2) for pair in pairs]
        first, hidden, last = (each["report_id"] for each in replies)
        assert found(server) == found(server, since="today") == [last, hidden, first]
        assert found(server, path=studio.encode) == [hidden, first] and found(
            server, path=private
        ) == [hidden]
        assert found(server, until="yesterday") == found(server, since="2999-01-01") == []
        page = server.call("list_reports", limit=2, offset=1)
        assert page["reports"][1]["summary"]["text"] == replies[0]["summary"]["text"]
        assert (
            page["next_offset"] is None and server.call("list_reports", limit=2)["next_offset"] == 2
        )
        assert "not a time" in server.fail("list_reports", since="01/02/2026")["error"]
    with Server(home, "--allow", studio.folder) as server:
        assert found(server) == [last, first]
        assert server.fail("list_reports", path=private)["code"] == "path_not_allowed"
        (home / f"reports/{last}.json").unlink()
        index, text = next(home.glob("cache/*.sqlite3")), replies[0]["summary"]["text"].encode()
        assert text in index.read_bytes()
        index.write_bytes(index.read_bytes().replace(text, text.swapcase()))
        assert server.call("list_reports")["reports"][0]["summary"]["text"] == text.decode()
        index.write_bytes(b"damaged" * 999)
        assert found(server) == [first]
    # One that an earlier release stored, with no index.
    (home / f"reports/{old['id']}.json").write_text(json.dumps(old))
    day = datetime.fromisoformat(old["created"]).astimezone().date()
    assert run(
        home, "reports", *([] if WINDOWS else [old_folder]), "--until", day
    ).stdout.startswith(old["id"])


def test_the_codes_that_can_be_forbidden_are_those_in_the_manual():
    page = (ROOT / "docs/reference/codes.md").read_text(encoding="utf-8")
    section = page.partition("## Scoring warnings")[2].partition("## ")[0]
    assert re.findall(r"(?m)^- `(\w+)`", section) == sorted(WARNING_CODES)
