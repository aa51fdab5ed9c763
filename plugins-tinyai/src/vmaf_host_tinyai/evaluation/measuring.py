"""Scoring rated videos as a delivery is scored: one pass over each reference for all its encodes.

This alone needs the scoring pack.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vmaf_host import Context, ToolError
from vmaf_host_media import RawSide
from vmaf_host_media.api import RAW_SUFFIXES, Source
from vmaf_host_scoring.api import Report, Scorer
from vmaf_host_tinyai.arguments import ExtractFeatures
from vmaf_host_tinyai.evaluation.pairs import Row, raw_geometry
from vmaf_host_tinyai.models.describe import describe

_OPTIONS = ("feature", "model", "neg", "scale_to", "tiny_model", "tiny_resize")


def reports_of(
    pairs: list[Row], arguments: ExtractFeatures, context: Context
) -> Iterator[tuple[int, Report | Exception]]:
    """Yield each pair's index with its report or error. A fault of the call itself is raised."""
    options = {name: value for name in _OPTIONS if (value := getattr(arguments, name))}
    takes_codec = arguments.tiny_model and "encoders" in describe(arguments.tiny_model, context)
    if not takes_codec:
        Scorer(None if arguments.no_reference else Source(()), options, (), context)
    titles: dict[tuple[Source | None, tuple[Any, ...]], dict[int, Source]] = {}
    for place, pair in enumerate(pairs):
        try:
            master = (
                None if arguments.no_reference else _source(pair, "reference", arguments, context)
            )
            encode = _source(pair, "distorted", arguments, context)
            titles.setdefault((master, _codec(pair) if takes_codec else ()), {})[place] = encode
        except (ToolError, OSError) as error:
            yield place, error
    for done, ((master, codec), encodes) in enumerate(titles.items()):
        try:
            scorer = Scorer(master, options | dict(codec), (), context.part(done, len(titles)))
            reports = scorer.reports(list(dict.fromkeys(encodes.values())))
        except (ToolError, OSError) as error:
            reports = dict.fromkeys(encodes.values(), error)
        yield from ((place, reports[encode]) for place, encode in encodes.items())


def _source(pair: Row, side: str, arguments: ExtractFeatures, context: Context) -> Source:
    path: Path = context.guard.input_source(pair[side])
    is_raw = path.suffix.lower() in RAW_SUFFIXES
    return Source((path,), RawSide(**raw_geometry(pair, side, arguments)) if is_raw else None)


def _codec(pair: Row) -> tuple[tuple[str, Any], ...]:
    try:
        crf, codec = float(str(pair["crf"]).replace(",", ".")), pair["codec"]
    except (KeyError, ValueError):
        message = f"The tiny model is codec-aware, and {pair['key']} has no codec or no crf"
        raise ToolError("missing_values", message, "Give each pair both.") from None
    return ("tiny_codec", codec), ("tiny_crf", crf), ("tiny_preset", pair.get("preset") or None)
