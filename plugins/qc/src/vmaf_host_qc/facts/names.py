"""The facts that a rule can name, and the words that people use for their values."""

import re
from collections.abc import Mapping
from functools import cache

import av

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
    "tier": ("main", "high"),
    "chroma": ("420", "422", "444"),
    "scan": ("progressive", "tff", "bff"),
    "range": ("limited", "full"),
    "dynamic_range": ("sdr", "pq", "hlg"),
    **dict.fromkeys(_FLAGS, ("true", "false")),
}
WORDS = (
    "container", "codec", "profile", "sample_entry", "matrix", "primaries", "transfer", *_CHOICES,
    "audio_codec", "audio_profile", "audio_layout", "audio_language",
)  # fmt: skip
FACTS = (*WORDS, *NUMBERS)
OF_EACH_TRACK = tuple(
    each for each in FACTS if each in OF_LISTENING or re.match("audio_(?!tracks)", each)
)

_SPELLINGS: Mapping[str, Mapping[str, str]] = {
    "container": {"ts": "mpegts", "mkv": "matroska", "quicktime": "mov", "fmp4": "mp4"},
    "codec": {"avc": "h264", "h265": "hevc", "h266": "vvc", "mpeg2": "mpeg2video"},
    "profile": {"baseline": "baseline constrainedbaseline"},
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
    if fact not in ("codec", "audio_codec"):
        return (*_CHOICES[fact], "none") if fact in _CHOICES else None
    decoders = (_decoder(name) for name in sorted(av.codecs_available))
    kind = "video" if fact == "codec" else "audio"
    return "none", "raw", *(plain(e.canonical_name) for e in decoders if e and e.type == kind)


def _decoder(name: str) -> av.Codec | None:
    try:
        return av.Codec(name)
    except ValueError:  # it only encodes
        return None
