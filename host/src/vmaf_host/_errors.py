"""The two ways in which the host says no."""

import errno
import logging
from collections.abc import Iterable, Mapping, Sequence

import attrs

ARGUMENTS_HINT = "Correct these and call again; the tool's input schema lists its arguments."
_LONGEST_TEXT = 4000


class ToolError(Exception):
    """A failure that the caller can act on: a stable code, the cause and the cure.

    Code that several tools share cannot know which arguments its caller has. So it puts each cure
    that names one in `advice`, under that name, and the host adds to the hint those that fit.
    """

    def __init__(
        self, code: str, message: str, hint: str, advice: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(code, message, hint)
        self.code = code
        self.message = message
        self.hint = hint
        self.advice = dict(advice or {})

    def __str__(self) -> str:
        return self.message

    def for_arguments(self, arguments: type) -> "ToolError":
        """Return this error with only the advice that suits a tool's class of arguments."""
        hint, known = self.hint, attrs.fields_dict(arguments)
        for cure in self.advice.values():
            hint = hint.replace(f"{cure} ", "")
        cures = [cure for names, cure in self.advice.items() if known.keys() >= {*names.split()}]
        return ToolError(self.code, self.message, " ".join([*cures, hint]), self.advice)

    def renamed(self, names: Mapping[str, str]) -> "ToolError":
        """Return this error for a caller who knows some of the arguments by other names."""
        message = self.message
        for old, new in names.items():
            message = message.replace(f"{old}: ", f"{new}: " if new else "")
        return ToolError(self.code, message, self.hint, self.advice)

    def as_json(self) -> dict[str, str]:
        return {
            "error": shortened(self.message, _LONGEST_TEXT),
            "code": self.code,
            "hint": shortened(self.hint, _LONGEST_TEXT),
        }


class StartError(Exception):
    """Every fault that keeps the host from starting."""

    def __init__(self, faults: Sequence[str]) -> None:
        super().__init__("\n".join(faults))
        self.faults = tuple(faults)


def nearest(name: str, known: Iterable[str]) -> str:
    """Return " (did you mean 'x'?)" for the closest known name, or an empty string."""
    import difflib

    names = list(known)
    wanted = name[:100].lower()
    longer = [other for other in names if other.startswith(f"{wanted}_")]
    close = (
        longer
        or difflib.get_close_matches(wanted, names, n=1, cutoff=0.6)
        or [other for other in names if wanted and (wanted.startswith(other) or wanted in other)]
    )
    return f" (did you mean {close[0]!r}?)" if close else ""


def shortened(text: str, length: int = 200) -> str:
    return text if len(text) <= length else f"{text[:length]}... ({len(text)} characters)"


def from_os_error(error: OSError) -> ToolError:
    where = f": {error.filename}" if error.filename else ""
    message = f"{error.strerror or error}{where}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ToolError("disk_full", message, "Free some space and call again.")
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return ToolError(
            "permission_denied",
            message,
            "Give the server's user access. VMAF_HOST_HOME moves the stored results.",
        )
    if error.errno == errno.ELOOP:
        return ToolError("file_changed", message, "Call again when nothing is moving its folders.")
    if error.errno == errno.ENOENT:
        return ToolError("not_found", message, "The file was moved or removed; check the path.")
    return ToolError("io_error", message, "Check the file and its disk, then call again.")


def as_tool_error(tool: str, error: BaseException) -> ToolError:
    if isinstance(error, ToolError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    if isinstance(error, MemoryError):
        return ToolError("out_of_memory", f"{tool} ran out of memory", "Try a smaller input.")
    logging.getLogger("vmaf_host").error("%s failed", tool, exc_info=error)
    return ToolError(
        "internal_error",
        f"{tool} failed: {type(error).__name__}: {error}",
        "This is a fault in the tool's pack; the server's stderr has the details.",
    )


def cancelled() -> ToolError:
    return ToolError("cancelled", "The call was cancelled", "Call again to get the result.")


def busy(waiting: int) -> ToolError:
    return ToolError("busy", f"{waiting} calls are waiting already", "Call again when some end.")
