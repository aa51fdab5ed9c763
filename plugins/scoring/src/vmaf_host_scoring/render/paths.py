"""Keeping the sender's folders out of pages and tables that are made to be sent on."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from itertools import groupby, takewhile, zip_longest
from pathlib import Path

from vmaf_host import Context

_ABSOLUTE_FOLDERS = r"(?:[A-Za-z]:)?[\\/](?:[^\\/\s]+[\\/])+"
_SPACED_FOLDERS = r"(?:(?:[^\\/\s]+|[\w()&-]+(?: [\w()&-]+)+)[\\/])*"
_NOT_WITHIN_A_WORD = r"(?<![\w.)\]\\/])"


def short_names(paths: Iterable[str | Path]) -> dict[Path, str]:
    """Give each path the fewest of its last parts that tell it from all the others."""
    whole = {Path(each) for each in paths}
    tails = Counter(path.parts[n:] for path in whole for n in range(len(path.parts)))
    namesakes: dict[str, list[Path]] = {}
    for path in whole:
        namesakes.setdefault(path.name, []).append(path)
    names = {}
    for path in whole:
        # A folder that holds all the files of one name tells none of them apart.
        levels = zip(*(each.parent.parts for each in namesakes[path.name]), strict=False)
        shared = list(takewhile(lambda folders: len(set(folders)) == 1, levels))
        parts = path.parts[max(len(shared), bool(path.anchor)) :]
        shortest = (parts[n:] for n in reversed(range(len(parts))) if tails[parts[n:]] == 1)
        names[path] = "/".join(next(shortest, parts))
    return names


def short_model(model: str) -> str:
    """Leave the folders out of the paths in a model's text, wherever those files are."""
    model = model.removeprefix("version=")
    return re.sub(r"(?:^|(?<==))(?:[A-Za-z]:)?[^:=]*[\\/]", "", model)


def labels_of(names: Iterable[str], letters: int = 30) -> dict[str, str]:
    """Shorten the names that are longer than `letters`, keeping the words in which they differ."""
    words = {name: re.findall(r"[^\W_]{1,12}|.", name, re.DOTALL) for name in names}
    labels = {}
    for name, own in words.items():
        kept = {0, len(own) - 3, len(own) - 2, len(own) - 1}
        for other in (each for each in words.values() if each != own):
            differing = (n for n, pair in enumerate(zip_longest(own, other)) if pair[0] != pair[1])
            kept.add(next(differing))
        # Names mostly tell more at their end, so any room that is left goes there.
        for place in reversed(range(len(own))):
            if len(_elided(own, kept | {place})) > letters:
                break
            kept.add(place)
        labels[name] = name if len(name) <= letters else _elided(own, kept)
    counts = Counter(labels.values())
    return {name: label if counts[label] == 1 else name for name, label in labels.items()}


def _elided(words: list[str], kept: set[int]) -> str:
    runs = groupby(range(len(words)), kept.__contains__)
    return "".join("".join(words[n] for n in run) if is_kept else "…" for is_kept, run in runs)


class PathShortener:
    """A rewriter of texts that keeps only as much of each path as tells the files apart."""

    def __init__(self, paths: Iterable[str | Path | None], context: Context) -> None:
        """`paths` are the files that the page is about. Messages may name others beside them."""
        spellings = {os.fspath(each): Path(os.path.abspath(each)) for each in paths if each}
        names = short_names(spellings.values())
        self._names: dict[str, str] = {}
        for given, path in spellings.items():
            # Messages name a file as it was given, or with its links resolved.
            self._names.setdefault(os.path.realpath(path), names[path])
            self._names |= {given: names[path], str(path): names[path]}
        guard = context.guard
        places = [guard.access.folder, Path.home(), Path(tempfile.gettempdir()), *guard.read_roots]
        inner = [*places, *map(Path, self._names)]
        folders = {*places, *(folder for each in inner for folder in each.parents)}
        known = _any_of(name for name in self._names if os.path.dirname(name))
        above = _any_of(str(each) for each in folders if each.is_absolute() and each.name)
        self._pattern = re.compile(
            rf"{_NOT_WITHIN_A_WORD}(?:(?P<known>{known})(?![\w-]|\.\w)"
            rf"|(?P<folder>{above})(?![\w\\/-]|\.\w| \S*[\\/])"
            rf"|(?:{above})[\\/]{_SPACED_FOLDERS}|{_ABSOLUTE_FOLDERS})"
        )

    def __call__(self, text: str | None) -> str:
        return self._pattern.sub(self._shortened, text or "")

    def _shortened(self, found: re.Match[str]) -> str:
        if found["known"]:
            return self._names[found["known"]]
        return "…" if found["folder"] else ""


def _any_of(texts: Iterable[str]) -> str:
    """Return a pattern that prefers the longest text, and matches nothing if there is none."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
