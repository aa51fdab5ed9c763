"""Compiling the kernels into one shared library for each instruction set."""

import hashlib
import json
import os
import platform
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "c"
MAIN = SOURCES / "kernels.c"
# A fused multiply-add would round differently from libvmaf.
FLAGS = ["-std=gnu11", "-O2", "-ffp-contract=off", "-fno-strict-aliasing", "-fvisibility=hidden"]
FLAGS += ["-fno-math-errno"]  # or a square root would need a C library
_AVX2 = ["-mavx2", "-mbmi", "-mbmi2", "-mfma", "-mpopcnt"]
_AVX512 = ["-DFOR_AVX512", *_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
INSTRUCTION_SETS = {
    "x86_64": {
        "vnni": [*_AVX512, "-mavx512vnni"],
        "avx512": _AVX512,
        "avx2": ["-DFOR_AVX2", *_AVX2],
        "plain": [],
    },
    "aarch64": {"neon": ["-DFOR_NEON"], "plain": []},
}
_PROBE = """
#include <stdint.h>
typedef int32_t Whole __attribute__((vector_size(16)));
typedef float Real __attribute__((vector_size(16)));
Real convert(Whole value) { return __builtin_convertvector(value, Real); }
#ifdef __x86_64__
#include <immintrin.h>
#endif
"""


class BuildFailed(Exception):
    """A failure to compile, whose message `vmaf-host doctor` will show."""


def architecture() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def zig(system: str = sys.platform, machine: str = "") -> list[str]:
    """Return Zig's compiler command, targeting the whole processor family and not this model."""
    target = {"win32": "windows-gnu", "darwin": "macos"}.get(system, "linux-gnu")
    command = [
        sys.executable,
        "-m",
        "ziglang",
        "cc",
        f"--target={machine or architecture()}-{target}",
        "-g0",
    ]
    if system != "darwin":
        # Zig would spend up to minutes on a C runtime, which the kernels do not use.
        command += ["-nostdlib", "-ffreestanding"]
    return command


def system_compiler() -> list[str] | None:
    """Return the command of the first C compiler that can build vector code, or None.

    Microsoft's compiler cannot, and MinGW misaligns its stack.
    """
    named = os.environ.get("CC")
    usual = [] if sys.platform == "win32" else ["cc", "gcc", "clang"]
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "probe.c")
        source.write_text(_PROBE)
        for command in map(_words, [named] if named else usual):
            try:
                _run([*command, *FLAGS, "-fPIC", "-shared", str(source), "-o", f"{source}.so"])
            except BuildFailed:
                continue
            return command
    return None


def build(folder: Path, compiler: Sequence[str], machine: str = "", source: Path = MAIN) -> None:
    """Compile a library for each instruction set, in parallel since each takes some seconds."""
    sets = INSTRUCTION_SETS.get(machine or architecture(), {"plain": []})
    shared = [*compiler, *FLAGS, "-fPIC", "-shared", f"-I{SOURCES}", str(source)]
    commands = [[*shared, *flags, "-o", str(folder / f"{name}.so")] for name, flags in sets.items()]
    with ThreadPoolExecutor() as pool:
        list(pool.map(_run, commands))


def build_or_explain(folder: Path, source: Path = MAIN) -> Iterator[Path]:
    """Build, and yield the files to install. `build.json` is always one, and has the outcome."""
    files = sorted({*source.parent.iterdir(), *SOURCES.glob("*.h")}, key=lambda path: path.name)
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    record = {"source": digest.hexdigest()}
    try:
        compiler = system_compiler()
        if not compiler and wants_zig() and _has_zig():
            compiler = zig()
        if not compiler:
            named = os.environ.get("CC")
            raise BuildFailed(
                f"CC is {named!r}, which is missing or cannot compile GNU C; unset it"
                if named
                else "the install found neither a C compiler nor the ziglang package"
            )
        build(folder, compiler, source=source)
        record["compiler"] = "ziglang" if "ziglang" in compiler else shlex.join(compiler)
        yield from folder.glob("*.so")
    except BuildFailed as failure:
        record["failure"] = str(failure)
    (folder / "build.json").write_text(json.dumps(record), encoding="utf-8")
    yield folder / "build.json"


def wants_zig() -> bool:
    """Tell whether Zig may stand in for a missing compiler, which it never does if CC is set."""
    return not os.environ.get("CC") and architecture() in INSTRUCTION_SETS


def _has_zig() -> bool:
    return find_spec("ziglang") is not None


def _words(command: str) -> list[str]:
    return shlex.split(command, posix=os.name != "nt")


def _run(command: list[str]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildFailed(f"{command[0]} does not run: {error}") from None
    if done.returncode:
        raise BuildFailed(f"{command[0]} failed: {done.stderr.strip()[-600:]}")


if __name__ == "__main__":  # the linter
    try:
        with tempfile.TemporaryDirectory() as unused:
            strict = "-fsyntax-only", "-Wall", "-Wextra", "-Wshadow", "-Werror"
            for each in sys.argv[1:] or [str(MAIN)]:
                build(Path(unused), [*(system_compiler() or ["cc"]), *strict], source=Path(each))
    except BuildFailed as warnings:
        sys.exit(str(warnings))
