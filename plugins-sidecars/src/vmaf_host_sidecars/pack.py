"""The tools and hooks that the sidecars pack hands to the host. This imports no video library."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from vmaf_host import Command, Context, Prompt, Tool, hookimpl, hookspec
from vmaf_host_sidecars.encoding import arguments
from vmaf_host_sidecars.encoding.commands.declared import commands
from vmaf_host_sidecars.vmafx.arguments import Bench, PerShot, Roi, Vpl

VMAF_HOST_API = 1


class SidecarsHooks(Protocol):
    @hookspec(firstresult=True)
    def sidecars__saliency(
        self, model: Path, planes: tuple[Any, ...], depth: int, full_range: bool, context: Context
    ) -> Any:
        """Run a guarded model on a frame's Y, U and V arrays; return an array like Y, of 0 to 1."""

    @hookspec
    def sidecars__encoders(self, context: Context) -> Iterable[Any]:
        """Return the Encoders that a pack offers."""


def _tool(name: str, module: str, takes: type, description: str, **traits: Any) -> Tool:
    run = f"vmaf_host_sidecars.{module}:{name}"
    return Tool(name=name, description=description, arguments=takes, run=run, **traits)


@hookimpl
def vmaf_host_hookspecs() -> object:
    return SidecarsHooks


@hookimpl
def sidecars__encoders() -> Iterable[Any]:
    from vmaf_host_sidecars.encoding.encoders.own import own_encoders

    return own_encoders()


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    writes = {"read_only": False, "destructive": True}
    return [
        _tool(
            "tune_video",
            "encoding.tools.tune",
            arguments.TuneVideo,
            "Shrink a video, or every video in a folder, to the smallest file that reaches the "
            "target and keeps the rules. It takes about twice one encode, and a stopped call "
            "resumes; use submit_job for a long video. "
            "Read text, then rows: score is measured on the file. Tell the "
            "user of notes, and of dropped: what a file lacks of its source. A folder is mirrored: "
            "what does not shrink, or fails, is copied, and left_out lists what the output lacks.",
            in_parts="tune_in_parts",
            sets=("core",),
            bulky={"copied": "They are in the output folder."},
            **writes,
        ),
        _tool(
            arguments.TUNE_FILE,
            "encoding.tools.tune",
            arguments.Tune,
            "Tune one file.",
            internal=True,
        ),
        _tool(
            "tune_in_parts",
            "encoding.tools.tune",
            arguments.TuneInParts,
            "Run one step of tune_video on a cluster.",
            internal=True,
        ),
        _tool(
            "run_compare",
            "encoding.tools.compare",
            arguments.Compare,
            "Compare encoders by the one CRF at which each reaches a target (of VMAF, or of "
            "metric). To shrink a video, use tune_video. Slow: it encodes about 3 times "
            "for each target. Read rows: best_crf, score, size_percent (of the source), command. "
            "predicted means only samples were encoded. Tell the user of notes, and of dropped: "
            "what the file lacks of the source. Several encoders or presets at 3 or more targets "
            "give bd_rate against the first; negative saves bits.",
            sets=("vmafx",),
            **writes,
        ),
        _tool(
            "run_ladder",
            "encoding.tools.ladder",
            arguments.Ladder,
            "Build a bitrate ladder from the convex hull over resolutions, each scored at the "
            "source's size; with output_dir, write it with all sound and subtitles. "
            "dropped lists what it lacks. Slow: it encodes the whole source many times.",
            sets=("core", "vmafx"),
            main_arguments=(
                *("src", "output_dir", "format", "encoder", "preset", "resolutions", "targets"),
                *("quality_tiers", "metric", "maxrate", "audio", "crop", "plot", "overwrite"),
            ),
            **writes,
        ),
        _tool(
            "run_tune_per_shot",
            "encoding.tools.tune_per_shot",
            arguments.TunePerShot,
            "Measure the CRF that brings each shot to the target; with render, write and score the "
            "joined file. dropped lists what it lacks. end_frame is exclusive. Slow.",
            sets=("vmafx",),
            **writes,
        ),
        _tool(
            "list_encoders",
            "encoding.tools.encoders",
            arguments.ListEncoders,
            "Try each encoder.",
            internal=True,
        ),
        _tool(
            "vmaf_per_shot",
            "vmafx.per_shot",
            PerShot,
            "List a video's shots; end_frame is inclusive. predicted_crf is only a heuristic: "
            "run_tune_per_shot measures it.",
            sets=("vmafx",),
        ),
        _tool(
            "vmaf_roi",
            "vmafx.roi",
            Roi,
            "A map of QP offsets that moves quality to a frame's salient part, or with no model to "
            "its centre. Encoders take the addroi or svt_roi_map key.",
            sets=("vmafx",),
        ),
        _tool(
            "vmaf_bench",
            "vmafx.bench",
            Bench,
            "Time each feature extractor, or with validate compare SIMD, scalar and GPU results.",
            sets=("vmafx",),
            idempotent=False,
        ),
        _tool(
            "vmaf_vpl",
            "vmafx.vpl",
            Vpl,
            "Score two encoded videos with hardware decoding. Prefer vmaf_score_encoded.",
            sets=("vmafx",),
        ),
    ]


@hookimpl
def vmaf_host_instructions() -> str:
    return "tune_video shrinks a video or a folder to a VMAF target; run_ladder makes a ladder."


@hookimpl
def vmaf_host_prompts() -> Iterable[Prompt]:
    return [
        Prompt(
            name="smallest_encode",
            description="Make the smallest file that reaches a VMAF target",
            arguments={"source": "The video", "target": "Default: 93", "codec": "Default: av1"},
            defaults={"target": "93", "codec": "av1"},
            text="Make the smallest encode of $source that reaches the target. Use tune_video "
            "with that src, target $target, encoder $codec, and an output that you may "
            "write. Unless the video lasts only seconds, run it as a job. Tell me the "
            "file, its size, CRF and measured score, any notes, and that a slower preset would "
            "make it smaller still.",
        ),
        Prompt(
            name="build_ladder",
            description="Build a bitrate ladder, as a job",
            arguments={"source": "The video"},
            text="Build a bitrate ladder for $source. Run run_ladder as a job, with "
            "that src; leave the resolutions and targets alone unless I have named some. Call "
            "get_job with wait 50 until it ends, and tell me the time left in between. Show the "
            "rungs as a table, with any unreachable_targets and notes.",
        ),
    ]


@hookimpl
def vmaf_host_commands() -> Iterable[Command]:
    return commands()
