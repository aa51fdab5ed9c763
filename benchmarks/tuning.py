"""How long tuning takes against one encode, how many encodes a search and a ladder take, how well
costs are predicted, and what a CRF for each shot saves.
"""

import argparse
import shlex
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

from footage import ffmpeg
from once import against_one_encode, varied_reel

from vmaf_host import Host, Settings, ToolError

TARGETS = (80, 93, 96)


def call(tool: str, **arguments: object) -> Any:
    """With an empty cache, so that no probe comes free."""
    with (
        tempfile.TemporaryDirectory() as home,
        Host(Settings(home=Path(home), trusted=True)) as host,
    ):
        return host.call(tool, arguments).data


def searches(clips: list[Path], encoders: list[str], preset: str) -> None:
    print(
        "| Encoder | Searches | Mean encodes | Most | Above the target by |\n|---|---|---|---|---|"
    )
    for encoder in encoders:
        rows = []
        for clip in clips:
            for target in TARGETS:
                try:
                    rows += call(
                        "run_compare", src=clip, encoders=encoder, target_vmaf=target, preset=preset
                    )["rows"]
                except ToolError as error:
                    print(f"| {encoder} | {clip.name}: {error} | | | |")
        counts = [row["encodes"] for row in rows]
        excess = [row["vmaf_score"] - row["target_vmaf"] for row in rows]
        spread = f"{min(excess):.2f} to {max(excess):.2f}"
        print(
            f"| {encoder} | {len(rows)} | {mean(counts):.1f} | {max(counts)} | {spread} |",
            flush=True,
        )


def ladders(clips: list[Path], preset: str) -> None:
    print(
        "| Clip | Targets x sizes | Encodes | For each | Steps between rungs |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for clip in clips:
        reply = call("run_ladder", src=clip, preset=preset)
        sizes = len({each["width"] for each in reply["manifest"]["samples"]})
        rates = [each["bitrate_kbps"] for each in reply["manifest"]["renditions"]]
        steps = ", ".join(f"{high / low:.2f}" for low, high in pairwise(rates))
        count = f"{reply['encodes']} | {reply['encodes'] / (4 * sizes):.2f}"
        print(f"| {clip.name} | 4 x {sizes} | {count} | {steps} |", flush=True)


def predictions(clips: list[Path], encoders: list[str], preset: str) -> None:
    """From the default samples, against the whole file at the same CRF, as its command makes it."""
    print("| Source | Encoder | Size | Encode time |", "|---" * 4 + "|", sep="\n")
    for clip in clips:
        for encoder in encoders:
            call_with = {"src": clip, "encoders": encoder, "preset": preset, "target": 93}
            (row,) = call("run_compare", **call_with)["rows"]
            with tempfile.TemporaryDirectory() as folder:
                started = time.perf_counter()
                ffmpeg(*shlex.split(row["command"])[1:-1], output := Path(folder, "whole.mkv"))
                seconds, size = time.perf_counter() - started, output.stat().st_size
            errors = row["predicted_size_bytes"] / size, row["predicted_encode_seconds"] / seconds
            said = " | ".join(f"{each - 1:+.0%}" for each in errors)
            print(
                f"| {clip.name}{'' if row['predicted'] else ', whole'} | {encoder} | {said} |",
                flush=True,
            )


def reels(clips: list[Path], folder: Path) -> list[Path]:
    """Over a minute each, so that they are sampled: all the clips, and the first one looped."""
    graph = "".join(f"[{n}:v]scale=640:360,setsar=1,fps=25[v{n}];" for n in range(len(clips)))
    graph += "".join(f"[v{n}]" for n in range(len(clips))) + f"concat={len(clips)}"
    inputs = [word for clip in clips for word in ("-i", clip)]
    quality = "-an", "-preset", "veryfast", "-crf", 10
    ffmpeg(*inputs, "-filter_complex", graph, *quality, joined := folder / "joined.mp4")
    ffmpeg("-stream_loop", -1, "-i", clips[0], "-t", 65, *quality, looped := folder / "looped.mp4")
    return [joined, looped]


def once(clips: list[Path], runs: list[str], folder: Path) -> None:
    columns = "Reel | One encode | `tune` | Ratio | Pieces | Encodes of a frame | VMAF | Size"
    print(f"| {columns} |", "|---" * 8 + "|", sep="\n")
    for seconds, size, encoder, seed in (each.split(":") for each in runs):
        reel = varied_reel(clips, int(seconds), size, folder, int(seed))
        print(against_one_encode(reel, encoder, "medium"), flush=True)


def per_shot(clip: Path, preset: str) -> None:
    """Against the highest single CRF whose worst shot is as good, found by bisection."""
    with tempfile.TemporaryDirectory() as folder:
        joined, single = Path(folder, "joined.mp4"), Path(folder, "single.mp4")
        plan = call("run_tune_per_shot", src=clip, preset=preset, render=True, output=joined)

        def measured(path: Path) -> tuple[float, float, float]:
            reply = call("vmaf_score_encoded", reference_encoded=clip, distorted_encoded=path)
            scores = [frame["metrics"]["vmaf"] for frame in reply["frames"]]
            shots = (mean(scores[s["start_frame"] : s["end_frame"]]) for s in plan["shots"])
            return min(shots), reply["summary"]["mean"], reply["summary"]["bitrate_kbps"]

        ours, low, high, theirs = measured(joined), 15.0, 40.0, None
        while high - low > 0.1:
            ffmpeg("-i", clip, "-an", "-preset", preset, "-crf", crf := (low + high) / 2, single)
            if (found := measured(single))[0] >= ours[0]:
                low, theirs = crf, found
            else:
                high = crf
    print(
        f"| {clip.name}, {len(plan['shots'])} shots | Worst shot | Mean | kb/s |",
        "|---" * 4 + "|",
        sep="\n",
    )
    for name, figures in (
        ("A CRF for each shot", ours),
        (f"CRF {low:.1f} throughout", theirs or ()),
    ):
        print(f"| {name} | {' | '.join(f'{each:.1f}' for each in figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path, help="the first should have several shots")
    parser.add_argument(
        "--encoders", nargs="*", default=["libx264", "libx265", "libsvtav1", "libvpx-vp9"]
    )
    parser.add_argument("--preset", default="veryfast")
    parts = "once", "shots", "searches", "ladders", "predictions"
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    about = "for `once`: SECONDS:SIZE:ENCODER:SEED of each run, at the preset medium"
    usual = "60:1280x720:libx264:1", "600:854x480:libx264:1"
    parser.add_argument("--reels", nargs="+", default=usual, help=about)
    parser.add_argument("--folder", type=Path, help="keep the reels here, for the next run")
    options = parser.parse_args()
    clips, encoders, preset = options.clips, options.encoders, options.preset
    if "once" in options.only:
        with tempfile.TemporaryDirectory() as folder:
            once(clips, options.reels, options.folder or Path(folder))
    if "shots" in options.only:
        per_shot(clips[0], preset)
    if "searches" in options.only:
        searches(clips, encoders, preset)
    if "ladders" in options.only:
        ladders(clips, preset)
    if "predictions" in options.only:
        with tempfile.TemporaryDirectory() as folder:
            predictions(reels(clips, Path(folder)), encoders, preset)


if __name__ == "__main__":
    main()
