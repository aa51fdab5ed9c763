"""The viewer in a real browser, all three ways. Pixels are held against zimg's conversion."""

import http.client
import shutil
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from support.browser import in_each_browser, needs_browser
from support.media import LOSSLESS, X264, ffmpeg
from support.server import COMMAND, WINDOWS, Server, run
from support.viewing import assert_shows, decoded, fetched, frame_in, look, on_stage, serving

LATE, DROPPED = 5, (30, 31)
NAME = "late & 'so on.mp4" if WINDOWS else "<img src=x onerror=alert(1)>{{script}}<!--.mp4"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def files(studio):
    cut = f"-vf \"select='gte(n,{LATE})*not(between(n,30,31))',setpts=N/FRAME_RATE/TB\""
    late = shutil.copy(studio.make("viewed.mp4", cut, X264, "-crf 30"), studio.folder / NAME)
    return studio.reference, studio.encode, late


@in_each_browser
def test_in_the_browser(home, files, tmp_path, browser):
    steps = {
        "late": ["keys", "2", "z", "Home", *["ArrowRight"] * 13, "ArrowLeft"],
        1: ["stage", "late"],
        "flipped": ["keys", "Space"],
        2: ["stage", "reference"],
        "wipe": ["click", "[data-do=wipe]"],
        3: ["drag", "#stage", [0.5, 0.3], [0.4, 0.3]],
        4: ["stage", "wipe"],
        "side": ["keys", "s"],
        5: ["stage", "side"],
        "error": ["keys", "e"],
        6: ["stage", "error"],
        "zoomed": ["keys", "f", "+", "+", "+", "Shift+ArrowRight", "1", ".", ",", "2"],
        7: ["stage", "zoomed"],
        "dropped": ["click", "#moments .mark:nth-child(2)"],
        "plot": ["click", "#plot", 0.999],
        "metric": ["keys", "m"],
        8: ["wait", 300],
        "worst": ["keys", "n"],
        9: ["click", "#frame"],
        "typed": ["keys", "2", "0", "Enter"],
        "tabbed": ["keys", "Tab", "Tab", "Tab", "Enter"],
    }
    with serving(home, *files, "--feature", "psnr") as link:
        seen, said = look(
            tmp_path, *steps.values(), url=link, viewport={"width": 1400}, browser=browser
        )
    said = dict(zip(steps, said, strict=True))
    assert seen["problems"] == [] and NAME in said["late"]["labels"][0]
    assert {urlsplit(each).hostname for each in fetched(seen)} == {"127.0.0.1"}
    late, reference = on_stage(tmp_path, "late"), on_stage(tmp_path, "reference")
    assert f"its frame {12 - LATE}" in said["late"]["labels"][0]
    assert_shows(late, files[2], 12 - LATE, tmp_path)
    assert_shows(reference, files[0], 12, tmp_path)
    assert abs(late - reference).max() > 20 and "Reference" in said["flipped"]["labels"][0]
    wipe, split = on_stage(tmp_path, "wipe"), 560 - 380
    assert (wipe == reference)[:, : split - 4].all() and (wipe == late)[:, split + 5 :].all()
    assert (on_stage(tmp_path, "side", pane=(0, 2)) == reference).all()
    assert (on_stage(tmp_path, "side", pane=(1, 2)) == late).all()
    heat, error = on_stage(tmp_path, "error").sum(2), abs(late - reference).sum(2)
    assert np.corrcoef(heat.ravel(), error.ravel())[0, 1] > 0.8
    # At 4:1, 100 pixels to the right of the middle, after other frames and encodes.
    zoomed, large = on_stage(tmp_path, "zoomed", (1200, 400)), late.repeat(4, 0).repeat(4, 1)
    assert any((zoomed == large[top : top + 400, 780:1980]).all() for top in (343, 344, 345))
    assert frame_in(said["dropped"]) == DROPPED[0] and "missing" in said["dropped"]["labels"][0]
    assert frame_in(said["plot"]) == 47 and "psnr_y" in said["worst"]["labels"][0]
    assert "without its missing frames" in said["worst"]["sources"][2]
    assert frame_in(said["typed"]) == 20
    assert len(said["tabbed"]["labels"]) == 2 and "Side by side" in said["tabbed"]["focus"]


def test_only_the_link_gets_in_and_only_once(home, files):
    def get(path, **headers):
        connection = http.client.HTTPConnection(link.netloc)
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    with serving(home, *files, "--feature", "psnr") as text:
        link = urlsplit(text)
        assert get(f"/?{link.query}", Host="example.test").status == get("/").status == 403
        entry = get(f"/?{link.query}")
        folder, own = (
            entry.headers["Location"],
            {"Cookie": entry.headers["Set-Cookie"].split(";")[0]},
        )
        assert (
            get(f"/?{link.query}").status
            == get(folder).status
            == get("/about", **own).status
            == 403
        )
        assert get(f"{folder}about", **own, Origin="http://example.test").status == 403
        for name in (
            "../../etc/passwd",
            str(files[0]),
            "picture/2/0/encode",
            "picture/0/48/encode",
        ):
            assert get(folder + name, **own).status == 404
        assert len(get(f"{folder}picture/0/0/encode", **own).read()) == 640 * 272 * 3


@in_each_browser
def test_as_an_exported_page(home, files, tmp_path, browser):
    page = tmp_path / "page.html"
    done = run(home, "view", *files, "--feature", "psnr", "--export", page, "--export-mb", 3)
    assert "cropped" not in done.stdout and 2e6 < page.stat().st_size <= 3e6
    steps = ["keys", "2", "z", "n"], ["stage", "late"], ["click", "#plot", 0.1], ["keys", "e"]
    steps += ["reload"], ["keys", "l"]
    seen, said = look(tmp_path, *steps, url=page.as_uri(), viewport={"width": 800}, browser=browser)
    assert seen["problems"] == [] and len({each.partition("#")[0] for each in fetched(seen)}) <= 1
    frame = frame_in(said[0])
    shown = np.searchsorted([n for n in range(LATE, 48) if n not in DROPPED], frame, "right") - 1
    assert_shows(on_stage(tmp_path, "late"), files[2], max(0, shown), tmp_path)
    assert any("A different start" in each for each in said[0]["moments"])
    assert said[3]["status"] is None and "Error of" in said[3]["labels"][0]
    assert said[4]["labels"] == said[3]["labels"] and said[4]["zoom"] == "1:1"
    assert "only single frames" in said[5]["remark"]
    assert "output_exists" in run(home, "view", *files, "--export", page).stderr


@pytest.mark.slow
def test_a_small_export_holds_crops_and_too_small_a_one_is_refused(home, files, tmp_path):
    def export(megabytes):
        flags = "--export", tmp_path / "small.html", "--export-mb", megabytes, "--overwrite"
        return run(home, "view", *files, *flags)

    assert "3 of them cropped" in export(0.4).stdout
    assert "--export-mb" in export(0.05).stderr and (tmp_path / "small.html").stat().st_size <= 4e5


@in_each_browser
def test_as_an_mcp_app(home, files, studio, tmp_path, browser):
    app = {"command": COMMAND, "args": ["--allow", studio.folder], "env": {"VMAF_HOST_HOME": home}}
    app |= {"tool": "view_frame", "arguments": {"ref": files[0], "dis": files[2], "frame": 40}}
    steps = ["click", "#stage"], ["keys", "z", "ArrowRight"], ["stage", "late"], ["wait", 600]
    seen, said = look(
        tmp_path, *steps, ["keys", "b"], ["until", r"cambi \d"], app=app, browser=browser
    )
    assert seen["problems"] == [] and seen["hidden"] == ["viewer_data"]
    assert frame_in(said[0]) == 40 and seen["largest"] < 140_000
    assert_shows(on_stage(tmp_path, "late"), files[2], 41 - LATE - 2, tmp_path)
    assert "frame 41" in seen["told"][-1]["content"][0]["text"]


@pytest.mark.slow
@needs_browser
def test_the_app_of_a_comparison_joins_a_large_frame_from_strips(home, studio, tmp_path):
    noisy = studio.lossless(
        "incompressible.mp4", "scale=1024:436,noise=alls=60:allf=t", "-frames:v 3"
    )
    encodes = [studio.make(f"noisy{n}.mp4", X264, f"-crf {n}", source=noisy) for n in (10, 20)]
    app = {"command": COMMAND, "args": ["--allow", studio.folder], "env": {"VMAF_HOST_HOME": home}}
    app |= {"tool": "compare_encodes", "arguments": {"reference": noisy, "encodes": encodes}}
    seen, said = look(tmp_path, ["click", "#stage"], ["keys", "2", "z"], ["stage", "s"], app=app)
    assert seen["problems"] == [] and 70_000 < seen["largest"] < 140_000
    expected = decoded(encodes[1], frame_in(said[1]), tmp_path)
    assert abs(on_stage(tmp_path, "s", (1024, 436)) - expected).mean() < 1


@pytest.mark.slow
@needs_browser
def test_a_file_that_changes_is_not_shown(home, studio, tmp_path):
    encode = shutil.copy(studio.encode, tmp_path / "encode.mp4")
    with serving(home, studio.reference, encode, studio.encode) as link:
        _, said = look(
            tmp_path,
            ["write", encode],
            ["wait", 600],
            ["keys", "End", "Home"],
            ["keys", "2", "w"],
            url=link,
        )
    assert "has changed" in said[2]["status"] and said[2]["labels"] == []
    assert said[3]["status"] is None and len(said[3]["labels"]) == 2


def test_the_tool_of_the_app_is_marked_as_such_and_obeys_the_allowlist(server, studio, tmp_path):
    tools = {tool.name: tool for tool in server.tools()}
    assert tools["viewer_data"].meta == {"ui": {"visibility": ["app"]}}
    assert tools["compare_encodes"].meta == {"ui": {"resourceUri": "ui://vmaf-host/viewer"}}
    asked = {"report_ids": [server.score(studio.reference, studio.encode)["report_id"]]}
    assert server.call("viewer_data", **asked, name="about")["parts"] == 1
    with Server(server.home, "--allow", tmp_path) as narrower:
        error = narrower.fail("viewer_data", **asked, name="picture/0/0/encode")
    assert error["code"] == "path_not_allowed"


@pytest.mark.parametrize(
    ("transfer", "signals"), [("smpte2084", (0.3, 0.58, 0.75)), ("arib-std-b67", (0.2, 0.75, 1))]
)
def test_hdr_is_tone_mapped_and_says_so(server, studio, transfer, signals):
    """By BT.2408, these greys are about 10, 203 and 1000 cd/m2, where 203 is SDR's white."""
    dark, white, peak = (64 + 876 * each for each in signals)
    bars = f"format=yuv420p10le,geq='if(lt(X,64),{dark},if(lt(X,128),{white},{peak}))':512:512"
    tags = f"setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc={transfer}"
    path = studio.folder / f"greys-{transfer}.mp4"
    ffmpeg(f'-f lavfi -i "nullsrc=s=192x64:d=0.08,{bars},{tags}"', LOSSLESS, path)
    (frame,) = server.call("describe_worst_frames", ref=path, dis=path, n=1)["frames"]
    light = (np.asarray(Image.open(frame["png"]))[0, [32, 96, 160]] / 255) ** 2.4
    assert "tone-mapped" in frame["description"] and np.ptp(light, axis=1).max() < 0.01
    assert list(light[:, 1]) == pytest.approx([0.04, 0.75, 0.95], abs=0.02)
