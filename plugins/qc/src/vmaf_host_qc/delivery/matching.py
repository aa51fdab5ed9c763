"""Matching an encode to its master by the words of their paths."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from vmaf_host_media.api import split_name
from vmaf_host_qc.delivery.inventory import Item

Words = tuple[str, ...]

_NO_TITLE = re.compile(
    r"masters?|mezz(anine)?|src|sources?|ref(erence)?|orig(inal)?s?|final|lossless|raw|prores\w*|hq|xq"
    r"|dnx\w*|ffv1|4444?|42[02]|u?hd|fhd|[248]k|[sh]dr\d*|\d{3,4}[pi]\d*|\d+x\d+|\d+(bit|fps)|v\d+|index|main"
    r"|frames?|f|img|images?|playlist|manifest|stream"
)
_FOLDERS_ABOVE = 2


class Matcher:
    """An index of the masters, so that each encode takes the same time however many there are."""

    def __init__(self, masters: Iterable[Item]) -> None:
        self._by_words: dict[Words, list[tuple[Item, bool]]] = {}
        for master in masters:
            parts = _parts(master)
            whole = parts[-1]
            title = next(filter(None, map(_title, parts[::-1])), ())
            for words in dict.fromkeys(filter(None, (whole, title))):
                # A name such as master.mov says nothing, unless nothing else does.
                self._by_words.setdefault(words, []).append((master, bool(_title(words))))

    def candidates(self, encode: Item) -> list[Item]:
        """Return the masters that fit an encode best: more than one if the names cannot tell."""
        parts = _parts(encode)
        fits: dict[Item, tuple[object, ...]] = {}
        for depth, words in enumerate(parts):
            for first, stop in _stretches(len(words)):
                for master, is_title in self._by_words.get(words[first:stop], ()):
                    is_named = any(each.isalpha() for each in words[first:stop]) or not first
                    fit = (
                        is_title,
                        is_named,
                        depth,
                        len(_title(words[first:stop])),
                        stop - first,
                        -first,
                    )
                    fits[master] = max(fits.get(master, fit), fit)
        best = _highest(fits)
        if len(best) > 1:
            around = _all_words(encode)
            best = _highest({master: (len(around & _all_words(master)),) for master in best})
        return best


def _all_words(item: Item) -> set[str]:
    return {word for words in _parts(item) for word in words}


def _highest(fits: dict[Item, tuple[object, ...]]) -> list[Item]:
    most = max(fits.values(), default=None)
    return [master for master, fit in fits.items() if fit == most]


def _stretches(count: int) -> Iterator[tuple[int, int]]:
    return ((first, stop) for first in range(count) for stop in range(first + 1, count + 1))


def _parts(item: Item) -> list[Words]:
    """Return the words of each folder in an item's path, and last those of the file's name.

    The folders start a little above the one that the caller named.
    """
    path = split_name(item.path)[0]
    count = max(1, len(path.parts) - len(item.root.parts) + 1)
    if item.root.name == path.name or item.root == item.path:
        count += _FOLDERS_ABOVE
    *folders, name = path.parts[-count:] or [""]
    return [*map(_words, folders), _words(Path(re.sub(r"%\d*d|@[\d.]+$", "", name)).stem)]


def _words(name: str) -> Words:
    return tuple(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def _title(words: Words) -> Words:
    """Strip the words that stand before or after a title to say which version of it this is."""
    kept = [n for n, word in enumerate(words) if not _NO_TITLE.fullmatch(word)]
    return words[kept[0] : kept[-1] + 1] if kept else ()
