"""Checks of what an HLS package's playlists state, for the clauses of specifications."""

from collections.abc import Callable, Iterator
from itertools import accumulate

from vmaf_host_media.api import Playlist
from vmaf_host_qc.checks.variant import Tag, Variant, variant_check
from vmaf_host_qc.delivery.encode import Check

_LEAST_HD = 720
_SAME_LENGTH = 0.25
"""Sound comes in whole packets, so its playlist may be this much longer or shorter."""
_DESCRIBES, _TRANSCRIBES = "describes-video", "transcribes-spoken-dialog"


def _stated(attribute: str, *, of_trick_play: bool = False) -> Check:
    """Return the check that a variant's tag, or each I-frame playlist's, has an attribute."""

    def find(variant: Variant) -> Iterator[str]:
        tags = {"Its EXT-X-STREAM-INF": variant.attributes}
        if of_trick_play:
            tags = {f"The tag of {e['uri']}": e["iframe_stream_info"] for e in variant.trick_play}
        elif not variant.is_listed:
            yield "This is a media playlist; give the master playlist that lists it."
            return
        name = attribute.upper().replace("_", "-")
        yield from (
            f"{whose} has no {name}." for whose, tag in tags.items() if not tag.get(attribute)
        )

    find.__name__ = f"_iframe_states_{attribute}" if of_trick_play else f"_states_{attribute}"
    return variant_check(find, lambda each: each.trick_play if of_trick_play else True)


def _labelled(tag: Tag) -> str:
    return f"The {str(tag.get('type')).lower()} rendition {tag.get('name')!r}"


def _selected(name: str, tags_of: Callable[[Variant], list[Tag]]) -> Check:
    """Return the check that a player may choose some renditions by itself."""

    def find(variant: Variant) -> Iterator[str]:
        unselected = (each for each in tags_of(variant) if each.get("autoselect") != "YES")
        return (f"{_labelled(each)} lacks AUTOSELECT=YES." for each in unselected)

    find.__name__ = f"_autoselects_{name}"
    return variant_check(find, tags_of)


def _with_trait(kind: str, trait: str) -> Callable[[Variant], list[Tag]]:
    return lambda variant: [e for e in variant.media(kind) if trait in e.get("characteristics", "")]


def _without_language(tags: list[Tag]) -> Iterator[str]:
    return (f"{_labelled(each)} has no LANGUAGE." for each in tags if not each.get("language"))


def _subtitle_languages(variant: Variant) -> Iterator[str]:
    return _without_language(variant.media("SUBTITLES"))


def _languages(variant: Variant) -> Iterator[str]:
    return _without_language(variant.media("AUDIO", "SUBTITLES", "CLOSED-CAPTIONS"))


def _declares_captions(variant: Variant) -> Iterator[str]:
    if not any(each.get("language") for each in variant.group("CLOSED-CAPTIONS")):
        yield "Its pictures carry captions, and it names no group of them with a LANGUAGE."


def _has_iframe_playlist(variant: Variant) -> Iterator[str]:
    if not variant.trick_play:
        yield "The package has no EXT-X-I-FRAME-STREAM-INF."


def _has_several_iframe_playlists(variant: Variant) -> Iterator[str]:
    if len({each["iframe_stream_info"].get("bandwidth") for each in variant.trick_play}) < 2:
        yield "The package has them at only one bandwidth."


def _has_sdr_iframe_playlist(variant: Variant) -> Iterator[str]:
    if all(e["iframe_stream_info"].get("video_range") in ("PQ", "HLG") for e in variant.trick_play):
        yield "Each I-frame playlist is declared as HDR."


def _iframes_only(variant: Variant) -> Iterator[str]:
    for each in variant.trick_play:
        if not variant.child(each["uri"]).tags["is_i_frames_only"]:
            yield f"{each['uri']} lacks the tag."


def _target_is_six_seconds(variant: Variant) -> Iterator[str]:
    if (target := variant.video.tags.get("targetduration")) != 6:
        yield f"Its EXT-X-TARGETDURATION is {target}."


def _same_target(variant: Variant) -> Iterator[str]:
    own = variant.video.tags.get("targetduration")
    for other in (*_videos(variant), *variant.playlists("AUDIO")):
        if (target := other.tags.get("targetduration")) != own:
            yield f"Its target duration is {own}, and that of {other.path.name} is {target}."


def _videos(variant: Variant) -> list[Playlist]:
    return [variant.child(each["uri"]) for each in variant.top.video_variants()]


def _ends(playlist: Playlist) -> list[float]:
    return list(accumulate(each.get("duration", 0) for each in playlist.tags["segments"]))


def _of_other_length(variant: Variant, others: list[Playlist]) -> Iterator[str]:
    own = max(_ends(variant.video), default=0)
    for other in others:
        if abs((seconds := max(_ends(other), default=0)) - own) > _SAME_LENGTH:
            yield f"It lists {own:.2f} s, and {other.path.name} lists {seconds:.2f} s."


def _same_length(variant: Variant) -> Iterator[str]:
    return _of_other_length(variant, [*_videos(variant), *variant.playlists("AUDIO")])


def _subtitles_last(variant: Variant) -> Iterator[str]:
    return _of_other_length(variant, variant.playlists("SUBTITLES"))


def _playlist_type(variant: Variant) -> Iterator[str]:
    playlists = [variant.video, *variant.playlists("AUDIO"), *variant.playlists("SUBTITLES")]
    for each in (*playlists, *(variant.child(tag["uri"]) for tag in variant.trick_play)):
        if each.tags["is_endlist"] and each.tags["playlist_type"] not in ("vod", "event"):
            yield f"{each.path.name} has no EXT-X-PLAYLIST-TYPE."


def _breaks(playlist: Playlist) -> list[float]:
    starts = zip([0, *_ends(playlist)], playlist.tags["segments"], strict=False)
    return [start for start, each in starts if each["discontinuity"] and start]


def _same_discontinuities(variant: Variant) -> Iterator[str]:
    own = _breaks(variant.video)
    for other in (*_videos(variant), *variant.playlists("AUDIO")):
        theirs = _breaks(other)
        gaps = (abs(a - b) for a, b in zip(own, theirs, strict=False))
        if len(own) != len(theirs) or max(gaps, default=0) > _SAME_LENGTH:
            yield f"Its discontinuities are not those of {other.path.name}."


def _has_map(variant: Variant) -> Iterator[str]:
    if not all(each.get("init_section") for each in variant.video.tags["segments"]):
        yield f"{variant.video.path.name} has a segment with no EXT-X-MAP."


def _several_bitrates(variant: Variant) -> Iterator[str]:
    if len({each["uri"] for each in variant.top.video_variants()}) < 2:
        yield "The package has only one video."


def _sizes(variant: Variant) -> list[tuple[int, int]]:
    return [each.size for each in variant.package.renditions.values() if each.size]


def _two_at_the_top(variant: Variant) -> Iterator[str]:
    if (sizes := _sizes(variant)).count(top := max(sizes)) < 2:
        yield f"Only one variant is {top[0]}x{top[1]}."


def _independent_segments_on_top(variant: Variant) -> Iterator[str]:
    if not variant.top.tags["is_independent_segments"]:
        yield f"{variant.top.path.name} lacks the tag."


def _independent_segments(variant: Variant) -> Iterator[str]:
    if not any(each.tags["is_independent_segments"] for each in (variant.top, variant.video)):
        yield f"Neither {variant.video.path.name} nor a playlist above it has the tag."


def _states_video_range(variant: Variant) -> Iterator[str]:
    if not variant.attributes.get("video_range"):
        yield "The package has HDR, and this variant's tag has no VIDEO-RANGE."


def _has_hdr(variant: Variant) -> bool:
    declared = (each.dynamic_range for each in variant.package.renditions.values())
    return not {variant.encode.presentation.transfer, *declared}.isdisjoint(("pq", "hlg"))


def _states_score(variant: Variant) -> Iterator[str]:
    if not all("score" in each["stream_info"] for each in variant.top.tags["playlists"]):
        yield "Only some variants have a SCORE."


CHECKS = (
    *map(_stated, ("codecs", "resolution", "average_bandwidth", "frame_rate")),
    *(_stated(each, of_trick_play=True) for each in ("codecs", "resolution")),
    _selected("descriptions", _with_trait("AUDIO", _DESCRIBES)),
    _selected("transcripts", _with_trait("SUBTITLES", _TRANSCRIBES)),
    _selected("forced", lambda v: [e for e in v.media("SUBTITLES") if e.get("forced") == "YES"]),
    variant_check(_subtitle_languages, lambda v: v.media("SUBTITLES")),
    variant_check(_languages, lambda v: v.media("AUDIO", "SUBTITLES", "CLOSED-CAPTIONS")),
    variant_check(_declares_captions, lambda v: "closed_captions" in v.encode.presentation.extras),
    variant_check(_has_iframe_playlist),
    variant_check(_has_several_iframe_playlists, lambda v: v.trick_play),
    variant_check(_has_sdr_iframe_playlist, lambda v: v.trick_play),
    variant_check(_iframes_only, lambda v: v.trick_play),
    variant_check(_target_is_six_seconds),
    variant_check(_same_target),
    variant_check(_same_length),
    variant_check(_subtitles_last, lambda v: v.playlists("SUBTITLES")),
    variant_check(_playlist_type),
    variant_check(_same_discontinuities),
    variant_check(_has_map),
    variant_check(_several_bitrates),
    variant_check(_two_at_the_top, lambda v: any(min(each) >= _LEAST_HD for each in _sizes(v))),
    variant_check(_independent_segments_on_top, lambda v: v.is_listed),
    variant_check(_independent_segments),
    variant_check(_states_video_range, _has_hdr),
    variant_check(
        _states_score, lambda v: any("score" in e["stream_info"] for e in v.top.tags["playlists"])
    ),
)
