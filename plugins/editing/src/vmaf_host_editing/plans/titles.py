"""Text over the picture. Pillow draws it, so a caller's text meets no filter graph."""

import unicodedata
from collections.abc import Callable, Iterator

from PIL import Image, ImageDraw

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.fonts import Font, font_for
from vmaf_host_editing.plans.overlays import Overlay, corner_of
from vmaf_host_editing.plans.review import Fault, Review

_LEAST_SIZE, _SHRINK = 4, 0.9
_MARGIN = 0.02
_TOP, _ABOVE_SUBTITLES = (0.5, 0.1), 0.6


def title(op: shape.TextOverlay, clip: Clip, assets: Assets, review: Review) -> Overlay:
    words = unicodedata.normalize("NFC", op.text).expandtabs(4)
    font = font_for(op, words, assets, review)

    moves_to_top = clip.has_low_subtitles and "position" not in op.model_fields_set
    room = _ABOVE_SUBTITLES * clip.height if moves_to_top else clip.height

    def draw(size: int) -> Image.Image | None:
        box = _box(op, words, font.font_variant(size=size), clip)
        return box if box and box.height <= room else None

    image, size = largest_fit(draw, op.font_size)
    if moves_to_top:
        corner = kept_inside(image, _TOP, "center", clip)
    else:
        corner = kept_inside(image, op.position, op.anchor, clip)
    if size < op.font_size * (1 if "font_size" in op.model_fields_set else 0.5):
        review.warn("text_fitted", f"The text of {review.location} fits only at font_size {size}.")
    is_moved = corner != corner_of(image, op.position, op.anchor, clip)
    if is_moved and "position" in op.model_fields_set:
        review.warn("text_fitted", f"The text of {review.location} is moved into the frame.")
    return Overlay(image, corner, clip)


def largest_fit(draw: Callable[[int], Image.Image | None], size: int) -> tuple[Image.Image, int]:
    """Return text drawn at the largest font size that fits, up to `size`, and that size.

    `draw` returns None for a size that does not fit.
    """
    try:
        while size >= _LEAST_SIZE:
            if image := draw(size):
                return image, size
            size = int(size * _SHRINK)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Fault("op_prediction_failed", f"The text cannot be drawn: {error}", "text") from None
    message = "The text does not fit the frame at any size; shorten it, or give it more room"
    raise Fault("op_prediction_failed", message, "text")


def kept_inside(
    image: Image.Image, position: tuple[float, float], anchor: str, clip: Clip
) -> tuple[int, int]:
    def within(start: int, room: int) -> int:
        margin = min(room // 2, round(_MARGIN * clip.height))
        if start < 0:
            return margin
        return room - margin if start > room else start

    x, y = corner_of(image, position, anchor, clip)
    return within(x, clip.width - image.width), within(y, clip.height - image.height)


def _box(op: shape.TextOverlay, words: str, font: Font, clip: Clip) -> Image.Image | None:
    padding = round(op.background_padding * font.size / op.font_size)
    width = min(op.max_width * clip.width, clip.width - 2 * padding - 2)
    # Smaller letters read better than a broken word, unless the script has no spaces.
    longest = max(map(font.getlength, words.split()), default=0)
    smallest = max(_LEAST_SIZE + 1, min(op.font_size / 2, clip.height / 12))
    if longest > width and font.size > smallest:
        return None
    text = "\n".join(_wrapped(words, font, width))
    ruler = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = map(round, ruler.textbbox((0, 0), text, font, align="center"))
    size = right - left + 2 * padding + 1, bottom - top + 2 * padding + 1
    if size[0] > clip.width or size[1] > clip.height:
        return None
    letters = Image.new("RGBA", size, (*op.text_color, 0))
    pen = ImageDraw.Draw(letters)
    pen.text((padding - left, padding - top), text, op.text_color, font, align="center")
    return Image.alpha_composite(Image.new("RGBA", size, op.background_color or 0), letters)


def _wrapped(text: str, font: Font, width: float) -> Iterator[str]:
    for paragraph in text.splitlines():
        line = ""
        for character in paragraph:
            if line and font.getlength(line + character) > width and character != " ":
                done, space, rest = line.rpartition(" ")
                yield done if space else line
                line = rest if space else ""
            line += character
        yield line
