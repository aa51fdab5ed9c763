"""Scripts in tests/clients that drive a headless browser."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

CLIENTS = Path(__file__).parents[1] / "clients"
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")


def _needs(program, name):
    return pytest.mark.skipif(
        not (program and (CLIENTS / "node_modules/puppeteer-core").exists()),
        reason=f"needs {name}, and `npm install` in tests/clients",
    )


needs_browser = _needs(CHROMIUM, "Chromium")
in_each_browser = pytest.mark.parametrize(
    "browser",
    [
        pytest.param(CHROMIUM, marks=needs_browser, id="chromium"),
        pytest.param(FIREFOX, marks=[_needs(FIREFOX, "Firefox"), pytest.mark.slow], id="firefox"),
    ],
)


def browse(script, *arguments, browser=CHROMIUM):
    argv = ["node", CLIENTS / script, browser, *arguments]
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)
