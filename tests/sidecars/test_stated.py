"""Tuning sources that state an unusual range, colour, crop or fields."""

import pytest

from support import stated
from support.media import close, judge, mean, run_command
from support.server import first_only
from support.stated import samples, tags

LUMA = "extractplanes=y"


@pytest.fixture
def tune(server):
    def run(source, before=""):
        """The reply, and the file, which its command must make again."""
        output = source.with_name(f"{source.name}_tuned.mp4")
        call = {"encoders": "libx264", "target": 90, "preset": "ultrafast", "overwrite": True}
        reply = server.call("run_compare", src=source, output=output, **call)
        again = output.with_stem(f"{output.stem}_again")
        run_command(reply["rows"][0]["command"], before, again)
        assert tags(again) == tags(output)
        assert abs(samples(again) - samples(output)).mean() < 1
        return reply, output

    return run


@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_grey_keeps_its_levels(server, studio, tune, levels):
    source = stated.grey(studio, levels)
    reply, output = tune(source)
    assert samples(output, LUMA).std() == pytest.approx(samples(source).std(), rel=0.02)
    assert (tags(output)["color_range"] == "pc") == (levels == "pc")
    assert tags(output)["color_space"] == "unknown"
    as_stored = f"{LUMA},scale=in_range=pc:out_range=pc,format=yuv420p,setparams=range=pc"
    truth = mean(judge(source, output, ref=as_stored, dis=as_stored))
    assert reply["rows"][0]["score"] == close(truth)
    assert mean(server.score(source, output)) == close(truth)


@pytest.mark.parametrize("suffix", first_only(["mov", "mkv"]))
def test_a_container_crop_is_tuned_as_displayed(studio, tune, suffix):
    reply, output = tune(stated.cropped(studio, suffix))
    truth = judge(stated.plain(studio), output, ref=stated.SHOWN)
    assert reply["rows"][0]["score"] == close(mean(truth)) and "160x112" in reply["notes"][0]


@pytest.mark.parametrize(
    "turn", first_only(["rotation 90", "rotation 180", "rotation 270", "hflip", ""])
)
def test_the_command_crops_where_ffmpeg_does_not(studio, tune, turn):
    tune(stated.cropped(studio, turn=turn), before="-apply_cropping codec")


@pytest.mark.parametrize("name", first_only(["ycgco", "bt2020", "p3", "ictcp"]))
def test_colour_tags_are_kept(studio, tune, name):
    source = stated.coloured(studio, name)
    reply, output = tune(source)
    untagged = "setparams=colorspace=unknown"
    assert reply["rows"][0]["score"] == close(mean(judge(source, output, "", untagged, untagged)))
    assert tags(output) == tags(source)


def test_vp9_is_refused_a_matrix_that_it_cannot_state(server, studio):
    call = {"src": stated.coloured(studio, "ycgco"), "encoders": "vp9", "target": 90}
    assert "ycgco" in server.fail("run_compare", **call)["error"]


def test_chroma_siting_is_kept(studio, tune):
    assert tags(tune(stated.sited(studio, "topleft"))[1])["cl"] == "topleft"


@pytest.mark.parametrize("kind", first_only(["unflagged", "mixed"]))
def test_fields_that_the_first_frames_do_not_flag_are_noted(server, studio, kind):
    call = {"encoders": "libx264", "target": 90, "preset": "ultrafast"}
    reply = server.call("run_compare", src=stated.with_fields(studio, kind), **call)
    assert "interlaced" in reply["notes"][0]
