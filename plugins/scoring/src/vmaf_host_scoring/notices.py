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
UNTRUSTWORTHY = ("content_mismatch", "geometry_suspect", "misregistered", "misread")
"""A score that has one of these warnings is not about compression at all."""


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
    return bool(re.match(r"(VMAF_)?integer_|\w+_\d{4}$", column))
