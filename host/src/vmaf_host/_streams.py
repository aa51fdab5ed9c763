"""Keeping the standard streams away from packs and their C libraries."""

import logging
import os
import sys
from typing import BinaryIO


def claim_stdout() -> BinaryIO:
    """Return the real stdout. From here on, whatever else is printed goes to stderr."""
    sys.stdout.flush()
    private = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return os.fdopen(private, "wb")


def claim_stdin() -> BinaryIO:
    """Return the real stdin. From here on, other readers meet its end."""
    private = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return os.fdopen(private, "rb")


def log_to_stderr(level: int) -> None:
    logging.basicConfig(level=level, format="vmaf-host: %(levelname)s: %(message)s", force=True)
