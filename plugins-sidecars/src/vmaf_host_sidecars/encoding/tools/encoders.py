"""The list_encoders tool, which serves `vmaf-host encoders`."""

from typing import Any

from vmaf_host import Context
from vmaf_host_sidecars.encoding.arguments import ListEncoders
from vmaf_host_sidecars.encoding.encoders.registry import (
    EncoderUnavailable,
    all_encoders,
    runner_of,
)
from vmaf_host_sidecars.encoding.encoders.runner import runners


def list_encoders(arguments: ListEncoders, context: Context) -> dict[str, Any]:
    runners()  # a wrong VMAF_HOST_FFMPEG is said once
    rows = []
    for name, encoder in all_encoders(context).items():
        row: dict[str, Any] = {"name": name, "quality_range": encoder.quality_range}
        row |= {"presets": list(encoder.presets), "profiles": list(encoder.profiles)}
        try:
            runner = runner_of(encoder)
        except EncoderUnavailable as error:
            rows.append(row | {"ok": False, "error": error.reason})
        else:
            rows.append(row | {"ok": True, "ffmpeg_bin": runner.program, "version": runner.version})
    return {"encoders": rows}
