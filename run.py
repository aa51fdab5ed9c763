"""Set up `.venv` beside this file, then run the demo, the tests or the linters in it.

python3 run.py demo
python3 run.py test [pytest's arguments]
python3 run.py lint
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTEST = ["pytest", "-q", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
C_SOURCES = ["plugins/kernels/c/kernels.c", "plugins/metrics/c/metrics.c"]
TASKS = {
    "demo": [["vmaf-host", "demo"]],
    "test": [PYTEST],
    "lint": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["lint-imports"],
        ["python", "plugins/kernels/compiling.py", *C_SOURCES],
    ],
}


def install(task: str) -> None:
    import tomllib
    import venv

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = [ROOT / member for member in settings["tool"]["uv"]["workspace"]["members"]]
    inputs = [folder / "pyproject.toml" for folder in (ROOT, *folders)]
    inputs += sorted(ROOT.glob("plugins/*/c/*"))  # an install compiles them
    wanted = b"".join(path.read_bytes() for path in inputs)
    digest = hashlib.sha256(wanted + bytes(ROOT)).hexdigest()[:16]
    # Each task's packages include those of the tasks before it.
    stamps = [VENV / f"{each}-{digest}.installed" for each in TASKS]
    stamps = stamps[: list(TASKS).index(task) + 1]
    if stamps[-1].exists():
        return
    print(f"Installing into {VENV} ...", file=sys.stderr)
    if not (BIN / "pip").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    packages = [f"--editable={folder}" for folder in folders]
    groups = settings["dependency-groups"]
    packages += {"demo": [], "test": groups["test"], "lint": groups["test"] + groups["lint"]}[task]
    pip = ["python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    has_uv = shutil.which("uv", path=BIN) or not status_of([*pip, "--only-binary=uv", "uv"])
    uv = ["uv", "pip", "install", "--quiet", f"--python={VENV}"]
    if not has_uv or status_of([*uv, *indexes_of_pip(), *packages]):
        print("uv did not manage it, so pip takes over, which is slower ...", file=sys.stderr)
        run([*pip, *packages])
    for stamp in stamps:
        stamp.touch()


def indexes_of_pip() -> list[str]:
    """Return uv's flag for the index that pip is set to use, of which uv would know nothing."""
    listed = subprocess.check_output([BIN / "python", "-m", "pip", "config", "list"], text=True)
    found = dict(re.findall(r"^(\S+)\.index-url='(.*)'$", listed, re.MULTILINE))
    chosen = [found[source] for source in (":env:", "install", "global") if source in found]
    return [f"--default-index={address}" for address in chosen[:1]]


def status_of(command: list[str]) -> int:
    # The tests start hundreds of processes, and each would compile our source again.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.call([str(BIN / command[0]), *command[1:]], cwd=ROOT, env=variables)


def run(command: list[str]) -> None:
    if status := status_of(command):
        sys.exit(status)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"vmaf-host needs Python 3.11 or newer; this is {sys.version.split()[0]}")
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    install(sys.argv[1])
    for command in TASKS[sys.argv[1]]:
        run(command + sys.argv[2:])


if __name__ == "__main__":
    main()
