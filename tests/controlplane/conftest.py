import pytest

from support.media import judge, mean
from support.packs import install

WORK = """
import os, time

@attrs.frozen(kw_only=True)
class Work:
    log: InputFile
    seconds: float = 0
    peek: str = ""

def work(arguments, context):
    if arguments.peek:
        context.guard.input_file(arguments.peek)
    with arguments.log.open("a", buffering=1) as log:
        log.write(f"start {os.getpid()}\\n")
        began = time.monotonic()
        while (spent := time.monotonic() - began) < arguments.seconds:
            context.progress(spent, arguments.seconds, "working")
        log.write(f"end {os.getpid()}\\n")
    return Reply({"name": arguments.log.name}, (Image(b"picture"),))

@hookimpl
def vmaf_host_tools():
    return [tool("work", work, Work)]
"""


@pytest.fixture(scope="session")
def lean(tmp_path_factory):
    """Variables for a host with this pack and one tool that keeps a core busy."""
    site = tmp_path_factory.mktemp("site")
    install(site, "work", WORK)
    return {"PYTHONPATH": site, "VMAF_HOST_PLUGINS": "controlplane,work"}


@pytest.fixture(scope="session")
def pair(studio):
    return {"reference": str(studio.reference), "distorted": str(studio.encode)}


@pytest.fixture(scope="session")
def true_score(studio):
    return pytest.approx(mean(judge(studio.reference, studio.encode)), abs=1e-6)
