"""The installed command, driven by the SDK's real client."""

import base64
import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support.hints import foreign_arguments

COMMAND = shutil.which("vmaf-host", path=sysconfig.get_path("scripts"))
WINDOWS = os.name == "nt"
SHARED = Path(os.environ.get("VMAF_TEST_SHARED") or Path(__file__).resolve().parents[3] / "shared")
_DATA = tempfile.TemporaryDirectory()


def environment(home, **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith("VMAF")}
    # A program that happens to be installed must not change what the tests see.
    ours = {"VMAF_HOST_HOME": home, "VMAF_BIN": Path(home, "no-vmaf"), **variables}
    # A controller keeps its token in the user's data folder, whatever the home.
    ours.setdefault("XDG_DATA_HOME", _DATA.name)
    return kept | {name: str(value) for name, value in ours.items()}


def run(home, *arguments, **variables):
    return subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=environment(home, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def _refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


class Server:
    def __init__(self, home, *flags, mode="auto", command=COMMAND, **variables):
        self.home = Path(home)
        self._parameters = StdioServerParameters(
            command=command, args=list(map(str, flags)), env=environment(home, **variables)
        )
        self._mode = mode

    def __enter__(self):
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            client = Client(self._parameters, mode=self._mode)
            self.client = stack.enter_context(self._portal.wrap_async_context_manager(client))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def ask(self, method, *arguments):
        return self._portal.call(getattr(self.client, method), *arguments)

    def tools(self):
        return self.ask("list_tools").tools

    def start(self, tool, arguments, **options):
        plain = json.loads(json.dumps(arguments, default=str))
        return self._portal.start_task_soon(partial(self.client.call_tool, tool, plain, **options))

    def raw(self, tool, /, **arguments):
        return self.start(tool, arguments).result()

    def call(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert not result.is_error, result.content[0].text
        return body(result)

    def fail(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert result.is_error, result.content[0].text[:500]
        error = body(result)
        assert set(error) == {"error", "code", "hint"} and all(error.values())
        assert not foreign_arguments(tool, error["hint"]), error
        assert "Traceback" not in result.content[0].text
        return error

    def score(self, reference, distorted, **arguments):
        files = {"reference_encoded": reference, "distorted_encoded": distorted}
        return self.call("vmaf_score_encoded", **files, **arguments)

    def refuse(self, reference, distorted, **arguments):
        files = {"reference_encoded": reference, "distorted_encoded": distorted}
        return self.fail("vmaf_score_encoded", **files, **arguments)


def body(result):
    return json.loads(result.content[0].text, parse_constant=_refuse)


def images(result):
    return [base64.b64decode(block.data) for block in result.content[1:]]


def codes(reply):
    return {warning["code"] for warning in reply["warnings"]}


def per_frame(reply, metric="vmaf"):
    return [frame["metrics"][metric] for frame in reply["frames"]]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def first_only(cases):
    """The other cases run only with --slow."""
    first, *others = cases
    return [
        first,
        *(pytest.param(*c if type(c) is tuple else [c], marks=pytest.mark.slow) for c in others),
    ]
