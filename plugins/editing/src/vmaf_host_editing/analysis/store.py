"""Stored analyses. docs/editing.md describes the format; every version stays readable."""

import hashlib
import json
from fractions import Fraction
from pathlib import Path
from typing import Any

import attrs
import cattrs

from vmaf_host import Context, ToolError

FORMAT, VERSION = "vmaf-host-analysis", 1
FOLDER = "analyses"


@attrs.frozen(kw_only=True)
class Facts:
    width: int
    """As displayed, in square pixels."""
    height: int
    fps: tuple[int, int]
    duration: float
    first_timestamp: float
    """Where the first picture is on the file's own clock, which its sound follows."""
    matrix: str
    primaries: int
    transfer: int
    dynamic_range: str
    interlaced: bool
    has_audio: bool
    restarts: tuple[float, ...] = ()
    """In files that were joined, that clock starts again: the seconds to add from each join on."""
    longest_hold: float = 0
    """Of one frame, if the rate varies."""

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
    """With the space before it, in languages that have one."""


@attrs.define(kw_only=True)
class Analysis:
    stamp: str
    facts: Facts
    shots: list[Shot]
    words: list[Word] | None = None
    speech_model: str | None = None
    caption_model: str | None = None


def load_analysis(stamp: str, context: Context) -> Analysis | None:
    """None where there is none, or it is damaged and must be made again."""
    document = read_document(context.home / FOLDER / f"{stamp}.json")
    try:
        return cattrs.structure(document, Analysis) if document else None
    except cattrs.BaseValidationError:
        return None


def save_analysis(analysis: Analysis, context: Context) -> None:
    with context.store(FOLDER, f"{analysis.stamp}.json") as temporary:
        write_document(temporary, attrs.asdict(analysis))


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
