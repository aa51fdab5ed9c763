"""Pages hold no more of a path than tells the files apart, and nothing stored is lost unasked."""

import base64
import json
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

from support.media import X264, ffmpeg
from support.server import Server, run
from vmaf_host import Context
from vmaf_host_scoring.display import PathShortener

PRIVATE = "Jane Doe/acme merger"


@pytest.fixture(scope="module")
def files(studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sender") / PRIVATE
    small = "-vf scale=160:68 -frames:v 12"
    for name, crf in {"film.mp4": 10, "x264/film.mp4": 30, "other/film.mp4": 36}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(studio.make(f"sent_{crf}.mp4", small, X264, f"-crf {crf}"), folder / name)
    (folder / "other/film_broken.mp4").write_text("no video")
    (folder / "other/film.m3u8").write_text(
        "#EXTM3U\n#EXTINF:1,\n../../lost/a.ts\n#EXT-X-ENDLIST\n"
    )
    return folder


def readable(page):
    """The page's text, with the viewer's packed documents opened."""
    text = page.read_text()
    for data in re.findall(r'"about": ?\{"data": ?"([^"]+)"', text):
        text += zlib.decompress(base64.b64decode(data), 47).decode()
    return text


def test_no_page_names_the_senders_folders(files, tmp_path):
    source, one, other = (files / each for each in ("film.mp4", "x264", "other"))
    commands = {
        "score.html": ["score", source, one / "film.mp4", "--html"],
        "view.html": ["view", source, one / "film.mp4", other / "film.mp4", "--export"],
        "study.html": ["compare", source, one, other, files / "gone.mp4", "--report"],
        "study.csv": ["compare", source, one, other, "--report"],
        "check.html": ["check", one, other, files / "gone.mp4", "--masters", source, "--html"],
    }
    for name, command in commands.items():
        done = run(tmp_path / "home", *command, tmp_path / name)
        assert done.returncode in (0, 1), done.stderr
        text = readable(tmp_path / name)
        assert (
            re.findall(f".{{0,80}}(?:Jane D|Doe/acme|{files.parents[1].name}).{{0,80}}", text) == []
        )
        assert "x264/film.mp4" in text, name


@pytest.mark.posix
def test_a_message_keeps_its_words():
    short = PathShortener(["/a b/c/x/1.mp4", "/a b/c/y/1.mp4", "/a b/2.mp4"], Context.current())
    assert short("/a b/c/x/1.mp4 is not /a b/2.mp4.") == "x/1.mp4 is not 2.mp4."
    assert short("'/a b/c/x/s/7.ts' or /else/where/8.ts, in /a b/c.") == "'7.ts' or 8.ts, in …."
    assert short("/a b/Other place/z/9.ts runs at 5 kb/s") == "9.ts runs at 5 kb/s"
    words = "At 30000/1001 fps and 5 kb/s, either/or; see 1/2/3."
    assert short(words) == words


def test_no_output_of_a_command_replaces_one_of_its_inputs(files, tmp_path):
    source, encode = (
        shutil.copy(files / f"{n}/film.mp4", tmp_path / f"{n}.png") for n in ("x264", "other")
    )
    (rules := tmp_path / "rules.toml").write_text('version = "1"\nrules = ["mean>=1"]\n')
    before = [each.read_bytes() for each in (source, encode, rules)]
    for command in (
        ["score", source, encode, "--html", encode],
        ["view", source, encode, "--export", source],
        ["compare", source, encode, "--plot", encode],
        ["check", encode, "--masters", source, "--csv", source],
        ["check", encode, "--masters", source, "--rules-file", rules, "--junit", rules],
    ):
        done = run(tmp_path / "home", *command, "--overwrite")
        assert done.returncode == 3 and "one of the inputs" in done.stderr, command
    assert [each.read_bytes() for each in (source, encode, rules)] == before
    assert run(tmp_path / "home", *command[:-2]).returncode == 0


def test_a_picture_of_a_sequence_and_a_stored_report_are_inputs_too(files, tmp_path):
    ffmpeg("-i", files / "film.mp4", "-frames:v 5", pattern := tmp_path / "f%d.png")
    ffmpeg("-i", pattern, X264, encode := tmp_path / "film.mp4")
    home = tmp_path / "home"
    report = json.loads(run(home, "score", pattern, encode, "--json").stdout)["report_id"]
    stored = home / f"reports/{report}.json"
    export = f"report_id={report}", "export=json", f"output={stored}", "overwrite=true"
    for command in (
        ["compare", pattern, encode, "--plot", tmp_path / "f3.png", "--overwrite"],
        ["call", "get_report", *export],
    ):
        done = run(home, *command)
        assert done.returncode == 3 and "one of the inputs" in done.stderr + done.stdout, command


def test_an_export_leaves_an_edited_one_alone(server, pair):
    report = server.score(*pair.values(), end=0.5)["report_id"]

    def export(**more):
        return Path(server.call("get_report", report_id=report, export="csv", **more)["output"])

    first, original = export(), export().read_text()
    assert export() == first
    first.write_text("my notes")
    assert export().read_text() == original and first.read_text() == "my notes"
    assert export(overwrite=True) == first and first.read_text() == original


def test_reports_go_only_when_asked(files, tmp_path):
    (tmp_path / "reports").mkdir()
    with (old := tmp_path / f"reports/{'0' * 16}.json").open("wb") as file:
        file.truncate(600_000_000)
    with Server(tmp_path, "--allow", files) as server:
        ids = [
            server.score(files / "film.mp4", files / name / "film.mp4")["report_id"]
            for name in ("x264", "other")
        ]

    def stored():
        return {each.stem for each in (tmp_path / "reports").glob("*.json")}

    assert stored() == {old.stem, *ids}
    assert run(tmp_path, "reports", "--prune").stdout.startswith("Deleted 1 report.")
    assert stored() == {*ids}
    assert json.loads(run(tmp_path, "reports", files / "x264", "--prune", "--json").stdout)[
        "deleted"
    ]
    assert stored() == {ids[1]}


@pytest.mark.parametrize("gate", ["--fail-over 5", "--metric cambi --fail-under 5"])
def test_a_gate_in_the_wrong_direction_is_refused_before_the_score(pair, tmp_path, gate):
    done = run(tmp_path, "score", *pair.values(), *gate.split())
    assert done.returncode == 2 and "Gate it with" in done.stderr
    assert not done.stdout and not (tmp_path / "reports").exists()


@pytest.mark.parametrize(("depth", "peak"), [(10, 4000), (12, 4096), (10, 1023)])
def test_samples_beyond_a_y4m_files_depth_are_refused(server, studio, depth, peak):
    samples = np.random.default_rng(0).integers(0, 1000, (3, 96 * 64)).astype("<u2")
    samples[2, -1] = peak
    frames = b"".join(b"FRAME\n" + each.tobytes() for each in samples)
    path = studio.folder / f"peak_{peak}.y4m"
    path.write_bytes(b"YUV4MPEG2 W64 H64 F25:1 Ip C420p%d\n" % depth + frames)
    if peak >> depth:
        error = server.refuse(path, path)
        assert error["code"] == "geometry_mismatch" and str(peak) in error["error"]
    else:
        assert server.score(path, path)["summary"]["trusted"]
