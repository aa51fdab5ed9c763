"""Effects that move the picture about within its frame."""

import math
import random
from collections.abc import Callable

import av
import numpy as np
from PIL import Image

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import Change, PictureFilter, from_planes, planes
from vmaf_host_editing.plans import shape
from vmaf_host_media.api import Plane

View = tuple[float, float, float]
"""A view is the centre (x, y) of what is shown, and its side, as shares of the frame."""

_EASINGS: dict[str, Callable[[float], float]] = {
    "linear": lambda t: t,
    "ease_in": lambda t: t * t,
    "ease_out": lambda t: 1 - (1 - t) ** 2,
    "ease_in_out": lambda t: 2 * t * t if t < 0.5 else 1 - 2 * (1 - t) ** 2,
}
_WHOLE: View = (0.5, 0.5, 1)


def zoom(op: shape.Zoom, count: int) -> Change:
    ends = [_WHOLE, (0.5, 0.5, 1 / op.zoom_factor)]
    first, last = ends if op.mode == "in" else reversed(ends)
    return _travel(first, last, "linear", count)


def ken_burns(op: shape.KenBurns, count: int) -> Change:
    # A region of another shape than the frame's is widened, since stretching it would distort.
    first, last = (
        (each.x + each.width / 2, each.y + each.height / 2, max(each.width, each.height))
        for each in (op.start_region, op.end_region)
    )
    return _travel(first, last, op.easing, count)


def punch_in(op: shape.PunchIn, count: int) -> Change:
    def punch(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        rising = number / op.attack_frames if op.attack_frames else 1
        falling = (count - 1 - number) / op.release_frames if op.release_frames else 1
        reached = _EASINGS["ease_out"](min(1, rising, falling))
        return _viewed(frame, 0.5, 0.5, 1 / (1 + (op.zoom_factor - 1) * reached))

    return punch


def shake(op: shape.Shake, clip: Clip, count: int) -> Change:
    rng = random.Random(op.seed)

    def shaken(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        if op.mode == "rhythmic":
            phase = 2 * math.pi * op.frequency_hz * number / clip.rate
            across, down = math.sin(phase), math.cos(phase)
        else:
            left = 1 - number / max(1, count - 1) if op.mode == "decay" else 1
            across, down = (left * rng.uniform(-1, 1) for _ in "xy")
        x, y = round(across * op.intensity_px), round(down * op.intensity_px)
        luma, *chroma = planes(frame)
        halved = (_shifted(each, round(x / 2), round(y / 2)) for each in chroma)
        return from_planes([_shifted(luma, x, y), *halved])

    return shaken


def mirror_flip(op: shape.MirrorFlip) -> Change:
    is_across = op.mode in ("horizontal", "mirror_left", "mirror_right")
    flip = PictureFilter("hflip") if is_across else PictureFilter("vflip", "copy")

    def mirror(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        flipped = from_planes(planes(flip(frame)))
        if op.mode.startswith("mirror"):
            for new, old in zip(planes(flipped), planes(frame), strict=True):
                target, source = (new.T, old.T) if is_across else (new, old)
                half = len(source) // 2
                kept = np.s_[:half] if op.mode.endswith(("left", "top")) else np.s_[half:]
                target[kept] = source[kept]
        return flipped

    return mirror


def kaleidoscope(op: shape.Kaleidoscope, clip: Clip) -> Change:
    def sources(height: int, width: int) -> tuple[Plane, Plane]:
        middle = complex(width - 1, height - 1) / 2
        points = np.arange(width) + 1j * np.arange(height)[:, None] - middle
        wedge = 2 * np.pi / op.segments
        folded = wedge / 2 - abs((np.angle(points) - op.angle_offset) % wedge - wedge / 2)
        taken = middle + abs(points) * np.exp(1j * (folded + op.angle_offset))
        return _reflected(taken.imag, height), _reflected(taken.real, width)

    maps = [sources(clip.height, clip.width), *[sources(clip.height // 2, clip.width // 2)] * 2]
    return lambda frame, _: from_planes(
        plane[where] for plane, where in zip(planes(frame), maps, strict=True)
    )


def _travel(first: View, last: View, easing: str, count: int) -> Change:
    def travel(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        share = _EASINGS[easing](number / max(1, count - 1))
        return _viewed(frame, *(a + (b - a) * share for a, b in zip(first, last, strict=True)))

    return travel


def _viewed(frame: av.VideoFrame, x: float, y: float, side: float) -> av.VideoFrame:
    """Enlarge a view of a frame to fill the frame.

    Pillow's box takes fractions of a pixel; FFmpeg's zoompan rounds them, and so jitters.
    """
    left, top = (max(0, min(centre - side / 2, 1 - side)) for centre in (x, y))
    right, bottom = min(1, left + side), min(1, top + side)

    def enlarged(plane: Plane) -> Plane:
        height, width = plane.shape
        box = left * width, top * height, right * width, bottom * height
        is_deep = plane.dtype == np.uint16
        image = Image.fromarray(plane.astype(np.float32) if is_deep else plane)
        resized = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, box))
        return resized.round().clip(0, 1023).astype(np.uint16) if is_deep else resized

    return from_planes(map(enlarged, planes(frame)))


def _shifted(plane: Plane, x: int, y: int) -> Plane:
    height, width = plane.shape
    rows, columns = np.arange(height) - y, np.arange(width) - x
    return np.asarray(plane[_reflected(rows, height)][:, _reflected(columns, width)])


def _reflected(positions: Plane, length: int) -> Plane:
    """Return indices into a side, beyond which the picture goes on as its mirror image."""
    folded = np.rint(positions).astype(np.int32) % (2 * length)
    return np.asarray(np.minimum(folded, 2 * length - 1 - folded))
