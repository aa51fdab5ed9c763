"""Time each native kernel on one x86-64 core, beside libvmaf's and the vector units' limit."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from footage import Footage

from vmaf_host_kernels.library import libraries
from vmaf_host_kernels.run import NativeRun
from vmaf_host_scoring.api import Extraction, Feature, Format, Recipe, Source
from vmaf_host_scoring.engines.builtin import BuiltinEngine

sys.path.append(str(Path(__file__).parents[1] / "plugins/kernels"))
import compiling

FRAMES = 20
SETS = {"vnni": (16, 0), "avx512": (16, 0), "avx2": (8, 16 | 32)}
"""The 32-bit lanes of a vector, and the cpumask that holds libvmaf to the same instructions."""
V1_CAMBI = {"cambi_high_res_speedup": "1080", "cambi_vis_lum_threshold": "0.06"}
FEATURES = [*map(Feature, ("vif", "adm", "motion")), Feature("cambi", V1_CAMBI)]


def operations(kernel: str, depth: int) -> float:
    """For each pixel, the multiplications and the filters' additions; a dot() is one of each."""
    if kernel == "vif":
        # Eight 16-bit planes go each way, three fewer down at 8 bits; two go to the next scale.
        planes = (13 if depth == 8 else 16, 16, 16, 16)
        pairs = (9, 5, 3, 2, 0)
        dots = [planes[n] * pairs[n] + 2 * pairs[n + 1] * 0.75 for n in range(4)]
        return sum((2 * each + 36) / 4**n for n, each in enumerate(dots))
    if kernel == "adm":
        # The wavelets cover 72% of both pictures, and the comparison 64%.
        scales = enumerate(zip((16, 24, 32, 32), (94, 109, 109, 109), strict=True), 1)
        return sum((0.72 * 4 * dots + 0.64 * others) / 4**n for n, (dots, others) in scales)
    if kernel == "motion":
        return 2 * (9 if depth == 8 else 12)
    # CAMBI multiplies next to nothing: these are the 16-bit operations of its mask and its filter.
    return (12 + 16 / 3) / 2


def seconds_a_frame(run: object, fed: list) -> float:
    with closing(run):
        started = time.process_time()
        for reference, shown in fed:
            run.feed(reference, shown)
        run.finish()
        return (time.process_time() - started) / len(fed)


def decoded(paths: list[Path]) -> tuple[Format, list]:
    sides = []
    for path in paths:
        with closing(Source((path,)).open()) as video:
            sides.append(list(islice(video.frames(), 30, 30 + FRAMES)))
    return Format(video.info.geometry), [(first, rest) for first, *rest in zip(*sides, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="real footage; it is brought to 1080p")
    parser.add_argument("--folder", type=Path, help="keep the made files here for the next run")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        footage = Footage(options.source, options.folder or Path(scratch))
        clips = decoded(footage.pair), decoded(footage.deep_pair(1080))
        usable = [each for each in libraries() if each.name in SETS]
        print(
            "| Kernel | Bits | Vectors | libvmaf | Ours | Limit | Our speed |\n" + "|---" * 7 + "|"
        )
        for library in usable:
            lanes, mask = SETS[library.name]
            flags = [*compiling.FLAGS, *compiling.INSTRUCTION_SETS["x86_64"][library.name]]
            peak, source = Path(scratch, "peak"), Path(__file__).with_name("peak.c")
            subprocess.run(["cc", *flags, f"-I{compiling.SOURCES}", source, "-o", peak], check=True)
            for feature in FEATURES:
                for format, fed in clips:
                    recipe, own = (
                        Recipe(features=(feature,), cpumask=mask),
                        [Extraction.of(feature)],
                    )
                    vectors, depth = 1920 * 1080 / lanes, format.geometry.depth
                    rounds = [
                        (
                            seconds_a_frame(BuiltinEngine().start(recipe, format, 1, 1), fed) * 1e3,
                            seconds_a_frame(NativeRun(library, own, format, 1, 1), fed) * 1e3,
                            float(subprocess.check_output(peak)) * 1e-6,
                        )
                        for _ in range(options.runs)
                    ]
                    theirs, ours, each = map(statistics.median, zip(*rounds, strict=True))
                    limit = each * vectors * operations(feature.name, depth)
                    cells = f"{theirs:.1f} | {ours:.1f} | {limit:.1f} | {theirs / ours:.1f}x"
                    print(f"| {feature.name} | {depth} | {library.name} | {cells} |", flush=True)

        format, fed = decoded([footage.reference, *footage.encodes])
        plain = [*map(Extraction.of, FEATURES[:3])]
        neg = [Extraction.of(Feature(n, {f"{n}_enhn_gain_limit": "1"})) for n in ("vif", "adm")]
        cases = {"One encode": (plain, 1), "With NEG": (plain + neg, 1), "Four encodes": (plain, 4)}
        times = {name: [] for name in cases}
        for _ in range(options.runs):
            for name, (own, count) in cases.items():
                run = NativeRun(usable[0], own, format, count, 1)
                times[name].append(seconds_a_frame(run, [(r, d[:count]) for r, d in fed]) * 1e3)
        print(
            *(f"{name}: {statistics.median(each):.1f} ms" for name, each in times.items()), sep="\n"
        )


if __name__ == "__main__":
    main()
