"""Footage to edit, and ffmpeg's reading of what was rendered."""

import subprocess

import numpy as np

from support.media import FFMPEG, LOSSLESS, ffmpeg

LOOKS = ("testsrc2", "smptebars", "mandelbrot")


def make_film(path, size="320x180", rate="25", codecs=f"{LOSSLESS} -c:a flac", sound=True):
    """Three shots of 2 s. Half a second into each, two white frames and the start of a beep."""
    shots = "".join(
        f"{look}=s={size}:r={rate},trim=duration=2,format=yuv420p,setsar=1[v{n}];"
        for n, look in enumerate(LOOKS)
    )
    flash = f"drawbox=c=white:t=fill:enable='gte(mod(t,2),0.5)*lt(mod(t,2),0.5+1.999/({rate}))'"
    start = f"ceil(floor(t/2)*2*{rate}+0.5*{rate})/({rate})"
    beep = f"aevalsrc='0.5*sin(2*PI*1000*t)*between(t-{start},0,0.2)':s=44100:d=6[a];"
    graph = f"{beep * sound}{shots}[v0][v1][v2]concat=3,fps={rate},{flash}[v]"
    ffmpeg(f'-filter_complex "{graph}" -map [v]', "-map [a]" if sound else "", codecs, path)
    return path


def decoded(path, *options):
    return subprocess.check_output([FFMPEG, "-v", "error", "-i", path, *options, "-"])


def pictures(path, graph="null", size=(320, 180), layout="rgb24"):
    options = "-filter_complex", graph, "-an", "-fps_mode", "passthrough", "-pix_fmt", layout
    samples = np.frombuffer(decoded(path, *options, "-f", "rawvideo"), np.uint8)
    return samples.reshape(-1, size[1], size[0], 3 if layout == "rgb24" else 1).astype(np.float32)


def sound(path):
    return np.frombuffer(decoded(path, "-af", "pan=mono|c0=c0", "-f", "f32le"), np.float32)


def beeps(path):
    loud = np.flatnonzero(abs(sound(path)) > 0.2)
    return loud[np.diff(loud, prepend=-(10**6)) > 4000] / 48_000


def shot(number):
    return f"trim=start_frame={50 * number}:end_frame={50 * number + 50},setpts=PTS-STARTPTS"


def with_ops(scene_id, *operations):
    return {"scene_id": scene_id, "operations": operations}
