"""Holding one build to the last, and the table for a pull request."""

import json
import os
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from support.media import X264
from support.server import WINDOWS, run

SPOILT = "-crf 24 -x264-params zones=48,71,q=34"
VERSION_1 = Path(__file__).with_name("baseline_v1.json")


def build(shop, name, **encodes):
    folder = shop.folder / name
    folder.mkdir(exist_ok=True)
    for stem, options in encodes.items():
        made = shop.make(f"builds/{''.join(filter(str.isalnum, options))}.mp4", options, video=X264)
        shutil.copy(made, folder / f"Alpha_{stem}.mp4")
    return folder


@pytest.fixture(scope="module")
def baseline(shop, check):
    names = "same", "worse", "larger", "spoilt", "lost"
    path = shop.folder / "baseline.json"
    first = build(shop, "build-1", **dict.fromkeys(names, "-crf 24"))
    assert check([shop.master], first, save_baseline=path)["passed"]
    return path


def test_a_baseline_is_small_and_names_no_folder(shop, baseline):
    text = baseline.read_text()
    assert json.loads(text)["version"] == 1 and len(text) < 2500
    assert "build-1" not in text and shop.folder.name not in text


def test_what_got_worse_larger_or_is_gone_fails(shop, check, baseline):
    options = {"same": "-crf 24", "worse": "-crf 28", "larger": "-crf 21", "spoilt": SPOILT}
    second = build(shop, "build-2", new="-crf 24", **options)
    rows = check([shop.master], second, baseline=baseline)["named"]
    assert {name[6:-4]: row["codes"] for name, row in rows.items()} == {
        "same": set(), "new": set(), "worse": {"score_fell"}, "larger": {"size_grew"},
        "spoilt": {"score_fell"}, "lost": {"gone"},
    }  # fmt: skip
    assert rows["Alpha_same.mp4"]["change"] == {"as_played": 0, "size_percent": 0}
    assert "not_in_baseline" in str(rows["Alpha_new.mp4"]["warnings"])
    assert rows["Alpha_spoilt.mp4"]["times"]["score_fell"] == (2, 3)
    sizes = [(second / f"Alpha_{name}.mp4").stat().st_size for name in ("larger", "same")]
    growth = rows["Alpha_larger.mp4"]["change"]["size_percent"]
    assert growth == pytest.approx(100 * (sizes[0] / sizes[1] - 1), abs=0.01)
    fall = rows["Alpha_same.mp4"]["as_played"] - rows["Alpha_worse.mp4"]["as_played"]
    assert f"by {fall:.2f}," in rows["Alpha_worse.mp4"]["failures"][0]["message"]
    lenient = {"max_drop": 20, "max_growth": 100, "allow": ["gone"]}
    assert check([shop.master], second, baseline=baseline, **lenient)["passed"]


def test_a_score_that_cannot_be_compared_is_no_pass(shop, check, baseline):
    first = shop.folder / "build-1"
    other_model = {"model": "vmaf_v0.6.1neg"}
    for masters, options in (([], {}), ([shop.master], other_model)):
        reply = check(masters, first / "Alpha_same.mp4", baseline=baseline, options=options)
        assert "cannot be held" in reply["named"]["Alpha_same.mp4"]["failures"][0]["message"]


def test_version_1_opens(shop, check):
    shutil.copy(VERSION_1, stored := shop.folder / "version_1.json")
    folder = build(shop, "build-3", same="-crf 24")
    (row,) = check([shop.master], folder, baseline=stored)["rows"]
    assert row["change"]["as_played"] == pytest.approx(row["as_played"] - 100, abs=1e-3)
    assert row["codes"] == {"score_fell", "size_grew"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"version": 1', '"version": 2', "version 2"),
        ('"rows": [', '"rows": [\n<<<<<<< HEAD', "not a baseline"),
        ('"as_played": 100.0', '"as_played": NaN', "NaN"),
        ('"bytes"', '"byte"', "damaged"),
    ],
)
def test_a_damaged_baseline_is_refused(shop, server, old, new, said):
    (path := shop.folder / "damaged.json").write_text(VERSION_1.read_text().replace(old, new))
    reply = server.fail("check_delivery", encodes=[shop.master], baseline=path)
    assert reply["code"] == "invalid_baseline" and said in reply["error"]


def test_names_stay_text_in_the_markdown(shop, tmp_path):
    name = (
        "Alpha `x` [a](b) @all #1 _u_ ``.mp4"
        if WINDOWS
        else "Alpha |\\| `x` <img src=x> @all\n# h.mp4"
    )
    folder = tmp_path / "secret-client"
    folder.mkdir()
    os.link(build(shop, "build-4", same="-crf 24") / "Alpha_same.mp4", folder / name)
    table = tmp_path / "check.md"
    done = run(
        tmp_path, "check", folder, "--facts-only", "--rule", "codec==av1|vp9", "--markdown", table
    )
    assert done.returncode == 1 and "secret-client" not in table.read_text()
    tokens = MarkdownIt("commonmark").enable("table").parse(table.read_text())
    assert sum(each.type == "td_open" for each in tokens) == 6
    inline = [child for each in tokens for child in each.children or ()]
    assert {each.type for each in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert [e.content for e in inline if "Alpha" in e.content] == [name.replace("\n", " ")] * 2
