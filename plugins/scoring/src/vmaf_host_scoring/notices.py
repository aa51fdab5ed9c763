"""A warning in a reply."""

import attrs


@attrs.frozen
class Notice:
    code: str
    message: str


def plural(count: int, noun: str = "frame") -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
