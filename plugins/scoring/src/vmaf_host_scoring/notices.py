"""A warning in a reply."""

import attrs

UNTRUSTWORTHY = ("content_mismatch", "geometry_suspect", "misregistered")
"""With one of these, the score is not about compression at all."""


@attrs.frozen
class Notice:
    code: str
    message: str


def plural(count: int, noun: str = "frame") -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
