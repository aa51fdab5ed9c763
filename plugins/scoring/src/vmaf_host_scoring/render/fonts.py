"""Finding installed fonts for the letters of a name, which may be in any script."""

from contextlib import suppress
from functools import cache

_USUAL = "DejaVu Sans"
"""This font comes with matplotlib, and has the Latin, Greek and Cyrillic scripts."""


@cache
def fonts_for(letters: frozenset[str]) -> tuple[list[str], set[str]]:
    """Return font families to try in turn, and the letters that no installed font has."""
    from matplotlib import font_manager

    def lacked_by(path: str, wanted: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {each for each in wanted if not font.get_char_index(ord(each))}

    families, lacking = [_USUAL], lacked_by(font_manager.findfont(_USUAL), set(letters))
    # matplotlib's own list is cached, and so lacks the fonts that were installed since.
    paths = font_manager.findSystemFonts() if lacking else []
    for path in sorted(paths, key=lambda each: ("sans" not in each.lower(), "Bold" in each, each)):
        with suppress(OSError, RuntimeError):  # such as a font of coloured pictures
            if lacking and (left := lacked_by(path, lacking)) != lacking:
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                lacking = left
    return families, lacking
