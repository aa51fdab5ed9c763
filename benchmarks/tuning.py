"""How many encodes the CRF search takes, and what a CRF for each shot saves."""

import argparse
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from footage import ffmpeg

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
    options = parser.parse_args()
    per_shot(options.clips[0], options.preset)
    print()
    searches(options.clips, options.encoders, options.preset)


if __name__ == "__main__":
    main()
