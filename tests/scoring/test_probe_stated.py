"""What probe_media and the pictures make of an unusual colour, crop or fields."""

import numpy as np
import pytest
from PIL import Image

from support import stated


def traps(reply):
    return {trap["code"] for trap in reply["traps"]}


def test_colour_and_siting(server, studio):
    reply = server.call("probe_media", path=stated.coloured(studio, "p3"))
    wanted = {"primaries": "p3", "curve": "bt709", "chroma_siting": "left", "container_crop": None}
    assert wanted.items() <= reply["video"].items() and reply["traps"] == []
    video = server.call("probe_media", path=stated.sited(studio, "topleft"))["video"]
    assert video["chroma_siting"] == "topleft"


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
def test_a_container_crop(server, studio, suffix):
    reply = server.call("probe_media", path=stated.cropped(studio, suffix))
    wanted = {"width": 160, "height": 112, "container_crop": stated.EDGES}
    assert wanted.items() <= reply["video"].items() and traps(reply) == {"container_crop"}


@pytest.mark.parametrize("kind", ["unflagged", "mixed"])
def test_fields_that_the_first_frames_do_not_flag(server, studio, kind):
    found = traps(server.call("probe_media", path=stated.with_fields(studio, kind)))
    assert {code for code in found if "fields" in code} == {f"{kind}_fields"}


def test_pictures_of_other_primaries_show_the_same_light(server, studio):
    wide = stated.coloured(studio, "bt2020")
    (entry,) = server.call("describe_worst_frames", ref=wide, dis=wide, n=1)["frames"]
    shown = np.asarray(Image.open(entry["png"]), np.float32).ravel()
    pick = f"select=eq(n\\,{entry['frame_index']})"
    to_rgb = "scale=flags=accurate_rnd+full_chroma_int,format=rgb24"
    right, as_stored = (stated.samples(v, f"{pick},{to_rgb}") for v in (stated.plain(studio), wide))
    assert abs(shown - right).mean() < abs(shown - as_stored).mean()
