"""`vmaf-host controller` and `vmaf-host jobs`."""

import argparse
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from vmaf_host import Command, Terminal
from vmaf_host_controlplane.arguments import UNFINISHED
from vmaf_host_controlplane.settings import ControlPlaneSettings

_AN_HOUR = 3600


def commands() -> list[Command]:
    return [
        Command(
            name="controller",
            help="serve jobs over gRPC, on this machine or on a Dask cluster",
            configure=_configure_controller,
            run=_controller,
            guarded=True,
        ),
        Command(
            name="jobs",
            help="list the jobs, or run queued ones to their end",
            configure=_configure_jobs,
            run=_jobs,
        ),
    ]


def _configure_controller(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        default="127.0.0.1:9090",
        metavar="HOST:PORT",
        help="beyond loopback it needs VMAFX_CONTROLLER_TOKEN (default: %(default)s)",
    )
    parser.add_argument(
        "--no-auth",
        action="store_true",
        help="on loopback, ask for no token, so that every local user can run jobs",
    )
    parser.add_argument("--tls-cert", metavar="PEM", help="serve TLS with this certificate")
    parser.add_argument("--tls-key", metavar="PEM", help="its key")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run jobs on this Dask cluster")
    parser.add_argument(
        "--scheduler-tls", nargs=3, metavar=("CA", "CERT", "KEY"), help="for a tls:// scheduler"
    )
    parser.add_argument(
        "--drain",
        type=int,
        default=30,
        metavar="SECONDS",
        help="how long running jobs may go on after SIGTERM (default: %(default)s)",
    )


def _controller(options: argparse.Namespace, terminal: Terminal) -> int:
    from vmaf_host_controlplane.wire.server import serve

    serve(terminal.host, options)
    return 0


def _configure_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "run"), default="list")
    parser.add_argument("ids", nargs="*", metavar="JOB_ID", help="default: all that apply")


def _jobs(options: argparse.Namespace, terminal: Terminal) -> int:
    if options.action == "run":
        return _run(options.ids or [job["id"] for job in _unfinished(terminal)][::-1], terminal)
    if options.ids:
        terminal.print_json({"jobs": [_job(job_id, terminal) for job_id in options.ids]})
        return 0
    listing = terminal.call("list_jobs").data
    for job in listing["jobs"]:
        subject = job["scoring"]["distorted"] if "scoring" in job else job.get("tool", "")
        subject = f"{subject} {job.get('source', '')}".strip()
        is_scored = job["status"] == "COMPLETED" and job["final_score"] is not None
        score = f"{job['final_score']:.2f}" if is_scored else "-"
        terminal.print(
            f"{job['id']}  {job['status']:<9} {score:>6}  {subject}  {job['error']}".strip()
        )
    if not listing["jobs"]:
        terminal.print("There are no jobs.")
    elif listing["truncated"]:
        terminal.print("There are more; see list_jobs.")
    return 0


def _unfinished(terminal: Terminal) -> Iterator[Mapping[str, Any]]:
    query = {"status_filter": UNFINISHED, "limit": 500}
    offset, has_more = 0, True
    while has_more:
        page = terminal.call("list_jobs", query | {"offset": offset}).data
        yield from page["jobs"]
        offset, has_more = offset + page["count"], page["truncated"]


def _run(ids: list[str], terminal: Terminal) -> int:
    from vmaf_host_controlplane.jobs import service

    for job_id in ids:
        _job(job_id, terminal)
    if not ControlPlaneSettings().controller:
        service.start(terminal.host, only={job_id.strip() for job_id in ids})
    try:
        ended = [_awaited(job_id, terminal) for job_id in ids]
    except BaseException:
        print("Stopped. Unfinished jobs stay in the queue.", file=sys.stderr)
        raise
    finally:
        service.stop(terminal.host)
    terminal.print_json({"jobs": ended})
    return 0 if all(map(_has_succeeded, ended)) else 3


def _has_succeeded(job: Mapping[str, Any]) -> bool:
    """Say whether a job has a result.

    One that completes with an error has either a doubtful score, which counts, or nothing to show.
    """
    return job["status"] == "COMPLETED" and (job["final_score"] is not None or not job["error"])


def _job(job_id: str, terminal: Terminal, wait: float = 0) -> Mapping[str, Any]:
    return terminal.call("get_job", {"job_id": job_id, "wait": wait}).data


def _awaited(job_id: str, terminal: Terminal) -> Mapping[str, Any]:
    while (job := _job(job_id, terminal, _AN_HOUR))["status"] in UNFINISHED:
        pass
    return job
