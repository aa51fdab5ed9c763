"""The path allowlist."""

import os
import re
import stat
import unicodedata
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from vmaf_host._errors import ToolError, from_os_error, shortened
from vmaf_host._journal import Journal
from vmaf_host._settings import Access, Settings

PUBLIC_FOLDERS = ("reports", "pictures", "outputs", "models")
# Resolving takes time with the square of a path's parts, in the server itself.
_LONGEST_PATH, _MOST_PARTS = 4096, 128


class Withheld(BaseException):
    """A job's submitter may touch a path that this server may not. No tool can catch it."""

    def as_error(self) -> ToolError:
        message = "This job needs a file outside the folders of the server that took it"
        return ToolError("out_of_reach", message, "A server with those folders will run it.")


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
        self._spellings = [(each, _folded(each)) for each in (*self.read_roots, self._home)]
        self._journal, self._callers = None, None
        if (caller := settings.caller) and caller.journal:
            self._journal = Journal(caller.journal)
            self._callers = Guard(
                Settings(home=self._home, trusted=True).within(evolve(caller, journal=None))
            )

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
        return self._permits(self._resolved(path), to_write=False)

    def input_file(self, path: str | Path) -> Path:
        resolved = self._readable(path)
        if not stat.S_ISREG(_mode(resolved, path)):
            raise _wrong_kind("not_a_file", path, "a regular file")
        return resolved

    def input_source(self, path: str | Path) -> Path:
        """A file. Where none has that name, also `FILE#PART`, or numbered files as `f%04d.png`.

        Whoever opens the last two must guard each file that they stand for.
        """
        if not os.path.lexists(resolved := self._readable(path)):
            whole, _, part = resolved.name.rpartition("#")
            if whole and part and os.path.isfile(resolved.parent / whole):
                return Path(f"{self.input_file(resolved.parent / whole)}#{part}")
            if re.search(r"%\d{0,2}d", resolved.name) and os.path.isdir(resolved.parent):
                return resolved
        return self.input_file(path)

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
            if not (overwrite or self._is_own(resolved)):
                raise already_exists(resolved)
        return resolved

    def output_folder(self, path: str | Path) -> Path:
        resolved = self._writable(path)
        if os.path.lexists(resolved) and not stat.S_ISDIR(_mode(resolved, path)):
            raise _wrong_kind("not_a_folder", path, "a folder")
        return resolved

    def _is_own(self, path: Path) -> bool:
        """A job may replace what an earlier attempt of its own wrote."""
        return bool(self._journal and self._journal.wrote(path))

    def _readable(self, path: str | Path) -> Path:
        if not self._permits(resolved := self._resolved(path), to_write=False):
            raise _denial(path, "read", self.read_roots, "--allow DIR", "VMAF_MCP_ALLOW")
        return resolved

    def _writable(self, path: str | Path) -> Path:
        if not self._permits(resolved := self._resolved(path), to_write=True):
            raise _denial(
                path, "write", self.write_roots, "--allow-write DIR", "VMAF_HOST_ALLOW_WRITE"
            )
        return resolved

    def _permits(self, resolved: Path, *, to_write: bool) -> bool:
        is_allowed = self._under(resolved, self.write_roots if to_write else self.read_roots)
        if self._journal and self._callers and self._callers._permits(resolved, to_write=to_write):
            self._journal.note_touch(resolved)
            if not is_allowed:
                raise Withheld
        return is_allowed

    def _resolved(self, path: str | Path) -> Path:
        text = os.fspath(path)
        if len(text) > _LONGEST_PATH or sum(map(text.count, {"/", os.sep})) > _MOST_PARTS:
            raise ToolError(
                "invalid_path",
                f"{shortened(text)!r} is too long to be a path",
                f"A path may have {_LONGEST_PATH} characters and {_MOST_PARTS} folders.",
            )
        try:
            if not text or "://" in text:
                raise ValueError
            whole = os.path.join(self._folder or "", os.path.expanduser(text))
            if self._is_foreign_share(whole):
                return Path(os.path.normpath(whole))
            once = os.path.realpath(whole)
            # At a symlink loop realpath gives up, and leaves the links after it unresolved.
            if os.path.realpath(once) != once:
                raise ValueError
        except (ValueError, OSError, RecursionError):
            raise ToolError(
                "invalid_path",
                f"{shortened(text)!r} is not a usable path",
                "Give the path of a local file; URLs are never opened.",
            ) from None
        return self._spelt_as_roots(Path(once))

    def _is_foreign_share(self, path: str) -> bool:
        """Windows would connect to a named machine, with the user's credentials, to resolve it."""
        drive = os.path.normcase(os.path.splitdrive(path)[0])
        is_remote = drive.startswith("\\\\") or os.path.normcase(path).startswith("\\??\\")
        known = (os.path.normcase(root.drive) for root in self.read_roots)
        return os.name == "nt" and is_remote and not self.trusted and drive not in known

    def _spelt_as_roots(self, path: Path) -> Path:
        """A disk may ignore case and Unicode form, where a comparison of text does not."""
        folded = _folded(path)
        for root, wanted in self._spellings:
            if folded[: len(wanted)] == wanted and not path.is_relative_to(root):
                with suppress(OSError):
                    if root.samefile(Path(*path.parts[: len(wanted)])):
                        path = root.joinpath(*path.parts[len(wanted) :])
        return path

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


def _folded(path: Path) -> list[str]:
    return [unicodedata.normalize("NFD", part).casefold() for part in path.parts]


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
