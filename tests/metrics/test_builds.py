"""The metrics' kernels on every instruction set, under the sanitizers, and for other systems."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import compiling
from vmaf_host_metrics.library import COMPILED

SOURCE = Path(__file__).parents[2] / "plugins/metrics/c/metrics.c"


def tried(folder, seed, **variables):
    command = [sys.executable, Path(__file__).with_name("trial.py"), folder, str(seed)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout.split()


def test_every_instruction_set_agrees_and_sharing_changes_nothing(request):
    assert tried(COMPILED.folder, request.config.getoption("seed")) == list(COMPILED.libraries())


@pytest.mark.thorough
@pytest.mark.timeout(1800)
@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's runtime")
def test_under_the_sanitizers(tmp_path, request):
    compiler = ["gcc", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover"]
    compiling.build(tmp_path, compiler, source=SOURCE)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    variables = {"LD_PRELOAD": f"{runtime} libstdc++.so.6", "ASAN_OPTIONS": "detect_leaks=0"}
    assert "plain" in tried(tmp_path, request.config.getoption("seed"), **variables)


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("ziglang"), reason="pip install ziglang")
@pytest.mark.parametrize("machine", compiling.INSTRUCTION_SETS)
@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_it_compiles_with_zig(tmp_path, system, machine):
    compiler = [*compiling.zig(system, machine), "-Wall", "-Wextra", "-Werror"]
    compiling.build(tmp_path, compiler, machine, SOURCE)
    assert {path.stem for path in tmp_path.glob("*.so")} == {*compiling.INSTRUCTION_SETS[machine]}
    if (system, machine) == (sys.platform, compiling.architecture()):
        assert "plain" in tried(tmp_path, 1)
