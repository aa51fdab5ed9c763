"""The GPU engine's speed: alone at 1080p, and beside the native engine on a raw 4K pair."""

import argparse
import statistics
import tempfile
import time
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

from footage import Footage, ffmpeg

from vmaf_host import Context
from vmaf_host_media.api import sample_frames
from vmaf_host_media.pictures.video import DecodedFrame
from vmaf_host_scoring import RawSide, read_frames, score
from vmaf_host_scoring.api import Format, Geometry
from vmaf_host_scoring.arguments import MetricOptions
from vmaf_host_scoring.engines.trial import usual_recipe

ROUNDS, DISTINCT = 3, 16


def frames_a_second(pairs: list, geometry: Geometry, count: int) -> float:
    """With the uploads, the check of the first frame and the model."""
    recipe = usual_recipe(MetricOptions(backend="gpu"), Context.current())
    rates = []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        with closing(recipe.start(Format(geometry), 1, Context.current().cores)) as run:
            for reference, distorted in islice(cycle(pairs), count):
                run.feed(reference, [distorted])
            run.finish()
        rates.append(count / (time.perf_counter() - started))
    return statistics.median(rates)


def raw_pair(paths: list[Path], backend: str) -> tuple[float, object]:
    raw, seconds = RawSide(width=3840, height=2160), []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        report = score(*paths, reference_raw=raw, distorted_raw=raw, backend=backend)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--frames", type=int, default=3000, help="at 1080p; a tenth of that at 4K")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "vmaf-speed"))
    options = parser.parse_args()
    footage = Footage(options.clip, options.folder)
    pairs = list(islice(zip(*map(read_frames, footage.pair), strict=True), DISTINCT))
    rate = frames_a_second(pairs, Geometry(1920, 1080, "420", 8), options.frames)
    print(f"1080p without decoding: {rate:.1f} frames a second (the aim is 600)")
    tiny = [DecodedFrame(each, 0) for each in sample_frames(48, 48, 2 * DISTINCT)]
    pairs = list(zip(tiny[::2], tiny[1::2], strict=True))
    rate = frames_a_second(pairs, Geometry(48, 48, "420", 8), 500)
    print(f"48x48, which shows the cost of a frame's commands: {rate:.0f} frames a second")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{each.stem}.yuv") for each in footage.pair]
        for source, path in zip(footage.pair, paths, strict=True):
            sized = "-vf", "scale=3840:2160", "-frames:v", max(2, options.frames // 10)
            ffmpeg("-stream_loop", -1, "-i", source, *sized, path)
        (on_gpu, ours), (on_cpu, theirs) = (raw_pair(paths, each) for each in ("gpu", "cpu"))
    gap = abs(ours.columns["vmaf"] - theirs.columns["vmaf"]).max()
    print(f"Raw 4K: {on_gpu:.2f} s against {on_cpu:.2f} s, {on_cpu / on_gpu:.2f}x (the aim is 3)")
    print(f"{ours.engine_note}. The largest difference in a frame's VMAF is {gap:.2g}.")


if __name__ == "__main__":
    main()
