"""Turning a tool's arguments into a request for the core."""

from contextlib import closing
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import ToolError
from vmaf_host_media import RawSide, fixed_depth
from vmaf_host_media.api import EncodedVideo, Source, geometry_hint, is_y4m, refuse_if_not_raw
from vmaf_host_scoring.arguments import RawGeometry, ScoreEncoded, ScoreRaw
from vmaf_host_scoring.reports.rules import Rule
from vmaf_host_scoring.run.request import ScoreRequest


def pair_request(arguments: ScoreRaw | ScoreEncoded) -> ScoreRequest:
    if isinstance(arguments, ScoreRaw):
        reference = arguments.ref if arguments.ref and not arguments.no_reference else arguments.dis
        return raw_request(reference, arguments.dis, arguments)
    columns = tuple(filter(None, (Rule.parse(each).column for each in arguments.rules)))
    source, encode = _source(arguments, "reference"), _source(arguments, "distorted")
    return attrs.evolve(ScoreRequest.of(source, [encode], arguments), columns=columns)


def _source(arguments: ScoreEncoded, side: str) -> Source:
    file = getattr(arguments, f"{side}_encoded")
    paths = (file,) if file else getattr(arguments, f"{side}_segments")
    return Source(paths, getattr(arguments, f"{side}_raw"))


def raw_request(reference: Path, distorted: Path, arguments: RawGeometry) -> ScoreRequest:
    first = raw_source(reference, arguments, distorted)
    return ScoreRequest.of(
        first, [raw_source(distorted, arguments, reference)], arguments
    ).by_position()


def raw_source(path: Path, stated: RawGeometry, other: Path) -> Source:
    given = {name: getattr(stated, name) for name in ("width", "height", "pixfmt", "bitdepth")}
    if is_y4m(path):
        header = _y4m_geometry(path)
        # The two may differ in depth, which one argument cannot state.
        others = _y4m_geometry(other) if is_y4m(other) else given
        for name, value in given.items():
            if value not in (None, header[name], others[name] if name == "bitdepth" else None):
                raise ToolError(
                    "geometry_mismatch",
                    f"{name} is {value}, but the header of {path} says {header[name]}",
                    "A y4m file states its own geometry; give that, or none.",
                )
        return Source((path,))
    refuse_if_not_raw(path)
    given["bitdepth"] = stated.bitdepth or fixed_depth(stated.pixfmt)
    if missing := [name for name, value in given.items() if value is None]:
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs {', '.join(missing)}",
            geometry_hint(path),
        )
    try:
        return Source((path,), RawSide(**given, fps=stated.fps))
    except ValueError as error:
        raise ToolError("invalid_arguments", str(error), "Check the file's format.") from None


def _y4m_geometry(path: Path) -> dict[str, Any]:
    with closing(EncodedVideo([path])) as video:
        geometry = video.info.geometry
    return dict(
        zip(("width", "height", "pixfmt", "bitdepth"), attrs.astuple(geometry), strict=True)
    )
