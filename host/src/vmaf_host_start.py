"""The first moments of the `vmaf-host` command, before the slow imports of the host and the packs.

It prints the help from a copy if that is still right, or else has a worker start beside the host.
"""

import marshal
import os
import sys

TYPE_CHECKING = False  # even importing typing would show in the time that the help takes
if TYPE_CHECKING:
    from subprocess import Popen

    Spawned = tuple[Popen[bytes], int, int | None]

# Huge pages for large buffers, and no BLAS threads that spin while they wait.
_TUNING = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "OPENBLAS_THREAD_TIMEOUT": "4"}
_HELP_FLAGS = {"-h", "--help"}
_RUN_NO_TOOL = {"config", "doctor", "plugins", "tools"}
_early: "list[tuple[Spawned, dict[str, str]]]" = []


def main() -> int:
    if sys.argv[1:] in (["-h"], ["--help"]) and (page := _saved_help()):
        os.write(1, page)
        return 0
    command = "".join(sys.argv[1:2])
    if command[:1].isalpha() and command not in _RUN_NO_TOOL and _HELP_FLAGS.isdisjoint(sys.argv):
        _early.append((_spawn(), dict(os.environ)))
    try:
        from vmaf_host._cli import main

        return main()
    except KeyboardInterrupt:  # during the imports
        return 130
    finally:
        if _early:
            _discard(_early.pop()[0])


def spawn_worker() -> "Spawned":
    """Return a worker that awaits its settings, and the two ends of the pipe that keeps it alive.

    The worker's end is given by its number there, or as None where the system has no use for it.
    """
    try:
        spawned, variables = _early.pop()
    except IndexError:
        return _spawn()
    if variables == dict(os.environ):
        return spawned
    _discard(spawned)
    return _spawn()


def _spawn() -> "Spawned":
    import subprocess

    their_end, lifeline = os.pipe()
    inherited = [their_end] if sys.platform == "linux" else []
    try:
        process = subprocess.Popen(
            # -P: a file in the working directory must never shadow a module.
            [sys.executable, "-P", "-m", "vmaf_host._worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_TUNING, **os.environ},
            # Not a session: Linux would schedule that apart, and ignore its niceness.
            process_group=None if sys.platform == "win32" else 0,
            pass_fds=inherited,
        )
    finally:
        os.close(their_end)
    return process, lifeline, their_end if inherited else None


def _discard(spawned: "Spawned") -> None:
    process, lifeline, _ = spawned
    with process:
        process.kill()
    os.close(lifeline)


def save_help(page: bytes) -> None:
    """Keep the help beside this module's bytecode, with the times of all that it was made from."""
    if sys.dont_write_bytecode:
        return
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    paths = [*sys.path, *filter(None, files)]
    unfinished = f"{_help_file()}.{os.getpid()}"
    try:
        with open(unfinished, "wb") as file:
            marshal.dump((paths, _circumstances(paths), page), file)
        os.replace(unfinished, _help_file())
    except OSError:
        return  # as with bytecode, an install that cannot be written to is merely slower


def _saved_help() -> bytes | None:
    try:
        with open(_help_file(), "rb") as file:
            paths, circumstances, page = marshal.loads(file.read())
    except (OSError, EOFError, ValueError):
        return None
    return page if circumstances == _circumstances(paths) else None


def _help_file() -> str:
    return f"{__spec__.cached}.help"


def _circumstances(paths: list[str]) -> list[object]:
    """Return what the help depends on. A new pack changes the time of a folder on the path."""
    times = [os.stat(each).st_mtime_ns if os.path.exists(each) else None for each in paths]
    width = os.get_terminal_size(2).columns if os.isatty(2) else None
    settings = ("VMAF", "COLUMNS", "LANG", "LC_", "NO_COLOR", "FORCE_COLOR", "PYTHON_COLORS")
    variables = {name: value for name, value in os.environ.items() if name.startswith(settings)}
    return [sys.path, times, width, variables]
