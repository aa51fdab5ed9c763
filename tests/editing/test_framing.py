"""Sources of different shapes in one edit."""

import pytest

from support.editing import make_film, pictures, shot, with_ops
from support.server import codes

FITTED = "scale=180:102,pad=180:320:0:108"
FILLED = "crop=102:180,scale=180:320"


@pytest.fixture(scope="module")
def tall(editor, room):
    editor.call("analyze_video", path=make_film(room / "tall.mkv", "180x320", sound=False))
    return pictures(room / "tall.mkv", shot(1), (180, 320))


def check(reply, room, tall, graph):
    ours = pictures(reply["output_path"], size=(180, 320))
    assert abs(ours[:50] - pictures(room / "film.mkv", f"{shot(1)},{graph}", (180, 320))).mean() < 3
    assert abs(ours[50:] - tall).mean() < 1


@pytest.mark.parametrize(("mode", "graph"), [("fit", FITTED), ("fill", FILLED)])
def test_a_canvas_fits_or_fills(render, room, tall, mode, graph):
    reply = render("film#1", "tall#1", canvas={"width": 180, "height": 320, "mode": mode})
    check(reply, room, tall, graph)
    assert not codes(reply)


def test_resizing_mixed_shapes_squeezes_neither(render, room, tall):
    resize = {"op": "resize", "width": 180, "height": 320}
    check(render(with_ops("film#1", resize), with_ops("tall#1", resize)), room, tall, FITTED)
    check(render("film#1", "tall#1", post=[resize]), room, tall, FITTED)
    assert codes(render(with_ops("film#1", resize))) == {"stretched"}


def test_without_a_canvas_the_warning_points_to_it(editor, tall):
    plan = {"segments": [{"scene_id": "film#0"}, {"scene_id": "tall#0"}]}
    warnings = editor.call("validate_edit", plan=plan)["warnings"]
    (warning,) = warnings
    assert "tall" in warning["message"] and "320x180" in warning["message"]
    assert "canvas" in warning["message"]
