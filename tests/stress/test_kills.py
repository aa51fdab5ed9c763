"""Servers that are killed at random moments, while they run jobs of every long tool."""

import json
import os
import re
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import psutil
import pytest

from support.daemons import Daemon
from support.examples import EXAMPLES, filled
from support.media import ffmpeg
from support.server import COMMAND
from vmaf_host import Host, Settings

HEATMAPS = {"reference_encoded": "/videos/wide.mp4", "distorted_encoded": "/videos/wide.mp4"}
OUTPUTS = {
    "vmaf_score_encoded": HEATMAPS | {"feature": ["cambi=heatmaps_path=OUT"]},
    "vmaf_score": {"cache": False},
    "compare_encodes": {"cache": False},
    "run_compare": {"encoders": "h264", "target_vmaf": None, "output": None}
    | {"target_vmafs": "90,70", "output_dir": "OUT"},
    "run_ladder": {"resolutions": "96x64,72x48", "output_dir": "OUT"},
    "run_tune_per_shot": {"output": "OUT/shots.mp4"},
    "vmaf_per_shot": {},
    "extract_features": {"output": "OUT/table.csv"},
    "check_delivery": {"cache": False, "csv": "OUT/rows.csv", "junit": "OUT/rows.xml"},
    "analyze_video": {},
    "run_edit": {"output_path": "OUT/cut.mp4"},
}
SERVERS, WAITING = 2, 10


def names_in(folder):
    return sorted(path.name for path in folder.glob("*"))


def without_ids(path):
    return re.sub(rb",[0-9a-f]{16},", b",", path.read_bytes())


def count_whole_files(folder, undisturbed):
    """Each file must be what a run without kills wrote."""
    assert names_in(folder) == names_in(undisturbed)
    for path in folder.glob("*"):
        if without_ids(path) != without_ids(undisturbed / path.name):
            assert path.suffix == ".mp4", path  # an encoder's threads can change its bytes
            ffmpeg("-xerror -i", path, "-f null -")
    return len(list(folder.glob("*")))


def age_locks(home):
    """A lock with no note yet is spared for some seconds, in case its maker is alive."""
    for lock in (home / "temporaries").glob("*.lock"):
        os.utime(lock, (time.time() - 60,) * 2)


@pytest.mark.slow
@pytest.mark.timeout(0)
def test_every_job_ends_once_with_whole_outputs_and_no_litter(library, tmp_path, chance, request):
    home, scratch, jobs = tmp_path / "home", tmp_path / "tmp", {}
    scratch.mkdir()
    ffmpeg("-i", library / "source.mp4", "-s 224x48", library / "wide.mp4")
    host, numbers, turn = Host(Settings(home=home, trusted=True)), count(), threading.Lock()

    def arguments(tool, folder):
        given = {k: v for k, v in (EXAMPLES[tool] | OUTPUTS[tool]).items() if v is not None}
        given |= {"width": 96, "height": 64} if "width" in given else {}
        return filled(json.loads(json.dumps(given).replace("OUT", str(folder))), library, {})

    def top_up():
        unfinished = host.call("list_jobs", {"status_filter": ["PENDING", "RUNNING"]}).data["count"]
        for _ in range(WAITING - unfinished):
            tool = [*OUTPUTS][(number := next(numbers)) % len(OUTPUTS)]
            order = {
                "tool": tool,
                "arguments": arguments(tool, folder := tmp_path / f"out{number}"),
            }
            jobs[host.call("submit_job", order).data["job_id"]] = tool, folder

    def running():
        return Daemon(home, [COMMAND, "jobs", "run"], "", TMPDIR=scratch, VMAF_HOST_JOBS=1)

    def kill_after(seconds):
        """Counted from when it has a worker, so that no kill is spent on a start."""
        while True:
            with turn:
                top_up()
            with running() as server:
                while (
                    server.process.poll() is None
                    and not psutil.Process(server.process.pid).children()
                ):
                    time.sleep(0.02)
                time.sleep(seconds)
                if server.process.poll() is None:
                    return
            seconds /= 2  # all the jobs ended first, and might again

    with host:
        host.call("analyze_video", arguments("analyze_video", None))
        began = time.monotonic()
        for tool in OUTPUTS:
            host.call(tool, arguments(tool, tmp_path / tool))
        # Long enough, on any machine, for some jobs to end between two kills.
        usual = 0.6 + (time.monotonic() - began) / len(OUTPUTS)
        kills = request.config.getoption("kills")
        with ThreadPoolExecutor(SERVERS) as pool:
            list(pool.map(kill_after, [chance.expovariate(1 / usual) for _ in range(kills)]))
        age_locks(home)
        with running() as last:
            assert last.process.wait() == 0, last.log
        ended = [host.call("get_job", {"job_id": each}).data for each in jobs]

    assert [each for each in ended if each["status"] != "COMPLETED"] == []
    with closing(sqlite3.connect(home / "jobs/ledger.sqlite3")) as ledger:
        assert ledger.execute("SELECT count(*) FROM results").fetchone() == (len(jobs),)
    files = sum(count_whole_files(folder, tmp_path / tool) for tool, folder in jobs.values())
    assert not list(tmp_path.rglob(".partial-*")) and not names_in(scratch)
    assert not names_in(home / "temporaries") and not names_in(home / "jobs/journals")
    attempts = sum(each["attempts"] for each in ended)
    assert attempts > len(jobs)
    again = Counter(each["tool"] for each in ended if each["attempts"] > 1)
    print(f"{kills} kills; {len(jobs)} jobs in {attempts} attempts; {files} files; again: {again}")
