"""Reading a small text file in the encodings that people save it in."""

from pathlib import Path

from charset_normalizer import from_bytes

from vmaf_host import ToolError, open_regular

_MOST_BYTES = 20_000_000


def read_text(path: Path, code: str, kind: str) -> str:
    with open_regular(path) as file:
        data = file.read(_MOST_BYTES + 1)
    # Left to choose among all code pages, it takes a short Western file for anything.
    found = from_bytes(
        data[:_MOST_BYTES], cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if found is None or len(data) > _MOST_BYTES or "\0" in (text := str(found)):
        raise ToolError(code, f"{path} is not a text file of under 20 MB", f"Save it as {kind}.")
    return text.rstrip("\x1a")
