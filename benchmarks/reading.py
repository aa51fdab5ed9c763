"""What testing the reading costs a clean 10 s score at 1080p.

It is too small to see in two timings, so the functions that do it are timed within one score. They
also gather the evidence for other warnings. The share is of processor time: every core is busy, so
the clock would count their waits for one, while libvmaf goes on.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from footage import Footage

from vmaf_host_media.pictures import conversion, encoded
from vmaf_host_scoring import score
from vmaf_host_scoring.conform import pair
from vmaf_host_scoring.run import evidence
from vmaf_host_scoring.run.readings import rereading

TIMED = [
    (evidence, "inspect"),
    (conversion, "is_combed"),
    (encoded, "read_header"),
    (pair, "match_siting"),
    (rereading, "better_readings"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "vmaf-bench"))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    files, spent = Footage(options.clip, options.folder).looped(2), []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            started = time.thread_time()
            result = function(*arguments)
            result = list(result) if function.__name__ == "better_readings" else result
            spent.append(time.thread_time() - started)
            return result

        return wrapper

    for module, name in TIMED:
        setattr(module, name, timed(getattr(module, name)))
    shares = []
    for _ in range(options.rounds):
        spent.clear()
        started = time.process_time()
        report = score(*files)
        seconds = time.process_time() - started
        shares.append(sum(spent) / seconds)
        print(f"{sum(spent):.3f} s of {seconds:.1f} s. {report.summary.text}")
    print(f"Median share: {statistics.median(shares):.1%}")


if __name__ == "__main__":
    main()
