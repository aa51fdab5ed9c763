"""What the control-plane pack hands to the host. It imports no gRPC."""

from collections.abc import Iterable, Sequence
from typing import Any

from vmaf_host import Command, Host, Runner, Tool, hookimpl
from vmaf_host_controlplane import arguments
from vmaf_host_controlplane.commands import commands
from vmaf_host_controlplane.settings import CONTROLLER, SERVER, ControlPlaneSettings

VMAF_HOST_API = 1
_OF_CORE = ("get_job", "cancel_job", "list_jobs")


def _tool(name: str, takes: type, description: str, **traits: Any) -> Tool:
    return Tool(
        name=name,
        description=description,
        arguments=takes,
        run=f"vmaf_host_controlplane.tools:{name}",
        inline=True,
        sets=("core", "vmafx") if name in _OF_CORE else ("vmafx",),
        open_world=any(map(ControlPlaneSettings().address_in, (CONTROLLER, SERVER))),
        **traits,
    )


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    return [
        _tool(
            "submit_job",
            arguments.SubmitJob,
            "Queue work that may take over a minute: a score (reference, distorted), or any slow "
            "tool (tool, arguments). Jobs have no time limit and outlive a restart. Then call "
            "get_job with wait.",
            cures={"timeout": "submit_job runs the same call with no time limit."},
            read_only=False,
            destructive=True,
            idempotent=False,
        ),
        _tool(
            "get_job",
            arguments.GetJob,
            "A job's status, progress (0-1) and seconds_left. Once COMPLETED, result is the tool's "
            "reply; read warnings before final_score.",
        ),
        _tool("cancel_job", arguments.OneJob, "Stop a job.", read_only=False, destructive=True),
        _tool("list_jobs", arguments.ListJobs, "List jobs, without their results."),
        _tool(
            "vmaf_score_remote",
            arguments.ScoreRemote,
            "Score two videos on the configured scoring server, or here if there is none.",
        ),
    ]


@hookimpl
def vmaf_host_instructions() -> str:
    return "Run work that may take over a minute with submit_job, then get_job with wait: 50."


@hookimpl
def vmaf_host_runner(host: Host, chosen: Sequence[str]) -> Runner | None:
    # With a controller elsewhere, get_job would not find a job that runs here.
    if "core" not in chosen or ControlPlaneSettings().controller:
        return None
    from vmaf_host_controlplane.jobs.long_calls import LongCalls

    return LongCalls(host)


@hookimpl
def vmaf_host_commands() -> Iterable[Command]:
    return commands()


@hookimpl
def vmaf_host_start(host: Host) -> None:
    if not ControlPlaneSettings().controller:
        from vmaf_host_controlplane.jobs import service

        service.start(host)


@hookimpl
def vmaf_host_stop(host: Host) -> None:
    from vmaf_host_controlplane.jobs import service

    service.stop(host)
