import random
import shutil
import sqlite3
import time
from contextlib import ExitStack, closing

import pytest

from support import masters
from support.daemons import controller, dask, make_certificate
from support.jobs import ended, starts, submit_work, wait_until_gone
from support.media import X264, close, judge, mean
from support.server import Server, wait_for

pytestmark = pytest.mark.posix  # Dask does not start under Wine

COUNT_ENDINGS = """
CREATE TABLE endings (id TEXT);
CREATE TRIGGER count_endings AFTER UPDATE OF status ON jobs
WHEN NEW.status NOT IN ('PENDING', 'RUNNING') BEGIN INSERT INTO endings VALUES (NEW.id); END;
"""


class Site:
    """A scheduler, two workers and a controller, all over TLS, and a client of them."""

    def __init__(self, folder, studio, variables):
        self.folder, self.home, self.stack = folder, folder / "home", ExitStack()
        self._variables = variables
        certificate, key = make_certificate(folder)
        self._tls = "--tls-ca-file", certificate, "--tls-cert", certificate, "--tls-key", key
        self._scheduler = self.stack.enter_context(dask(self.home, "scheduler", *self._tls)).address
        self._flags = ["--allow-write", folder, "--allow", studio.folder]
        self._flags += ["--scheduler", self._scheduler]
        self._flags += ["--scheduler-tls", certificate, certificate, key]
        self.workers = [self.start_worker("one"), self.start_worker("two")]
        self.address = "127.0.0.1:0"
        self.start_controller()
        variables = {"VMAFX_CONTROLLER_ADDR": self.address, "VMAF_HOST_PLUGINS": "controlplane"}
        self.client = self.stack.enter_context(
            Server(folder / "c", VMAF_HOST_REPLY_LIMIT=0, **variables)
        )
        assert all(worker.address for worker in self.workers)

    def start_worker(self, name, *flags):
        flags = self._scheduler, "--name", name, *self._tls, *flags
        return self.stack.enter_context(dask(self.home, "worker", *flags, **self._variables))

    def start_controller(self):
        started = controller(self.home, *self._flags, listen=self.address, **self._variables)
        self.controller = self.stack.enter_context(started)
        self.address = started.address


@pytest.fixture(scope="module")
def site(tmp_path_factory, studio, lean):
    variables = lean | {"VMAF_HOST_PLUGINS": "controlplane,work,scoring,sidecars"}
    running = Site(tmp_path_factory.mktemp("site"), studio, variables)
    with running.stack:
        yield running


@pytest.mark.slow
def test_pieces_and_files_spread_over_the_workers(site, studio):
    (sources := site.folder / "library").mkdir()
    shutil.copy(masters.reel(studio), sources / "long.mp4")
    shutil.copy(masters.small(studio), sources / "short.mp4")
    (sources / "broken.mp4").write_text("no video")
    arguments = {"src": sources, "output": site.folder / "tuned", "preset": "ultrafast"}
    submitted = site.client.call("submit_job", tool="tune_video", arguments=arguments)
    job = ended(site.client, submitted["job_id"])
    assert job["assigned_node"] == "one, two"
    broken, *rows = job["result"]["rows"]
    assert broken["copied"] and [row["resumed"] for row in rows] == [False, False]
    for row in rows:
        truth = mean(judge(sources / row["source"], arguments["output"] / row["output"]))
        assert row["score"] == close(truth) and 93 <= truth <= 93.5


@pytest.mark.slow
@pytest.mark.parametrize("late", [7, 0])
def test_parts_merge_into_a_single_runs_scores(site, studio, late):
    shape = "-vf noise=alls=6:allf=t -frames:v 1600"
    small = studio.lossless("small_job.mp4", "scale=96:64")
    source = studio.make("long.mp4", shape, X264, "-crf 15", source=small, before="-stream_loop 40")
    cut = f"trim=start_frame={late},setpts=PTS-STARTPTS"
    encode = studio.make(f"long_{late}.mp4", "-vf", cut, X264, "-crf 30", source=source)
    arguments = {"reference_encoded": source, "distorted_encoded": encode, "detail": "frames"}
    arguments["cache"] = not late
    submitted = site.client.call("submit_job", tool="vmaf_score_encoded", arguments=arguments)
    job = ended(site.client, submitted["job_id"])
    assert job["assigned_node"] == "one, two" and job["result"]["resumed_frames"] == 1600 - late
    truth = judge(source, encode, ref=cut)["frames"]
    merged = [frame["metrics"]["vmaf"] for frame in job["result"]["frames"]]
    assert merged == pytest.approx([frame["metrics"]["vmaf"] for frame in truth], abs=1e-6)


def test_a_cancel_reaches_the_worker(site):
    job_id = submit_work(site.client, log := site.folder / "spin", 100)
    wait_for(lambda: site.client.call("get_job", job_id=job_id)["seconds_left"])
    site.client.call("cancel_job", job_id=job_id)
    wait_until_gone(starts(log)[0], 2)


@pytest.mark.slow
def test_a_backend_waits_for_a_worker_with_that_resource(site, pair, true_score):
    job_id = site.client.call("submit_job", **pair, backend="cuda")["job_id"]
    plain = ended(site.client, site.client.call("submit_job", **pair)["job_id"])
    assert plain["final_score"] == true_score
    assert "cuda=1" in site.client.call("get_job", job_id=job_id)["stage"]
    pretender = site.start_worker("gpu", "--resources", "cuda=1")
    assert ended(site.client, job_id)["error_code"] == "backend_unavailable"
    pretender.kill()


@pytest.mark.slow
def test_200_jobs_end_once_through_repeated_kills(site, pair, true_score):
    chance = random.Random(7)
    with closing(sqlite3.connect(site.home / "jobs/ledger.sqlite3")) as ledger:
        ledger.executescript(COUNT_ENDINGS)
        logs = [site.folder / "logs" / str(n) for n in range(190)]
        ids = [submit_work(site.client, log, 0.04) for log in logs]
        scored = [site.client.call("submit_job", **pair)["job_id"] for _ in range(10)]

        def endings():
            return [job_id for (job_id,) in ledger.execute("SELECT id FROM endings")]

        for turn in range(2):
            for victim in ("worker", "controller"):
                before = len(endings())
                wait_for(lambda before=before: len(endings()) > before + 2, 60)
                time.sleep(chance.uniform(0, 0.1))
                assert len(endings()) < 200
                if victim == "worker":
                    site.workers.pop(0).kill()
                    site.workers.append(site.start_worker(f"new{turn}"))
                else:
                    site.controller.kill()
                    site.start_controller()
        jobs = [ended(site.client, each) for each in ids + scored]
        assert sorted(endings()) == sorted(ids + scored)
    assert [job["result"]["name"] for job in jobs[:190]] == [log.name for log in logs]
    assert all(job["final_score"] == true_score for job in jobs[190:])
    assert max(job["attempts"] for job in jobs) > 1
    for log in logs:
        lines = log.read_text().splitlines()
        ends = [n for n, line in enumerate(lines) if line.startswith("end")]
        assert all(lines[n - 1] == lines[n].replace("end", "start") for n in ends), "an overlap"
