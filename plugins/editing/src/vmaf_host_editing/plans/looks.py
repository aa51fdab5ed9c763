"""Effects that give the picture a style."""

import math

import av
import numpy as np
from PIL import Image

from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import (
    Change,
    PictureFilter,
    black,
    blend,
    from_image,
    from_planes,
    levels,
    pix_fmt,
    planes,
    rgb_steps,
)
from vmaf_host_editing.plans import shape

_WIDEST_TEAR = 0.25
"""A glitch at full intensity shifts a slice by up to this share of the frame's width."""


def vignette(op: shape.Vignette, clip: Clip) -> Change:
    y, x = np.ix_(np.linspace(-1, 1, clip.height), np.linspace(-1, 1, clip.width))
    out = (np.hypot(x, y) / op.radius - 0.5).clip(0, 1)
    dark = (2 * op.strength * out**2 * (3 - 2 * out)).clip(0, 1)  # eased, or a ring would show
    shares = [each.astype(np.float32) for each in (dark, dark[::2, ::2], dark[::2, ::2])]
    return lambda frame, _: from_planes(map(blend, planes(frame), black(clip.depth), shares))


def pixelate(op: shape.Pixelate, clip: Clip) -> Change:
    region = op.region or shape.Region(x=0, y=0, width=1, height=1)
    columns = _covering(region.x, region.width, clip.width // 2)
    rows = _covering(region.y, region.height, clip.height // 2)
    # In 4:2:0, the filter would round an odd block size up.
    blocks = PictureFilter(
        f"crop={2 * len(columns)}:{2 * len(rows)}:{2 * columns.start}:{2 * rows.start}",
        *("scale=flags=neighbor", f"format={pix_fmt(clip.depth, '444')}"),
        f"pixelize=w={op.block_size}:h={op.block_size}",
        *("scale=flags=area", f"format={pix_fmt(clip.depth)}"),
    )

    def pixelated(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        copy = from_planes(planes(frame))
        for plane, part, n in zip(planes(copy), planes(blocks(frame)), (2, 1, 1), strict=True):
            plane[n * rows.start : n * rows.stop, n * columns.start : n * columns.stop] = part
        return copy

    return pixelated


def _covering(start: float, length: float, whole: int) -> range:
    """Return the samples that a share of a side covers.

    The ends are rounded outwards, since the region may be there to hide something.
    """
    first = min(whole - 1, math.floor(start * whole + 1e-9))
    return range(first, max(first + 1, min(whole, math.ceil((start + length) * whole - 1e-9))))


def flash(op: shape.Flash, clip: Clip) -> Change:
    swatch = from_image(Image.new("RGBA", (2, 2), op.color), clip.matrix, clip.depth)
    colour = [int(plane[0, 0]) for plane in swatch[:3]]
    peak = max(1, op.attack_frames)

    def flashed(frame: av.VideoFrame, number: int) -> av.VideoFrame:
        rising, falling = (number + 1) / peak, 1 - (number + 1 - peak) / (op.decay_frames + 1)
        if (share := op.peak_alpha * min(rising, falling)) <= 0:
            return frame
        return from_planes(map(blend, planes(frame), colour, [share] * 3))

    return flashed


def chromatic_aberration(op: shape.ChromaticAberration, clip: Clip) -> Change:
    if op.mode != "radial":
        split = _channels_apart(op.shift_px, op.mode[0], clip)
        return lambda frame, _: split(frame)
    to_rgb, to_yuv = (PictureFilter(*steps) for steps in rgb_steps(clip.matrix, clip.depth))
    growth = op.shift_px / (max(clip.width, clip.height) / 2)

    def spread(length: int, sign: int) -> np.ndarray:
        at = np.arange(length)
        taken = at - sign * growth * (at - (length - 1) / 2)
        return np.asarray(taken.round().clip(0, length - 1), int)

    def fringed(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        converted = to_rgb(frame)
        rgb = converted.to_ndarray().copy()
        for channel, sign in ((0, 1), (2, -1)):
            rows, columns = spread(clip.height, sign), spread(clip.width, sign)
            rgb[..., channel] = rgb[..., channel][rows][:, columns]
        return to_yuv(av.VideoFrame.from_ndarray(rgb, converted.format.name))

    return fringed


def glitch(op: shape.Glitch, clip: Clip) -> Change:
    rng = np.random.default_rng(op.seed)
    split = _channels_apart(op.channel_shift_px, "h", clip)
    # In chroma samples, so that all planes tear alike.
    edges = np.linspace(0, clip.height // 2, op.slice_count + 1).round().astype(int)
    reach = round(op.intensity * _WIDEST_TEAR * clip.width / 2)

    def torn(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        copy = from_planes(planes(split(frame) if op.channel_shift_px else frame))
        shifts = rng.integers(-reach, reach + 1, op.slice_count)
        for plane, n in zip(planes(copy), (2, 1, 1), strict=True):
            for rows, shift in zip(np.split(plane, n * edges[1:-1]), shifts, strict=True):
                rows[:] = np.roll(rows, n * shift, 1)
        return copy

    return torn


def film_grain(op: shape.FilmGrain, clip: Clip) -> Change:
    rng = np.random.default_rng(op.seed)
    bottom, *tops = levels((16, 235) if op.monochrome else (16, 235, 240, 240), clip.depth)

    def grainy(frame: av.VideoFrame, _: int) -> av.VideoFrame:
        noisy = planes(frame)
        for index, top in enumerate(tops):
            noise = rng.standard_normal(noisy[index].shape, np.float32) * op.intensity
            grained = (noisy[index] + noise * (top - bottom)).round().clip(bottom, top)
            noisy[index] = grained.astype(noisy[index].dtype)
        return from_planes(noisy)

    return grainy


def _channels_apart(shift: int, axis: str, clip: Clip) -> PictureFilter:
    to_rgb, to_yuv = rgb_steps(clip.matrix, clip.depth, planar=True)
    return PictureFilter(*to_rgb, f"rgbashift=r{axis}={shift}:b{axis}={-shift}", *to_yuv)
