"""Evaluation of a million rows, and what a feature model adds to a score.

python benchmarks/tinyai.py CLIP.mp4 MODEL.onnx
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv
import pyarrow.parquet
from footage import Footage
from wire import COMMAND, Connection, PeakMemory

ROWS = 1_000_000
FEATURES = ("adm2", "vif_scale0", "vif_scale1", "vif_scale2", "vif_scale3")


def make_tables(folder: Path) -> list[Path]:
    random = np.random.default_rng(0)
    quality = random.uniform(0.5, 1, ROWS)
    columns = {name: (quality + random.normal(0, 0.02, ROWS)).round(6) for name in FEATURES}
    columns["motion2"] = random.uniform(0, 15, ROWS).round(6)
    columns["mos"] = (8 * quality - 3 + random.normal(0, 0.3, ROWS)).round(3)
    columns["vmaf"] = (100 * quality + random.normal(0, 4, ROWS)).round(6)
    table = pyarrow.table({"key": [f"clip_{n:07}" for n in range(ROWS)], **columns})
    pyarrow.parquet.write_table(table, folder / "million.parquet")
    pyarrow.csv.write_csv(table, folder / "million.csv")
    return [folder / "million.parquet", folder / "million.csv"]


def main(clip: Path, model: Path, folder: Path) -> None:
    footage = Footage(clip, Path(tempfile.gettempdir(), "vmaf-host-benchmark"))
    roots = [f"--allow={each}" for each in (folder, model.parent, footage.folder)]
    for table in make_tables(folder):
        for split in ("all", "train"):
            times = []
            with Connection([COMMAND, *roots], VMAF_HOST_HOME=folder / "home") as server:
                with PeakMemory(server.process.pid) as memory:
                    for _ in range(4):
                        started = time.perf_counter()
                        server.call("eval_model_on_split", model=model, features=table, split=split)
                        times.append(time.perf_counter() - started)
                print(
                    f"{table.name} {split}: {statistics.median(times[1:]):.2f} s "
                    f"(first call {times[0]:.2f} s), {memory.megabytes:.0f} MB"
                )
    pair = dict(zip(("reference_encoded", "distorted_encoded"), footage.pair, strict=True))
    seconds: dict[Path | None, list[float]] = {None: [], model: []}
    with Connection([COMMAND, *roots], VMAF_HOST_HOME=folder / "home") as server:
        for turn in range(12):
            for tiny in list(seconds)[:: (-1) ** turn]:
                started = time.perf_counter()
                server.call("vmaf_score_encoded", **pair, tiny_model=tiny, cache=False)
                seconds[tiny].append(time.perf_counter() - started)
    plain, with_model = (statistics.median(each[1:]) for each in seconds.values())
    print(
        f"score: {plain:.2f} s; with the model {with_model:.2f} s ({with_model / plain - 1:+.1%})"
    )
    print(f"its first use in a worker: {seconds[model][0]:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(scratch))
