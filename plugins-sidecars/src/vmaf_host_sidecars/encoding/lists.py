"""Lists and rates that VMAFx's tools take as text."""

import re

from vmaf_host import ToolError

MOST_TARGETS, _MOST_SIZES = 16, 12


def parse_targets(text: str) -> list[float]:
    try:
        targets = list(dict.fromkeys(float(part) for part in text.split(",")))
    except ValueError:
        targets = []
    if not 0 < len(targets) <= MOST_TARGETS or not all(0 < target <= 110 for target in targets):
        raise ToolError(
            "invalid_arguments",
            f"The targets cannot be {text[:60]!r}",
            f"Give up to {MOST_TARGETS} VMAF scores between 0 and 100, as in 95,90.",
        )
    return targets


def parse_sizes(text: str) -> list[tuple[int, int]]:
    found = [
        re.fullmatch(r"\s*([1-9]\d{1,4})x([1-9]\d{1,4})\s*", part, re.ASCII)
        for part in text.split(",")
    ]
    if not all(found) or len(found) > _MOST_SIZES:
        raise ToolError(
            "invalid_arguments",
            f"{text[:60]!r} is not a list of resolutions",
            f"Give up to {_MOST_SIZES}, as 1920x1080,1280x720.",
        )
    return sorted({(int(each[1]), int(each[2])) for each in found if each}, reverse=True)


def parse_bits(text: str | None, name: str, least: int = 20_000, most: float = 2e9) -> int | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,10}(?:\.\d+)?)([kKM]?)", text, re.ASCII)
    bits = float(found[1]) * {"": 1, "M": 1e6}.get(found[2], 1e3) if found else 0
    # A bare small number was surely meant as kb/s.
    if not least <= bits <= most:
        raise ToolError(
            "invalid_arguments",
            f"{name} cannot be {text[:40]!r}",
            f"Give {least // 1000}k to {most / 1e6:g}M, with the unit: 128k, 1.5M.",
        )
    return round(bits)
