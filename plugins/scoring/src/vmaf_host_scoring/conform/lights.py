"""How each side of a pair is read by metrics that work in light."""

from contextlib import suppress
from pathlib import Path

import attrs

from vmaf_host_media.api import (
    SITINGS,
    Colour,
    Conformed,
    Geometry,
    Light,
    Profile,
    Source,
    VideoInfo,
    open_still,
)
from vmaf_host_scoring.conform.pair import Pair

_STILLS = (".png", ".jpg", ".jpeg", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".gif", ".jxl")
_PICTURE_CODECS = ("png", "mjpeg", "webp", "bmp", "tiff", "pgm", "jpegxl")
_SAME_LEVELS = ":in_range=pc:out_range=pc"
_SCALING_STEPS = 2
"""The last so many of a Light's steps bring it to the compared size."""


def lights_of(pair: Pair) -> tuple[Light, Light]:
    sides = pair.reference, pair.distorted
    sources = pair.request.reference, pair.request.distorted
    infos, colours = [side.video.info for side in sides], pair.colours
    are_stills = all(map(_is_still, sources, infos))
    if are_stills:  # a browser knows nothing of the other picture
        colours = _as_still(colours[0], infos[0]), _as_still(colours[1], infos[1])
    elif all(_is_a_picture(each) and not each.transfer for each in infos):
        colours = (
            attrs.evolve(colours[0], transfer="srgb"),
            attrs.evolve(colours[1], transfer="srgb"),
        )
    unstated = tuple(t for t in ("matrix", "primaries") if not any(getattr(i, t) for i in infos))
    # The encode's tag is believed only where the pictures bore it out.
    siting = (
        infos[0].chroma_siting or infos[1].chroma_siting or ("center" if are_stills else "left")
    )
    first, second = (
        _light(side, source, own, None if are_stills else colours[0], siting, unstated)
        for side, source, own in zip(sides, sources, colours, strict=True)
    )
    return first, second


def stored_lights_of(pair: Pair) -> tuple[tuple[Light, Geometry], ...]:
    """Return how to read each side before it was scaled, and the geometry that it then has."""
    views, found = (pair.framing.reference, pair.framing.distorted), []
    sides = zip((pair.reference, pair.distorted), views, lights_of(pair), pair.colours, strict=True)
    for side, view, light, own in sides:
        info, geometry = side.video.info, side.conversion.target
        is_scaled = view.size != pair.framing.size and not (
            side.conversion.fields or info.luma_only
        )
        if light.steps:
            light = attrs.evolve(light, steps=light.steps[:-_SCALING_STEPS])
        elif is_scaled:
            steps = tuple(_upright(side, info.geometry.pix_fmt, _SAME_LEVELS))
            light = attrs.evolve(light, colour=own, depth=info.geometry.depth, steps=steps)
        if light.steps:
            chroma = "444" if light.rgb else info.geometry.chroma
            geometry = Geometry(*view.size, chroma, light.depth)
        found.append((light, geometry))
    return tuple(found)


def _upright(side: Conformed, layout: str, levels: str) -> list[str]:
    """Return the filters that turn and crop a stored frame, and leave its samples as they are."""
    geometry, conversion = side.video.info.geometry, side.conversion
    steps = ["setparams=colorspace=unknown"] if levels else []
    steps += [f"scale={geometry.width}:{geometry.height}:flags=bicubic{levels}"]
    steps += [f"format={layout}", *conversion.orientation]
    return steps + ([f"crop={conversion.crop}:exact=1"] if conversion.crop else [])


def _is_a_picture(info: VideoInfo) -> bool:
    return info.rgb or info.codec in _PICTURE_CODECS or (info.frame_count == 1 and not info.is_raw)


def _is_still(source: Source, info: VideoInfo) -> bool:
    path = next(iter(source.paths), Path())
    return path.suffix.lower() in _STILLS and (info.frame_count or 1) == 1 and path.is_file()


def _as_still(colour: Colour, info: VideoInfo) -> Colour:
    return attrs.evolve(
        colour, primaries=info.primaries or "bt709", transfer=info.transfer or "srgb"
    )


def _as_browsers_decode(source: Source, info: VideoInfo) -> tuple[Path | None, str]:
    """Return a still's path and mode if Pillow has its format's own library, or else no path."""
    if (
        _is_still(source, info)
        and info.codec != "png"
        and not info.rgb
        and info.geometry.depth == 8
    ):
        with suppress(OSError, KeyError), open_still(source.paths[0]) as image:
            if image.size == (info.geometry.width, info.geometry.height):
                return source.paths[0], image.mode
    return None, ""


def _gamma_of(source: Source, info: VideoInfo) -> float | None:
    """Return the gamma to show a picture with, if its file states one.

    BT.709's curve is a camera's, so a PNG that states it also says what to show it with.
    """
    if info.codec == "png" and info.transfer == "bt709" and _is_still(source, info):
        with suppress(OSError, KeyError, ZeroDivisionError), open_still(source.paths[0]) as image:
            return 1 / float(image.info["gamma"])
    return None if info.transfer else info.gamma


def _light(
    side: Conformed,
    source: Source,
    own: Colour,
    common: Colour | None,
    siting: str,
    unstated: tuple[str, ...],
) -> Light:
    info, conversion = side.video.info, side.conversion
    target = conversion.target
    still, mode = _as_browsers_decode(source, info)
    info = attrs.evolve(info, has_alpha=info.has_alpha or "A" in mode)
    is_rgb = info.rgb or bool(still) or (info.grey and own.full_range)
    light = Light(
        colour=common or own,
        depth=target.depth,
        siting=siting if siting in SITINGS else "left",
        unstated=unstated,
        profile=Profile(info.icc_profile) if info.icc_profile and not info.transfer else None,
        gamma=_gamma_of(source, info),
    )
    is_kept = (own, info.geometry.chroma) == (common, target.chroma)
    if conversion.fields or info.luma_only or (is_kept and not (is_rgb or info.has_alpha)):
        return light
    depth = 16 if info.geometry.depth > 8 and (is_rgb or info.has_alpha) else info.geometry.depth
    if is_rgb:
        layout = "gbrap" if info.has_alpha else "gbrp"
        if depth > 8:
            layout += "16le"
        levels = ""
    else:
        layout = attrs.evolve(info.geometry, depth=depth).pix_fmt
        layout = layout.replace("yuv", "yuva") if info.has_alpha else layout
        levels = _SAME_LEVELS
    steps = _upright(side, layout, levels)
    steps += [f"scale={target.width}:{target.height}:flags=bicubic{levels}", f"format={layout}"]
    moved = conversion.chroma_siting and info.chroma_siting
    return attrs.evolve(
        light,
        colour=own,
        depth=depth,
        rgb=is_rgb,
        siting=moved if moved and moved in SITINGS else light.siting,
        has_alpha=info.has_alpha,
        steps=tuple(steps),
        still=still,
    )
