"""Images over the picture."""

import av
import numpy as np
from PIL import Image, ImageOps

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.footage import same_shape
from vmaf_host_editing.media.pictures import Change, blend, from_image, from_planes, mixed, planes
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.assets import Assets
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_media.api import Plane

_MAX_PIXELS = shape.MAX_SIDE**2


class Overlay:
    """An RGBA image, ready to be blended into frames with its top left at `corner`."""

    def __init__(self, image: Image.Image, corner: tuple[int, int], clip: Clip) -> None:
        x, y = corner
        ends = x + image.width, y + image.height
        self.is_cut = min(x, y) < 0 or ends[0] > clip.width or ends[1] > clip.height
        # The part in the frame, grown to whole chroma samples.
        left, top = min(max(0, x), clip.width - 2) & ~1, min(max(0, y), clip.height - 2) & ~1
        right = max(left + 2, min(clip.width, ends[0] + 1 & ~1))
        bottom = max(top + 2, min(clip.height, ends[1] + 1 & ~1))
        box = image.crop((left - x, top - y, right - x, bottom - y))
        luma, u, v, opacity = from_image(box, clip.matrix, clip.depth)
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


def corner_of(
    image: Image.Image, position: tuple[float, float], anchor: str, clip: Clip
) -> tuple[int, int]:
    across = 0 if "left" in anchor else 1 if "right" in anchor else 0.5
    down = 0 if "top" in anchor else 1 if "bottom" in anchor else 0.5
    return (
        round(position[0] * clip.width - across * image.width),
        round(position[1] * clip.height - down * image.height),
    )


def logo(op: shape.ImageOverlay, clip: Clip, assets: Assets, review: Review) -> Overlay:
    image = _image(op.source, assets)
    width = max(1, round(op.scale * clip.width))
    image = _scaled(image, (width, max(1, round(width * image.height / image.width))), op.opacity)
    overlay = Overlay(image, corner_of(image, op.position, op.anchor, clip), clip)
    if overlay.is_cut:
        review.warn("overlay_cut", f"The overlay of {review.location} leaves the frame.")
    return overlay


def full_image(op: shape.FullImageOverlay, clip: Clip, count: int, assets: Assets) -> Change:
    image, size = _image(op.source, assets), (clip.width, clip.height)
    if not same_shape(image.size, size):
        message = (
            f"The image is {image.width}x{image.height}, and must have the shape of the frame, "
            f"{clip.width}x{clip.height}; image_overlay takes any shape"
        )
        raise Fault("op_prediction_failed", message, "source", list(image.size), list(size))
    overlay = Overlay(_scaled(image, size, op.alpha), (0, 0), clip)
    ramp = op.fade_time * clip.rate

    def covered(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        share = min(number, count - 1 - number) / ramp if ramp else 1
        return overlay(frame, 0) if share >= 1 else mixed(frame, overlay(frame, 0), share)

    return covered


def _halved(plane: Plane) -> Plane:
    rows, columns = plane.shape
    return np.asarray(plane.reshape(rows // 2, 2, columns // 2, 2).mean((1, 3)))


def _image(source: str, assets: Assets) -> Image.Image:
    file = assets.read(source, "source")
    try:
        stored = Image.open(file, formats=("PNG", "JPEG", "WEBP"))
        _check_size(*stored.size)
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        message = "It is not a whole PNG, JPEG or WebP image"
        raise Fault("source_unreadable", message, "source", source) from None
    return image


def _scaled(image: Image.Image, size: tuple[int, int], opacity: float) -> Image.Image:
    image = image.resize(_check_size(*size), Image.Resampling.LANCZOS)
    image.putalpha(image.getchannel("A").point(lambda alpha: round(alpha * opacity)))
    return image


def _check_size(width: int, height: int) -> tuple[int, int]:
    if width * height > _MAX_PIXELS:
        message = f"An overlay of {width}x{height} is too large"
        raise Fault("op_prediction_failed", message, value=width * height, limit=_MAX_PIXELS)
    return width, height
