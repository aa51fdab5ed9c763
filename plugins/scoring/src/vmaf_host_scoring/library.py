"""Scoring from a script: no server, no roots, and nothing is stored."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from fractions import Fraction
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, Progress, ToolError
from vmaf_host_media import File, RawSide
from vmaf_host_media.api import Frame, Source, StreamedVideo, Video
from vmaf_host_scoring.arguments import (
    ConformOptions,
    MetricOptions,
    ReplyOptions,
    ScoreEncoded,
    TinyOptions,
)
from vmaf_host_scoring.conform.pair import Pairs
from vmaf_host_scoring.reports.measure import measure, only
from vmaf_host_scoring.reports.report import Report
from vmaf_host_scoring.run.request import ScoreRequest
from vmaf_host_scoring.tools.requests import pair_request

__all__ = ["Report", "read_frames", "score", "score_all", "score_arrays"]


def score(
    ref: File | None, dis: File, *, progress: Progress | None = None, **options: Any
) -> Report:
    """Score a file. The options are the arguments of `vmaf_score_encoded`."""
    return score_all(ref, [dis], progress=progress, **options)[0]


def score_all(
    ref: File | None, encodes: Sequence[File], *, progress: Progress | None = None, **options: Any
) -> list[Report]:
    """Score several files in one pass over their reference. The first that fails raises."""
    if isinstance(encodes, str | os.PathLike):
        raise ToolError("invalid_arguments", "encodes must be a list", "score takes one file.")
    with _in_our_words():
        requests = [_request(ref, each, options) for each in encodes]
        sources = tuple(each.encodes[0] for each in requests)
        if not sources:
            return []
        context = Context.current().reporting_to(progress) if progress else Context.current()
        answers = measure(attrs.evolve(requests[0], encodes=sources), context, store=False)
        return [only({each: answers[each]}) for each in sources]


def score_arrays(
    ref: Iterable[Any] | None,
    dis: Iterable[Any],
    *,
    bitdepth: int | None = None,
    fps: float | Fraction | str | None = None,
    **options: Any,
) -> Report:
    """Score frame N against frame N. A frame is a luma array, its three planes, or a Frame."""
    known = {**attrs.fields_dict(MetricOptions), **attrs.fields_dict(TinyOptions)}
    _refuse([name for name in options if name not in known], "score_arrays")
    # The tool's checks need a file on each side, and any will do.
    request = _request(None if ref is None else __file__, __file__, options).by_position()
    rate = None if fps is None else _rate(fps)
    sides = {"ref": ref, "dis": dis} if request.reference and ref is not None else {"dis": dis}
    videos = [StreamedVideo(name, frames, bitdepth, rate) for name, frames in sides.items()]
    StreamedVideo.pair_up(videos)
    sources = [_Opened((), video=video) for video in videos]
    reference = sources[0] if request.reference else None
    request = attrs.evolve(request, reference=reference, encodes=(sources[-1],))
    return only(measure(request, Context.current(), store=False))


def read_frames(path: File, raw: RawSide | Mapping[str, Any] | None = None) -> Iterator[Frame]:
    """Yield any video's frames as they are displayed, in planar YUV at the video's own depth."""
    with _in_our_words(alone=True):
        (source,) = _request(None, path, {"distorted_raw": raw, "metric": "cambi"}).encodes
    return _frames(source)


def _rate(fps: float | Fraction | str) -> Fraction:
    with suppress(ValueError, ZeroDivisionError):
        if 0.01 <= (rate := Fraction(str(fps)).limit_denominator(1001)) <= 1000:
            return rate
    raise ToolError("invalid_arguments", "fps must be from 0.01 to 1000", "Give the video's.")


def _frames(source: Source) -> Iterator[Frame]:
    cores = Context.current().cores
    with (
        _in_our_words(alone=True),
        Pairs(None, ConformOptions(deinterlace="off"), 8, cores) as pairs,
        closing(pairs.open(source, cores).distorted.frames()) as frames,
    ):
        yield from frames


@attrs.frozen(kw_only=True)
class _Opened(Source):
    """A video that is in no file."""

    video: Video

    def open(self, **_: Any) -> Video:
        return self.video


def _request(ref: File | None, dis: File, options: dict[str, Any]) -> ScoreRequest:
    _refuse([name for name in options if name in attrs.fields_dict(ReplyOptions)], "the library")
    if not (isinstance(ref, str | os.PathLike | None) and isinstance(dis, str | os.PathLike)):
        hint = "For a list use score_all, for frames score_arrays, and for no reference ref=None."
        raise ToolError("invalid_arguments", "ref and dis must each be one path", hint)
    if geometry := [name for name in ("width", "height", "pixfmt") if name in options]:
        message = f"{', '.join(geometry)} must be given for each raw file"
        raise ToolError("invalid_arguments", message, "Use reference_raw and distorted_raw.")
    given = {k: attrs.asdict(v) if isinstance(v, RawSide) else v for k, v in options.items()}
    given = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    if isinstance(given.get("feature"), str):
        given["feature"] = [given["feature"]]
    files = {"reference_encoded": ref and os.fspath(ref), "distorted_encoded": os.fspath(dis)}
    given |= files | ({"no_reference": True} if ref is None else {})
    return pair_request(Context.current().check("vmaf_score_encoded", given))


def _refuse(names: list[str], where: str) -> None:
    if names:
        message = f"{', '.join(names)} would do nothing in {where}"
        raise ToolError("invalid_arguments", message, "Leave that out.")


@contextmanager
def _in_our_words(*, alone: bool = False) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        message = error.renamed({"reference_encoded": "ref", "distorted_encoded": "dis"}).message
        hint = error.for_arguments(ScoreEncoded).hint
        if alone:
            message = message.removeprefix("dis: ").replace("distorted_raw", "raw")
            hint = "Give raw=RawSide(...)." if "_raw" in hint else hint
        fault = ToolError(error.code, message, hint)
        fault.add_note(fault.hint)
        raise fault from None
