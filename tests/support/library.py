"""A small folder with something for every tool: videos, a table and two models."""

import csv

import numpy as np

from support import models
from support.media import X264, ffmpeg


def make_library(folder, size="320x180", seconds=1, sound=False):
    """Two shots, three encodes of them, and the same as raw YUV."""
    folder.mkdir(exist_ok=True)
    shots = [
        f"{look}=s={size}:r=12,trim=duration={seconds / 2}" for look in ("mandelbrot", "testsrc2")
    ]
    graph = f"{shots[0]}[a];{shots[1]}[b];[a][b]concat,format=yuv420p"
    if sound:
        graph += f";sine=d={seconds}"
    source = folder / "source.mp4"
    ffmpeg(f'-filter_complex "{graph}" -r 12', X264, "-threads 1 -crf 10", source)
    outputs = [["-f rawvideo", folder / "source.yuv"]]
    outputs += [[X264, f"-threads 1 -crf {crf}", folder / f"crf{crf}.mp4"] for crf in (22, 30, 38)]
    ffmpeg("-i", source, *(part for output in outputs for part in output))
    ffmpeg("-i", folder / "crf30.mp4", "-f rawvideo", folder / "crf30.yuv")
    chance = np.random.default_rng(0)
    features = (chance.random((60, 1)) * 0.7 + chance.random((60, 6)) * 0.3).round(4)
    scores = (features @ models.WEIGHTS[:, 0] / 22 + chance.normal(0.8, 0.2, 60)).round(2)
    with (folder / "ratings.csv").open("w", newline="") as file:
        rows = ([f"clip{n}", f"source{n % 10}", *features[n], scores[n]] for n in range(60))
        csv.writer(file).writerows([["key", "source", *models.FEATURES, "mos"], *rows])
    models.save(models.linear(), folder / "first.onnx")
    models.save(models.linear(models.WEIGHTS[::-1].copy()), folder / "second.onnx")
    return folder
