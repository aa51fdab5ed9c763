"""The wording that replies, pages and the shell share."""

import re
from collections.abc import Mapping
from typing import Any

import attrs

WARNING_CODES = (
    "alignment_uncertain", "audio_missing", "banding", "chroma_loss", "content_mismatch",
    "decode_errors",
    "dropped_frames", "duplicated_frames", "enhancement_gain", "film_grain", "format_changes",
    "frame_offset", "frame_rate_mismatch", "geometry_suspect", "hdr_uncalibrated", "identical",
    "inferred", "interlaced", "length_mismatch", "levels_differ", "misread", "misregistered",
    "not_sampled", "overlay", "plays_differently", "possibly_swapped", "pulldown",
    "several_videos", "stall", "stretched", "subsample_bias", "wrong_pictures",
)  # fmt: skip
"""These are the codes of all the warnings that a score can have."""
UNTRUSTWORTHY = ("content_mismatch", "geometry_suspect", "misregistered", "misread")
"""A score that has one of these warnings is not about compression at all."""
_HEADINGS = {
    "alignment_uncertain": "Frames may be paired wrongly",
    "audio_missing": "Sound is missing",
    "chroma_loss": "Colour is lost",
    "content_mismatch": "Not the same pictures",
    "decode_errors": "Damaged data",
    "dropped_frames": "Missing frames",
    "duplicated_frames": "Repeated frames",
    "enhancement_gain": "Sharpening raises the score",
    "format_changes": "The format changes midway",
    "frame_offset": "A different start",
    "frame_rate_mismatch": "A different frame rate",
    "geometry_suspect": "The raw format looks wrong",
    "hdr_uncalibrated": "The score is not calibrated for HDR",
    "identical": "The videos are identical",
    "inferred": "A tag was overruled",
    "length_mismatch": "A different length",
    "levels_differ": "Different brightness or contrast",
    "misread": "A tag looks wrong",
    "misregistered": "The pictures are shifted",
    "not_sampled": "Every frame had to be scored",
    "overlay": "A logo or caption differs",
    "plays_differently": "A player shows it differently",
    "possibly_swapped": "The two videos may be swapped",
    "several_videos": "Several videos in one file",
    "stall": "The picture stalls",
    "subsample_bias": "The frames that were scored may flatter",
}


@attrs.frozen
class Notice:
    """A stable code, and a message for the reader."""

    code: str
    message: str


def headline(summary: Mapping[str, Any]) -> list[str]:
    """Return the names of a summary's figures that are worth showing: the means and the bad end."""
    tail = (
        ("p95", "p99", "max") if summary.get("higher_is_better") is False else ("p5", "p1", "min")
    )
    return [n for n in ("mean", "as_played", "harmonic_mean", *tail) if summary.get(n) is not None]


def is_inner(column: str) -> bool:
    """Return whether a column is one that a VMAF model reads or averages, which few want to see."""
    return bool(re.match(r"(VMAF_)?integer_|\w+_\d{4}$|cambi_hrs_|speed_chroma_\w+_mxv_", column))


def in_words(code: str) -> str:
    """Return a warning's code as a heading for someone who does not know the codes."""
    return _HEADINGS.get(code) or code.replace("_", " ").capitalize()
