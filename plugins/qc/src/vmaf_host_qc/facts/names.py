"""The facts that a rule can name, and the words that people use for their values."""

import re
from collections.abc import Mapping
from functools import cache

import av

from vmaf_host_media.api import CONTAINERS, CURVES, MATRICES, PRIMARIES

Value = float | str | bool | None

COUNTS = (
    "width", "height", "depth", "gop_frames", "shortest_gop_frames", "b_frames", "audio_tracks",
    "audio_channels", "audio_sample_rate",
)  # fmt: skip
OF_LISTENING = ("loudness", "loudness_range", "true_peak", "audio_offset_ms")
"""These are known only once the sound has been decoded."""
NUMBERS = (
    *COUNTS, "fps", "seconds", "level", "bitrate_kbps", "peak_kbps", "gop_seconds",
    "audio_bitrate_kbps", *OF_LISTENING,
)  # fmt: skip
_FLAGS = (
    "closed_gop", "cabac", "index_first", "edit_list", "fragmented", "mastering_display",
    "light_levels", "dolby_vision",
)  # fmt: skip
_CHOICES = {
    "manifest": ("hls", "dash"),
    "container": CONTAINERS,
    "matrix": ("rgb", *MATRICES.values()),
    "primaries": tuple(PRIMARIES.values()),
    "transfer": tuple(CURVES.values()),
    "tier": ("main", "high"),
    "chroma": ("420", "422", "444"),
    "scan": ("progressive", "tff", "bff"),
    "range": ("limited", "full"),
    "dynamic_range": ("sdr", "pq", "hlg"),
    **dict.fromkeys(_FLAGS, ("true", "false")),
}
_OPEN_WORDS = ("codec", "profile", "sample_entry", "audio_codec", "audio_profile", "audio_layout")
WORDS = (*_OPEN_WORDS, *_CHOICES, "audio_language")
FACTS = (*WORDS, *NUMBERS)
OF_EACH_TRACK = tuple(
    each for each in FACTS if each in OF_LISTENING or re.match("audio_(?!tracks)", each)
)

_SPELLINGS: Mapping[str, Mapping[str, str]] = {
    "container": {"ts": "mpegts", "mkv": "matroska", "quicktime": "mov", "fmp4": "mp4"},
    "codec": {"avc": "h264", "h265": "hevc", "h266": "vvc", "mpeg2": "mpeg2video"},
    "profile": {"baseline": "baseline constrainedbaseline"} | {n: f"profile{n}" for n in "0123"},
    "chroma": {"yuv420p": "420", "yuv422p": "422", "yuv444p": "444"},
    "scan": {"interlaced": "tff bff"},
    "range": {"tv": "limited", "pc": "full"},
    "matrix": {"bt2020nc": "bt2020", "smpte170m": "bt601", "bt470bg": "bt601"},
    "transfer": {"smpte2084": "pq", "aribstdb67": "hlg", "iec6196621": "srgb"},
    "dynamic_range": {"hdr": "pq hlg", "hdr10": "pq"},
    "audio_codec": {"ec3": "eac3"},
    "audio_profile": {"aaclc": "lc"},
    "audio_layout": {"51": "51 51side", "50": "50 50side"},
    **{flag: {"yes": "true", "1": "true", "no": "false", "0": "false"} for flag in _FLAGS},
}
"""Each of these words stands for one or more that we use."""


def plain(value: Value) -> str:
    """Return a word without case or punctuation, so that `High 4:2:2` is `high422`."""
    return re.sub(r"[\W_]", "", str(value).casefold())


def meanings(fact: str, word: str) -> list[str]:
    """Return the plain values that a user's word stands for."""
    return _SPELLINGS.get(fact, {}).get(plain(word), plain(word)).split()


@cache
def choices(fact: str) -> tuple[str, ...] | None:
    """Return all the plain values that a fact can have, or None if there is no such list."""
    if fact in _CHOICES:
        return *dict.fromkeys(map(plain, _CHOICES[fact])), "none"
    if not fact.endswith(("codec", "profile")):
        return None
    kind = "audio" if fact.startswith("audio") else "video"
    decoders = [e for e in map(_decoder, sorted(av.codecs_available)) if e and e.type == kind]
    if fact.endswith("codec"):
        return "none", "raw", *(plain(each.canonical_name) for each in decoders)
    return "none", *(plain(name) for each in decoders for name in each.create().profiles)


def _decoder(name: str) -> av.Codec | None:
    try:
        return av.Codec(name)
    except ValueError:  # it only encodes
        return None
