"""Scenes and their ids. An id resolves from what is stored, in any worker and after a restart."""

import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import attrs

from vmaf_host import Context, ToolError
from vmaf_host_editing.analysis import store
from vmaf_host_editing.analysis.names import name_for, path_named
from vmaf_host_editing.analysis.passages import passages
from vmaf_host_editing.analysis.store import Analysis, Shot
from vmaf_host_editing.arguments import Speech
from vmaf_host_editing.settings import WHISPER_MODEL

_CUTS = f"{store.FOLDER}/speech"
_SLIVER = 0.05
_SPEECH_NAME = re.compile(r"(.*)#speech-([0-9a-f]{12})", re.DOTALL)


@attrs.frozen
class Scene:
    id: str
    source: Path
    analysis: Analysis
    start: float
    end: float
    shot: Shot
    """A scene's shot is the one that its middle is in."""

    @property
    def words(self) -> tuple[store.Word, ...] | None:
        """Return the words heard in the scene, even in part, in seconds from its start."""
        if (words := self.analysis.words) is None:
            return None
        return tuple(
            store.Word(max(0, word.start - self.start), word.end - self.start, word.text)
            for phrase in words
            if phrase.start <= self.end and phrase.end >= self.start
            for word in _words_of(phrase)
            if self._owns(word) or min(word.end, self.end) - max(word.start, self.start) > _SLIVER
        )

    @property
    def transcript(self) -> str | None:
        if (words := self.analysis.words) is None:
            return None
        return "".join(word.text for word in words if self._owns(word)).strip()

    def _owns(self, word: store.Word) -> bool:
        return self.start <= (word.start + word.end) / 2 < self.end


def _words_of(phrase: store.Word) -> list[store.Word]:
    """Split an imported phrase into words, each with a share of the time by its length."""
    texts = re.findall(r"\s*\S+", phrase.text)
    if len(texts) < 2:
        return [phrase]
    lengths = [0, *accumulate(len(each.strip()) for each in texts)]
    times = [phrase.start + (phrase.end - phrase.start) * each / lengths[-1] for each in lengths]
    return [store.Word(*span, text) for span, text in zip(pairwise(times), texts, strict=True)]


class Catalog:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: dict[str, dict[str, Scene]] = {}

    def scenes(self, path: Path, speech: Speech | None = None) -> list[Scene]:
        analysis = self.analysis(path)
        name = name_for(path, self._context)
        if speech is None:
            return list(_scenes(name, path, analysis, analysis.shots))
        cuts = passages(spoken_words(path, analysis), speech, analysis.facts)
        key = store.digest([analysis.stamp, cuts], 12)
        with self._context.store(_CUTS, f"{key}.json") as temporary:
            store.write_document(temporary, {"stamp": analysis.stamp, "cuts": cuts})
        return list(_scenes(f"{name}#speech-{key}", path, analysis, [Shot(*cut) for cut in cuts]))

    def find(self, scene_id: str) -> Scene | None:
        """Return the scene with an id, or None.

        Raise ToolError if its source is gone or changed.
        """
        group = scene_id.rpartition("#")[0]
        if group not in self._known:
            self._known[group] = {scene.id: scene for scene in self._group(group)}
        return self._known[group].get(scene_id)

    def analysis(self, path: Path) -> Analysis:
        checked = self._context.guard.input_source(path)
        if analysis := store.load_analysis(checked, store.stamp_of(checked), self._context):
            return analysis
        raise ToolError(
            "analysis_missing",
            f"{path} has not been analysed, or has changed since",
            "Call analyze_video on it.",
        )

    def _group(self, group: str) -> Iterator[Scene]:
        spoken = _SPEECH_NAME.fullmatch(group)
        path = path_named(spoken[1] if spoken else group, self._context)
        if path is None or not self._context.guard.allows(path):
            return
        analysis = self.analysis(path)
        path, spans = self._context.guard.input_source(path), analysis.shots
        if spoken:
            stored = store.read_document(self._context.home / _CUTS / f"{spoken[2]}.json") or {}
            cuts = stored["cuts"] if stored.get("stamp") == analysis.stamp else []
            spans = [Shot(*cut) for cut in cuts]
        yield from _scenes(group, path, analysis, spans)


def spoken_words(path: Path, analysis: Analysis) -> list[store.Word]:
    if analysis.words is None:
        raise ToolError(
            "no_transcript",
            f"{path} was analysed without its speech",
            f"Install the whisper extra, set {WHISPER_MODEL}, and call analyze_video again. "
            "Or bring a transcript with import_analysis.",
        )
    return analysis.words


def _scenes(group: str, path: Path, analysis: Analysis, spans: list[Shot]) -> Iterator[Scene]:
    starts = [shot.start for shot in analysis.shots]
    for index, span in enumerate(spans):
        shot = analysis.shots[bisect(starts, (span.start + span.end) / 2) - 1]
        yield Scene(f"{group}#{index}", path, analysis, span.start, span.end, shot)
