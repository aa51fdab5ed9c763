"""How often the estimate's 95% interval covers the exact mean, over seeded trials on real clips.

Each pair is scored exactly once. The trials then run the product's sampler over those per-frame
scores; the tests show that a sampled frame scores exactly as it does in a full run.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from footage import ffmpeg

from vmaf_host import Host, Settings
from vmaf_host_scoring.run.sampling import Sample

SIZED = "scale=640:360,setsar=1,fps=25"
ENCODES = {
    "CRF 26": ["-crf", 26],
    "CRF 36, GOP 24": ["-crf", 36, "-g", 24],
    "200 kb/s": ["-b:v", "200k", "-maxrate", "200k", "-bufsize", "200k"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--frames", type=int, default=1500, help="a shorter clip is looped")
    options = parser.parse_args()
    print("| Clip | Encode | Tolerance | Covered | Frames scored |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as name,
        Host(Settings(home=Path(name), trusted=True)) as host,
    ):
        reference, encode = Path(name, "ref.y4m"), Path(name, "encode.mp4")
        for clip in options.clips:
            ffmpeg(
                "-stream_loop", -1, "-i", clip, "-vf", SIZED, "-frames:v", options.frames, reference
            )
            for label, settings in ENCODES.items():
                ffmpeg("-i", reference, "-preset", "veryfast", *settings, encode)
                files = {"reference_encoded": reference, "distorted_encoded": encode}
                frames = host.call("vmaf_score_encoded", files).data["frames"]
                scores = [frame["metrics"]["vmaf"] for frame in frames]
                for tolerance in (0.5, 2):
                    found = trials(scores, tolerance, options.trials)
                    print(f"| {clip.stem} | {label} | {tolerance} | {found} |")


def trials(scores: list[float], tolerance: float, count: int) -> str:
    """Only trials that did sample count; the others score every frame, and cannot miss."""
    exact = statistics.fmean(scores)
    drawn = [Sample(len(scores), tolerance, seed) for seed in range(count)]
    for sample in drawn:
        while sample.wanted:
            sample.add([scores[n] for n in sample.wanted])
    samples = [sample for sample in drawn if sample.is_tight]
    if not samples:
        return "all exact | all"
    covered = sum(abs(sample.mean - exact) <= sample.margin for sample in samples)
    size = statistics.median(len(sample.frames) for sample in samples)
    return f"{covered}/{len(samples)} ({covered / len(samples):.1%}) | {size:.0f}"


if __name__ == "__main__":
    main()
