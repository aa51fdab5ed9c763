"""What is said in a clip, and the removal of the stretches in which nothing is."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

import attrs
import numpy as np

from vmaf_host_editing.analysis.store import Word
from vmaf_host_editing.media import sound
from vmaf_host_editing.media.clip import Clip, picked
from vmaf_host_editing.plans import shape
from vmaf_host_editing.plans.review import Fault, Review
from vmaf_host_editing.settings import WHISPER_MODEL

_DECLICK_SECONDS = 0.003


def spoken(clip: Clip, review: Review) -> Sequence[Word]:
    if clip.words is None:
        message = (
            f"{review.op} needs a transcript of each scene (has_speech is null without one). "
            f"Install the whisper extra, set {WHISPER_MODEL} and call analyze_video again, or "
            "bring one with import_analysis"
        )
        raise Fault("context_source_missing", message)
    words = [word for word in clip.words if word.text.strip() and word.start < clip.seconds]
    if not words:
        review.warn("no_speech", f"Nothing is said, so {review.location} changes nothing.")
    return words


def without_silence(clip: Clip, op: shape.SilenceRemoval, review: Review) -> Clip:
    if not (words := spoken(clip, review)):
        return clip
    kept = list(_kept(words, op, clip))

    def sounds() -> sound.Sound:
        reader, read, frames = clip.reader(), 0, 0
        for span in kept:
            reader.skip(max(0, clip.samples(span.start) - read))
            # Counted from the start each time, so that rounding never adds up.
            length = clip.samples(frames + len(span)) - clip.samples(frames)
            yield from _declicked(reader.take(length), length, span, clip)
            read, frames = max(read, clip.samples(span.start)) + length, frames + len(span)

    def moved(time: float) -> float:
        frame = time * clip.rate
        return float(sum(min(max(0, frame - span.start), len(span)) for span in kept) / clip.rate)

    return attrs.evolve(
        clip,
        count=sum(map(len, kept)),
        pictures=lambda: picked(clip.pictures(), chain(*kept)),
        sound=sounds,
        words=clip.words_at(moved),
        marks=clip.marks_at(moved),
    )


def _kept(words: Sequence[Word], op: shape.SilenceRemoval, clip: Clip) -> Iterator[range]:
    start, quiet_from = 0, 0.0
    for number, word in enumerate([*words, None]):
        quiet_to = word.start if word else clip.seconds
        first = math.ceil((quiet_from + op.padding) * clip.rate - 1e-6) if number else 0
        stop = math.floor((quiet_to - op.padding) * clip.rate + 1e-6) if word else clip.count
        if quiet_to - quiet_from >= op.min_silence_duration - 1e-6 and first < stop:
            if start < first:
                yield range(start, first)
            start = stop
        quiet_from = max(quiet_from, word.end) if word else quiet_from
    if start < clip.count:
        yield range(start, clip.count)


def _declicked(piece: sound.Sound, length: int, span: range, clip: Clip) -> sound.Sound:
    before = 0 if span.start else math.inf
    end = length / sound.RATE if span.stop < clip.count else math.inf
    return sound.amplified(
        piece, lambda times: (np.minimum(times + before, end - times) / _DECLICK_SECONDS).clip(0, 1)
    )
