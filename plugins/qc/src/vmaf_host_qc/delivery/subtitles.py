"""Finding the master's subtitles: in the encode, or somewhere else in its title."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_media.api import (
    SUBTITLE_SUFFIXES,
    Presentation,
    Source,
    Track,
    contents_of,
    cues_in_file,
    other_cues,
    paired,
    split_name,
)
from vmaf_host_qc.delivery.inventory import Item
from vmaf_host_qc.delivery.matching import Matcher

_CAPTIONS = Track(kind="subtitle", number=0, codec="closed captions", language=None)


def lacking(master: Presentation, copy: Presentation) -> list[Track]:
    """Return the master's subtitles that the encode has not. Captions count as a track."""
    had, has = ([*e.of_kind("subtitle")] for e in (master, copy))
    had = [each for each in had if each.packets]
    kept = paired(had, has)
    is_spare = len(has) > len(kept) or "closed_captions" in copy.extras
    captions = [_CAPTIONS] if "closed_captions" in master.extras and not is_spare else []
    return [each for each in had if each not in kept] + captions


@attrs.frozen
class TitleSubtitles:
    """The other places where a title may have its subtitles."""

    master: Item
    encodes: Sequence[Item]
    context: Context

    def lacks(self, tracks: list[Track], encode: Item) -> list[Track]:
        """Return those of the tracks that no other rendition and no file beside the encode has."""
        for path in self._files_beside(encode):
            cues = cues_in_file(path)
            # A format that cannot be read here is taken on trust.
            fitting = (each for each in tracks if not any(other_cues("", each.cues, cues)))
            found = next(fitting, None) if cues != () else None
            tracks = [each for each in tracks if each is not found]
        if not tracks:
            return tracks
        for others in self._of_renditions(encode):
            found_in = paired(tracks, others)
            if not (tracks := [each for each in tracks if each not in found_in]):
                break
        return tracks

    def _files_beside(self, encode: Item) -> Iterator[Path]:
        own, matcher = split_name(encode.path)[0], Matcher([self.master])
        for name in sorted(os.listdir(own.parent)):
            path = own.parent / name
            if name.lower().endswith(SUBTITLE_SUFFIXES) and (
                name.startswith(f"{own.stem}.") or matcher.candidates(Item(path, encode.root))
            ):
                with suppress(ToolError):
                    if (allowed := self.context.guard.input_file(path)).stat().st_size:
                        yield allowed

    def _of_renditions(self, encode: Item) -> Iterator[list[Track]]:
        for other in (each for each in self.encodes if each != encode and not each.error):
            with suppress(ToolError, OSError):  # which fails its own row
                source = Source((self.context.guard.input_source(other.path),))
                with closing(source.open()) as video:
                    tracks = contents_of(source, video.info).of_kind("subtitle")
                yield [each for each in tracks if each.packets]


def in_words(tracks: Iterable[Track]) -> str:
    names = ", ".join(str(each) if each.number else each.codec for each in tracks)
    return (
        f"It lacks the master's {names}, and so do the title's other renditions and the subtitle "
        "files beside it."
    )
