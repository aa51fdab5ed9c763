"""The vmaf_vpl tool."""

import re
from pathlib import Path
from typing import Any

import attrs
import av
from av.codec.hwaccel import hwdevices_available

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Source
from vmaf_host_scoring.api import score_pair
from vmaf_host_sidecars.settings import VPL_VARIABLE
from vmaf_host_sidecars.vmafx.arguments import Vpl
from vmaf_host_sidecars.vmafx.bridge import HelperProgram

_PROGRAM = HelperProgram("vmaf_vpl", VPL_VARIABLE)


def vmaf_vpl(arguments: Vpl, context: Context) -> dict[str, Any]:
    if not re.fullmatch(r"/dev/dri/(renderD|card)[0-9]+", arguments.render_node):
        raise ToolError(
            "invalid_arguments",
            "render_node is not a DRM node",
            "Give /dev/dri/renderD<N> or /dev/dri/card<N>.",
        )
    if not re.fullmatch(r"\w[\w.-]*", arguments.model, re.ASCII):
        raise ToolError(
            "invalid_arguments", "model must be a bare name", "list_models gives the names."
        )
    echo = {
        "model": arguments.model,
        "device": arguments.device,
        "render_node": arguments.render_node,
    }
    if _PROGRAM.wanted(arguments.engine):
        return echo | _bridged(arguments)
    hardware, reasons = _working_hardware(arguments)
    if hardware is None and not arguments.fallback:
        raise ToolError(
            "hardware_unavailable",
            f"No hardware decoder takes these videos ({reasons})",
            "Pass fallback: true to decode in software, or use vmaf_score_encoded.",
        )
    sides = (Source((path,), hardware=hardware) for path in (arguments.ref, arguments.dis))
    facts: dict[str, Any] = score_pair(
        next(sides), next(sides), f"version={arguments.model}", arguments.frames or None, context
    )
    score, frames = round(facts["summary"]["mean"], 6), facts["alignment"]["frames_scored"]
    return echo | {
        "engine": "builtin",
        "decoder": hardware[0] if hardware else "software",
        "exit_code": 0,
        "stdout": f"Frames: {frames}\nVMAF: {score:.6f} (mean)\n",
        "stderr": "" if hardware else f"Decoded in software ({reasons})\n",
        "vmaf_score": score,
        "frames_processed": frames,
        **{key: facts[key] for key in ("summary", "warnings", "conversions", "report_id")},
    }


def _working_hardware(arguments: Vpl) -> tuple[tuple[str, str] | None, str]:
    has_node = Path(arguments.render_node).is_char_device()
    devices = {"vaapi": arguments.render_node, "qsv": arguments.render_node} if has_node else {}
    devices |= {"cuda": str(arguments.device), "videotoolbox": "", "d3d11va": str(arguments.device)}
    reasons = [] if has_node else [f"there is no {arguments.render_node}"]
    for kind, device in devices.items():
        if kind in hwdevices_available():
            try:
                for path in (arguments.ref, arguments.dis):
                    Source((path,), hardware=(kind, device)).open().close()
            except (ToolError, av.FFmpegError, RuntimeError, ValueError, OverflowError):
                reasons.append(f"{kind} does not open them")
            else:
                return (kind, device), ""
    return None, "; ".join(reasons)


def _bridged(arguments: Vpl) -> dict[str, Any]:
    argv = [
        "--ref",
        arguments.ref,
        "--dis",
        arguments.dis,
        "--model",
        arguments.model,
        "--frames",
        arguments.frames,
    ]
    argv += ["--device", arguments.device, "--render-node", arguments.render_node]
    if arguments.fallback:
        argv.append("--fallback")
    done = _PROGRAM.run(argv)
    reply = attrs.asdict(done) | {"engine": "cli"}
    if score := re.search(r"VMAF:\s*(-?\d+(?:\.\d+)?)\s*\(mean\)", done.stdout):
        reply["vmaf_score"] = float(score[1])
    if frames := re.search(r"Frames:\s*(\d+)", done.stdout):
        reply["frames_processed"] = int(frames[1])
    return reply
