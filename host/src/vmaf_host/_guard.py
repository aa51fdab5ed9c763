"""The path allowlist."""

import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import evolve

from vmaf_host._call_files import CallFiles
from vmaf_host._errors import ToolError, from_os_error, shortened
from vmaf_host._journal import Journal
from vmaf_host._origins import SHARED_FOLDERS, Origins
from vmaf_host._settings import Access, Settings

# Resolving takes time with the square of a path's parts, in the server itself.
_LONGEST_PATH, _MOST_PARTS = 4096, 128


class Withheld(BaseException):
    """A job's submitter may touch a path that this server may not. No tool can catch it."""

    def as_error(self) -> ToolError:
        message = "This job needs a file outside the folders of the server that took it"
        return ToolError("out_of_reach", message, "A server with those folders will run it.")


class Guard:
    """The path allowlist. Each check returns the resolved path, or raises a ToolError."""

    def __init__(self, settings: Settings) -> None:
        self.trusted = settings.trusted
        self._folder = settings.folder
        self._home = settings.home.resolve()
        reads, writes = (
            [root.resolve() for root in roots]
            for roots in (settings.read_roots, settings.write_roots)
        )
        self._named_reads = tuple(dict.fromkeys([*reads, *writes]))
        self._named_writes = tuple(dict.fromkeys(writes))
        self._outputs, self._models = self._home / "outputs", self._home / "models"
        shared = [self._home / name for name in SHARED_FOLDERS]
        self.read_roots = tuple(dict.fromkeys([*self._named_reads, *shared, self._models]))
        self.write_roots = tuple(dict.fromkeys([*writes, self._outputs]))
        self._origins = Origins(self._home)
        self._call: CallFiles | None = None
        """Files are listed only for one call or command. A server's own guard keeps no list."""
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
            read_roots=self._named_reads,
            write_roots=self._named_writes,
            trusted=self.trusted,
            folder=self._folder or Path.cwd(),
        )

    def allows(self, path: str | Path) -> bool:
        """Say whether a path may be read, if it exists."""
        return self._permits(self._resolved(path), to_write=False)

    def input_file(self, path: str | Path) -> Path:
        resolved = self._readable(path)
        if not stat.S_ISREG(_mode(resolved, path, self.access.folder)):
            raise _wrong_kind("not_a_file", path, "a regular file")
        self.protect([resolved])
        return resolved

    def protect(self, paths: Iterable[str | Path]) -> None:
        """Count files among this call's inputs, which it may not replace under any name."""
        if self._call:
            for path in paths:
                self._call.note_input(Path(path))

    def input_source(self, path: str | Path) -> Path:
        """Guard a file or, where none has that name, `FILE#PART` or numbered files (`f%04d.png`).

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
        if not stat.S_ISDIR(_mode(resolved, path, self.access.folder)):
            raise _wrong_kind("not_a_folder", path, "a folder")
        return resolved

    def output_file(self, path: str | Path, *, overwrite: bool = False) -> Path:
        resolved = self._writable(path)
        if resolved in self.write_roots:
            raise _wrong_kind("not_a_file", path, "a regular file")
        if os.path.lexists(resolved):
            if not stat.S_ISREG(_mode(resolved, path, self.access.folder)):
                raise _wrong_kind("not_a_file", path, "a regular file")
            if self._call:
                self._call.note_output(resolved)
            if not (overwrite or self._is_own(resolved)):
                raise already_exists(resolved)
        return resolved

    def output_folder(self, path: str | Path) -> Path:
        resolved = self._writable(path)
        if os.path.lexists(resolved) and not stat.S_ISDIR(
            _mode(resolved, path, self.access.folder)
        ):
            raise _wrong_kind("not_a_folder", path, "a folder")
        return resolved

    def _is_own(self, path: Path) -> bool:
        """Say whether an earlier attempt of this job wrote a file, which it may then replace."""
        return bool(self._journal and self._journal.wrote(path))

    @contextmanager
    def _publishing(self, path: Path, *, is_cached: bool) -> Iterator[None]:
        """Around the rename that makes a file, record its sources if other servers could see it."""
        if not self._origins.covers(path):
            yield
            return
        with self._origins.locked():
            if not is_cached:
                self._writable(path)  # another server may have taken the name meanwhile
            # Outside a call it is not known what was read, so any root may have been.
            unknown = None if self.trusted else self._named_reads
            sources = self._call.sources if self._call else unknown
            self._origins.note(path, sources, is_cached=is_cached)
            yield

    def _readable(self, path: str | Path) -> Path:
        if not self._permits(resolved := self._resolved(path), to_write=False):
            if self._origins.covers(resolved):
                raise _made_by_others(path, "read")
            raise _denial(path, "read", self.read_roots, "--allow DIR", "VMAF_MCP_ALLOW")
        return resolved

    def _writable(self, path: str | Path) -> Path:
        if not self._permits(resolved := self._resolved(path), to_write=True):
            if resolved.is_relative_to(self._outputs):
                raise _made_by_others(path, "replace")
            raise _denial(
                path, "write", self.write_roots, "--allow-write DIR", "VMAF_HOST_ALLOW_WRITE"
            )
        return resolved

    def _permits(self, resolved: Path, *, to_write: bool) -> bool:
        is_allowed = self._reaches(resolved, to_write=to_write)
        if self._journal and self._callers and self._callers._permits(resolved, to_write=to_write):
            touched = [resolved] if to_write else [resolved, *self._sources_of(resolved)]
            for path in touched:
                self._journal.note_touch(path)
            if not is_allowed:
                raise Withheld
        if is_allowed and self._call and not to_write:
            self._call.sources.update(self._sources_of(resolved))
        return is_allowed

    def _sources_of(self, resolved: Path) -> list[Path]:
        """Return a path itself, or what it was made from if it is in a shared folder."""
        if not self._origins.covers(resolved):
            return [resolved]
        if (sources := self._origins.of(resolved)) is not None:
            return sources
        is_own = self._call and resolved in self._call.own
        return [resolved] if os.path.isfile(resolved) and not is_own else []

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
        """Say whether a path is on a Windows share that no root is on.

        Windows would connect to the named machine, with the user's credentials, to resolve it.
        """
        drive = os.path.normcase(os.path.splitdrive(path)[0])
        is_remote = drive.startswith("\\\\") or os.path.normcase(path).startswith("\\??\\")
        known = (os.path.normcase(root.drive) for root in self.read_roots)
        return os.name == "nt" and is_remote and not self.trusted and drive not in known

    def _spelt_as_roots(self, path: Path) -> Path:
        """Respell a path as its root is spelt, since a disk may ignore case and Unicode form."""
        folded = _folded(path)
        for root, wanted in self._spellings:
            if folded[: len(wanted)] == wanted and not path.is_relative_to(root):
                with suppress(OSError):
                    if root.samefile(Path(*path.parts[: len(wanted)])):
                        path = root.joinpath(*path.parts[len(wanted) :])
        return path

    def _reaches(self, resolved: Path, *, to_write: bool) -> bool:
        if self._is_under_a_root(resolved, to_write=to_write):
            return True
        if to_write:
            return resolved.is_relative_to(self._outputs) and (
                not os.path.isfile(resolved) or self._may_see(resolved)
            )
        return self._origins.covers(resolved) and self._may_see(resolved)

    def _is_under_a_root(self, resolved: Path, *, to_write: bool) -> bool:
        if self.trusted:
            return True
        roots = self._named_writes if to_write else (*self._named_reads, self._models)
        if resolved.is_relative_to(self._home):
            # A root around the home does not open the cache or a pack's private state.
            roots = tuple(root for root in roots if self._home in root.parents)
        return any(resolved.is_relative_to(root) for root in roots)

    def _may_see(self, shared: Path) -> bool:
        """Say whether a file in the shared home is visible: all its sources must be readable."""
        if not os.path.isdir(shared):
            sources = self._sources_of(shared)
            return all(self._is_under_a_root(each, to_write=False) for each in sources)
        if shared.parent == self._home:
            return True
        # A folder's name can tell as much as a file's.
        files = [Path(parent, name) for parent, _, names in os.walk(shared) for name in names]
        return not files or any(map(self._may_see, files))


def already_exists(path: Path) -> ToolError:
    advice = {"overwrite": "Pass overwrite: true to replace it."}
    return ToolError("output_exists", f"{path} already exists", "Choose another name.", advice)


def _folded(path: Path) -> list[str]:
    return [unicodedata.normalize("NFD", part).casefold() for part in path.parts]


def _mode(resolved: Path, given: str | Path, start: Path) -> int:
    try:
        return resolved.stat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        raise ToolError(
            "not_found",
            f"{shortened(str(given))} does not exist",
            f"Check the name. Relative paths start at {start}.",
        ) from None
    except OSError as error:
        raise from_os_error(error) from None


def _wrong_kind(code: str, path: str | Path, wanted: str) -> ToolError:
    return ToolError(code, f"{path} is not {wanted}", f"Give the path of {wanted}.")


def _made_by_others(path: str | Path, verb: str) -> ToolError:
    return ToolError(
        "path_not_allowed",
        f"This server may not {verb} {shortened(str(path))}, which is not known to be made from "
        "files that it may read",
        "Use another name. If the file is yours, move it into an allowed folder, or start the "
        "server with --allow for the folder of its sources.",
    )


def _denial(
    path: str | Path, verb: str, roots: tuple[Path, ...], flag: str, variable: str
) -> ToolError:
    return ToolError(
        "path_not_allowed",
        f"{shortened(str(path))} is outside the folders that this server may {verb}",
        f"Use an absolute path under: {', '.join(map(str, roots))}. To add a folder, start the "
        f"server with {flag} or list it in {variable}.",
    )
