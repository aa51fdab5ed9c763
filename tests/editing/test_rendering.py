"""What was rendered is read back by ffmpeg, and compared with what ffmpeg's filters make."""

import random

import numpy as np
import pytest
from PIL import Image

from support.editing import beeps, pictures, shot, sound, with_ops
from support.media import LOSSLESS, ffmpeg, judge, mean
from support.server import codes, first_only

TRANSITIONS = "fade dissolve wipeleft wiperight wipeup wipedown slideleft slideright"


def test_cuts_give_exactly_the_scenes_frames(render, room):
    reply = render("film#2", "film#0", "film#2")
    source = pictures(room / "film.mkv")
    expected = np.concatenate([source[100:], source[:50], source[100:]])
    assert reply["frames"] == 150
    assert abs(pictures(reply["output_path"]) - expected).mean((1, 2, 3)).max() < 2
    assert beeps(reply["output_path"]) == pytest.approx([0.52, 2.52, 4.52], abs=0.003)


@pytest.mark.parametrize("kind", TRANSITIONS.split())
def test_transitions_match_xfade(render, room, kind):
    into = {"scene_id": "film#1", "transition_in": {"type": kind, "duration": 0.4}}
    ours = pictures(render("film#0", into)["output_path"])
    graph = f"split[a][b];[a]{shot(0)},fps=25[a];[b]{shot(1)},fps=25[b];[a][b]xfade={kind}:0.4:1.6"
    theirs = pictures(room / "film.mkv", graph)
    assert len(ours) == len(theirs) == 90
    if kind == "dissolve":  # the grain is random, so only its amount can agree
        ours, theirs = (each.reshape(90, 2, 90, 4, 80, 3).mean((2, 4)) for each in (ours, theirs))
    assert abs(ours - theirs).reshape(90, -1).mean(1).max() < 6


@pytest.mark.parametrize(
    ("operation", "filters", "size"),
    [
        ({"op": "resize", "width": 160}, "scale=160:90,format=yuv420p", (160, 90)),
        ({"op": "crop", "width": 0.5, "height": 101}, "crop=160:100", (160, 100)),
        ({"op": "crop", "width": 64, "height": 64, "x": 0.1, "y": 8, "mode": "custom"},
         "crop=64:64:32:8", (64, 64)),
        ({"op": "resample_fps", "fps": 50}, "fps=50", None),
        ({"op": "speed_change", "speed": 2}, "framestep=2", None),
        ({"op": "freeze_frame", "timestamp": 1, "duration": 0.4},
         "split[a][b];[a]trim=end_frame=26,fps=25,tpad=stop=10:stop_mode=clone[a];"
         "[b]trim=start_frame=26,setpts=PTS-STARTPTS[b];[a][b]concat", None),
        ({"op": "fade", "mode": "in", "duration": 0.44, "curve": "linear"}, "fade=in:0:10", None),
        ({"op": "color_adjust", "saturation": 0, "window": {"start": 1}},
         "hue=s=0:enable='gte(n,25)'", None),
        ({"op": "color_adjust", "brightness": 0.1}, "eq=brightness=0.086", None),
        ({"op": "blur_effect", "mode": "constant", "iterations": 9},
         "format=gbrp,gblur=3.3:steps=6", None),
        ({"op": "sharpen", "amount": 2}, "unsharp=5:5:2", None),
    ],
)  # fmt: skip
def test_operations_match_ffmpegs_filters(render, room, operation, filters, size):
    size = size or (320, 180)
    ours = pictures(render(with_ops("film#0", operation))["output_path"], size=size)
    theirs = pictures(room / "film.mkv", f"{shot(0)},{filters}", size)
    plain = pictures(room / "film.mkv", shot(0))
    assert len(ours) == len(theirs)
    error = abs(ours - theirs).mean((1, 2, 3))
    assert error.max() < 3
    assert plain.shape != ours.shape or error.mean() < abs(ours - plain).mean() / 1.5


@pytest.mark.parametrize("seed", first_only(range(1, 7)))
def test_any_plan_has_its_frame_count_and_keeps_sound_with_picture(render, seed):
    chance = random.Random(seed)
    retimings = [
        {"op": "speed_change", "speed": 0.5, "interpolate": False},
        {"op": "speed_change", "speed": 0.4, "end_speed": 1, "interpolate": False},
        {"op": "freeze_frame", "timestamp": 0.2, "duration": 0.37, "position": "before"},
        {"op": "freeze_frame", "timestamp": 1.2, "duration": 0.3, "position": "replace"},
        {"op": "sharpen"},
    ]
    scenes = [f"{name}#{n}" for name in ("film", "small") for n in range(3)]
    segments = [with_ops(chance.choice(scenes), chance.choice(retimings)) for _ in range(8)]
    for segment in chance.sample(segments[1:], 4):
        segment["transition_in"] = {"type": "wipeup", "duration": 0.3}
    reply = render(*segments, post=[{"op": "resample_fps", "fps": 59.94}] if seed % 2 else [])
    path, size = reply["output_path"], (reply["width"], reply["height"])
    middle = pictures(path, size=size, layout="gray")[:, 30:-30, 45:-45].min((1, 2, 3))
    flashes = np.flatnonzero(np.diff((middle > 240).astype(int)) == 1) + 1
    assert len(middle) == reply["frames"] and len(flashes) == 8
    heard = beeps(path)
    # A source frame that is slowed to 0.4 lasts 0.1 s, and the beep may start anywhere in it.
    slowest = [each["operations"][0].get("speed", 1) for each in segments]
    for flash, speed in zip(flashes, slowest, strict=True):
        assert abs(heard - flash / reply["fps"]).min() <= 1 / 25 / speed
    assert len(sound(path)) / 48_000 == pytest.approx(reply["duration"], abs=1 / 25)


def test_speed_keeps_the_pitch_and_volume_keeps_to_its_window(render):
    slowed = sound(render(with_ops("film#0", {"op": "speed_change", "speed": 0.5}))["output_path"])
    assert np.fft.rfftfreq(len(slowed), 1 / 48_000)[abs(np.fft.rfft(slowed)).argmax()] == (
        pytest.approx(1000, abs=10)
    )
    quieter = {"op": "volume_adjust", "volume": 0.2, "window": {"start": 2}}
    heard = sound(render("film#0", "film#1", post=[quieter])["output_path"])
    levels = [heard[int(48_000 * at) :][:4800].std() * 2**0.5 for at in (0.57, 2.57)]
    assert levels == pytest.approx([0.5, 0.1], rel=0.05)


def test_unlike_sources_keep_their_shape_and_colour(render, editor, room):
    tall = room / "tall.mp4"
    recode = "-vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -color_range pc"
    ffmpeg("-i", room / "film.mkv", recode, "-an", LOSSLESS, stored := room / "stored.mp4")
    ffmpeg("-display_rotation 90 -i", stored, "-c copy", tall)
    assert editor.call("analyze_video", path=tall)["height"] == 320
    reply = render("film#1", "tall#1")
    assert (reply["width"], reply["height"]) == (320, 180)
    assert codes(reply) == {"conformed", "colour_converted"}
    fit = "scale=320:180:force_original_aspect_ratio=decrease:force_divisible_by=2,format=rgb24"
    boxed = f"{shot(1)},{fit},pad=320:180:108*lt(iw\\,320):0"
    expected = [pictures(each, boxed)[0] for each in (room / "film.mkv", tall)]
    ours = pictures(reply["output_path"])[[0, 50]]
    assert np.median(abs(ours - expected), (1, 2, 3)).max() <= 2
    assert abs(ours - expected).mean() < 6 and len(beeps(reply["output_path"])) == 1


@pytest.mark.parametrize("name", first_only(["joined.ts", "reordered.avi", "variable.mp4"]))
def test_odd_clocks_keep_their_length_and_sync(render, editor, room, name):
    path, film = room / name, room / "film.mkv"
    if name == "joined.ts":
        ffmpeg("-i", film, "-c:v libx264 -c:a aac", room / "part.ts")
        path.write_bytes((room / "part.ts").read_bytes() * 2)
    elif name == "reordered.avi":
        ffmpeg("-i", film, "-c:v libx264 -bf 3 -c:a pcm_s16le", path)
    else:
        ffmpeg("-i", film, """-vf "select='gt(t,0.4)+not(mod(n,5))'" -fps_mode vfr""", path)
    count = editor.call("analyze_video", path=path)["scenes"]
    reply = render(*(f"{path.stem}#{n}" for n in range(count)))
    assert (reply["frames"], reply["fps"]) == (300 if name == "joined.ts" else 150, 25)
    assert beeps(reply["output_path"]) == pytest.approx(np.arange(count) * 2 + 0.52, abs=0.03)


def test_overlays_land_where_they_are_put_and_text_stays_text(render, room):
    Image.new("RGBA", (20, 10), (0, 0, 255, 255)).save(logo := room / "lo'go:[1].png")
    image = {"op": "image_overlay", "source": logo, "scale": 0.25, "opacity": 0.5}
    text = {"op": "text_overlay", "text": "a':b,%{n}\\;[x]", "font_size": 20, "window": {"stop": 1}}
    text |= {"position": [0, 0], "anchor": "top_left", "background_color": [255, 0, 0, 255]}
    ours = pictures(render(with_ops("film#1", image, text))["output_path"])
    plain = pictures(room / "film.mkv", shot(1))
    logo_box = np.s_[0, 133:169, 226:302]
    assert abs(ours[logo_box] - (plain[logo_box] + [0, 0, 255]) / 2).mean() < 4
    assert (
        abs(ours[0, :8, :100] - [255, 0, 0]).max() < 8 and ours[0, 12:30, :120].min(2).max() > 200
    )
    assert abs(ours[25, :120] - plain[25, :120]).mean() < 2


def test_a_target_picks_the_crf_and_reports_the_files_own_score(render, room):
    reply = render("film#2", "film#0", crf=None, target_vmaf=90)
    order = f"split[a][b];[a]{shot(2)}[a];[b]{shot(0)}[b];[a][b]concat"
    ffmpeg("-i", room / "film.mkv", f'-filter_complex "{order}" -an', LOSSLESS, room / "truth.mkv")
    score = mean(judge(room / "truth.mkv", reply["output_path"]))
    assert reply["vmaf"] == pytest.approx(score, abs=1e-5) and 90 <= score < 91
    assert reply["target_met"] and len(beeps(reply["output_path"])) == 2
