"""Editing sources that state an unusual range, colour, crop or fields."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from support import stated
from support.server import codes, first_only, images, run
from support.stated import samples, tags


def plan_of(server, *sources):
    for source in sources:
        server.call("analyze_video", path=source)
    catalogs = (server.call("build_catalog", sources=[source]) for source in sources)
    return {"segments": [{"scene_id": s["id"]} for each in catalogs for s in each["scenes"]]}


@pytest.fixture
def join(server, studio):
    def run(*sources):
        options = {"crf": 1, "preset": "ultrafast", "overwrite": True}
        output = studio.folder / "stated_edit.mp4"
        reply = server.call(
            "run_edit", plan=plan_of(server, *sources), output_path=output, **options
        )
        return reply, output

    return run


def error(one, other):
    return abs(one - other).mean()


@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_grey_keeps_its_brightness(studio, join, levels):
    reply, output = join(stated.grey(studio, levels))
    lumas = (samples(each, "extractplanes=y") for each in (output, stated.plain(studio)))
    assert error(*lumas) < 0.5 and ("colour_converted" in codes(reply)) == (levels == "pc")


def test_a_container_crop_is_honoured(studio, join):
    _, output = join(stated.cropped(studio, "mkv"))
    assert error(samples(output), samples(stated.plain(studio), stated.SHOWN)) < 0.5


def test_an_analysis_from_before_crops_were_read_is_brought_up_to_date(server, studio, join):
    source = stated.cropped(studio)
    known = set(server.home.glob("analyses/*.json"))
    server.call("analyze_video", path=source)
    for path in set(server.home.glob("analyses/*.json")) - known:
        if "facts" in (document := json.loads(path.read_text())):
            del document["facts"]["colour"]
            document["facts"] |= {"width": 192, "height": 128, "matrix": "bt709"}
            path.write_text(json.dumps(document | {"version": 1}))
    reply, output = join(source)
    assert error(samples(output), samples(stated.plain(studio), stated.SHOWN)) < 0.5
    assert reply["warnings"] == []


@pytest.mark.parametrize("name", ["bt2020", "ycgco", *first_only(["p3", "linear"])])
def test_other_colours_are_converted_to_the_first_source(studio, join, name):
    plain, other = stated.plain(studio), stated.coloured(studio, name)
    reply, output = join(plain, other)
    truth = samples(other, "zscale=p=bt709:m=bt709:t=bt709")
    converted = error(samples(output)[-len(truth) :], truth)
    assert converted < min(2, error(samples(other), truth) / 2)
    assert codes(reply) == {"colour_converted"} and name in reply["warnings"][0]["message"]
    assert tags(output) == tags(plain)


def test_one_source_keeps_its_primaries_and_siting(studio, join):
    for source in (stated.coloured(studio, "bt2020"), stated.sited(studio, "topleft")):
        reply, output = join(source)
        assert tags(output) == tags(source) and reply["warnings"] == []
        assert error(samples(output), samples(source)) < 0.5


def test_chroma_is_moved_to_the_siting_of_the_first_source(studio, join):
    other = stated.sited(studio, "topleft")
    reply, output = join(stated.plain(studio), other)
    move = "zscale=cin=topleft:c=left:f=lanczos,format=yuv420p"
    truth = samples(other, f"{move},extractplanes=u")
    ours, unmoved = (samples(each, "extractplanes=u")[-len(truth) :] for each in (output, other))
    # Resamplers differ in sharpness, so only the part along ffmpeg's move is compared.
    share = np.dot(ours - unmoved, truth - unmoved) / np.square(truth - unmoved).sum()
    assert share == pytest.approx(1, abs=0.25) and "colour_converted" in codes(reply)


def test_a_colour_that_cannot_be_converted_is_refused(studio, join):
    reply, _ = join(stated.plain(studio), stated.coloured(studio, "ictcp"))
    assert reply["output_path"] is None and "ictcp" in reply["errors"][0]["message"]


@pytest.mark.parametrize("name", first_only(["bt2020", "ycgco"]))
def test_keyframes_show_the_same_light(server, studio, name):
    shown = []
    for source in (stated.plain(studio), stated.coloured(studio, name)):
        server.call("analyze_video", path=source)
        picture = images(server.raw("build_catalog", sources=[source]))[0]
        shown.append(np.asarray(Image.open(io.BytesIO(picture)), np.float32))
    assert error(*shown) < 3


@pytest.mark.parametrize("kind", ["unflagged", "mixed"])
def test_fields_that_the_first_frames_do_not_flag_are_warned_of(server, studio, kind):
    plan = plan_of(server, stated.with_fields(studio, kind))
    assert "interlaced" in codes(server.call("validate_edit", plan=plan))


def test_a_stored_analysis_keeps_its_transfer_under_the_formats_own_key(tmp_path, studio):
    video = studio.lossless("stored_srgb.mp4", "scale=96:64,setparams=color_trc=iec61966-2-1")
    assert run(tmp_path, "call", "analyze_video", f"path={video}").returncode == 0
    (path,) = tmp_path.glob("analyses/*.json")
    document = json.loads(path.read_text())
    assert document["facts"]["colour"]["curve"] == "srgb"
    # A changed identity has it read and written again. A jump of the clock once counted as time.
    document["facts"]["duration"] += 3600
    path.write_text(json.dumps(document | {"identity": None}))
    assert run(tmp_path, "call", "analyze_video", f"path={video}").returncode == 0
    assert json.loads(path.read_text())["facts"] == document["facts"]
    again = run(tmp_path, "call", "analyze_video", f"path={video}", "overwrite=true")
    assert json.loads(again.stdout)["duration"] == pytest.approx(2, abs=0.01)
