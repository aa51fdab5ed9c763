"""Taking jobs from the ledger, running them, and taking over those of dead servers."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import attrs

from vmaf_host import Host, Progress, Reply, ToolError
from vmaf_host_controlplane import scores
from vmaf_host_controlplane.jobs.executor import JobExecutor
from vmaf_host_controlplane.jobs.job import DAMAGED, Job, JobRequest
from vmaf_host_controlplane.jobs.ledger import ledger_in, visible_to
from vmaf_host_controlplane.jobs.runner_lock import RunnerLock, requeue_orphans

_TICK_SECONDS = 0.25
_PROGRESS_SECONDS = 0.5
_MOST_CRASHES = 3
_LEAST_PACE = 0.001
"""A smaller share of progress than this says nothing of the time left."""
_Work = Callable[[], tuple[Reply, str]]
"""A job's work returns its reply, and the node that made it."""
_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, host: Host, executor: JobExecutor, only: set[str] | None) -> None:
        """Start taking jobs: any, or just those whose ids are in `only`."""
        self._host, self._executor, self._only = host, executor, only
        self._ledger = ledger_in(host.settings.home)
        self._visible = visible_to(host.guard)
        self._runner_lock: RunnerLock | None = None
        self._cancels: dict[str, threading.Event] = {}
        self._not_ours: set[str] = set()
        self._waiting: dict[str, Job] = {}
        self._slots = 1
        self._ticking = threading.Lock()
        self._woken = threading.Event()
        self._takes_jobs = self._watches = True
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @property
    def is_full(self) -> bool:
        return len(self._cancels) >= self._slots

    def wake(self) -> None:
        self._woken.set()

    def adopt(
        self,
        job_id: str,
        request: JobRequest,
        files: Sequence[str],
        cancel: threading.Event,
        outcome: Callable[[], Reply],
    ) -> Progress:
        """Make a job of a call that is running, and return the listener for its progress."""
        node = self._executor.name
        with self._ticking:
            runner = self._locked().name
            self._ledger.add_running(job_id, request, files, runner, node)
            self._start(job_id, request, runner, cancel, lambda: (outcome(), node))
        return _ProgressNotes(partial(self._ledger.note, job_id, runner))

    def stop(self, grace: float) -> None:
        """Stop taking jobs, and requeue those that have not ended after `grace` seconds."""
        self._takes_jobs = False
        self._await_jobs(grace)
        self._watches = False
        self.wake()
        self._thread.join()
        for cancel in list(self._cancels.values()):
            cancel.set()
        self._await_jobs(5)
        if self._runner_lock and not self._cancels:
            self._runner_lock.close()

    def _await_jobs(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._cancels and time.monotonic() < deadline:
            time.sleep(0.02)

    def _watch(self) -> None:
        last_error = ""
        while self._watches:
            self._woken.clear()
            try:
                if self._ledger.exists():
                    with self._ticking:
                        self._tick()
                last_error = ""
            except Exception as error:
                if str(error) != last_error:
                    last_error = str(error)
                    _log.warning("Jobs are on hold: %s", last_error)
            self._woken.wait(_TICK_SECONDS)

    def _tick(self) -> None:
        running = self._ledger.running()
        lock = self._locked()
        for job_id, cancel in list(self._cancels.items()):
            if running.get(job_id) != lock.name:
                cancel.set()
        requeue_orphans(self._ledger, running, lock.name)
        self._slots = max(1, self._executor.slots())
        if self.is_full:
            return
        for job_id in self._ledger.pending(self._visible):
            if not self._takes_jobs or self.is_full:
                break
            if job_id not in self._not_ours and (self._only is None or job_id in self._only):
                self._try(job_id, lock.name)

    def _locked(self) -> RunnerLock:
        """Return this server's runner lock, made again if its folder has gone.

        Without one, other servers would take this one for dead.
        """
        if not (self._runner_lock and self._runner_lock.path.exists()):
            if self._runner_lock:
                self._runner_lock.close()
            self._runner_lock = RunnerLock(self._ledger.folder)
            for journal in self._ledger.journals.glob("*"):  # left by a kill just after an end
                self._ledger.forget_journal(journal.name)
        return self._runner_lock

    def _try(self, job_id: str, runner: str) -> None:
        known = self._waiting.get(job_id)
        job = known or self._ledger.find(job_id, self._visible)
        if job is None or job_id in self._cancels:
            return
        if job.error_code == DAMAGED.code:
            self._ledger.set_aside(job_id)
        elif not (known or self._may_run(job.request)):
            self._not_ours.add(job_id)
        elif reason := self._executor.reason_to_wait(job.request):
            if job.stage != reason:
                self._ledger.note(job_id, None, stage=reason)
            self._waiting[job_id] = attrs.evolve(job, stage=reason)
        elif self._ledger.claim(job_id, runner, self._executor.name):
            self._waiting.pop(job_id, None)
            cancel = threading.Event()
            work = partial(self._execute, job, runner, cancel)
            self._start(job_id, job.request, runner, cancel, work)

    def _start(
        self, job_id: str, request: JobRequest, runner: str, cancel: threading.Event, work: _Work
    ) -> None:
        self._cancels[job_id] = cancel
        run = partial(self._run, job_id, request, runner, work)
        threading.Thread(target=run, daemon=True).start()

    def _may_run(self, request: JobRequest) -> bool:
        """Say whether to run a job here, or leave it to a server with its pack and folders."""
        ours, theirs = self._host.guard.access, request.access
        has_all_their_roots = ours.trusted or (
            not theirs.trusted
            and set(theirs.read_roots) <= set(ours.read_roots)
            and set(theirs.write_roots) <= set(ours.write_roots)
        )
        try:
            self._host.tool(request.tool)
            if not has_all_their_roots:
                self._host.check(request.tool, request.arguments, access=theirs)
        except ToolError as error:
            # A job that was named is wanted now, even if it can only fail.
            return self._only is not None or error.code not in ("path_not_allowed", "unknown_tool")
        return True

    def _run(self, job_id: str, request: JobRequest, runner: str, work: _Work) -> None:
        ledger, cancel = self._ledger, self._cancels[job_id]
        try:
            reply, node = work()
            doubt = reply.failure or scores.doubt_about(reply.data)
            score = scores.mean_score(reply.data)
            end = partial(
                ledger.complete, job_id, runner, reply, node=node, final_score=score, error=doubt
            )
        except ToolError as error:
            failure = scores.in_pair_terms(error) if request.scoring else error
            end = partial(ledger.fail, job_id, runner, failure)
            if error.code == "out_of_reach":
                self._not_ours.add(job_id)
            if error.code in ("cancelled", "busy", "out_of_reach") or cancel.is_set():
                cancel.wait(_TICK_SECONDS)
                end = partial(ledger.give_back, job_id, runner)
        except Exception as error:
            _log.exception("job %s failed in the controller", job_id)
            failure = ToolError("internal_error", repr(error), "See the controller's stderr.")
            end = partial(ledger.fail, job_id, runner, failure)
        self._record(end)
        ledger.forget_journal(job_id)
        del self._cancels[job_id]
        self.wake()

    def _execute(self, job: Job, runner: str, cancel: threading.Event) -> tuple[Reply, str]:
        progress = _ProgressNotes(partial(self._ledger.note, job.id, runner))
        access = attrs.evolve(job.request.access, journal=self._ledger.journals / job.id)
        request = attrs.evolve(job.request, access=access)
        run = partial(self._executor.run, request, progress, cancel, lasting=True)
        for _ in range(_MOST_CRASHES - 1):
            try:
                return run()
            except ToolError as error:
                if error.code != "worker_crashed":
                    raise
        return run()

    def _record(self, end: Callable[[], None]) -> None:
        """Record a job's end, trying again from memory for as long as the disk is full."""
        while True:
            try:
                return end()
            except (ToolError, OSError) as error:
                _log.warning("A job's end cannot be recorded yet: %s", error)
                if not self._watches:
                    return None
                time.sleep(2)


class _ProgressNotes:
    def __init__(self, note: Callable[..., None]) -> None:
        self._note = note
        self._noted = 0.0
        self._since = 0.0, 2.0
        """The current pace is measured from this time, and from the share that was done then."""
        self._share = 2.0

    def __call__(self, done: float, total: float | None, message: str) -> None:
        now = time.monotonic()
        share = min(1.0, done / total) if total else None
        if share is not None:
            if share < self._share:
                self._since = now, share
            self._share = share
        if now - self._noted < _PROGRESS_SECONDS:
            return
        self._noted = now
        left = None
        began, share_then = self._since
        if share is not None and share - share_then >= _LEAST_PACE:
            left = round((now - began) * (1 - share) / (share - share_then), 1)
        with suppress(ToolError):
            self._note(progress=share and round(share, 4), seconds_left=left, stage=message[:200])
