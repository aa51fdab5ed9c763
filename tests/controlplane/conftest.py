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
