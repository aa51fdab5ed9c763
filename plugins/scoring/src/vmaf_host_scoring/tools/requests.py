"""From a tool's arguments to a request for the pipeline."""

from contextlib import closing
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import ToolError
from vmaf_host_scoring.arguments import (
    ConformOptions,
    EstimateOptions,
    FrameRange,
    MetricOptions,
    PairingOptions,
    RawGeometry,
    RawSide,
    TinyOptions,
)
from vmaf_host_scoring.media.encoded import EncodedVideo
from vmaf_host_scoring.media.guess import geometry_hint, is_y4m, refuse_if_not_raw
from vmaf_host_scoring.media.source import Source
from vmaf_host_scoring.pipeline.pair import PairRequest
from vmaf_host_scoring.pipeline.request import ScoreRequest, group_of


def raw_request(reference: Path, distorted: Path, arguments: RawGeometry) -> ScoreRequest:
    sources = [
        raw_source(path, arguments, other)
        for path, other in ((reference, distorted), (distorted, reference))
    ]
    return ScoreRequest(
        pair=PairRequest(
            sources[0], sources[1], ConformOptions(deinterlace="off", scale_to="reference")
        ),
        metrics=group_of(arguments, MetricOptions),
        frames=group_of(arguments, FrameRange),
        estimate=group_of(arguments, EstimateOptions),
        tiny=group_of(arguments, TinyOptions),
        pairing=PairingOptions(align="index"),
        one_size=True,
    )


def encoded_request(reference: Source, distorted: Source, arguments: object) -> ScoreRequest:
    return ScoreRequest(
        pair=PairRequest(reference, distorted, group_of(arguments, ConformOptions)),
        metrics=group_of(arguments, MetricOptions),
        frames=group_of(arguments, FrameRange),
        estimate=group_of(arguments, EstimateOptions),
        tiny=group_of(arguments, TinyOptions),
        pairing=group_of(arguments, PairingOptions),
    )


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
                    "A y4m file needs no width, height, pixfmt or bitdepth.",
                )
        return Source((path,))
    refuse_if_not_raw(path)
    if missing := [name for name, value in given.items() if value is None]:
        raise ToolError(
            "invalid_arguments",
            f"{path} is raw, so it needs {', '.join(missing)}",
            geometry_hint(path),
        )
    return Source((path,), RawSide(**given, fps=stated.fps))


def _y4m_geometry(path: Path) -> dict[str, Any]:
    with closing(EncodedVideo([path])) as video:
        geometry = video.info.geometry
    return dict(
        zip(("width", "height", "pixfmt", "bitdepth"), attrs.astuple(geometry), strict=True)
    )
