"""One fault gives one failure, under the name that says most of its cause."""

from collections.abc import Collection

import attrs

from vmaf_host_qc.faults import Finding, overlap, span_of
from vmaf_host_qc.pictures.checks import CHECK_CODES, CHECKS

_EDITS = ("dropped_frames", "duplicated_frames", "frame_offset", "length_mismatch")
_UNNAMED = ("picture_differs", "sound_differs", "ruined", "timing_differs")
_OF_PICTURES = (*CHECK_CODES, *_UNNAMED[:1], "ruined", "wrong_pictures")
_OF_TIME = (*_EDITS, "timing_differs")
_OF_SOUND = (
    "audio_length",
    "audio_offset",
    "audio_mismatch",
    "audio_loudness",
    "silent",
    "sound_differs",
)
_UNTRUSTED = ("content_mismatch", "misread", "misregistered")

_SYMPTOMS = {
    "decode_errors": (*_OF_PICTURES, *_OF_TIME, *_UNTRUSTED, "black", "frozen", "audio_offset"),
    "shape_differs": ("upscaled",),
    "scan_differs": ("misread",),
    "colour_differs": ("misread",),
    "black": (*_OF_PICTURES, *_OF_TIME, *_UNTRUSTED),
    "frozen": (*_OF_PICTURES, *_OF_TIME, *_UNTRUSTED, "audio_offset"),
    "content_mismatch": (
        *CHECK_CODES,
        "picture_differs",
        "wrong_pictures",
        *_OF_TIME,
        "audio_offset",
    ),
    "misregistered": (*_OF_PICTURES, *_OF_TIME, "misread"),
    "misread": _OF_PICTURES,
    "wrong_pictures": (*CHECK_CODES, "picture_differs", "ruined", *_OF_TIME),
    "dropped_frames": (
        "picture_differs",
        "wrong_pictures",
        "duplicated_frames",
        "length_mismatch",
        "timing_differs",
        *_OF_SOUND,
    ),
    "duplicated_frames": ("length_mismatch", "timing_differs", "audio_length", "audio_offset"),
    "frame_offset": ("length_mismatch", "timing_differs", "audio_length"),
    "timing_differs": ("length_mismatch", *_OF_SOUND),
    "length_mismatch": ("audio_length", "audio_loudness", "ruined"),
    "blur": ("picture_differs", "banding", "ruined"),
    "ruined": ("picture_differs", "blocking", "banding", "content_mismatch"),
    "blocking": ("picture_differs", "banding"),
    **{code: ("picture_differs",) for code in CHECK_CODES if code not in ("blur", "blocking")},
    "picture_differs": ("blocking", "banding"),
    "audio_layout": ("audio_mismatch", "audio_loudness", "sound_differs"),
    "audio_offset": ("audio_length", "audio_loudness", "audio_mismatch", "sound_differs"),
    "audio_length": ("audio_loudness", "silent"),
    "silent": ("audio_loudness", "audio_mismatch", "sound_differs"),
    "audio_mismatch": ("audio_length", "audio_loudness", "sound_differs"),
    "sound_differs": ("audio_loudness",),
}
"""Each fault brings these symptoms.

Of two faults that could bring each other, the earlier stands.
"""
_SPREAD = (
    *_UNTRUSTED,
    "ruined",
    "timing_differs",
    "length_mismatch",
    "audio_length",
    "audio_offset",
    "audio_loudness",
)
"""These symptoms show elsewhere than where their cause is, or all along."""
_ALL_OF_IT = (
    "black", "frozen", "wrong_pictures", "decode_errors", "silent", "audio_mismatch", "ruined",
    *_UNTRUSTED,
)  # fmt: skip
_ASPECTS = {each.code: each.aspects for each in CHECKS}
"""Each named flaw shows as these aspects of `picture_differs`."""
_MARGIN, _BY_DEGREES, _SAME_LENGTH = 0.5, 1.5, 0.15


def without_symptoms(found: list[Finding], forbidden: Collection[str]) -> list[Finding]:
    """Make a warning of each fault that another explains, or leave it out if it has no name."""
    kept = list(found)
    for code, symptoms in _SYMPTOMS.items():
        for cause in [each for each in kept if each.code == code]:
            for number, each in reversed(list(enumerate(kept))):
                if each.code not in symptoms or each.code in forbidden:
                    continue
                is_explained = _explains(cause, each)
                if is_explained and each.code in _UNNAMED:
                    del kept[number]
                elif (is_explained and cause.is_fault) or _is_its_length(cause, each):
                    kept[number] = attrs.evolve(each, is_fault=False)
    return kept


def _is_its_length(edit: Finding, symptom: Finding) -> bool:
    """To allow an edit is to allow just the change of length that it makes."""
    if edit.code not in _EDITS or symptom.code not in ("length_mismatch", "audio_length"):
        return False
    (start, end), (first, last) = span_of(edit.failure), span_of(symptom.failure)
    return abs((end - start) - (last - first)) < _SAME_LENGTH


def _explains(cause: Finding, symptom: Finding) -> bool:
    """Tell whether one finding explains another.

    A fault that is allowed must not hide another, so it explains only its very own look.
    """
    if symptom.code in _OF_SOUND and cause.subject not in (None, symptom.subject):
        return False
    if cause.code == "decode_errors" and cause.subject and symptom.code not in _OF_SOUND:
        return False
    is_own_look = cause.code in _ALL_OF_IT or symptom.subject in _ASPECTS.get(cause.code, ())
    if not (cause.is_fault or is_own_look or symptom.code == "timing_differs"):
        return False
    (start, end), (first, last) = span_of(cause.failure), span_of(symptom.failure)
    is_inside = start - _MARGIN <= first and last <= end + _MARGIN
    lasts = cause.code == "decode_errors" and start - _MARGIN <= first  # until a keyframe
    # A fault may come and go by degrees, and be plain enough for its name only at its worst.
    leads_up = overlap((start, end), (first, last)) and last - first < end - start + _BY_DEGREES
    return (
        is_inside
        or (cause.is_fault and (lasts or leads_up or symptom.code in _SPREAD))
        or symptom.code == "timing_differs"
    )
