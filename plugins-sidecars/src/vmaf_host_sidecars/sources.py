"""A caller's file, raw or not."""

from pathlib import Path

from vmaf_host import ToolError
from vmaf_host_media.api import Source, geometry_hint, is_encoded, is_plain
from vmaf_host_scoring import RawSide
from vmaf_host_sidecars.arguments import Chroma, Depth, PerShot, Roi


def reference_of(given: PerShot | Roi) -> Source:
    return source_of(given.reference, given.width, given.height, given.pixel_format, given.bitdepth)


def source_of(
    path: Path,
    width: int | None,
    height: int | None,
    chroma: Chroma,
    depth: Depth,
    fps: float | None = None,
) -> Source:
    has_size = width is not None or height is not None
    may_be_raw = has_size or path.suffix.lower() in (".yuv", ".raw")
    if not (may_be_raw and is_plain(path)) or is_encoded(path):
        source = Source((path,))
        video = source.open()
        video.close()
        stored = video.info.geometry
        if width not in (None, stored.width) or height not in (None, stored.height):
            raise ToolError(
                "geometry_mismatch",
                f"{path} is {stored.size}",
                "Give width and height only for raw YUV.",
            )
        return source
    if not (width and height and min(width, height) > 0):
        raise ToolError(
            "invalid_arguments", f"{path} is raw, so it needs width and height", geometry_hint(path)
        )
    return Source(
        (path,), RawSide(width=width, height=height, pixfmt=chroma, bitdepth=depth, fps=fps)
    )
