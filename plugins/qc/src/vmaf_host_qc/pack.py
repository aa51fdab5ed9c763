"""The tools and hooks that the qc pack hands to the host. This imports no video library."""

from collections.abc import Iterable

from vmaf_host import Command, Prompt, Tool, hookimpl
from vmaf_host_qc.arguments import CheckDelivery, CheckInParts
from vmaf_host_qc.commands import commands
from vmaf_host_qc.hooks import QcHooks

VMAF_HOST_API = 1


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    return [
        Tool(
            name="check_delivery",
            description="Pass or fail one file or a whole delivery; only this says that a file is "
            "fine. With several masters, matches each encode to its own by name; "
            "scores it, and checks sound, sync, pictures, flashes and manifests. specs asks if a "
            "platform will accept it; baseline, if a build got worse. Read text, then rows: "
            "failures come first, with start and end in seconds. A row fails on a broken rule, an "
            "untrusted score or a fault. Calling again does only new work; use submit_job for a "
            "long one.",
            arguments=CheckDelivery,
            run="vmaf_host_qc.tools:check_delivery",
            in_parts="check_in_parts",
            sets=("core",),
            main_arguments=(
                *("masters", "encodes", "pairs_file", "rules", "rules_file", "specs"),
                *("facts_only", "baseline", "save_baseline", "allow", "options", "html", "csv"),
                *("overwrite", "first_row"),
            ),
            read_only=False,
            destructive=True,
        ),
        Tool(
            name="check_in_parts",
            description="For clusters.",
            arguments=CheckInParts,
            run="vmaf_host_qc.tools:check_in_parts",
            internal=True,
        ),
    ]


@hookimpl
def scoring__metrics() -> Iterable[object]:
    from vmaf_host_qc.pictures.metric import PictureChecks

    return [PictureChecks()]


@hookimpl
def vmaf_host_hookspecs() -> object:
    return QcHooks


@hookimpl(tryfirst=True)
def qc__checks() -> Iterable[object]:
    from vmaf_host_qc.checks import dash, faults, hls_media, hls_tags

    return [*faults.CHECKS, *hls_tags.CHECKS, *hls_media.CHECKS, *dash.CHECKS]


@hookimpl
def vmaf_host_commands() -> Iterable[Command]:
    return commands()


@hookimpl
def vmaf_host_instructions() -> str:
    return "check_delivery checks many titles, a manifest, sound, or files with no reference."


@hookimpl
def vmaf_host_prompts() -> Iterable[Prompt]:
    return [
        Prompt(
            name="check_delivery",
            description="Check every encode of a delivery, and show what fails",
            arguments={"masters": "The folder of sources", "encodes": "The folder to deliver"},
            text="Can I ship $encodes? The masters are in $masters. Ask me for the rules, or use "
            "as_played>=80 and worst_second>=60 and say so. Run check_delivery, as a job if "
            "it is long. Tell me its sentence, then each failed row with its cause and "
            "its time. For the worst failure of the picture, call get_report with that row's "
            "report_id and view worst, and show me its frame with view_frame.",
        )
    ]
