"""How fast the viewer plays 1080p, and how soon it answers a key, in a headless browser."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from footage import Footage, ffmpeg
from wire import COMMAND

DRIVER = Path(__file__).parents[1] / "tests/clients/viewer.mjs"
PQ = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084"
TRIALS = {
    "A step, with the key held": (["Home"], ["ArrowRight"] * 60, 0),
    "A step back, with the key held": (["End"], ["ArrowLeft"] * 60, 0),
    "A step in the wipe, with the key held": (["w", "Home"], ["ArrowRight"] * 60, 0),
    "A step, five times a second": (["f", "Home"], ["ArrowRight"] * 30, 200),
    "A flip": ([], ["f"] * 20, 200),
    "Another encode": ([], ["2", "1"] * 10, 200),
    "A jump to a worst moment": ([], ["n"] * 6, 500),
}
"""The keys that lead up to it, those that are timed, and the milliseconds before each."""
LOOPS = {"1:1": ["z"], "1:1, in the wipe": ["z", "w"], "Fit": [], "Fit, in the wipe": ["w"]}
WATCHED_MS = 6000


def driven(files: list[Path], steps: list[list[object]], home: str, browser: str) -> list[dict]:
    """Run the steps in a new viewer, so that no picture is left from the trial before."""
    argv = [COMMAND, "view", *map(str, files), "--no-open"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(argv, env=os.environ | {"VMAF_HOST_HOME": home}, **streams) as viewer:
        try:
            link = next(found[0] for line in viewer.stdout if (found := re.search("http.*", line)))
            plan = {"url": link, "viewport": {"width": 1920, "height": 1080}, "steps": steps}
            seen = subprocess.check_output(["node", DRIVER, browser, json.dumps(plan)])
        finally:
            viewer.terminate()
    return json.loads(seen)["steps"]


def playing(files: list[Path], keys: list[str], home: str, browser: str) -> str:
    """Return the cells of a row: the wait for the loop, its frames a second, and its skips."""
    steps = [["keys", "Home", *keys], ["time", ["l"], 500], ["watch", WATCHED_MS]]
    _, loaded, watched = driven(files, steps, home, browser)
    frames, times = np.array([(each["frame"], each["ms"]) for each in watched["result"]]).T
    skipped = np.count_nonzero(~np.isin(np.diff(frames), (1, -frames.max())))
    rate = 1000 * (len(times) - 1) / np.ptp(times)
    return (
        f"{loaded['result'][0] / 1000:.1f} s | {rate:.1f} | {np.diff(times).max():.0f} | {skipped}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "vmaf-speed"))
    parser.add_argument("--browser", default="chromium", help="or firefox-esr")
    parser.add_argument("--only-loops", action="store_true")
    options = parser.parse_args()
    footage = Footage(options.clip, options.folder)
    plain = [footage.reference, *footage.encodes[:2]]
    hdr = [options.folder / f"pq-{each.name}" for each in footage.deep_pair(1080)]
    for source, path in zip(footage.deep_pair(1080), hdr, strict=True):
        if not path.exists():
            ffmpeg("-i", source, "-vf", PQ, "-preset", "veryfast", "-crf", 16, path)
    trials = [(name, plain, trial) for name, trial in TRIALS.items()]
    trials.append(("A step in HDR, with the key held", hdr, trials[0][2]))
    browser = shutil.which(options.browser)
    fast = [options.folder / f"60-{each.name}" for each in footage.pair]
    for source, path in zip(footage.pair, fast, strict=True):
        if not path.exists():
            ffmpeg("-r", 60, "-i", source, "-preset", "veryfast", "-crf", 16, path)
    with tempfile.TemporaryDirectory() as home:
        print("| A two-second loop | Wait | Frames a second | Longest frame, ms | Skipped |")
        loops = [(name, plain[:2], keys) for name, keys in LOOPS.items()]
        for name, files, keys in (*loops, ("1:1, of 60 frames a second", fast, ["z"])):
            print(f"| {name} | {playing(files, keys, home, browser)} |", flush=True)
        print("\n| Action | Median, ms | 95th percentile | Longest |")
        for name, files, (keys, *timed) in () if options.only_loops else trials:
            steps = [["keys", "z", *keys], ["wait", 1500], ["time", *timed]]
            figures = np.percentile(
                driven(files, steps, home, browser)[-1]["result"], [50, 95, 100]
            )
            print(f"| {name} | {' | '.join(f'{each:.0f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    main()
