"""Finding an external `vmaf` program, and learning what it can do."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import Literal

import attrs

from vmaf_host import ToolError
from vmaf_host_scoring.settings import ScoringSettings

GPU_BACKENDS = ("cuda", "sycl", "hip", "metal")
_HINT = "Point VMAF_BIN at a vmaf program built from Netflix/vmaf or VMAFx."


@attrs.frozen
class VmafProgram:
    """A `vmaf` program that has answered."""

    path: Path
    version: str | None
    flags: frozenset[str]
    gpu_backends: tuple[str, ...]
    """These GPU backends of the program work on this machine."""
    digest: str
    """The digest is of the program's bytes, so that a cluster's machines agree on a cache key."""

    @property
    def dialect(self) -> Literal["vmafx", "netflix"]:
        return "vmafx" if "--no_cuda" in self.flags else "netflix"


def program_path() -> Path | None:
    """Return the `vmaf` program's path. A set variable is final, even if its file is missing."""
    settings = ScoringSettings()
    if named := settings.program:
        return Path(shutil.which(named) or named).absolute()
    folders = ["/usr/local/bin"]
    # The checkout must be named: one found from the working directory could be anybody's.
    if checkout := settings.checkout:
        folders += [f"{checkout}/core/build/tools", f"{checkout}/build/tools"]
    found = shutil.which("vmaf", path=os.pathsep.join(folders)) or shutil.which("vmaf")
    return Path(found).absolute() if found else None


def find_program(needed_for: str) -> VmafProgram:
    path = program_path()
    if path is None:
        raise ToolError("engine_missing", f"{needed_for} needs an external vmaf program", _HINT)
    try:
        status = path.stat()
        return _examined(path, status.st_mtime_ns, status.st_size)
    except (OSError, subprocess.TimeoutExpired) as error:
        message = f"{needed_for} needs an external vmaf program, and {path} does not run: {error}"
        raise ToolError("engine_missing", message, _HINT) from None


def optional_program() -> VmafProgram | None:
    try:
        return find_program("This")
    except ToolError:
        return None


@lru_cache(maxsize=4)
def _examined(path: Path, *_identity: int) -> VmafProgram:
    flags = frozenset(re.findall(r"--[\w-]+", "".join(_ask(path, "--help")[1:])))
    if "--reference" not in flags:
        raise OSError("its help is not that of vmaf")
    said = "".join(_ask(path, "--version")[1:]).strip()
    version = re.search(r"\d+\.\d+[\w.\-]*|^[0-9a-f]{7,40}$", said)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return VmafProgram(path, version and version[0], flags, _gpu_backends(path), digest)


def _gpu_backends(path: Path) -> tuple[str, ...]:
    status, output, _ = _ask(path, "--list-backends", timeout=60)
    if status == 0:
        try:
            usable = [each["name"] for each in json.loads(output)["backends"] if each["usable"]]
        except (ValueError, KeyError, TypeError):
            return ()
        return tuple(name for name in GPU_BACKENDS if name in usable)
    # Other builds cannot be asked, but each backend leaves its message in the program. A run
    # that then falls back to the CPU says so, and is refused.
    code = path.read_bytes()
    return tuple(name for name in GPU_BACKENDS if f"vmaf_{name}_state_init".encode() in code)


def _ask(path: Path, flag: str, timeout: float = 5) -> tuple[int, str, str]:
    done = subprocess.run(
        [path, flag], capture_output=True, text=True, errors="replace", timeout=timeout, check=False
    )
    return done.returncode, done.stdout, done.stderr
