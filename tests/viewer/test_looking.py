"""Finding one's way in the viewer: keys, zoom, the address, and what its labels claim."""

import re
import shutil
import signal
import socket

import numpy as np
import pytest
from PIL import Image

from support.browser import in_each_browser, needs_browser
from support.media import LOSSLESS, X264, ffmpeg, judge
from support.server import COMMAND
from support.viewing import frame_in, look, running, serving

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def shot(folder, name):
    return np.asarray(Image.open(folder / f"{name}.png").convert("RGB")).astype(int)


@in_each_browser
def test_keys_work_after_any_click_and_a_reload_keeps_the_view(home, studio, tmp_path, browser):
    names = [f"the_long_film_of_the_year_{n}_delivery_to_the_client_final.mp4" for n in ("a", "b")]
    encodes = [shutil.copy(studio.encode, tmp_path / name) for name in names]
    steps = {"opened": ["wait", 0], "second": ["keys", "n"], "third": ["keys", "ArrowLeft", "n"]}
    for control in ("#wipe", "#metric button", "#frame", "#summary", "[data-do=zoomIn]"):
        steps[control, 0] = ["keys", "f", "w", "Home"]
        steps[control, 1] = ["click", control]
        steps[control] = ["keys", "ArrowRight", "Space", "Space"]
        steps[control, 2] = ["keys", "e"]
    steps |= {
        0: ["keys", "2", "End", "ArrowLeft", "w", "]", "+", "Shift+ArrowRight"],
        1: ["click", "#summary"],
        "before": ["stage", "before"],
        2: ["reload"],
        "after": ["stage", "after"],
    }
    with serving(home, studio.reference, *encodes) as link:
        seen, said = look(tmp_path, *steps.values(), url=link, browser=browser)
    said = dict(zip(steps, said, strict=True))
    assert seen["problems"] == []
    assert "_a" in said["opened"]["sources"][1] or "…a" in said["opened"]["sources"][1]
    assert len({each[1:] for each in said["opened"]["sources"]}) == 3
    assert len(said["opened"]["sources"][1]) < len(names[0])
    assert len({frame_in(said[each]) for each in ("opened", "second", "third")}) == 3
    for control in (each for each in steps if str(each).startswith(("#", "["))):
        assert said[control]["labels"][0].startswith("Reference") and frame_in(said[control]) == 1
        assert said[control, 2]["labels"][0].startswith("Error of")
    assert said["after"]["labels"] == said["before"]["labels"] and frame_in(said["after"]) == 46
    assert names[1] in said["after"]["labels"][1] and said["after"]["zoom"] != "Fit"
    assert (shot(tmp_path, "before") == shot(tmp_path, "after"))[2:-2, 2:-2].all()


@pytest.fixture(scope="module")
def dotted(studio):
    """A small clip with a red dot in it, and a good encode."""
    master = studio.lossless(
        "dotted.mp4", "scale=320:136,hue=s=0,drawbox=70:30:4:4:red:fill", "-frames:v 6"
    )
    return master, studio.make("dotted_good.mp4", X264, "-crf 14", source=master)


def dot_in(pixels):
    rows, columns = np.nonzero((pixels[..., 0] > 200) & (pixels[..., 1:].max(axis=2) < 60))
    return np.array([columns.mean(), rows.mean()])


@in_each_browser
def test_zoom_and_the_error_map(home, dotted, tmp_path, browser):
    view = {"viewport": {"width": 900, "height": 900}, "browser": browser}
    with serving(home, *dotted) as link:
        look(tmp_path, ["keys", "0"], ["stage", "fit"], url=link, **view)
    fit = shot(tmp_path, "fit")
    assert (fit[len(fit) // 2, [2, -3]] != 0x11).any(axis=1).all()  # it reaches both sides
    place = (dot_in(fit) / fit.shape[1::-1]).tolist()
    steps = [["keys", "0"], ["wheel", *place, -120], ["stage", "one"], ["wheel", *place, -120]]
    steps += [["stage", "two"], ["keys", "z"], ["keys", "z", "e"], ["stage", "usual"]]
    steps += [["keys", "g", "g"], ["stage", "more"]]
    with serving(home, *dotted) as link:
        _, said = look(tmp_path, *steps, url=link, **view)
    assert [said[n]["zoom"] for n in (1, 3, 5, 6)] == ["3:1", "4:1", "Fit", "1:1"]
    for name in ("one", "two"):
        assert abs(dot_in(shot(tmp_path, name)) - dot_in(fit)).max() < 2
    assert [said[n]["scale"] for n in (5, 7, 9)] == [None, "8+ of 255", "2+ of 255"]
    middle = (slice(len(fit) // 2 - 60, len(fit) // 2 + 60), slice(300, 600))
    assert 20 < shot(tmp_path, "usual")[middle].mean() < shot(tmp_path, "more")[middle].mean()


@needs_browser
def test_a_pinch_on_a_phone(home, dotted, tmp_path):
    phone = {"width": 390, "height": 800, "hasTouch": True, "isMobile": True}
    with serving(home, *dotted) as link:
        _, said = look(tmp_path, ["pinch", 30, 120], ["pinch", 120, 10], url=link, viewport=phone)
    zooms = [float(each.partition(":")[0]) for each in said[0]["result"]]
    assert zooms == pytest.approx(390 / 320 * np.linspace(1, 4, 6)[1:], abs=0.1)
    assert said[1]["zoom"] == "Fit" and said[1]["width"] == 390


@needs_browser
def test_banding_is_measured_on_request(home, tmp_path):
    ramp = "nullsrc=s=640x360:d=0.4,format=yuv420p,geq='30+(X+8*N)/(30+N)':128:128"
    ffmpeg(f'-f lavfi -i "{ramp}"', LOSSLESS, master := tmp_path / "ramp.mp4")
    ffmpeg("-i", master, X264, "-crf 30", encode := tmp_path / "banded.mp4")
    steps = ["wait", 0], ["keys", "Home", "ArrowRight", "b"], ["until", r"cambi \d"]
    with serving(home, master, encode) as link:
        _, said = look(tmp_path, *steps, url=link)
    assert said[0]["metrics"] == ["VMAF", "Banding (CAMBI)"]
    truth = judge(master, encode, "feature=name=cambi")["frames"][1]["metrics"]["cambi"]
    assert truth > 1 and f"cambi {truth:.2f}" in said[2]["labels"][0]


@pytest.fixture(scope="module")
def long(studio):
    path = studio.folder / "viewed_long.mp4"
    ffmpeg("-f lavfi -i testsrc2=s=160x90:r=25:d=60 -vf noise=alls=8:allf=t", LOSSLESS, path)
    return path


@needs_browser
def test_an_estimate_is_shown_as_one(home, studio, long, tmp_path):
    encode = studio.make("viewed_estimate.mp4", X264, "-crf 30", source=long)
    with serving(home, long, encode, "--tolerance", 2) as link:
        _, said = look(tmp_path, ["plot", "plot"], ["keys", "l"], url=link)
    assert re.search(r"Estimate [\d.]+ ± [\d.]+", said[0]["sources"][1])
    assert said[0]["headings"] == ["Worst of the sample"] and "--tolerance" in said[1]["remark"]
    has_colour = (np.ptp(shot(tmp_path, "plot"), axis=2) > 60).any(axis=0)
    assert 0.02 < has_colour.mean() < 0.5  # points, and no line


@needs_browser
def test_every_drop_is_marked(home, studio, long, tmp_path):
    cut = "-vf \"select='not(eq(mod(n,10),5)*lt(n,1420))'\" -fps_mode vfr"
    encode = studio.make("viewed_drops.mp4", cut, X264, "-crf 20", source=long)
    with serving(home, long, encode) as link:
        _, said = look(tmp_path, ["wait", 0], url=link)
    assert sum("Missing frames" in each for each in said[0]["moments"]) == 142


@pytest.mark.posix
@needs_browser
def test_a_restart_on_the_same_port(home, studio, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = studio.reference, studio.encode, "--port", port
    again = [
        "start",
        "env",
        f"VMAF_HOST_HOME={home}",
        COMMAND,
        "view",
        *map(str, words),
        "--no-open",
    ]
    with running(home, *words) as (viewer, link):
        stop = ["signal", viewer.pid, signal.SIGINT.name]
        steps = stop, ["wait", 2000], ["keys", "e", "End"], again, ["click", "#retry"]
        _, said = look(tmp_path, *steps, url=link)
    assert "has stopped" in said[2]["status"] and "another has started" in said[4]["status"]
