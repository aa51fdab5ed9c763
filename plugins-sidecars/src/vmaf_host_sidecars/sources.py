"""Opening a caller's file, whether it is raw video or not."""

from pathlib import Path
from typing import Literal

import attrs

from vmaf_host import ToolError
from vmaf_host_media.api import (
    RAW_SUFFIXES,
    Geometry,
    Source,
    VideoInfo,
    geometry_hint,
    is_encoded,
    is_plain,
    rotated_size,
)
from vmaf_host_scoring import RawSide


def source_of(
    path: Path,
    width: int | None,
    height: int | None,
    chroma: Literal["420", "422", "444"],
    depth: Literal[8, 10, 12, 16],
    fps: float | None = None,
) -> Source:
    has_size = width is not None or height is not None
    may_be_raw = has_size or path.suffix.lower() in RAW_SUFFIXES
    if not (may_be_raw and is_plain(path)) or is_encoded(path):
        source = Source((path,))
        video = source.open()
        video.close()
        stored = video.info.geometry
        if width not in (None, stored.width) or height not in (None, stored.height):
            raise ToolError(
                "geometry_mismatch",
                f"{path} is {stored.size}",
                "Give `width` and `height` only for raw YUV.",
            )
        return source
    if not (width and height and min(width, height) > 0):
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs `width` and `height`",
            geometry_hint(path),
        )
    return Source(
        (path,), RawSide(width=width, height=height, pixfmt=chroma, bitdepth=depth, fps=fps)
    )


def displayed(info: VideoInfo) -> Geometry:
    width, height = rotated_size((info.geometry.width, info.geometry.height), info.orientation)
    return attrs.evolve(info.geometry, width=width, height=height)
