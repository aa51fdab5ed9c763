"""Stored analyses. docs/reference/formats.md describes the format; every version stays readable."""

import hashlib
import json
from contextlib import closing, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_media.api import (
    Colour,
    Source,
    Video,
    content_stamp,
    has_fields,
    identity,
    rotated_size,
)

FORMAT, VERSION = "vmaf-host-analysis", 2
FOLDER = "analyses"
_UNSTATED = 2
_converter = cattrs.Converter()
# The format calls a colour's transfer its curve.
_STORED: dict[str, Any] = {"transfer": override(rename="curve")}
_converter.register_structure_hook(Colour, make_dict_structure_fn(Colour, _converter, **_STORED))
_converter.register_unstructure_hook(
    Colour, make_dict_unstructure_fn(Colour, _converter, **_STORED)
)


@attrs.frozen(kw_only=True)
class Facts:
    width: int
    """The size is as displayed, in square pixels."""
    height: int
    fps: tuple[int, int]
    duration: float
    first_timestamp: float
    """The first picture is at this second of the file's own clock, which its sound follows."""
    colour: Colour = attrs.field(factory=Colour)
    chroma_siting: str | None = None
    primaries: int
    """The primaries and the transfer are the file's own codes, to tag an edit with."""
    transfer: int
    dynamic_range: str
    interlaced: bool
    has_audio: bool
    longest_hold: float = 0
    """The longest hold is the most seconds that one frame shows, or 0 unless the rate varies."""

    @property
    def rate(self) -> Fraction:
        return Fraction(*self.fps)


@attrs.define
class Shot:
    start: float
    end: float
    caption: str | None = None
    shot_type: str | None = None


@attrs.frozen
class Word:
    start: float
    end: float
    text: str
    """The text includes the space before the word, in languages that have one."""


@attrs.define(kw_only=True)
class Analysis:
    stamp: str
    facts: Facts
    shots: list[Shot]
    words: list[Word] | None = None
    speech_model: str | None = None
    caption_model: str | None = None
    sha256: str | None = None
    """The digest covers the whole file, as the stamp samples only a little of it."""
    identity: list[int] | None = None
    """The identity is the one that the file had when it last matched `sha256`."""
    is_imported: bool = attrs.field(default=False, eq=False)
    """A person may have corrected an import, so no model's output takes its place unasked."""


def picture_facts(video: Video) -> dict[str, Any]:
    """Return the fields of `Facts` that say how a video's pictures are read."""
    info, stored = video.info, video.info.geometry
    with closing(video.frames()) as frames:
        first = next(frames).as_av()
    shown = round(stored.width * (info.pixel_aspect or 1)), stored.height
    width, height = rotated_size(shown, info.orientation)
    return {
        "width": max(2, width),
        "height": max(2, height),
        "colour": info.colour(),
        "chroma_siting": info.chroma_siting if stored.chroma == "420" and not info.grey else None,
        "primaries": int(first.color_primaries) if info.primaries else _UNSTATED,
        "transfer": int(first.color_trc) if info.transfer else _UNSTATED,
        "dynamic_range": info.dynamic_range or "sdr",
        "interlaced": has_fields(video),
    }


def load_analysis(path: Path, stamp: str, context: Context) -> Analysis | None:
    """Return a video's stored analysis, or None if it is absent, outdated or damaged."""
    document = read_document(context.home / FOLDER / f"{stamp}.json")
    if not document:
        return None
    try:
        analysis = _converter.structure(document, Analysis)
    except cattrs.BaseValidationError:
        return None
    if analysis.identity != _identity(path):
        known = analysis.sha256
        analysis.identity, analysis.sha256 = identified(path)
        if known not in (None, analysis.sha256):
            return None
        if document["version"] > 1:
            with suppress(OSError):
                save_analysis(analysis, context)
    if document["version"] == 1:
        # It lacks the crop and some colour. A video that does not open fails when it is rendered.
        with suppress(ToolError), closing(Source((path,)).open(threads=context.cores)) as video:
            analysis.facts = attrs.evolve(analysis.facts, **picture_facts(video))
            save_analysis(analysis, context)
    return analysis


def stamp_of(path: Path) -> str:
    """Return the content stamp of a file, or of all the files of a manifest or a sequence."""
    if (files := Source((path,)).files()) == [path]:
        return content_stamp(path)
    return digest([path.name, *map(content_stamp, files)], 32)


def identified(path: Path) -> tuple[list[int], str]:
    before, whole = _identity(path), hashlib.sha256()
    for each in Source((path,)).files():
        with open_regular(each) as file:
            hashlib.file_digest(file, lambda: whole)
    return before, whole.hexdigest()


def _identity(path: Path) -> list[int]:
    return [sum(each) for each in zip(*map(identity, Source((path,)).files()), strict=True)]


def save_analysis(analysis: Analysis, context: Context) -> None:
    with context.store(FOLDER, f"{analysis.stamp}.json") as temporary:
        write_document(temporary, _converter.unstructure(analysis))


def read_document(path: Path) -> dict[str, Any] | None:
    try:
        document: dict[str, Any] = json.loads(path.read_bytes())
        is_too_new = document["version"] > VERSION
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
    if is_too_new:
        raise ToolError(
            "analysis_too_new",
            f"{path} has format version {document['version']}; this release knows {VERSION}",
            "Upgrade vmaf-host-editing.",
        )
    return document


def write_document(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps({"format": FORMAT, "version": VERSION, **content}))


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]
