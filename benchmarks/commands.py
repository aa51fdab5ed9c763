"""Time whole `vmaf-host` commands, with an empty cache and default options, beside ffmpeg."""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from footage import FFMPEG, Footage, ffmpeg
from speed import AGREEMENT, CORES, show
from wire import COMMAND

LONG, SHORT = 600, 120
V1 = "vmaf_v1.0.16_3d0h"
RAW = "-s", "1920x1080", "-pix_fmt", "yuv420p10le"


class Races:
    """Each race runs our command and then its peer, several times over."""

    def __init__(self, footage: Footage, scratch: Path, runs: int) -> None:
        self.footage, self.runs, self.home = footage, runs, scratch / "home"
        self.variables = os.environ | {"VMAF_HOST_HOME": str(self.home)}
        self.variables.pop("PYTHONDONTWRITEBYTECODE", None)
        self.log = scratch / "ffmpeg.json"

    def pair(self, frames: int) -> list[Path]:
        cut = []
        for path in self.footage.pair:
            cut.append(path.with_stem(f"{path.stem}_{frames}"))
            if not cut[-1].exists():
                crf = 30 if cut[1:] else 12
                source = ("-i", cut[0]) if cut[1:] else ("-stream_loop", 9, "-i", path)
                ffmpeg(*source, "-frames:v", frames, "-crf", crf, cut[-1])
        return cut

    def run(self, *argv: object) -> tuple[float, subprocess.CompletedProcess[str]]:
        started = time.perf_counter()
        done = subprocess.run(
            [*map(str, argv)], env=self.variables, capture_output=True, text=True, check=True
        )
        return time.perf_counter() - started, done

    def race(
        self,
        name: str,
        ours: Sequence[object],
        peer: str,
        theirs: Sequence[object],
        agrees: Callable[[dict, str], bool],
    ) -> None:
        rounds = []
        for _ in range(self.runs):
            shutil.rmtree(self.home, ignore_errors=True)
            own, done = self.run(COMMAND, "score", *ours, "--json")
            other, said = self.run(FFMPEG, "-nostdin", *theirs, "-f", "null", "-")
            assert agrees(json.loads(done.stdout), said.stderr), name
            rounds.append((own, other))
        own, other = map(statistics.median, zip(*rounds, strict=True))
        show(name, own, peer, other)

    def of_libvmaf(
        self, name: str, pair: Sequence[Path], ours: Sequence[str], column: str, option: str
    ) -> None:
        graph = f"libvmaf={option}:n_threads={CORES}:log_fmt=json:log_path={self.log}"
        before = RAW if pair[0].suffix == ".yuv" else ()

        def agrees(reply: dict, _: str) -> bool:
            mean = json.loads(self.log.read_text())["pooled_metrics"][column]["mean"]
            return abs(reply["summary"]["mean"] - mean) < AGREEMENT

        theirs = *before, "-i", pair[1], *before, "-i", pair[0], "-lavfi", graph
        self.race(name, [*pair, *ours], "libvmaf", theirs, agrees)

    def long(self) -> None:
        self.of_libvmaf(f"`score`, {LONG} frames", self.pair(LONG), [], "vmaf", "shortest=1")

    def short(self) -> None:
        self.of_libvmaf(f"`score`, {SHORT} frames", self.pair(SHORT), [], "vmaf", "shortest=1")

    def v1(self) -> None:
        raw = f"--width 1920 --height 1080 --pixfmt 420 --bitdepth 10 --model {V1}".split()
        pair = self.footage.raw_pair(10)
        self.of_libvmaf(f"`{V1}`, raw 10-bit", pair, raw, "vmaf", f"model=version={V1}")

    def ssim(self, metric: str = "float_ssim") -> None:
        name, option = f"`--metric {metric}`, {LONG} frames", f"model=:feature=name={metric}"
        self.of_libvmaf(name, self.pair(LONG), ["--metric", metric], metric, option)

    def ms_ssim(self) -> None:
        self.ssim("float_ms_ssim")

    def psnr(self) -> None:
        def agrees(reply: dict, said: str) -> bool:
            # FFmpeg's figure is of the mean error, which is a little under the mean of the figures.
            return 0 <= reply["summary"]["mean"] - float(re.findall(r"y:([\d.]+)", said)[-1]) < 0.5

        self.of_ffmpeg("psnr", agrees)

    def xpsnr(self) -> None:
        def agrees(reply: dict, said: str) -> bool:
            theirs = float(re.findall(r"XPSNR +y: ([\d.]+)", said)[-1])
            return abs(reply["aggregate_metrics"]["xpsnr_y"] - theirs) < AGREEMENT

        self.of_ffmpeg("xpsnr", agrees)

    def of_ffmpeg(self, name: str, agrees: Callable[[dict, str], bool]) -> None:
        pair = self.pair(LONG)
        ours, theirs = (
            [*pair, "--metric", f"{name}_y"],
            ["-i", pair[0], "-i", pair[1], "-lavfi", name],
        )
        self.race(f"`--metric {name}_y`, {LONG} frames", ours, f"`{name}`", theirs, agrees)

    def start(self) -> None:
        pair = self.pair(SHORT)
        cases = {
            "A cached repeat": (["score", *pair], "import av, numpy"),
            "`--help`": (["--help"], "pass"),
        }
        for name, (ours, program) in cases.items():
            commands = [COMMAND, *ours], [sys.executable, "-c", program]
            rounds = [[self.run(*each)[0] for each in commands] for _ in range(1 + 3 * self.runs)]
            own, other = map(statistics.median, zip(*rounds[1:], strict=True))
            show(name, own, f'`python -c "{program}"`', other)


def main() -> None:
    cases = ["long", "short", "v1", "psnr", "xpsnr", "ssim", "ms_ssim", "start"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real footage; it is brought to 1080p")
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        footage = Footage(options.source, (options.folder or Path(scratch, "footage")).resolve())
        races = Races(footage, Path(scratch), options.runs)
        print(f"| Work, on {CORES} cores | vmaf-host | Peer | Our speed |\n|---|---|---|---|")
        for case in options.only:
            getattr(races, case)()


if __name__ == "__main__":
    main()
