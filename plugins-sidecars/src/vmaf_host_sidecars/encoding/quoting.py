"""Quoting a command for the user's own shell."""

import os
import re
import shlex
from collections.abc import Sequence


def command_line(argv: Sequence[str]) -> str:
    return " ".join(map(_for_cmd, argv)) if os.name == "nt" else shlex.join(argv)


def _for_cmd(word: str) -> str:
    """Quote a word for cmd.exe.

    It expands %NAME% even in quotes, so a percent sign goes between two quoted parts.
    """
    if re.fullmatch(r"[\w@+:./\\-]+", word):
        return word
    parts = (re.sub(r'(\\*)("|$)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)
