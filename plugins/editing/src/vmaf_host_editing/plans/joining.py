"""Clips one after another, overlapping where there is a transition."""

import operator
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain, islice

import attrs
import av
import numpy as np

from vmaf_host_editing.analysis.store import Word
from vmaf_host_editing.media.clip import Clip
from vmaf_host_editing.media.pictures import Pictures, from_planes, mixed, planes
from vmaf_host_editing.media.sound import SampleReader, Sound
from vmaf_host_editing.plans.shape import Transition
from vmaf_host_media.api import Plane


@attrs.frozen
class Piece:
    clip: Clip
    transition: Transition | None = None
    overlap: int = 0
    """The overlap is in frames, and is shorter than both this clip and the one before."""


def joined(pieces: Sequence[Piece]) -> Clip:
    first = pieces[0].clip

    def pictures() -> Pictures:
        current, left = first.pictures(), first.count
        for piece in pieces[1:]:
            yield from islice(current, left - piece.overlap)
            incoming = piece.clip.pictures()
            current, left = chain(_overlap(current, incoming, piece), incoming), piece.clip.count
        yield from current

    def sound() -> Sound:
        # Counted from the start each time, so that rounding never adds up.
        current, end, done = first.reader(), first.count, 0
        for piece in pieces[1:]:
            start = first.samples(end - piece.overlap)
            yield from current.take(start - done)
            incoming = piece.clip.reader()
            crossed = _crossfade(current, incoming, first.samples(end) - start, piece)
            current = SampleReader(
                chain(crossed, incoming.take(piece.clip.samples())), first.channels
            )
            end, done = end - piece.overlap + piece.clip.count, start
        yield from current.take(first.samples(end) - done)

    count = 0
    words: list[Word] = []
    marks = []
    for piece in pieces:
        start = float((count - piece.overlap) / first.rate)
        words += piece.clip.words_at(partial(operator.add, start)) or ()
        marks.append(piece.clip.marks_at(partial(operator.add, start)))
        count += piece.clip.count - piece.overlap
    is_known = all(piece.clip.words is not None for piece in pieces)
    said = tuple(sorted(words, key=lambda word: word.start)) if is_known else None
    whole = attrs.evolve(first, count=count, pictures=pictures, sound=sound, words=said)
    return attrs.evolve(whole, marks=lambda: [mark for each in marks for mark in each()])


def _overlap(leaving: Pictures, coming: Pictures, piece: Piece) -> Pictures:
    for number in range(piece.overlap):
        assert piece.transition
        yield _between(next(leaving), next(coming), piece.transition.type, number / piece.overlap)


def _crossfade(leaving: SampleReader, coming: SampleReader, count: int, piece: Piece) -> Sound:
    done = 0
    for old, new in zip(leaving.take(count), coming.take(count), strict=True):
        share = np.arange(done, done + old.shape[1], dtype=np.float32) / count
        done += old.shape[1]
        is_smooth = piece.transition and piece.transition.audio
        yield old + (new - old) * (share if is_smooth else share.round())


def _between(old: av.VideoFrame, new: av.VideoFrame, kind: str, share: float) -> av.VideoFrame:
    if kind == "fade":
        return mixed(old, new, share)
    if kind == "dissolve":
        is_new = _noise(old.height, old.width) < share
        masks = is_new, is_new[::2, ::2], is_new[::2, ::2]
        return from_planes(map(np.where, masks, planes(new), planes(old)))
    axis = 0 if kind.endswith(("up", "down")) else 1
    # Even, so that luma and chroma move together.
    moved = 2 * round(share * (old.height, old.width)[axis] / 2)
    return from_planes(
        _pushed(one, other, kind, axis, moved if index == 0 else moved // 2)
        for index, (one, other) in enumerate(zip(planes(old), planes(new), strict=True))
    )


def _pushed(old: Plane, new: Plane, kind: str, axis: int, moved: int) -> Plane:
    old, new = old.swapaxes(0, axis), new.swapaxes(0, axis)
    rest = len(old) - moved
    if kind in ("wipeleft", "wipeup"):
        parts = old[:rest], new[rest:]
    elif kind in ("wiperight", "wipedown"):
        parts = new[:moved], old[moved:]
    elif kind == "slideleft":
        parts = old[moved:], new[:moved]
    else:
        parts = new[rest:], old[:rest]
    return np.concatenate([part.swapaxes(0, axis) for part in parts], axis)


@lru_cache(maxsize=1)
def _noise(height: int, width: int) -> Plane:
    return np.random.default_rng(0).random((height, width), np.float32)
