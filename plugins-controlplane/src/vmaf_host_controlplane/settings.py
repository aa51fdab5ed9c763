"""The pack's numeric variables."""

import logging
import os


def positive_integer(variable: str, default: int) -> int:
    """A bad value gives the default, as in VMAFx, but not silently."""
    text = os.environ.get(variable, "").strip()
    if text.isdecimal() and 0 < int(text[:20]) < 10**9:
        return int(text)
    if text:
        logging.getLogger(__name__).warning(
            "%s=%r is not a positive whole number; using %s", variable, text, default
        )
    return default
