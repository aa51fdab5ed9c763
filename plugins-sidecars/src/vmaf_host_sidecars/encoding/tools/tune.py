"""The tune_video tool, for a file or a folder, on this machine or in parts on a cluster."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, Progress, Reply, ToolError
from vmaf_host_media import plural
from vmaf_host_sidecars.encoding.arguments import (
    TUNE_FILE,
    USUAL_TARGET,
    Tune,
    TuneInParts,
    TuneVideo,
)
from vmaf_host_sidecars.encoding.encoders.registry import settings_for
from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings
from vmaf_host_sidecars.encoding.folder.batch import FolderTuner
from vmaf_host_sidecars.encoding.folder.record import Outcome
from vmaf_host_sidecars.encoding.pieces.aims import parse_rules
from vmaf_host_sidecars.encoding.pieces.dry_run import DryRun
from vmaf_host_sidecars.encoding.pieces.store import PieceStore, Task, Waiting, Workers
from vmaf_host_sidecars.encoding.pieces.writer import PieceSearch
from vmaf_host_sidecars.encoding.tools.compare import compare
from vmaf_host_sidecars.encoding.tuning.cost import in_bytes, in_time
from vmaf_host_sidecars.encoding.tuning.curve import CurveSearch
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe, recipe_for
from vmaf_host_sidecars.encoding.tuning.enhancement import without_gaming
from vmaf_host_sidecars.encoding.tuning.master import guarded_source
from vmaf_host_sidecars.encoding.tuning.session import TuningSession, open_session

_PARTS_FOR_A_WORKER = 8
"""A cluster allows this many parts for each of its workers."""
_OF_STUDIES = {"targets", "target_vmaf", "target_vmafs", "presets", "plot", "report", "output_dir"}


def tune_video(arguments: TuneVideo, context: Context) -> Reply | Mapping[str, Any]:
    return _Call(arguments, context).run() or {}


def tune_file(arguments: Tune, context: Context, workers: Workers | None = None) -> Reply:
    def search(given: Tune) -> Reply:
        def new_search(
            session: TuningSession, settings: EncoderSettings, targets: list[float]
        ) -> CurveSearch:
            if given.output or given.output_dir:
                return PieceSearch(session, given, _recipe(session, settings), targets, workers)
            return DryRun(session, given, recipe_for(session.master, settings), targets)

        return compare(given, context, new_search, parse_rules(given.rules))

    return without_gaming(search, _with_defaults(arguments, context))


def tune_in_parts(step: TuneInParts, context: Context) -> Reply | Mapping[str, Any]:
    """Run one step on a cluster. The parts leave their pieces in the home, for the next step."""
    if step.task:
        with suppress(ToolError):  # the next step does the task itself, and reports its error
            _do_task(context.check(TUNE_FILE, step.file), Task(**step.task), context)
        return {}
    workers = Workers(max(1, step.most_parts // _PARTS_FOR_A_WORKER), step.tried)
    call = _Call(context.check(step.tool, step.arguments), context, workers)
    call.outcomes = {name: Outcome(**each) for name, each in step.outcomes.items()}
    if reply := call.run():
        return reply
    outcomes = {name: attrs.asdict(each) for name, each in call.outcomes.items()}
    tried = [Task(**each["task"]).name for each in call.parts]
    return {"parts": call.parts, "then": {"tried": tried, "outcomes": outcomes}}


class _Call:
    """One call of tune_video. On a cluster it goes as far as it can, and lists the next parts."""

    def __init__(
        self, arguments: TuneVideo, context: Context, workers: Workers | None = None
    ) -> None:
        self._context, self._workers = context, workers
        self._arguments = _as_of_a_file(arguments)
        self.parts: list[dict[str, Any]] = []
        self.outcomes: dict[str, Outcome] = {}

    def run(self) -> Reply | Mapping[str, Any] | None:
        try:
            return self._run()
        except ToolError as error:
            hint = error.for_arguments(Tune).hint
            others = attrs.fields_dict(Tune).keys() - attrs.fields_dict(TuneVideo).keys()
            if named := sorted(others.intersection(re.findall(r"(\w+_\w+|\w+(?=: ))", hint))):
                hint += f" For tune_video, {named[0]} goes in options."
            raise ToolError(error.code, error.message, hint) from None

    def _run(self) -> Reply | Mapping[str, Any] | None:
        arguments, context = dict(self._arguments), self._context
        context.check(TUNE_FILE, arguments)
        try:
            folder = context.guard.input_folder(arguments["src"])
        except ToolError:  # it is no folder, and as a file it gets its own error
            return self._file(arguments, context)
        if not (output := arguments.pop("output", None)):
            message = f"{folder} is a folder, so its encodes need one too"
            raise ToolError("invalid_arguments", message, "Name a folder in output.")
        del arguments["src"]
        batch = FolderTuner(folder, Path(output), arguments, context, context.home)
        batch.outcomes = self.outcomes
        reply = batch.run(self._of_folder, context.progress)
        return reply and {"text": _in_words(reply), **reply}

    def _of_folder(
        self, arguments: dict[str, Any], journal: Path, progress: Progress
    ) -> Mapping[str, Any] | None:
        if self._workers and len(self.parts) >= 2 * self._workers.count:
            return None
        reply = self._file(arguments, self._context.reporting_to(progress))
        return reply.data if reply else None

    def _file(self, arguments: dict[str, Any], context: Context) -> Reply | None:
        try:
            return tune_file(context.check(TUNE_FILE, arguments), context, self._workers)
        except Waiting as waiting:
            file = arguments | {"model": waiting.model}
            self.parts += [{"file": file, "task": attrs.asdict(each)} for each in waiting.tasks]
            return None


def _as_of_a_file(arguments: TuneVideo) -> dict[str, Any]:
    """Return tune_video's arguments in the form in which one file takes them."""
    own = attrs.asdict(arguments)
    options, own["encoders"] = own.pop("options"), own.pop("encoder")
    if strays := ", ".join(sorted(options.keys() & {*own, "encoder", *_OF_STUDIES})):
        hint = "Give it as tune_video's own argument or, for a study, call run_compare."
        raise ToolError("invalid_arguments", f"options cannot hold {strays}", hint)
    return {key: value for key, value in own.items() if value is not None} | dict(options)


def _with_defaults(arguments: Tune, context: Context) -> Tune:
    """Fill in the usual target, and an encoder that suits the source."""
    if arguments.target is None and arguments.metric in (None, "vmaf"):
        arguments = attrs.evolve(arguments, target=USUAL_TARGET)
    if arguments.dry_run:
        arguments = attrs.evolve(arguments, output=None, output_dir=None)
    if arguments.encoders:
        return arguments
    with closing(guarded_source(arguments, context).open()) as video:
        if video.info.transfer not in ("pq", "hlg"):
            return attrs.evolve(arguments, encoders="libx264")
    profile = arguments.profile or (None if arguments.pix_fmt else "main10")
    return attrs.evolve(arguments, encoders="libx265", profile=profile)


def _recipe(session: TuningSession, settings: EncoderSettings) -> EncodeRecipe:
    # A piece's pipeline fills and drains, so it takes more threads than cores to keep those busy.
    threads = settings.threads * 3 // 2
    return recipe_for(session.master, attrs.evolve(settings, joinable=True, threads=threads))


def _do_task(arguments: Tune, task: Task, context: Context) -> None:
    arguments = _with_defaults(arguments, context)
    settings = settings_for(str(arguments.encoders), arguments, context)
    with open_session(arguments, context, parse_rules(arguments.rules)) as session:
        PieceStore(session, _recipe(session, settings)).do(task)


def _in_words(reply: Mapping[str, Any]) -> str:
    totals, rows = reply["totals"], reply["rows"]
    counts = Counter(row["status"] for row in rows)
    text = f"{plural(len(rows), 'file')}: {', '.join(f'{n} {kind}' for kind, n in counts.items())}."
    text += f" {in_bytes(totals['source_bytes'])} became {in_bytes(totals['size_bytes'])}."
    if "seconds" in totals:
        text = f"Nothing was written. {text.replace(' became ', ' would become ')}"
        text += f" That would take about {in_time(totals['seconds'])}."
    if left_out := reply["left_out"]:
        text += f" The output lacks {plural(len(left_out), 'file')}, so keep those: see left_out."
    return text
