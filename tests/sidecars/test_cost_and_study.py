"""What a search will cost, a folder of them, and a study of encoders."""

import csv
import json
import random
import shutil
from pathlib import Path

import bjontegaard
import pytest

from support import masters
from support.media import close, judge, mean
from support.server import body, images, run
from vmaf_host_media.api import content_stamp
from vmaf_host_scoring.display import Chart
from vmaf_host_sidecars.api import Encoder
from vmaf_host_sidecars.encoding.tuning.search import search

FAST = {"encoders": "libx264", "preset": "veryfast"}


@pytest.fixture(scope="module")
def thin(studio):
    return studio.make("thin.mp4", "-crf 36 -preset veryslow", source=masters.small(studio))


def test_an_encode_that_would_not_save_enough_is_stopped(server, studio, thin):
    call = {"src": thin, "target": 95, "output": studio.folder / "thin_tuned.mp4", **FAST}
    error = server.fail("run_compare", **call, max_size_percent=80)
    assert error["code"] == "not_small_enough" and not call["output"].exists()
    reply = server.call("run_compare", **call)
    share = 100 * call["output"].stat().st_size / thin.stat().st_size
    assert reply["rows"][0]["size_percent"] == close(share, 0.01) and share > 100
    assert "larger than the source" in reply["notes"][0]
    shots = {"src": thin, "target": 95, "max_size_percent": 80}
    assert server.fail("run_tune_per_shot", **shots)["code"] == "not_small_enough"


def test_a_folder_is_tuned_once(studio, thin, tmp_path):
    def tune(*flags):
        flags = "--preset", "veryfast", "--max-size-percent", 90, *flags
        return run(tmp_path / "home", "tune", sources, "-o", tmp_path / "out", *flags)

    sources = tmp_path / "in"
    (sources / "day 1").mkdir(parents=True)
    shutil.copy(masters.small(studio), sources / "day 1/a.mp4")
    shutil.copy(thin, sources / "thin.mp4")
    (sources / "broken.mp4").write_text("no video")
    (sources / "notes.txt").write_text("hello")
    refused = tune("--profile", "nope")
    assert refused.returncode == 2 and (refused.stdout + refused.stderr).count("no profile") == 1
    done, output = tune("--json"), tmp_path / "out/day 1/a.mp4"
    rows = {row["source"]: row for row in json.loads(done.stdout)["rows"]}
    assert {name: row["status"] for name, row in rows.items()} == {
        "broken.mp4": "failed",
        "thin.mp4": "skipped",
        "day 1/a.mp4": "done",
    }
    assert done.returncode == 1 and (tmp_path / "out/thin.mp4").read_bytes() == thin.read_bytes()
    assert rows["day 1/a.mp4"]["score"] == close(mean(judge(sources / "day 1/a.mp4", output)))
    (sources / "broken.mp4").unlink()
    before, again = output.stat(), tune()
    kept = thin.stat().st_size
    saved = 1 - (before.st_size + kept) / (masters.small(studio).stat().st_size + kept)
    assert again.returncode == 0 and f"{saved:.0%}  for 2 of 2" in again.stdout.splitlines()[-1]
    assert "notes.txt" in again.stdout and not again.stderr
    other = tune("--target", 80)
    assert "--overwrite" in other.stdout and output.stat().st_mtime_ns == before.st_mtime_ns


def test_a_record_of_version_1_resumes(thin, tmp_path):
    for name in ("in", "out"):
        (tmp_path / name).mkdir()
    source = Path(shutil.copy(thin, tmp_path / "in/a.mp4"))
    record = Path(__file__).with_name("batch_v1.jsonl").read_text()
    record = record.replace('"STAMP"', json.dumps(content_stamp(source)))
    (tmp_path / "out/.vmaf-host-tune.jsonl").write_text(record)
    (tmp_path / "out/a.mp4").write_bytes(bytes(1234))
    done = run(tmp_path / "home", "tune", tmp_path / "in", "-o", tmp_path / "out", "--json")
    (row,) = json.loads(done.stdout)["rows"]
    assert (row["resumed"], row["size_bytes"], row["crf"]) == (True, 1234, 27.5)


def test_a_study_gives_curves_and_bd_rates(server, studio):
    report = studio.folder / "study.csv"
    call = {"src": masters.small(studio), "encoders": "x264", "targets": [70, 82, 92]}
    result = server.raw(
        "run_compare", **call, presets=["ultrafast", "fast"], plot=True, report=report
    )
    reply = body(result)
    assert [each["name"] for each in reply["curves"]] == ["libx264 ultrafast", "libx264 fast"]
    sides = [
        [row[key] for row in reply["rows"][n : n + 3]]
        for n in (0, 3)
        for key in ("bitrate_kbps", "score")
    ]
    truth = bjontegaard.bd_rate(*sides, method="pchip")
    assert reply["bd_rate"][0]["percent"] == pytest.approx(truth, abs=1e-4) and truth < -20
    table = list(csv.DictReader(report.read_text().splitlines()))
    assert [float(row["bitrate_kbps"]) for row in table] == sides[0] + sides[2] and images(result)
    assert float(table[-1]["bd_rate_percent"]) == close(truth, 1e-4)
    assert all(float(row["encode_seconds"]) > 0 for row in table)


def test_the_command_compares_finished_encodes(studio, tmp_path):
    source, flags = masters.small(studio), []
    for name, preset in (("<b>quick", "ultrafast"), ("$good$", "fast")):
        made = (
            studio.make(f"{preset}_{n}.mp4", f"-preset {preset} -crf {n}", source=source)
            for n in (24, 30, 36)
        )
        flags += ["--group", name, *made]
    page, plot = tmp_path / "study.html", tmp_path / "study.png"
    done = run(tmp_path, "compare", source, *flags, "--report", page, "--plot", plot)
    percent = done.stdout.split("BD-rate of $good$ against <b>quick: ")[1].split()[0]
    text = page.read_text(encoding="utf-8")
    assert float(percent[:-1]) < -20 and percent in text and "<b>" not in text
    assert plot.read_bytes().startswith(b"\x89PNG")
    refused = run(tmp_path, "compare", source, *flags, "--keyint", 9)
    assert refused.returncode == 2 and "keyint" in refused.stderr


def test_labels_never_overlap():
    chance, chart = random.Random(1), Chart("", "", "", (100, 3000), (60, 100), log_x=True)
    for number in range(16):
        point = chance.gauss(2000, 100), chance.gauss(97, 1)
        chart.dots([point], "red")
        chart.label(point, f"feature_1080p_encode_{number}.mp4")
    figure = chart.figure()
    figure.draw_without_rendering()
    boxes = [type(each).__base__.get_window_extent(each) for each in figure.axes[0].texts]
    assert len(boxes) == 16 and [each.count_overlaps(boxes) for each in boxes] == [1] * 16


def test_a_like_search_and_a_rising_scale_are_followed():
    def count(encoder, score_at, **options):
        tried = {}
        found = search(lambda q: tried.setdefault(q, score_at(q)), {}, 90, encoder, 0.05, **options)
        assert 90 <= tried[found.crf] <= 90.5
        return len(tried)

    def falling(crf):
        return 100 / (1 + 1.25 ** (crf - 50))

    usual = Encoder(name="a", quality_range=(4, 51))
    guide = {crf: falling(crf + 1) for crf in (36, 42)}
    assert count(usual, falling, guide=guide) <= 2 < count(usual, falling)
    rising = Encoder(name="b", quality_range=(1, 100), higher_is_better=True)
    assert count(rising, lambda quality: falling(75 - quality / 2)) <= 4
