"""A cuts-only edit against ffmpeg with the same encoder settings, and its memory.

python benchmarks/editing.py CLIP.mp4
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from footage import Footage, ffmpeg
from wire import COMMAND, Connection, PeakMemory

ROUNDS = 5


def main(clip: Path, folder: Path) -> None:
    looped = Footage(clip, Path(tempfile.gettempdir(), "vmaf-host-benchmark")).looped(4)[0]
    source = folder / "source.mp4"
    ffmpeg(
        "-i",
        looped,
        "-f",
        "lavfi",
        "-i",
        "sine=r=48000",
        "-ac",
        2,
        "-c:v",
        "copy",
        "-shortest",
        source,
    )
    with Connection([COMMAND, f"--allow-write={folder}"], VMAF_HOST_HOME=folder / "home") as server:
        server.call("analyze_video", path=source)
        scenes = server.call("build_catalog")["scenes"][::-1][:3]
        segments = [{"scene_id": scene["id"]} for scene in scenes]
        # ffmpeg at its best: it seeks to each scene, and decodes nothing else.
        inputs = [
            part for s in scenes for part in ("-ss", s["start"], "-t", s["duration"], "-i", source)
        ]
        inputs += ["-filter_complex", f"concat=n={len(scenes)}:v=1:a=1", "-b:a", "192k"]

        def ours(preset: str, times: int = 1) -> int:
            plan, output = {"segments": segments * times}, folder / "ours.mp4"
            reply = server.call(
                "run_edit", plan=plan, output_path=output, preset=preset, overwrite=True
            )
            return int(reply["frames"])

        def theirs(preset: str) -> None:
            ffmpeg(
                *inputs, "-preset", preset, "-crf", 23, "-movflags", "faststart", folder / "ff.mp4"
            )

        for preset in ("medium", "veryfast"):
            seconds: dict[object, list[float]] = {ours: [], theirs: []}
            for _ in range(ROUNDS):
                for render in (ours, theirs):
                    started = time.perf_counter()
                    render(preset)
                    seconds[render].append(time.perf_counter() - started)
            mine, peer = map(statistics.median, seconds.values())
            print(f"{preset}: {mine:.1f} s, ffmpeg {peer:.1f} s: {peer / mine:.2f}x")
        for times in (1, 10):
            with PeakMemory(server.process.pid) as memory:
                frames = ours("veryfast", times)
            print(f"{frames} frames: {memory.megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
