"""A tool named `work`, and driving it as a job."""

import psutil

from support.server import wait_for

WORK = """
import os, time

@attrs.frozen(kw_only=True)
class Work:
    log: InputFile
    seconds: float = 0
    peek: str = ""
    listed: str = ""
    output: OutputFile | None = None

def work(arguments, context):
    if arguments.listed:  # as a list of pairs would name it, and be read row by row
        try:
            context.guard.input_file(bytes.fromhex(arguments.listed).decode())
            return {"rows": 1}
        except Exception:
            return {"rows": 0}
    if arguments.peek:
        context.guard.input_file(arguments.peek)
    with arguments.log.open("a", buffering=1) as log:
        log.write(f"start {os.getpid()}\\n")
        if arguments.output:
            attempt = arguments.log.read_text().count("start")
            with context.write(arguments.output) as temporary:
                temporary.write_text("first")
            with context.write(arguments.output.with_suffix(".more")) as temporary:
                temporary.write_text(f"attempt {attempt}")
                time.sleep(60 * (attempt == 1))
        began = time.monotonic()
        while (spent := time.monotonic() - began) < arguments.seconds:
            context.progress(spent, arguments.seconds, "working")
        log.write(f"end {os.getpid()}\\n")
    return Reply({"name": arguments.log.name}, (Image(b"picture"),))

@hookimpl
def vmaf_host_tools():
    return [tool("work", work, Work)]
"""


def submit_work(server, log, seconds=0, **more):
    log.parent.mkdir(exist_ok=True)
    log.touch()
    arguments = {"log": log, "seconds": seconds, **more}
    return server.call("submit_job", tool="work", arguments=arguments)["job_id"]


def starts(log):
    return [int(line.split()[1]) for line in log.read_text().splitlines() if line[:5] == "start"]


def ended(server, job_id):
    return server.call("get_job", job_id=job_id, wait=90)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(pid, seconds):
    wait_for(lambda: not is_running(pid), seconds)
