"""The share of a long score that more cores cannot speed up. It needs `pip install py-spy`.

Python's lock lets one thread run Python at a time, so py-spy samples how long any thread holds it.
The thread that feeds the kernels also takes signatures and reads packets, mostly without the lock.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from footage import Footage

from vmaf_host_scoring import score

SAMPLES_A_SECOND = 250


def long_score(*files: str) -> None:
    own, whole = time.thread_time(), time.process_time()
    score(*files)
    print("seconds", time.thread_time() - own, time.process_time() - whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "vmaf-bench"))
    options = parser.parse_args()
    files = Footage(options.clip, options.folder).looped(18)
    with tempfile.TemporaryDirectory() as scratch:
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        spy += ["-r", str(SAMPLES_A_SECOND), "-f", "raw", "-o", stacks := Path(scratch, "stacks")]
        program = "import serial, sys; serial.long_score(*sys.argv[1:])"
        command = [*spy, "--", sys.executable, "-c", program, *files]
        said = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        rows = [line.rsplit(" ", 1) for line in stacks.read_text().splitlines()]
    feeding, whole = map(float, said.partition("seconds")[2].split()[:2])
    locked = sum(int(count) for stack, count in rows if "importlib" not in stack) / SAMPLES_A_SECOND
    print(f"Of {whole:.1f} s of processor time, under Python's lock: {locked / whole:.1%}")
    print(f"On the feeding thread, with or without the lock: {feeding / whole:.1%}")


if __name__ == "__main__":
    main()
