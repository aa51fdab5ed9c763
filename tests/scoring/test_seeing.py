import io
import shutil

import numpy as np
import pytest
from PIL import Image

from support.media import X264, judge
from support.server import body, first_only, images, per_frame

FIRST = "trim=end_frame=2"
DAMAGE = {
    "blur": "gblur=sigma=2:planes=1",
    "blocking": "pixelize=8:8:planes=1",
    "banding": "lutyuv=y='bitand(val,240)+8'",
    "noise": "noise=c0s=14",
    "ringing": "unsharp=9:9:2",
    "colour": "hue=h=120:s=2",
}


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(int)


@pytest.mark.parametrize("kind", DAMAGE)
def test_known_damage_is_named(server, studio, kind):
    reference = studio.lossless("two.mp4", FIRST)
    damaged = studio.lossless(f"damage_{kind}.mp4", DAMAGE[kind], source=reference)
    (frame,) = server.call("describe_worst_frames", ref=reference, dis=damaged, n=1)["frames"]
    assert frame["damage"][0] == kind and kind in frame["description"]


@pytest.mark.parametrize(
    ("x", "y", "place"), [(0, 0, "top left"), (480, 192, "bottom right"), (240, 96, "centre")]
)
def test_damage_is_located(server, studio, x, y, place):
    reference = studio.lossless("two.mp4", FIRST)
    patch = f"split[a][b];[b]crop=160:80:{x}:{y},noise=c0s=30[p];[a][p]overlay={x}:{y}"
    reply = server.call(
        "view_frame", ref=reference, dis=studio.lossless(f"at{x}.mp4", patch, source=reference)
    )
    assert reply["description"].startswith(f"Mostly at the {place}")
    left, width = reply["crop"]["x"], reply["crop"]["width"]
    # The narrower of the crop and the patch lies wholly in the other.
    assert min(left + width, x + 160) - max(left, x) == min(width, 160)


def test_worst_frames_of_raw_files(server, studio):
    geometry = {"width": 640, "height": 272, "pixfmt": "420", "bitdepth": 10}
    pair = studio.raw_pair("yuv420p10le", 12)
    truth = per_frame(judge(*pair.values(), inputs="-f rawvideo -s 640x272 -pix_fmt yuv420p10le"))
    frames = server.call("describe_worst_frames", **pair, **geometry, n=3)["frames"]
    assert [frame["frame_index"] for frame in frames] == np.argsort(truth)[:3].tolist()
    assert all(Image.open(frame["png"]).size == (640, 272) for frame in frames)


@pytest.mark.parametrize("count", first_only([2, 32]))
def test_images_follow_the_json_and_fit(server, studio, count):
    report = server.score(studio.reference, studio.encode)["report_id"]
    result = server.raw("describe_worst_frames", report_id=report, n=count, images=True)
    assert len(images(result)) + len(body(result).get("image_files", ())) == count
    assert len(images(result)) >= 2 and len(result.model_dump_json()) < 140_000
    spread = server.call("describe_worst_frames", report_id=report, n=3, distinct=True)["frames"]
    assert np.diff(sorted(frame["frame_index"] for frame in spread)).min() >= 7


@pytest.mark.parametrize("tags", ["colorspace=bt709:range=tv", "colorspace=bt470bg:range=pc"])
def test_view_frame_is_exact_under_alignment_and_in_the_right_colours(server, studio, tags):
    reference = studio.lossless(f"vivid_{tags[11:16]}.mp4", f"eq=saturation=2.5,setparams={tags}")
    late = studio.make(
        f"{tags[11:16]}.mkv",
        "-vf trim=start_frame=5,setpts=PTS-STARTPTS -g 10",
        X264,
        source=reference,
    )
    result = server.raw("view_frame", ref=reference, dis=late, frame=40)
    crop, sheet = body(result)["crop"], pixels(images(result)[0])
    assert body(result)["distorted_frame"] == 35 and max(sheet.shape) <= 1568
    for column, (video, number) in enumerate(((reference, 40), (late, 35))):
        to_rgb = "zscale=filter=bilinear:dither=none,format=gbrp"  # which heeds the chroma siting
        select = f"-vf trim=start_frame={number},{to_rgb} -frames:v 1"
        theirs = pixels(studio.make(f"{video.name}.png", select, source=video).read_bytes())
        theirs = theirs[crop["y"] :, crop["x"] :][: crop["height"], : crop["width"]]
        ours = sheet[-6 - crop["height"] : -6, 6 + column * (crop["width"] + 6) :][
            :, : crop["width"]
        ]
        assert np.abs(ours - theirs).max() <= 1


def test_a_replaced_video_is_not_shown_under_an_old_report(server, studio):
    copy = shutil.copy(studio.encode, studio.folder / "replaced.mp4")
    report = server.score(studio.reference, copy)["report_id"]
    assert server.fail("view_frame", report_id=report, frame=48)["code"] == "no_frames"
    shutil.copy(studio.reference, copy)
    assert server.fail("view_frame", report_id=report)["code"] == "file_changed"
