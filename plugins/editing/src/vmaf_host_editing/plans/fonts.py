"""The typeface of text and subtitles."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import distribution

from PIL import ImageFont

from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.review import Fault, Review

Font = ImageFont.FreeTypeFont

_OWN = "matplotlib/mpl-data/fonts/ttf/DejaVuSans-Bold.ttf"
_NAMED = {
    "anton": "Anton-Regular.ttf",
    "bebas-neue": "BebasNeue-Regular.ttf",
    "lato-bold": "Lato-Bold.ttf",
    "poppins-bold": "Poppins-Bold.ttf",
}
_FOR_OTHER_SCRIPTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "arial.ttf", "DejaVuSans.ttf")
_TRIAL_SIZE = 48


def font_for(op: shape.Lettered, text: str, assets: Assets, review: Review) -> Font:
    """Return a font that has every letter of a text."""
    letters = {each for each in text if not each.isspace() and unicodedata.category(each) != "Cf"}
    problem = f"The font {op.font_filename or op.font or _OWN} is not installed, or is no font"
    for number, source in enumerate(_sources(op, assets)):
        with suppress(OSError):
            font = ImageFont.truetype(source, _TRIAL_SIZE)
            no_glyph = bytes(font.getmask("\U0010fffd"))
            if missing := sorted(each for each in letters if bytes(font.getmask(each)) == no_glyph):
                problem = f"The font has no letter for {''.join(missing[:20])!r}"
                continue
            if number:
                name = " ".join(filter(None, font.getname()))
                review.warn("font_replaced", f"{problem}, so {review.location} is set in {name}.")
            return font
    message = f"{problem}; name a suitable TrueType or OpenType file in font_filename"
    raise Fault("op_prediction_failed", message, "font_filename" if op.font_filename else "font")


def _sources(op: shape.Lettered, assets: Assets) -> Iterator[io.BytesIO | str]:
    if op.font_filename:
        yield assets.read(op.font_filename, "font_filename")
        return
    if op.font:
        yield _NAMED[op.font]
    yield str(distribution("matplotlib").locate_file(_OWN))
    yield from _FOR_OTHER_SCRIPTS
