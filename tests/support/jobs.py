"""Driving the `work` tool of the control plane's tests."""

import psutil

from support.server import wait_for


def submit_work(server, log, seconds=0, **more):
    log.parent.mkdir(exist_ok=True)
    log.touch()
    arguments = {"log": log, "seconds": seconds, **more}
    return server.call("submit_job", tool="work", arguments=arguments)["job_id"]


def starts(log):
    return [int(line.split()[1]) for line in log.read_text().splitlines() if line[:5] == "start"]


def ended(server, job_id):
    return server.call("get_job", job_id=job_id, wait=90)


def wait_until_gone(pid, seconds):
    def is_gone():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(is_gone, seconds)
