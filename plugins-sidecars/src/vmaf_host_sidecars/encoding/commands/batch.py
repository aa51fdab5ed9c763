"""The command `vmaf-host tune FOLDER -o FOLDER`, which tunes a batch of videos."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Journal, Terminal, ToolError, trim_folder
from vmaf_host_media import plural
from vmaf_host_media.api import FolderEntry, content_stamp, is_plain, search_folder
from vmaf_host_sidecars.encoding.arguments import Compare
from vmaf_host_sidecars.encoding.commands.record import RECORD, Outcome, Record
from vmaf_host_sidecars.encoding.shipping.stream_map import FORMATS
from vmaf_host_sidecars.encoding.tuning.cost import in_bytes

_END_THE_BATCH = ("encoder_unavailable", "engine_missing", "disk_full")
_JOURNALS, _JOURNAL_BYTES = "cache/tuned", 20_000_000


class FolderTuner:
    """A batch of every video under a folder. Each is tuned, or gets a row that says why not."""

    def __init__(
        self, source: Path, output: Path, arguments: Mapping[str, Any], terminal: Terminal
    ) -> None:
        self._source, self._output = source.resolve(), terminal.guard.output_folder(output)
        if self._source.is_relative_to(self._output):
            message = "The encodes would lie among their sources, and could replace them"
            raise ToolError("invalid_arguments", message, "Give -o another folder.")
        self._arguments, self._terminal = arguments, terminal
        self._settings = {k: v for k, v in arguments.items() if v and k != "overwrite"}
        self._record = Record(self._output)
        self._journals = terminal.host.settings.home / _JOURNALS
        self.videos: list[Path] = []
        self.others: list[str] = []
        self._passed_over: dict[Path, str] = {}
        self._sort_files()
        if not (self.videos or self._passed_over):
            raise ToolError("no_video", f"There is no video file in {source}", "Check the path.")
        self._stems = Counter(str(each.with_suffix("")).casefold() for each in self.videos)
        self.notes: list[str] = []
        if count := self._record.damaged_lines:
            self.notes.append(f"The record {RECORD} had {plural(count, 'damaged line')}.")

    def run(self, announce: Callable[[int, str], None]) -> Iterator[Outcome]:
        refusals: dict[str, ToolError] = {}
        is_any_tried = False
        for number, path in enumerate(self.videos, 1):
            blank = Outcome(source=self._name(path), status="failed", source_bytes=0)
            try:
                blank = attrs.evolve(blank, source_bytes=path.stat().st_size)
                stamp = content_stamp(path.resolve())
                if not (outcome := self._finished(blank.source, stamp)):
                    announce(number, blank.source)
                    outcome = self._tune(path, stamp, blank)
                    self._record.add(outcome, stamp, self._settings)
            except ToolError as error:
                if error.code == "invalid_arguments":
                    refusals[error.message] = error
                if error.code in _END_THE_BATCH:
                    raise
                outcome = attrs.evolve(
                    blank, reason=f"{error.message}. {error.for_arguments(Compare).hint}"
                )
            except OSError as error:
                reason = str(error)
                if path.is_symlink() and not path.exists():
                    reason = "It is a link that leads to no file. Mend it, or remove it."
                outcome = attrs.evolve(blank, reason=reason)
            is_any_tried |= outcome.status != "failed"
            yield outcome
        if len(refusals) == 1 and not is_any_tried:  # an argument that suits no file
            raise refusals.popitem()[1]
        for path, reason in self._passed_over.items():
            size = path.stat().st_size if path.is_file() else 0
            yield Outcome(
                source=self._name(path), status="skipped", source_bytes=size, reason=reason
            )
        trim_folder(self._journals, _JOURNAL_BYTES)

    def _tune(self, path: Path, stamp: str, blank: Outcome) -> Outcome:
        """Tune one video, in the source's kind of container if that can hold the encode."""
        is_twin = self._stems[str(path.with_suffix("")).casefold()] > 1
        stem = blank.source if is_twin else blank.source.removesuffix(path.suffix)
        own_suffix = [path.suffix] if path.suffix.lower() in FORMATS else []
        for suffix in dict.fromkeys([*own_suffix, ".mkv"]):
            output = stem if is_twin and suffix == path.suffix else stem + suffix
            # The call does not know of the other videos, and none of those may be replaced either.
            self._terminal.guard.output_file(self._output / output, overwrite=True)
            own = {"src": str(path), "output": str(self._output / output)}
            try:
                reply = self._terminal.call(
                    "run_compare", {**self._arguments, **own}, journal=self._journal(stamp, output)
                ).data
            except ToolError as error:
                if error.code == "not_small_enough":
                    reason = error.message.partition(": ")[2]
                    return attrs.evolve(blank, status="skipped", reason=reason)
                if error.code != "unsupported_format" or suffix == ".mkv":
                    raise
            else:
                break
        (row,) = reply["rows"]
        facts = {key: row[key] for key in ("size_bytes", "score", "dropped")}
        facts |= {"crf": row["best_crf"], "notes": reply["notes"], "output": output}
        return attrs.evolve(blank, status="done", **facts)

    def _journal(self, stamp: str, output: str) -> Path:
        """Return the file that proves an encode ours, if the record lacks it after a stop."""
        work = json.dumps([stamp, self._settings, str(self._output / output)], sort_keys=True)
        return self._journals / hashlib.sha256(work.encode()).hexdigest()[:32]

    def _finished(self, name: str, stamp: str) -> Outcome | None:
        entry = self._record.entries.get(name)
        if not entry or (entry.stamp, entry.settings) != (stamp, self._settings):
            return None
        is_over = self._record.is_finished(entry)
        return attrs.evolve(entry.outcome, resumed=True) if is_over else None

    def _sort_files(self) -> None:
        """Put each file under the source folder among the videos, the passed over or the others."""
        in_output = []
        for found in self._files():
            path, is_video = found.path, found.is_video and is_plain(found.path)
            if path.is_relative_to(self._output):
                if is_video:
                    in_output.append(path)
            elif found.is_folder:
                self._passed_over[path] = "It is a link to a folder; tune that folder by its name."
            elif not is_video:
                self.others.append(self._name(path))
            elif any(part.startswith(".") for part in Path(self._name(path)).parts):
                self._passed_over[path] = "It is hidden; tune it by its name, or rename it."
            else:
                self.videos.append(path)
        if in_output:
            self._pass_over_foreign(in_output)
        self._terminal.guard.protect([*self.videos, *self._passed_over])

    def _pass_over_foreign(self, in_output: list[Path]) -> None:
        """Pass over the videos in the output folder that tune did not write."""
        ours = {
            self._output / str(entry.outcome.output)
            for entry in self._record.entries.values()
            if self._record.is_as_written(entry)
        }
        for path in in_output:
            if path not in ours and not self._is_noted(path):
                self._passed_over[path] = "It lies in the output folder, and tune did not write it."

    def _is_noted(self, encode: Path) -> bool:
        """Tell whether a journal proves a file ours that the record does not know."""
        return any(journal.wrote(encode) for journal in self._all_journals)

    @cached_property
    def _all_journals(self) -> list[Journal]:
        return list(map(Journal, self._journals.glob("*")))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._source).as_posix()

    def _files(self) -> list[FolderEntry]:
        """Return every file, and every link to a folder, which is not followed."""
        files = []
        for entry in search_folder(self._source, self._terminal.guard, lambda e: not e.is_link):
            # A disk's own hidden folders, such as .Trashes, are often closed.
            if entry.error and not entry.is_hidden:
                raise entry.error
            if entry.is_link or not entry.is_folder:
                files.append(entry)
        return sorted(files, key=lambda each: (each.path.parent.parts, each.path.name))


def savings(outcomes: list[Outcome], label: str) -> Iterator[str]:
    """Yield the lines of the table that a batch ends with."""
    width = max(len("total"), *(len(each.source) for each in outcomes))

    def line(name: str, before: int, after: int | None) -> str:
        sizes = f"{name:<{width}}  {in_bytes(before):>9}"
        return (
            sizes if after is None else f"{sizes}  {in_bytes(after):>9}  {1 - after / before:>6.0%}"
        )

    yield f"{'file':<{width}}  {'source':>9}  {'encode':>9}  {'saved':>6}  {label:>7}  {'CRF':>6}"
    for each in outcomes:
        text = line(each.source, each.source_bytes, each.size_bytes)
        if each.score is None:
            yield f"{text}  {each.status}: {each.reason}"
        else:
            score = f"{each.score:.{2 if abs(each.score) > 2 else 4}f}"
            remark = "  (from an earlier run)" if each.resumed else ""
            yield f"{text}  {score:>7}  {each.crf:>6g}{remark}"
    if done := [each for each in outcomes if each.size_bytes]:
        before, after = sum(e.source_bytes for e in done), sum(e.size_bytes or 0 for e in done)
        yield f"{line('total', before, after)}  for {len(done)} of {len(outcomes)} files"
