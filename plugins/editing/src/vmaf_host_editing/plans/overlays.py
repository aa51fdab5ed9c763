"""Text and images over the picture. Pillow draws them, so a caller's text meets no filter graph."""

import io
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import attrs
import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vmaf_host import Guard, ToolError, open_regular
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import blend, from_image, from_planes, planes
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.review import Fault
from vmaf_host_scoring.api import Plane

_MAX_BYTES, _MAX_PIXELS = 100 << 20, shape.MAX_SIDE**2
_NAMED_FONTS = {
    "anton": "Anton-Regular.ttf",
    "bebas-neue": "BebasNeue-Regular.ttf",
    "lato-bold": "Lato-Bold.ttf",
    "poppins-bold": "Poppins-Bold.ttf",
}
# Pillow's own font has little more than ASCII.
_WIDER_FONTS = ("DejaVuSans.ttf", "arial.ttf", "Arial Unicode.ttf", "NotoSansCJK-Regular.ttc")


@attrs.define
class Assets:
    """The files that a plan names, each through the guard."""

    guard: Guard
    paths: set[Path] = attrs.field(factory=set)

    def read(self, name: str, field: str) -> io.BytesIO:
        try:
            path = self.guard.input_file(name)
            with open_regular(path) as file:
                data = file.read(min(_MAX_BYTES + 1, path.stat().st_size))
        except ToolError as error:
            code = error.code if error.code == "path_not_allowed" else "source_unreadable"
            raise Fault(code, f"{error.message}. {error.hint}", field, name[:200]) from None
        if len(data) > _MAX_BYTES:
            raise Fault("source_unreadable", "The file is over 100 MiB", field, name)
        self.paths.add(path)
        return io.BytesIO(data)


class Overlay:
    def __init__(
        self, image: Image.Image, op: shape.TextOverlay | shape.ImageOverlay, clip: Clip
    ) -> None:
        across = 0 if "left" in op.anchor else 1 if "right" in op.anchor else 0.5
        down = 0 if "top" in op.anchor else 1 if "bottom" in op.anchor else 0.5
        x = round(op.position[0] * clip.width - across * image.width)
        y = round(op.position[1] * clip.height - down * image.height)
        ends = x + image.width, y + image.height
        self.is_cut = min(x, y) < 0 or ends[0] > clip.width or ends[1] > clip.height
        # The part in the frame, grown to whole chroma samples.
        left, top = min(max(0, x), clip.width - 2) & ~1, min(max(0, y), clip.height - 2) & ~1
        right = max(left + 2, min(clip.width, ends[0] + 1 & ~1))
        bottom = max(top + 2, min(clip.height, ends[1] + 1 & ~1))
        box = image.crop((left - x, top - y, right - x, bottom - y))
        luma, u, v, opacity = from_image(box, clip.matrix)
        alpha = opacity.astype(np.float32) / 255
        thin = _halved(alpha)
        self._layers = [(np.s_[top:bottom, left:right], luma.copy(), alpha)] + [
            (
                np.s_[top // 2 : bottom // 2, left // 2 : right // 2],
                _halved(plane * alpha) / np.maximum(thin, 1e-6),
                thin,
            )
            for plane in (u, v)
        ]

    def __call__(self, frame: av.VideoFrame, _: int) -> av.VideoFrame:
        copy = from_planes(planes(frame))
        for plane, (region, colour, alpha) in zip(planes(copy), self._layers, strict=True):
            plane[region] = blend(plane[region], colour, alpha)
        return copy


def overlay(op: shape.TextOverlay | shape.ImageOverlay, clip: Clip, assets: Assets) -> Overlay:
    if isinstance(op, shape.ImageOverlay):
        return Overlay(_image(op, clip, assets), op, clip)
    try:
        return Overlay(_text(op, clip, assets), op, clip)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise Fault("op_prediction_failed", f"The text cannot be drawn: {error}", "text") from None


def _halved(plane: Plane) -> Plane:
    rows, columns = plane.shape
    return np.asarray(plane.reshape(rows // 2, 2, columns // 2, 2).mean((1, 3)))


def _image(op: shape.ImageOverlay, clip: Clip, assets: Assets) -> Image.Image:
    file = assets.read(op.source, "source")
    try:
        stored = Image.open(file, formats=("PNG", "JPEG", "WEBP"))
        _check_size(*stored.size)
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        message = "It is not a whole PNG, JPEG or WebP image"
        raise Fault("source_unreadable", message, "source", op.source) from None
    width = max(1, round(op.scale * clip.width))
    size = _check_size(width, max(1, round(width * image.height / image.width)))
    image = image.resize(size, Image.Resampling.LANCZOS)
    image.putalpha(image.getchannel("A").point(lambda alpha: round(alpha * op.opacity)))
    return image


def _text(op: shape.TextOverlay, clip: Clip, assets: Assets) -> Image.Image:
    words = unicodedata.normalize("NFC", op.text).expandtabs(4)
    font, padding = _font(op, words, assets), op.background_padding
    text = "\n".join(_wrapped(words, font, op.max_width * clip.width))
    ruler = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = map(round, ruler.textbbox((0, 0), text, font, align="center"))
    size = _check_size(right - left + 2 * padding + 1, bottom - top + 2 * padding + 1)
    letters = Image.new("RGBA", size, (*op.text_color, 0))
    pen = ImageDraw.Draw(letters)
    pen.text((padding - left, padding - top), text, op.text_color, font, align="center")
    return Image.alpha_composite(Image.new("RGBA", size, op.background_color or 0), letters)


def _check_size(width: int, height: int) -> tuple[int, int]:
    if width * height > _MAX_PIXELS:
        message = f"An overlay of {width}x{height} is too large"
        raise Fault("op_prediction_failed", message, value=width * height, limit=_MAX_PIXELS)
    return width, height


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float) -> Iterator[str]:
    for paragraph in text.splitlines():
        line = ""
        for character in paragraph:
            if line and font.getlength(line + character) > width and character != " ":
                done, space, rest = line.rpartition(" ")
                yield done if space else line
                line = rest if space else ""
            line += character
        yield line


def _font(op: shape.TextOverlay, text: str, assets: Assets) -> ImageFont.FreeTypeFont:
    letters = {each for each in text if not each.isspace() and unicodedata.category(each) != "Cf"}
    missing = None
    for font in _fonts(op, assets):
        no_glyph = bytes(font.getmask("\U0010fffd"))
        missing = sorted(each for each in letters if bytes(font.getmask(each)) == no_glyph)
        if not missing:
            return font
    if missing is None:
        problem = f"The font {op.font_filename or op.font} is not installed, or is no font"
    else:
        problem = f"The font has no letter for {''.join(missing[:20])!r}"
    raise Fault("op_prediction_failed", f"{problem}; name a font file in font_filename", "font")


def _fonts(op: shape.TextOverlay, assets: Assets) -> Iterator[ImageFont.FreeTypeFont]:
    sources: list[io.BytesIO | str]
    if op.font_filename:
        sources = [assets.read(op.font_filename, "font_filename")]
    elif op.font:
        sources = [_NAMED_FONTS[op.font]]
    else:
        sources = list(_WIDER_FONTS)
        if isinstance(default := ImageFont.load_default(op.font_size), ImageFont.FreeTypeFont):
            yield default
    for source in sources:
        with suppress(OSError):
            yield ImageFont.truetype(source, op.font_size)
