"""Starting the viewer, driving it in a browser, and reading what is on its stage."""

import json
import re
import subprocess
from contextlib import contextmanager

import numpy as np
from PIL import Image

from support.browser import CHROMIUM, browse
from support.media import ffmpeg
from support.server import COMMAND, environment


@contextmanager
def running(home, *arguments):
    """Yield the viewer's process and its link."""
    argv = [COMMAND, "view", *map(str, arguments), "--no-open"]
    with subprocess.Popen(
        argv, env=environment(home), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, next(e[0] for line in process.stdout if (e := re.search("http.*", line)))
        finally:
            process.terminate()


@contextmanager
def serving(home, *arguments):
    with running(home, *arguments) as (_, link):
        yield link


def look(folder, *steps, browser=CHROMIUM, **plan):
    plan = json.dumps({"folder": folder, "steps": steps} | plan, default=str)
    seen = browse("viewer.mjs", plan, browser=browser)
    return seen, seen["steps"]


def decoded(video, frame, folder, steps="zscale=matrixin=170m:rangein=limited:f=bilinear"):
    graph = f"select=eq(n\\\\,{frame}),{steps}:dither=none,format=gbrp"
    ffmpeg("-i", video, f"-vf {graph} -frames:v 1", path := folder / "decoded.png")
    return np.asarray(Image.open(path)).astype(int)


def on_stage(folder, name, size=(640, 272), pane=(0, 1)):
    shot = np.asarray(Image.open(folder / f"{name}.png").convert("RGB")).astype(int)
    width = (shot.shape[1] - 4 * (pane[1] - 1)) // pane[1]
    left, top = pane[0] * (width + 4) + (width - size[0] + 1) // 2, (len(shot) - size[1] + 1) // 2
    return shot[top : top + size[1], left : left + size[0]]


def assert_shows(pixels, video, frame, folder):
    assert abs(pixels - decoded(video, frame, folder)).max() <= 1


def fetched(seen):
    """Return the addresses that a page asked for, without the modules that it holds itself."""
    return [each for each in seen["requests"] if not each.startswith("data:")]


def frame_in(step):
    return int(re.search(r"Frame (\d+)", step["labels"][0])[1])
