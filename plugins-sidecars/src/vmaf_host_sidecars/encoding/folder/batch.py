"""Tuning each video of a folder, and copying all that is not tuned."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Journal, Progress, ToolError, trim_folder
from vmaf_host_media import plural
from vmaf_host_media.api import content_stamp
from vmaf_host_sidecars.encoding.arguments import Tune
from vmaf_host_sidecars.encoding.folder.copies import Writer, copy_whole
from vmaf_host_sidecars.encoding.folder.listing import Listing
from vmaf_host_sidecars.encoding.folder.record import RECORD, Outcome, Record, without_defaults

TuneFile = Callable[[dict[str, Any], Path, Progress], Mapping[str, Any] | None]
"""Such a function takes a file's arguments and journal. It returns the reply, or None for later."""

_END_THE_BATCH = ("encoder_unavailable", "engine_missing", "disk_full", "invalid_rule", "cancelled")
_JOURNALS, _JOURNAL_BYTES = "cache/tuned", 20_000_000
_SMALLER_PERCENT = 99.99


class FolderTuner:
    """A batch of every video under a folder. Each is tuned, or gets a row that says why not."""

    def __init__(
        self, source: Path, output: Path, arguments: Mapping[str, Any], writer: Writer, home: Path
    ) -> None:
        guard = writer.guard
        source, self._output = guard.input_folder(source), guard.output_folder(output)
        if source.is_relative_to(self._output):
            message = "The encodes would lie among their sources, and could replace them"
            raise ToolError("invalid_arguments", message, "Give another folder for the output.")
        self._arguments, self._writer = arguments, writer
        self._is_dry, self._overwrite = (bool(arguments.get(e)) for e in ("dry_run", "overwrite"))
        self._settings = without_defaults(arguments)
        self._record, self._journals = Record(self._output), home / _JOURNALS
        self._listing = listing = Listing(source, self._output, guard, self._is_ours)
        if not (listing.videos or listing.hidden_videos or listing.passed_over):
            raise ToolError("no_video", f"There is no video file in {source}", "Check the path.")
        self.outcomes: dict[str, Outcome] = {}

    def run(
        self,
        tune_file: TuneFile,
        progress: Progress,
        announce: Callable[[str], None] = lambda text: None,
    ) -> dict[str, Any] | None:
        """Return the batch's reply, or None if `tune_file` has left a file for later."""
        listing, errors = self._listing, list[ToolError]()
        waiting = [each for each in listing.videos if not self._is_resumed(each)]
        work = [listing.work_in(each) for each in waiting]
        done, total = 0.0, sum(work)
        for number, (path, own) in enumerate(zip(waiting, work, strict=True), 1):
            announce(label := f"{number} of {len(waiting)}: {listing.name(path)}")
            self._try(path, tune_file, _within(progress, label, done, own, total), errors)
            done += own
        if len(self.outcomes) < len(listing.videos):
            return None
        is_any_tried = any(each.status != "failed" for each in self.outcomes.values())
        refusals = {each.message: each for each in errors if each.code == "invalid_arguments"}
        if len(refusals) == 1 and not is_any_tried:  # an argument that suits no file
            raise refusals.popitem()[1]
        trim_folder(self._journals, _JOURNAL_BYTES)
        progress(total, total or None, "copying the other files")
        return self._reply(*self._copy_the_rest())

    def _is_resumed(self, path: Path) -> bool:
        """Tell whether a video has its outcome already, which may come from the record."""
        name = self._listing.name(path)
        entry = self._record.entries.get(name)
        if name in self.outcomes or not (entry and entry.has_settings(self._settings)):
            return name in self.outcomes
        if entry.stamp == self._stamp(path) and self._record.is_finished(entry):
            self.outcomes[name] = attrs.evolve(entry.outcome, resumed=True)
        return name in self.outcomes

    def _stamp(self, path: Path) -> str:
        try:
            return content_stamp(self._writer.guard.input_file(path))
        except (ToolError, OSError):  # which its row will say
            return ""

    def _try(
        self, path: Path, tune_file: TuneFile, progress: Progress, errors: list[ToolError]
    ) -> None:
        """Give a video its outcome, and raise only what would stop every other video too."""
        outcome: Outcome | None
        try:
            outcome = self._tune(path, tune_file, progress)
        except (ToolError, OSError) as error:
            if isinstance(error, ToolError):
                if error.code in _END_THE_BATCH:
                    raise
                errors.append(error)
            outcome = self._failed(path, error)
        if outcome:
            self.outcomes[outcome.source] = outcome

    def _tune(self, path: Path, tune_file: TuneFile, progress: Progress) -> Outcome | None:
        """Tune one video, in the source's kind of container if that can hold the encode."""
        blank, stamp = self._blank(path, "skipped"), self._stamp(path)
        arguments = {"max_size_percent": _SMALLER_PERCENT, **self._arguments, "src": str(path)}
        copy = self._output / blank.source if self._is_copied(blank.source) else None
        for name in (names := self._listing.output_names(path)):
            # The call does not know of the other videos, and none of those may be replaced either.
            output = self._writer.guard.output_file(self._output / name, overwrite=True)
            own = {"output": str(output), "keep_time": True}
            own["overwrite"] = self._overwrite or output == copy
            if not own["overwrite"]:
                self._check_free(blank.source, output, self._journal(stamp, name))
            try:
                reply = tune_file(arguments | own, self._journal(stamp, name), progress)
            except ToolError as error:
                if error.code == "not_small_enough":
                    reason = error.message.partition(": ")[2]
                    usual = f"the limit is {_SMALLER_PERCENT:g}%"
                    return attrs.evolve(blank, reason=reason.replace(usual, "so is no smaller"))
                if error.code != "unsupported_format" or name == names[-1]:
                    raise
            else:
                break
        if reply is None:
            return None
        (row,) = reply["rows"]
        facts = {"score": row["score"], "crf": row["best_crf"], "notes": reply["notes"]}
        if self._is_dry:
            facts |= {
                "size_bytes": row["predicted_size_bytes"],
                "seconds": row["predicted_seconds"],
            }
            return attrs.evolve(blank, status="predicted", output=name, **facts)
        facts |= {"size_bytes": row["size_bytes"], "dropped": row["dropped"]}
        outcome = attrs.evolve(blank, status="done", output=name, **facts)
        if copy and copy != output:
            copy.unlink()  # an earlier run's stand-in for this encode
        self._record.add(outcome, stamp, self._settings)
        return outcome

    def _check_free(self, source: str, output: Path, journal: Path) -> None:
        """Refuse to replace an encode that has become outdated, and say why it has."""
        entry = self._record.entries.get(source)
        if entry and entry.outcome.status == "done" and self._record.is_as_written(entry):
            what = "its source has" if entry.has_settings(self._settings) else "the settings have"
            message = f"{output} already exists, and {what} changed since it was made"
            raise ToolError("output_exists", message, "Pass overwrite: true to make it again.")
        if self._is_dry and not Journal(journal).wrote(output):
            self._writer.guard.output_file(output)

    def _copy_the_rest(self) -> tuple[list[Outcome], list[str]]:
        """Copy each file that has no encode. Return every row, and the other files' names."""
        listing, copied = self._listing, []
        rows = [self.outcomes[listing.name(each)] for each in listing.videos]
        hidden = "It is hidden; tune it by its name, or rename it."
        rows += [self._blank(each, "skipped", hidden) for each in listing.hidden_videos]
        rows = [self._copied(row) if row.status in ("skipped", "failed") else row for row in rows]
        rows += [self._blank(path, "skipped", why) for path, why in listing.passed_over.items()]
        # What lies under the source folder is the user's, and no record says which copies are ours.
        overwrite = self._overwrite and not self._output.is_relative_to(listing.source)
        for path in listing.others:
            target = self._output / listing.name(path)
            try:
                copy_whole(path, target, self._writer, overwrite=overwrite, is_dry=self._is_dry)
                copied.append(listing.name(path))
            except (ToolError, OSError) as error:
                rows.append(self._failed(path, error))
        for path in () if self._is_dry else listing.folders:  # for the empty ones
            try:
                target = self._writer.guard.output_folder(self._output / listing.name(path))
                target.mkdir(parents=True, exist_ok=True)
            except (ToolError, OSError) as error:
                rows.append(self._failed(path, error))
        return rows, copied

    def _copied(self, row: Outcome) -> Outcome:
        """Return the row of a video that has no encode, once the video itself stands in for it."""
        path, entry = self._listing.source / row.source, self._record.entries.get(row.source)
        copied = attrs.evolve(row, copied=True, output=row.source, size_bytes=row.source_bytes)
        has_encode = entry and entry.outcome.status == "done" and self._record.is_finished(entry)
        may_replace = self._overwrite and row.status == "skipped"
        if has_encode and not may_replace:  # the encode of an earlier run stays
            if row.status == "skipped":
                return attrs.evolve(row, reason=f"{row.reason}. An earlier encode stays.")
            return row
        if row.resumed and self._is_copied(row.source):
            return copied
        try:
            overwrite = may_replace or self._is_copied(row.source)
            target = self._output / row.source
            copy_whole(path, target, self._writer, overwrite=overwrite, is_dry=self._is_dry)
        except (ToolError, OSError) as error:
            return row if row.status == "failed" else self._failed(path, error)
        if not self._is_dry:
            self._record.add(attrs.evolve(copied, resumed=False), self._stamp(path), self._settings)
        return copied

    def _reply(self, rows: list[Outcome], copied: list[str]) -> dict[str, Any]:
        notes, sized = [], [each for each in rows if each.size_bytes is not None]
        if count := self._record.damaged_lines:
            notes.append(f"The record {RECORD} had {plural(count, 'damaged line')}.")
        totals: dict[str, float] = {
            "source_bytes": sum(each.source_bytes for each in sized),
            "size_bytes": sum(each.size_bytes or 0 for each in sized),
        }
        if self._is_dry:
            totals["seconds"] = round(sum(each.seconds or 0 for each in rows), 1)
        return {
            "totals": totals,
            "left_out": [each.source for each in rows if each.size_bytes is None],
            "notes": notes,
            "rows": list(map(attrs.asdict, rows)),
            "copied": copied,
        }

    def _blank(self, path: Path, status: str, reason: str | None = None) -> Outcome:
        size = path.stat().st_size if self._writer.guard.allows(path) and path.is_file() else 0
        name = self._listing.name(path)
        return Outcome(source=name, status=status, source_bytes=size, reason=reason)

    def _failed(self, path: Path, error: ToolError | OSError) -> Outcome:
        if path.is_symlink() and self._writer.guard.allows(path) and not path.exists():
            reason = "It is a link that leads to no file. Mend it, or remove it."
        elif isinstance(error, ToolError):
            reason = f"{error.message}. {error.for_arguments(Tune).hint}"
        else:
            reason = str(error)
        return self._blank(path, "failed", reason)

    def _is_copied(self, name: str) -> bool:
        """Tell whether the output has a copy of a video that we provably made."""
        entry = self._record.entries.get(name)
        return bool(entry and entry.outcome.copied and self._record.is_as_written(entry))

    def _is_ours(self, path: Path) -> bool:
        return path in self._recorded or any(each.wrote(path) for each in self._all_journals)

    @cached_property
    def _recorded(self) -> set[Path]:
        entries = filter(self._record.is_as_written, self._record.entries.values())
        return {self._output / str(each.outcome.output) for each in entries}

    @cached_property
    def _all_journals(self) -> list[Journal]:
        return list(map(Journal, self._journals.glob("*")))

    def _journal(self, stamp: str, output: str) -> Path:
        """Return the file that proves an encode ours, if the record lacks it after a stop."""
        work = json.dumps([stamp, self._settings, str(self._output / output)], sort_keys=True)
        return self._journals / hashlib.sha256(work.encode()).hexdigest()[:32]


def _within(progress: Progress, label: str, before: float, own: float, total: float) -> Progress:
    """Return a listener for one file's progress, which reports it as part of the whole."""
    share = 0.0

    def of_file(done: float, of_all: float | None, stage: str) -> None:
        nonlocal share
        share = max(share, min(1, done / of_all) if of_all else 0)
        progress(before + share * own, total, f"{label}, {share:.0%}, {stage}")

    return of_file
