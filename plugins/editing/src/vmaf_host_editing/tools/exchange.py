"""export_analysis and import_analysis."""

import json
import math
import re
from contextlib import closing
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import attrs
import cattrs

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_editing.analysis import store
from vmaf_host_editing.analysis.names import name_for
from vmaf_host_editing.analysis.scenes import Catalog
from vmaf_host_editing.analysis.store import Analysis, Shot, Word
from vmaf_host_editing.arguments import ExportAnalysis, ImportAnalysis
from vmaf_host_editing.tools.analyze import (
    IMPORTED,
    facts_of,
    find_scenes,
    has_captions,
    stored_outcomes,
)
from vmaf_host_media.api import Source

_FORMAT, _VERSION = "vmaf-host-analysis-export", 1
_MAX_BYTES = 100 << 20
_SPACELESS = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff]")
"""These scripts have no spaces between words: Thai to Burmese, Khmer, Chinese and Japanese."""


@attrs.frozen
class AnalysisOrigin:
    """Which video an analysis is of, and what made it."""

    source_sha256: str
    software: str


@attrs.frozen
class Config:
    """The models that were used."""

    speech_model: str | None = None
    caption_model: str | None = None


@attrs.frozen(kw_only=True)
class ExportedAnalysis:
    """An analysis as a file. What the video itself states is read from it again on import."""

    source: str
    provenance: AnalysisOrigin
    config: Config
    shots: list[Shot]
    words: list[Word] | None = None


def export_analysis(arguments: ExportAnalysis, context: Context) -> dict[str, Any]:
    source, analysis = arguments.source, Catalog(context).analysis(arguments.source)
    output = context.guard.output_file(arguments.output_path, overwrite=arguments.overwrite)
    if (sha256 := store.identified(source)[1]) != analysis.sha256:
        message = f"{source} has changed since it was analysed"
        raise ToolError("analysis_mismatch", message, "Call analyze_video on it again.")
    export = ExportedAnalysis(
        source=str(source),
        provenance=AnalysisOrigin(sha256, f"vmaf-host-editing {version('vmaf-host-editing')}"),
        config=Config(analysis.speech_model, analysis.caption_model),
        shots=analysis.shots,
        words=analysis.words and _said(analysis),
    )
    document = {"format": _FORMAT, "version": _VERSION, **attrs.asdict(export)}
    with context.write(output, overwrite=arguments.overwrite) as temporary:
        text = json.dumps(document, indent=1, ensure_ascii=False)
        temporary.write_text(text, "utf-8", "backslashreplace")
    return _reply(output, source, export.provenance, analysis)


def import_analysis(arguments: ImportAnalysis, context: Context) -> dict[str, Any]:
    export = _read(arguments.path)
    try:
        source = arguments.source or context.guard.input_source(export.source)
    except ToolError as error:
        hint = "The file is of that video. If the video is elsewhere now, name it in source."
        raise ToolError(error.code, error.message, hint) from None
    stamp = store.stamp_of(source)
    identity, sha256 = store.identified(source)
    if sha256 != export.provenance.source_sha256:
        raise ToolError(
            "analysis_mismatch",
            f"{source} is not the video that {arguments.path} describes: its SHA-256 differs",
            "Name that very video in source, or call analyze_video on this one.",
        )
    with closing(Source((source,)).open(threads=context.cores)) as video:
        facts, _ = facts_of(source, video, sum(1 for _ in video.frames()))
    if problem := _problem(export, facts.duration):
        raise _invalid(arguments.path, problem)
    analysis = Analysis(
        stamp=stamp,
        facts=facts,
        shots=export.shots,
        words=export.words and _spaced(sorted(export.words, key=lambda word: word.start)),
        speech_model=None if export.words is None else export.config.speech_model or IMPORTED,
        caption_model=export.config.caption_model,
        sha256=sha256,
        identity=identity,
        is_imported=True,
    )
    if before := store.load_analysis(source, stamp, context):
        _keep_what_is_missing(analysis, before)
        if not arguments.overwrite and (lost := _lost(before, analysis, source, context)):
            raise ToolError(
                "output_exists",
                f"The import would replace the stored {' and '.join(lost)} of {source}",
                "export_analysis saves those first.",
                {"overwrite": "Pass overwrite: true to replace them."},
            )
    store.save_analysis(analysis, context)
    name_for(source, context)
    replaced = before is not None and before != analysis
    return _reply(arguments.path, source, export.provenance, analysis) | {"replaced": replaced}


def _spaced(words: list[Word]) -> list[Word]:
    """Put a space before each typed word, as a speech model does, unless none is needed."""
    firsts = [word.text[0] for word in words if word.text]
    if any(each.isspace() or _SPACELESS.match(each) for each in firsts):
        return words
    return [attrs.evolve(word, text=f" {word.text}") for word in words]


def _keep_what_is_missing(analysis: Analysis, before: Analysis) -> None:
    if analysis.words is None:
        analysis.words, analysis.speech_model = before.words, before.speech_model
    if analysis.shots == [Shot(shot.start, shot.end) for shot in before.shots]:
        analysis.shots, analysis.caption_model = before.shots, before.caption_model


def _lost(before: Analysis, after: Analysis, source: Path, context: Context) -> list[str]:
    """Name what an import would replace, and that analysing the video again would not restore."""

    def cuts(analysis: Analysis) -> list[float]:
        return [shot.start for shot in analysis.shots]

    lost = []
    if before.words and _said(before) != _said(after):
        lost.append("transcript")
    if has_captions(before) and before.shots != after.shots:
        lost.append("captions")
    if cuts(before) != cuts(after) and cuts(before) != cuts(find_scenes(source, "", context)):
        lost.append("shots")
    return lost


def _said(analysis: Analysis) -> list[Word]:
    """Return the words as an export has them."""
    return [word for word in analysis.words or () if word.start < analysis.facts.duration]


def _read(path: Path) -> ExportedAnalysis:
    if path.stat().st_size > _MAX_BYTES:
        raise _invalid(path, "it is over 100 MiB")
    try:
        with open_regular(path) as file:
            document = json.load(file)
    except UnicodeDecodeError:
        raise _invalid(path, "it must be saved as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise _invalid(path, f"it is not JSON ({error})") from None
    if not isinstance(document, dict) or document.pop("format", None) != _FORMAT:
        raise _invalid(path, f'its "format" is not "{_FORMAT}"')
    if not isinstance(stated := document.pop("version", None), int):
        raise _invalid(path, 'its "version" is not a whole number')
    if stated > _VERSION:
        message = f"{path} has format version {stated}; this release knows {_VERSION}"
        raise ToolError("analysis_too_new", message, "Upgrade vmaf-host-editing.")
    try:
        return cattrs.Converter(forbid_extra_keys=True).structure(document, ExportedAnalysis)
    except cattrs.BaseValidationError as error:
        raise _invalid(path, "; ".join(cattrs.transform_error(error)[:3])[:400]) from None


def _problem(export: ExportedAnalysis, duration: float) -> str | None:
    shots = export.shots
    if not shots or shots[0].start != 0 or not abs(shots[-1].end - duration) < 1e-3:
        return f"its shots must run from 0 to the video's end, {duration:.6g} s"
    if any(one.end != other.start for one, other in pairwise(shots)):
        return "each shot must start where the one before ends"
    if not all(shot.start < shot.end for shot in shots):
        return "each shot must end after it starts"
    for number, word in enumerate(export.words or ()):
        if not 0 <= word.start <= word.end < math.inf:
            return f"words[{number}] must start at 0 or later, and not end before that"
        if word.start >= duration:
            return f"words[{number}] starts after the video's {duration:.6g} s; times are seconds"
    return None


def _invalid(path: Path, problem: str) -> ToolError:
    hint = "Mend that in the file, which must have the form that export_analysis writes."
    return ToolError("invalid_analysis", f"{path} cannot be imported: {problem}", hint)


def _reply(
    path: Path, source: Path, provenance: AnalysisOrigin, analysis: Analysis
) -> dict[str, Any]:
    return {
        "path": path,
        "source": source,
        "config": attrs.asdict(Config(analysis.speech_model, analysis.caption_model)),
        "provenance": attrs.asdict(provenance),
        "analyzers": stored_outcomes(analysis),
    }
