"""Checking an encode's audio tracks, against its master's or alone."""

from collections.abc import Iterable, Iterator

import attrs

from vmaf_host_media import plural
from vmaf_host_media.api import base_language, paired
from vmaf_host_qc.faults import Finding, Limits, Span, at_each, whole_of
from vmaf_host_qc.sound.pair import TrackPair, silences_of
from vmaf_host_qc.sound.residual import downmix_of
from vmaf_host_qc.sound.tracing import trace_of
from vmaf_host_qc.sound.tracks import MeasuredTrack
from vmaf_host_scoring.api import Failure, Report


@attrs.define
class SoundFindings:
    """The findings about an encode's sound, and the figures of each of its tracks."""

    whole: Span
    findings: list[Finding] = attrs.field(factory=list)
    tracks: list[dict[str, float | str | None]] = attrs.field(factory=list)

    def add(
        self,
        failures: Iterable[Failure],
        sides: tuple[MeasuredTrack | None, MeasuredTrack | None],
        track: str | None = None,
    ) -> None:
        """Add findings, each with the levels of `sides`, which are the source and its copy."""
        for each in failures:
            trace = trace_of(*sides, track or "The sound", self.whole, each)
            self.findings.append(attrs.evolve(Finding.of(each, track), trace=trace))


def check_sound(
    master: list[MeasuredTrack] | None, encode: list[MeasuredTrack], report: Report, limits: Limits
) -> SoundFindings:
    whole = whole_of(report)
    found = SoundFindings(whole, tracks=list(map(figures_of, encode)))
    for track in encode:
        name = _name(track, encode)
        found.add(
            _alone(track, name, whole, limits if master is None else None), (None, track), name
        )
    if master is None:
        return found
    pairs = {track: source for source, track in _paired(master, encode).items()}
    channels = [sum(each.channels for each in side) for side in (master, encode)]
    is_regrouped = (
        len(master) != len(encode) and channels[0] == channels[1] and not _differ(master, encode)
    )
    has = f"The master has {_listed(master)}, and the encode {_listed(encode)}."
    if is_regrouped or len(pairs) < len(master):
        lacking = next((each for each in master if each not in pairs.values()), master[0])
        code = "audio_layout" if is_regrouped else "audio_missing"
        found.add([Failure(code, has, *whole)], (lacking, encode[0] if is_regrouped else None))
    for track, figures in zip(encode, found.tracks, strict=True):
        name, own = _name(track, encode), pairs.get(track)
        if not track.seconds or (is_regrouped and not own):
            continue
        sources = [own] if own else _in_language_of(track, master)
        tries = []
        for source in (each for each in sources if each.seconds):
            own_figures = dict(figures)
            pair = TrackPair(source, track, report, name)
            failures = [*pair.faults(own_figures, limits, is_regrouped=is_regrouped)]
            tries.append((source, failures, own_figures))
        if not tries and sources:
            message = "The master's sound cannot be decoded, so nothing was held to it."
            found.add([Failure("audio_sync_unknown", message, *whole)], (None, track), name)
            continue
        best = min(tries, key=lambda each: _weight(each[1]), default=None)
        if best is None or (not own and _weight(best[1])[0]):
            added, trace = Failure("audio_added", has, *whole), trace_of(None, track, name, whole)
            found.findings.append(Finding(added, bool(track.loudness), trace=trace))
            continue
        best_source, best_failures, best_figures = best
        figures |= best_figures
        if not is_regrouped:
            found.add(
                _of_layout(best_source, track, encode, has, whole), (best_source, track), name
            )
        found.add(best_failures, (best_source, track), name)
    return found


def _in_language_of(track: MeasuredTrack, master: list[MeasuredTrack]) -> list[MeasuredTrack]:
    """Return the master's tracks of which a further track may be another rendition."""
    language = base_language(track)
    return [each for each in master if base_language(each) in (language, None) or not language]


def _alone(
    track: MeasuredTrack, name: str, whole: Span, limits: Limits | None
) -> Iterator[Failure]:
    """Yield the faults that a track has by itself.

    `limits` is None if there is a master, which alone can say whether a silence is meant.
    """
    if not track.has_decoder:
        message = f"{name} is in a codec that cannot be decoded here, so it was not measured."
        yield Failure("audio_not_measurable", message, *whole)
    elif not track.seconds:
        yield Failure("decode_errors", f"{name} cannot be decoded.", *whole)
    places = dict.fromkeys((max(0, int(time)), int(time) + 1) for time in track.errors)
    yield from at_each("decode_errors", f"{name} is damaged", places)
    if limits and track.seconds:
        quiet = [(0, track.span[0]), *silences_of(track), (track.span[1], whole[1])]
        quiet = [each for each in quiet if each[1] - each[0] >= limits.silent_seconds - 1e-3]
        yield from at_each("silent", f"{name} is silent", quiet)


def _weight(failures: list[Failure]) -> tuple[bool, int]:
    """Return whether a track is something else altogether, and then how much is wrong with it."""
    return any(each.code == "audio_mismatch" for each in failures), len(failures)


def _of_layout(
    source: MeasuredTrack, track: MeasuredTrack, encode: list[MeasuredTrack], has: str, whole: Span
) -> Iterator[Failure]:
    if source.layout == track.layout:
        return
    is_beside = any(
        each.layout == source.layout and base_language(each) == base_language(track)
        for each in encode
    )
    if downmix_of(source, track) is not None and (track.is_declared or is_beside):
        message = f"{_name(track, encode)} is a downmix of {source.layout} to {track.layout}."
        yield Failure("downmixed", message, *whole)
    else:
        yield Failure("audio_layout", has, *whole)


def joins(master: list[MeasuredTrack], encode: list[MeasuredTrack]) -> tuple[int, ...]:
    """Count the master's tracks in each of the encode's, or return () if it joined no mono ones."""
    left, counts = [each.channels for each in master], []
    for track in encode:
        count = track.channels if left[: track.channels] == [1] * track.channels else 1
        left = left[count:]
        counts.append(count)
    return tuple(counts) if len(counts) < sum(counts) == len(master) else ()


def figures_of(track: MeasuredTrack) -> dict[str, float | str | None]:
    return {
        "language": track.language,
        "layout": track.layout,
        "audio_channels": track.channels,
        "loudness": track.loudness and round(track.loudness, 2),
        "loudness_range": track.loudness and round(track.figures["LRA"], 2),
        "true_peak": track.true_peak and round(track.true_peak, 2),
    }


def _differ(master: list[MeasuredTrack], encode: list[MeasuredTrack]) -> bool:
    """Tell whether the encode states languages, and lacks one of the master's."""
    had, has = ({*map(base_language, side)} - {None} for side in (master, encode))
    return bool(has and had - has)


def _paired(
    master: list[MeasuredTrack], encode: list[MeasuredTrack]
) -> dict[MeasuredTrack, MeasuredTrack]:
    """Pair the master's tracks with the encode's.

    A downmix may stand first, so a track that keeps a layout of the master's is preferred.
    """
    layouts = {each.layout for each in master}
    is_crowded = len(encode) > len(master)
    return paired(master, sorted(encode, key=lambda e: is_crowded and e.layout not in layouts))


def _listed(tracks: list[MeasuredTrack]) -> str:
    if not tracks:
        return "no sound"
    each = (f"{t.language} {t.layout}" if t.language else t.layout for t in tracks)
    return f"{plural(len(tracks), 'audio track')} ({', '.join(each)})"


def _name(track: MeasuredTrack, tracks: list[MeasuredTrack]) -> str:
    return "The sound" if len(tracks) == 1 else f"Audio track {tracks.index(track) + 1}"
