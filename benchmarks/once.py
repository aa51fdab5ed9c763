"""The whole `tune` command against one plain encode, and its size against the best single CRF."""

import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import av
from footage import ffmpeg

TARGET, RATE = 93, 25
_LOOKS = ("null", "hflip", "vflip", "crop=iw*0.7:ih*0.7", "crop=iw*0.5:ih*0.5:0:0", "hue=h=70")


def varied_reel(clips: list[Path], seconds: int, size: str, folder: Path, seed: int = 1) -> Path:
    """Cut shots of 1.5 to 12 s from the clips at random, each turned, cropped or tinted."""
    if (reel := folder / f"reel_{seconds}_{size}_{seed}.mp4").exists():
        return reel
    chance, quality, shots = random.Random(seed), ["-preset", "veryfast", "-crf", "14", "-an"], []
    fit = f"scale={size},setsar=1,fps={RATE},format=yuv420p"
    fit += ",setparams=color_trc=bt709:color_primaries=bt709:colorspace=bt709:range=tv"
    lengths = {}
    for clip in clips:
        if not (scaled := folder / f"{clip.stem}_{size}.mp4").exists():
            ffmpeg("-i", clip, "-vf", f"{fit},sidedata=delete", *quality, scaled)
        with av.open(scaled) as container:
            lengths[scaled] = container.streams.video[0].frames
    left = seconds * RATE
    with tempfile.TemporaryDirectory() as scratch:
        while left:
            clip = chance.choice([*lengths])
            count = min(left, lengths[clip], round(RATE * chance.uniform(1.5, 12)))
            start, look = chance.randint(0, lengths[clip] - count) / RATE, chance.choice(_LOOKS)
            shots.append(shot := Path(scratch, f"{len(shots)}.mp4"))
            cut = "-ss", start, "-i", clip, "-frames:v", count, "-vf", f"{look},{fit}"
            ffmpeg(*cut, *quality, shot)
            left -= count
        (listing := Path(scratch, "list")).write_text("".join(f"file {e.name}\n" for e in shots))
        ffmpeg("-f", "concat", "-i", listing, "-c", "copy", reel)
    return reel


def command(*arguments: object) -> tuple[Any, float]:
    """Run vmaf-host with an empty home, and return its reply and its seconds."""
    argv = [sys.executable, "-m", "vmaf_host", *map(str, arguments), "--json"]
    with tempfile.TemporaryDirectory() as home:
        started, variables = time.perf_counter(), os.environ | {"VMAF_HOST_HOME": home}
        done = subprocess.run(argv, env=variables, stdout=subprocess.PIPE, check=True)
        return json.loads(done.stdout), time.perf_counter() - started


def against_one_encode(reel: Path, encoder: str, preset: str) -> str:
    """Return a row of the table. The single CRF's size is interpolated between two encodes."""
    with tempfile.TemporaryDirectory() as folder:
        tuned, plain = Path(folder, "tuned.mp4"), Path(folder, "plain.mp4")
        reply, seconds = command(
            "tune", reel, "-o", tuned, "--encoder", encoder, "--preset", preset
        )
        (row,) = reply["rows"]
        crf, points, times = row["best_crf"], [], []
        for _ in range(2):
            settings = "-c:v", encoder, "-preset", row["settings"]["preset"], "-crf", crf
            started = time.perf_counter()
            ffmpeg("-i", reel, *settings, plain)
            times.append(time.perf_counter() - started)
            score = command("score", reel, plain)[0]["summary"]["as_played"]
            points.append((score, math.log(plain.stat().st_size)))
            crf += 1 if score > TARGET else -1
        (low, small), (high, large) = points
        best = math.exp(small + (large - small) * (TARGET - low) / (high - low))
        pieces = row["pieces"]
        figures = (
            f"{reel.stem}, {encoder}",
            f"{times[0]:.1f} s",
            f"{seconds:.1f} s",
            f"{seconds / times[0]:.2f}",
            f"{pieces['count']}, CRF {pieces['lowest_crf']:g} to {pieces['highest_crf']:g}",
            f"{pieces['encodes_of_each_frame']:.2f}",
            f"{row['score']:.2f}",
            f"{tuned.stat().st_size / best - 1:+.1%}",
        )
    return f"| {' | '.join(figures)} |"
