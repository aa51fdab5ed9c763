"""The score page, the delivery report and the study, as their reader sees them in a browser."""

import json
import random
import re
import shutil
import subprocess

import bjontegaard
import pytest

from support.browser import browse, in_each_browser, needs_browser
from support.media import X264, ffmpeg
from support.server import run
from vmaf_host_qc.faults import FAULTS
from vmaf_host_qc.outputs.headings import heading
from vmaf_host_scoring.api import Failure, Scale
from vmaf_host_scoring.display import Chart, Study, StudyPoint, labels_of, short_names

GAPS = [4, 8, 12, 16, 20, 24, 28, 32, 36, 40]
RULES = '[limits]\nblack_seconds = 5\n[options]\nmodel = "vmaf_v0.6.1neg"\n'


@pytest.fixture(scope="module")
def pages(studio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    master = folder / "film.mp4"
    voice = "-f lavfi -i anoisesrc=d=2:c=pink:r=48000:seed=1,tremolo=3:0.7"
    ffmpeg("-i", studio.reference, voice, "-c:v copy -c:a aac -b:a 192k", master)

    def made(name, *arguments):
        (path := folder / name).parent.mkdir(exist_ok=True)
        ffmpeg("-i", master, X264, "-c:a copy", *arguments, path)
        return path

    def page(name, *words):
        done = run(folder / "home", *words, folder / f"{name}.html", "--json")
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    lacking = "+".join(f"eq(n,{each})" for each in GAPS)
    gaps = made(
        "欠落のある長い名前のエンコード.mp4", f"-vf \"select='not({lacking})'\" -fps_mode vfr"
    )
    page("score", "score", master, gaps, "--html")
    hushed = made("out/film_hushed.mp4", "-c:a aac -af \"volume=0:enable='between(t,0.6,1.3)'\"")
    made("out/film_half.mp4", "-vf framestep=2")
    (folder / "rules.toml").write_text(RULES)
    page(
        "check",
        "check",
        hushed.parent,
        "--master",
        master,
        "--rules",
        folder / "rules.toml",
        "--html",
    )
    black = made("black.mp4", "-vf \"drawbox=c=black:t=fill:enable='between(t,0.5,1.5)'\"")
    page("alone", "check", black, "--html")
    for crf in (24, 30, 36):
        made(f"新/新{crf}.mp4", f"-crf {crf}")
        made(f"旧/旧{crf}.mp4", f"-crf {crf} -preset ultrafast")
    return folder, page("study", "compare", master, folder / "新", folder / "旧", "--report")


@pytest.fixture(scope="module")
def read(pages):
    names = "score", "check", "alone", "study"
    words = (word for name in names for word in (pages[0] / f"{name}.html", 1280, "light"))
    return dict(zip(names, browse("page.mjs", *words), strict=True))


@pytest.mark.slow
@in_each_browser
def test_each_page_fits_a_phone_and_can_be_read_there(pages, browser):
    files = sorted(pages[0].glob("*.html"))
    looks = [(file, width, "light") for file in files for width in (390, 700)]
    seen = browse("page.mjs", *(word for each in looks for word in each), browser=browser)
    for (file, width, _), each in zip(looks, seen, strict=True):
        assert each["width"] <= width and "<script" not in file.read_text()
        assert file.stem == "alone" or (each["plotted"] and each["smallestLettering"] >= 10)


@pytest.mark.slow
@needs_browser
def test_a_dark_screen_and_paper(pages):
    def grey(colour):
        return int(re.findall(r"\d+", colour)[1])

    page = pages[0] / "check.html"
    dark, printed = browse("page.mjs", page, 1280, "dark", page, 700, "print")
    assert grey(dark["paper"]) < 50 and grey(dark["ink"]) > 200
    assert printed["paper"] == "rgb(255, 255, 255)" and grey(printed["ink"]) < 50


@pytest.mark.slow
@needs_browser
def test_the_score_page_counts_missing_frames(read):
    text = read["score"]["text"]
    for frame in GAPS:
        assert f"0:0{frame * 1001 / 24000:.2f} to " in text and f"from frame {frame}\n" in text
    assert "more places" not in text
    worst = re.search(r"At [\d:.]+, frame (\d+), VMAF ([\d.]+)\. The encode lacks", text)
    lowest = float(re.search(r"Worst frame\s+([\d.]+)", text)[1])
    assert int(worst[1]) in GAPS and lowest == pytest.approx(float(worst[2]), abs=0.051)


@pytest.mark.slow
@needs_browser
def test_the_delivery_page_says_what_is_wrong_and_what_it_was_held_to(read):
    text = read["check"]["text"]
    summary, table = text.partition("Findings")[0], text.split("Findings")[1]
    assert (
        "film_hushed.mp4: a silent track or channel, from 0:00." in summary
        and "limits of its own" in summary
    )
    assert "Warning: A different frame rate" in table and "frame_rate_mismatch" not in table
    assert "The reference runs at 23.976 fps" in text  # of the row that passes
    assert "black_seconds = 5 (usually 0.5)" in text and "by the model vmaf_v0.6.1neg" in text
    assert read["check"]["pictures"] == [] and "dBFS" in read["check"]["plotted"]
    assert read["alone"]["pictures"] == ["Encode"] and "the master" not in read["alone"]["text"]


@pytest.mark.slow
@needs_browser
def test_the_study_names_its_winner_and_its_model(pages, read):
    def curve(name):
        rows = [each for each in pages[1]["encodes"] if each["group"].endswith(name)]
        return zip(*sorted((each["bitrate_kbps"], each["as_played"]) for each in rows), strict=True)

    percent = bjontegaard.bd_rate(*curve("旧"), *curve("新"), method="pchip", min_overlap=0)
    text = read["study"]["text"]
    assert f"新 wins: for the same VMAF, 新 needs {-percent:.1f}% less bitrate than 旧." in text
    assert "by the model vmaf_v0.6.1" in text and "新24.mp4" in read["study"]["plotted"]
    assert "vmaf-host score --scale-to" in text


def has_japanese():
    return shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=ja"])


@pytest.mark.skipif(not has_japanese(), reason="needs a Japanese font")
def test_a_png_sets_japanese_in_an_installed_font():
    def plot(title):
        return Chart(title, "", "", (0, 1), (0, 1)).png()

    # Boxes would be alike, and a letter that no font has is written as its code.
    assert len({plot("新"), plot("旧"), plot("\\u65b0")}) == 3


def test_labels_tell_any_names_apart():
    chance = random.Random(1)
    for _ in range(200):
        words = [chance.choice(["film", "final", "v2", "1080p", "a", "映画"]) for _ in range(14)]
        names = set()
        for _ in range(chance.randint(2, 8)):
            own = words.copy()
            own[chance.randrange(14)] += str(chance.randrange(30))
            names.add("_".join(own) + ".mp4")
        labels = labels_of(names)
        assert len(set(labels.values())) == len(names)
        assert all(len(labels[each]) <= len(each) for each in names)


def test_every_fault_has_a_heading_in_words():
    bare = [e for e in FAULTS if heading(Failure(e, "")).lower() == e.replace("_", " ")]
    assert bare == ["wrong_pictures", "spec_must"]


def verdict(**curves):
    points = [
        StudyPoint(name=f"{group}{rate}", groups=[group], bitrate_kbps=rate, score=score)
        for group, curve in curves.items()
        for rate, score in curve
    ]
    scale = Scale("VMAF", (0, 100), True)
    return Study(title="", source="", scale=scale, groups=list(curves), points=points).verdict()


def test_a_study_claims_no_more_than_its_figures_show():
    a = [(100, 60), (200, 80), (400, 90)]
    double = [(2 * rate, score) for rate, score in a]
    assert verdict(b=double, a=a) == "a wins: for the same VMAF, a needs 50.0% less bitrate than b."
    crossing = verdict(a=a, b=[(160, 60), (240, 80), (320, 90)])
    assert "on average" in crossing and "at VMAF 90.00 it needs about 25% more" in crossing
    assert verdict(a=a, b=double, c=[(50, 95)]).startswith("a beats b:")
    assert "are level" in verdict(a=a, b=a) and "are level" in verdict(a=a[:1], b=a[:1])


def test_a_page_of_an_excerpt_says_so(studio, tmp_path):
    page = tmp_path / "part.html"
    run(tmp_path, "score", studio.reference, studio.encode, "--end", 1, "--html", page)
    assert "Only a part was scored,</b> from 0:00.00 to 0:01.00." in page.read_text()


def test_no_name_has_a_folder_that_all_its_namesakes_share():
    names = short_names(["/secret/a.mp4", "/secret/out/a.mp4", "/secret/out/b.mp4"])
    assert sorted(names.values()) == ["a.mp4", "b.mp4", "out/a.mp4"]
