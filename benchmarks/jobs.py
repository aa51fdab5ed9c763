"""Submitting and listing jobs, and a long video on one and on two one-core Dask workers.

python benchmarks/jobs.py CLIP.mp4
"""

import os
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from footage import Footage
from wire import COMMAND, Connection

DASK = str(Path(COMMAND).with_name("dask"))
SUBMITS, STORED, LOOPS = 2000, 100_000, 45
MULTIPLY = """
INSERT INTO jobs (id, status, files, created_at, updated_at, final_score, request)
WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
SELECT hex(randomblob(18)), iif(n % 1000, 'COMPLETED', 'FAILED'), files, created_at, updated_at,
    90, request
FROM copies, (SELECT * FROM jobs LIMIT 1)
"""


@contextmanager
def daemon(argv: list[str], ready: str, home: Path) -> Iterator[str]:
    with tempfile.TemporaryFile("a+") as log:
        variables = os.environ | {"VMAF_HOST_HOME": str(home)}
        process = subprocess.Popen(argv, env=variables, stdout=log, stderr=log)
        try:
            while not (log.seek(0) or (found := re.search(ready, log.read()))):
                time.sleep(0.1)
            yield found[1]
        finally:
            process.terminate()
            process.wait()


def controller(stack: ExitStack, home: Path, *flags: str) -> Connection:
    argv = [COMMAND, "controller", "--listen=0", "--drain=0", *flags]
    address = stack.enter_context(daemon(argv, r"listening on (\S+)\n", home))
    variables = {"VMAFX_CONTROLLER_ADDR": address, "VMAF_HOST_HOME": home / "client"}
    return stack.enter_context(Connection([COMMAND], **variables))


def ledger_speed(name: str, server: Connection, home: Path, pair: dict[str, Path]) -> None:
    """The server runs the jobs meanwhile, on all cores."""
    for callers in (1, 8):
        with ThreadPoolExecutor(callers) as pool:
            started = time.perf_counter()
            list(pool.map(lambda _: server.call("submit_job", **pair), range(SUBMITS // 2)))
            rate = SUBMITS / 2 / (time.perf_counter() - started)
        print(f"{name}, {callers} at a time: {rate:.0f} submits a second")
    with closing(sqlite3.connect(home / "jobs/ledger.sqlite3", 20)) as ledger, ledger:
        ledger.execute(MULTIPLY, [STORED - SUBMITS])
    for statuses in ([], ["FAILED"], ["CANCELLED", "RUNNING"]):
        times = []
        for _ in range(21):
            started = time.perf_counter()
            server.call("list_jobs", status_filter=statuses)
            times.append(1000 * (time.perf_counter() - started))
        print(
            f"  list_jobs {statuses}: {statistics.median(times):.0f} ms, {max(times):.0f} at worst"
        )


def on_cluster(workers: int, home: Path, allow: str, pair: dict[str, Path]) -> tuple[float, float]:
    with ExitStack() as stack:
        local = ["--host=127.0.0.1", "--no-dashboard"]
        argv = [DASK, "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", *local]
        scheduler = stack.enter_context(daemon(argv, r"Scheduler at: +(\S+)\n", home))
        for core in sorted(os.sched_getaffinity(0))[:workers]:
            argv = ["taskset", "-c", str(core), DASK, "worker", scheduler, "--nthreads=1", *local]
            stack.enter_context(daemon(argv, r"(Registered) to", home))
        server = controller(stack, home, allow, f"--scheduler={scheduler}")
        started = time.perf_counter()
        job = server.call("get_job", job_id=server.call("submit_job", **pair)["job_id"], wait=3000)
        assert job["status"] == "COMPLETED", job
        return time.perf_counter() - started, job["final_score"]


def main(clip: Path, folder: Path) -> None:
    footage = Footage(clip, Path(tempfile.gettempdir(), "vmaf-host-benchmark"))
    allow, sides = f"--allow={footage.folder}", ("reference", "distorted")
    pair = dict(zip(sides, footage.looped(LOOPS), strict=True))
    with Connection([COMMAND, allow], VMAF_HOST_HOME=folder / "embedded") as server:
        ledger_speed("embedded", server, folder / "embedded", pair)
    with ExitStack() as stack:
        ledger_speed("gRPC", controller(stack, folder / "grpc", allow), folder / "grpc", pair)
    (one, score), (two, merged) = (on_cluster(n, folder / str(n), allow, pair) for n in (1, 2))
    assert score == merged
    print(f"one worker {one:.0f} s, two {two:.0f} s: {one / two:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
