"""Time one long `vmaf-host score` on more and more cores, beside ffmpeg on the same cores.

It needs Linux, where a process can be held to some of the cores.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from commands import Races
from footage import FFMPEG, Footage
from speed import AGREEMENT
from wire import COMMAND

LOOPS = 18


def seconds_of_each(races: Races, pair: list[Path], cores: int, backends: list[str]) -> list[float]:
    """Return ffmpeg's time and then each backend's, having checked that the scores agree."""
    graph = f"libvmaf=n_threads={cores}:log_fmt=json:log_path={races.log}"
    inputs = "-i", pair[1], "-i", pair[0]
    seconds = [races.run(FFMPEG, "-nostdin", *inputs, "-lavfi", graph, "-f", "null", "-")[0]]
    theirs = json.loads(races.log.read_text())["pooled_metrics"]["vmaf"]["mean"]
    for backend in backends:
        shutil.rmtree(races.home, ignore_errors=True)
        own, done = races.run(COMMAND, "score", *pair, "--backend", backend, "--json")
        assert abs(json.loads(done.stdout)["summary"]["mean"] - theirs) < AGREEMENT, backend
        seconds.append(own)
    return seconds


def main() -> None:
    available = sorted(os.sched_getaffinity(0))
    doublings = [2**n for n in range(1, len(available).bit_length())]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real footage; it is brought to 1080p")
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    parser.add_argument("--cores", nargs="+", type=int, default=doublings)
    parser.add_argument("--backends", nargs="+", choices=["cpu", "gpu"], default=["cpu"])
    parser.add_argument("--runs", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        footage = Footage(options.source, (options.folder or Path(scratch, "footage")).resolve())
        races, pair = Races(footage, Path(scratch), options.runs), footage.looped(LOOPS)
        print(f"| Cores | ffmpeg | {' | '.join(options.backends)} |")
        for cores in options.cores:
            os.sched_setaffinity(0, available[:cores])
            rounds = [
                seconds_of_each(races, pair, cores, options.backends) for _ in range(options.runs)
            ]
            theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
            cells = " | ".join(f"{own:.1f} s, {theirs / own:.2f}x" for own in ours)
            print(f"| {cores} | {theirs:.1f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
