"""The path allowlist."""

import os
import stat
from pathlib import Path

from vmaf_host._errors import ToolError, from_os_error, shortened
from vmaf_host._settings import Access, Settings

PUBLIC_FOLDERS = ("reports", "pictures", "outputs", "models")


class Guard:
    """Each check returns the resolved path, or raises a ToolError."""

    def __init__(self, settings: Settings) -> None:
        self.trusted = settings.trusted
        self._folder = settings.folder
        self._home = settings.home.resolve()
        reads, writes = (
            [root.resolve() for root in roots]
            for roots in (settings.read_roots, settings.write_roots)
        )
        public = [self._home / name for name in PUBLIC_FOLDERS]
        self.read_roots = tuple(dict.fromkeys([*reads, *writes, *public]))
        self.write_roots = tuple(dict.fromkeys([*writes, self._home / "outputs"]))

    @property
    def access(self) -> Access:
        return Access(
            read_roots=self.read_roots,
            write_roots=self.write_roots,
            trusted=self.trusted,
            folder=self._folder or Path.cwd(),
        )

    def allows(self, path: str | Path) -> bool:
        """Whether the path may be read, if it exists."""
        return self._under(_resolved(path, self._folder), self.read_roots)

    def input_file(self, path: str | Path) -> Path:
        resolved = self._readable(path)
        if not stat.S_ISREG(_mode(resolved, path)):
            raise _wrong_kind("not_a_file", path, "a regular file")
        return resolved

    def input_folder(self, path: str | Path) -> Path:
        resolved = self._readable(path)
        if not stat.S_ISDIR(_mode(resolved, path)):
            raise _wrong_kind("not_a_folder", path, "a folder")
        return resolved

    def output_file(self, path: str | Path, *, overwrite: bool = False) -> Path:
        resolved = self._writable(path)
        if resolved in self.write_roots:
            raise _wrong_kind("not_a_file", path, "a regular file")
        if os.path.lexists(resolved):
            if not stat.S_ISREG(_mode(resolved, path)):
                raise _wrong_kind("not_a_file", path, "a regular file")
            if not overwrite:
                raise already_exists(resolved)
        return resolved

    def output_folder(self, path: str | Path) -> Path:
        resolved = self._writable(path)
        if os.path.lexists(resolved) and not stat.S_ISDIR(_mode(resolved, path)):
            raise _wrong_kind("not_a_folder", path, "a folder")
        return resolved

    def _readable(self, path: str | Path) -> Path:
        resolved = _resolved(path, self._folder)
        if not self._under(resolved, self.read_roots):
            raise _denial(path, "read", self.read_roots, "--allow DIR", "VMAF_MCP_ALLOW")
        return resolved

    def _writable(self, path: str | Path) -> Path:
        resolved = _resolved(path, self._folder)
        if not self._under(resolved, self.write_roots):
            raise _denial(
                path, "write", self.write_roots, "--allow-write DIR", "VMAF_HOST_ALLOW_WRITE"
            )
        return resolved

    def _under(self, resolved: Path, roots: tuple[Path, ...]) -> bool:
        if self.trusted:
            return True
        if resolved.is_relative_to(self._home):
            # A root around the home does not open the cache or a pack's private state.
            roots = tuple(root for root in roots if self._home in root.parents)
        return any(resolved.is_relative_to(root) for root in roots)


def already_exists(path: Path) -> ToolError:
    advice = {"overwrite": "Pass overwrite: true to replace it."}
    return ToolError("output_exists", f"{path} already exists", "Choose another name.", advice)


def _resolved(path: str | Path, folder: Path | None) -> Path:
    text = os.fspath(path)
    try:
        if not text or "://" in text:
            raise ValueError
        once = os.path.realpath(os.path.join(folder or "", os.path.expanduser(text)))
        # At a symlink loop realpath gives up, and leaves the links after it unresolved.
        if os.path.realpath(once) != once:
            raise ValueError
    except (ValueError, OSError, RecursionError):
        raise ToolError(
            "invalid_path",
            f"{shortened(text)!r} is not a usable path",
            "Give the path of a local file; URLs are never opened.",
        ) from None
    return Path(once)


def _mode(resolved: Path, given: str | Path) -> int:
    try:
        return resolved.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise ToolError(
            "not_found",
            f"{shortened(str(given))} does not exist",
            f"Check the name. Relative paths start at {os.getcwd()}.",
        ) from None
    except OSError as error:
        raise from_os_error(error) from None


def _wrong_kind(code: str, path: str | Path, wanted: str) -> ToolError:
    return ToolError(code, f"{path} is not {wanted}", f"Give the path of {wanted}.")


def _denial(
    path: str | Path, verb: str, roots: tuple[Path, ...], flag: str, variable: str
) -> ToolError:
    return ToolError(
        "path_not_allowed",
        f"{shortened(str(path))} is outside the folders that this server may {verb}",
        f"Use an absolute path under: {', '.join(map(str, roots))}. To add a folder, start the "
        f"server with {flag} or list it in {variable}.",
    )
