"""Compare ColorVideoVDP with its makers' command, in scores and in speed.

Their command needs ffmpeg and ffprobe on PATH.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from footage import ffmpeg
from wire import COMMAND

TAGS = {
    "SDR": "bt709:color_primaries=bt709:color_trc=bt709",
    "PQ": "bt2020nc:color_primaries=bt2020:color_trc=smpte2084",
    "HLG": "bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67",
}
CASES = [
    ("SDR", "640x360", 25, "standard_4k"),
    ("SDR", "854x480", 60, "standard_phone"),
    ("SDR", "426x242", 50, "standard_hmd"),
    ("SDR", "1280x720", 24, "standard_fhd"),
    ("PQ", "640x360", 30, "standard_hdr_pq"),
    ("PQ", "480x854", 60, "65inch_hdr_pq_4knit"),
    ("HLG", "640x360", 25, "standard_hdr_hlg"),
    ("HLG", "958x538", 50, "iphone_14_pro_hdr"),
]


def pair_for(clip: Path, folder: Path, case: tuple, frames: int, crf: int) -> list[Path]:
    """Return a clip's samples under a case's size, rate and tags, and an encode of that."""
    kind, size, rate, _ = case
    pair = [folder / "reference.mp4", folder / "encode.mp4"]
    layout = "yuv420p" if kind == "SDR" else "yuv420p10le"
    steps = f"scale={size},format={layout},setpts=N/{rate}/TB,setparams=colorspace={TAGS[kind]}"
    ffmpeg("-i", clip, "-an", "-vf", steps, "-r", rate, "-frames:v", frames, "-crf", 8, pair[0])
    ffmpeg("-i", pair[0], "-crf", crf, pair[1])
    return pair


def timed(command: list[object], home: str) -> tuple[float, str]:
    started, variables = time.perf_counter(), os.environ | {"VMAF_HOST_HOME": home}
    said = subprocess.check_output([*map(str, command)], text=True, env=variables)
    return time.perf_counter() - started, said


def compare(program: Path, pair: list[Path], display: str) -> tuple[float, float, float, float]:
    """Return our score and theirs, and then the seconds of each whole command."""
    ours = [COMMAND, "score", *pair, "--metric", "cvvdp", "--feature", f"cvvdp=display={display}"]
    theirs = [program, "-r", pair[0], "-t", pair[1], "-d", display, "--device", "cpu", "-q"]
    with tempfile.TemporaryDirectory() as home:
        (own, reply), (other, said) = timed([*ours, "--json"], home), timed(theirs, home)
    scores = json.loads(reply)["summary"]["mean"], float(re.findall(r"\d+\.\d+", said)[-1])
    return *scores, own, other


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the makers' cvvdp")
    parser.add_argument("clips", type=Path, nargs="+", help="the first is also timed, at 1080p")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, case in enumerate(CASES):
            clip = options.clips[number % len(options.clips)]
            pair = pair_for(clip, Path(scratch), case, 20, (24, 32, 42)[number % 3])
            ours, theirs, *_ = compare(options.program, pair, case[-1])
            print(*case, f"ours {ours:.4f}, theirs {theirs:.4f}: {ours - theirs:+.4f}", flush=True)
        case = "PQ", "1920x1080", 25, "standard_hdr_pq"
        pair = pair_for(options.clips[0], Path(scratch), case, 48, 30)
        ours, theirs, own, other = compare(options.program, pair, case[-1])
        speed = f"{own:.1f} s against {other:.1f} s: {other / own:.1f}x"
        print(f"1080p: {ours - theirs:+.4f} JOD; {speed}")


if __name__ == "__main__":
    main()
