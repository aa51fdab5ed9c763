"""Playback in a real browser. Each frame has its number as a grey, so the pixels can be counted."""

import signal

import numpy as np
import pytest

from support.browser import in_each_browser, needs_browser
from support.media import X264
from support.viewing import frame_in, look, running, serving

pytestmark = pytest.mark.slow

RATE = 24000 / 1001
LEFT_AND_RIGHT = [[0.3, 0.5], [0.7, 0.5]]


@pytest.fixture(scope="module")
def numbered(studio):
    band = "geq=lum='if(between(Y,120,152),40+4*N,lum(X,Y))'"
    band += ":cb='if(between(Y,58,78),128,cb(X,Y))':cr='if(between(Y,58,78),128,cr(X,Y))'"
    master = studio.lossless("numbered.mp4", band)
    late = "-vf trim=start_frame=3,setpts=PTS-STARTPTS"
    return master, studio.make("numbered_late.mp4", late, X264, "-crf 14", source=master)


def frames_of(step):
    return np.array([each["frame"] for each in step["result"]])


def seconds_a_frame(step):
    return np.median(np.diff([each["ms"] for each in step["result"]][::3])) / 3000


@in_each_browser
def test_a_range_plays_every_frame_with_both_sides_in_step(numbered, tmp_path, browser):
    steps = {
        0: ["keys", "Home", *["ArrowRight"] * 10, "i", *["ArrowRight"] * 11, "o", "w", "k"],
        "wiped": ["watch", 2000, LEFT_AND_RIGHT, ["]", "["]],
        "flipped": ["watch", 1500, LEFT_AND_RIGHT, ["f", "f", "f"]],
        1: ["keys", "r", "r"],
        "slow": ["watch", 2200],
        "paused": ["keys", "k", "x", "r", "End", "ArrowLeft", "ArrowLeft", "k"],
        "ended": ["wait", 600],
        2: ["keys", "Home", *["ArrowRight"] * 5, "l"],
        "loop": ["watch", 2500],
        "left": ["keys", "l"],
        3: ["shiftDrag", "#plot", [0.5, 0.5], [0.99, 0.5]],
        4: ["keys", "l"],
        "dragged": ["watch", 1500],
    }
    with serving(tmp_path, *numbered) as link:
        seen, said = look(tmp_path, *steps.values(), url=link, browser=browser)
    said = dict(zip(steps, said, strict=True))
    assert seen["problems"] == []
    for name in ("wiped", "flipped", "slow"):
        frames = frames_of(said[name])
        assert set(np.diff(frames)) <= {1, -11} and len(frames) > 5 and frames.min() >= 10
        if name != "slow":
            greys = np.array([each["greys"] for each in said[name]["result"]])
            assert (np.rint((greys * 219 / 255 + 16 - 40) / 4) == frames[:, None]).all()
    assert set(frames_of(said["wiped"])) == set(range(10, 22))
    # A busy machine can only be slower.
    assert seconds_a_frame(said["slow"]) > 3.8 / RATE > 2 * 0.9 / RATE
    assert 0.9 / RATE < seconds_a_frame(said["wiped"]) < seconds_a_frame(said["slow"])
    assert frame_in(said["ended"]) == 47 and frame_in(said["left"]) == 5
    assert set(np.diff(frames_of(said["loop"]))) <= {1, -47}
    assert frames_of(said["dragged"]).min() >= 22


@pytest.mark.posix
@needs_browser
def test_it_waits_for_frames_and_says_so(numbered, tmp_path):
    with running(tmp_path, *numbered) as (viewer, link):
        steps = [
            ["keys", "Home"],
            ["wait", 500],
            ["signal", viewer.pid, signal.SIGSTOP.name],
            ["keys", "k"],
            ["watch", 700],
            ["signal", viewer.pid, signal.SIGCONT.name],
            ["until", "Frame 47"],
        ]
        try:
            _, said = look(tmp_path, *steps, url=link, isRestless=True)
        finally:
            viewer.send_signal(signal.SIGCONT)
    assert "Waiting for frames" in said[4]["status"] and frame_in(said[4]) == 0
    assert said[6]["status"] is None


@needs_browser
def test_more_frames_than_the_screen_shows_are_slowed_and_not_skipped(studio, tmp_path):
    fast = studio.lossless("at240.mp4", "setpts=N/240/TB,scale=320:136", "-r 240 -frames:v 48")
    with serving(tmp_path, fast, studio.make("at240_crf.mp4", X264, source=fast)) as link:
        _, said = look(tmp_path, ["keys", "l"], ["watch", 2000], url=link)
    assert set(np.diff(frames_of(said[1]))) == {1, -47} and "of the speed" in said[1]["remark"]
