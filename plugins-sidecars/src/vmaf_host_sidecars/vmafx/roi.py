"""The vmaf_roi tool."""

import base64
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Conformed, Conversion, Source, VideoInfo
from vmaf_host_sidecars.settings import ROI_VARIABLE
from vmaf_host_sidecars.sources import displayed
from vmaf_host_sidecars.vmafx import roi_maps
from vmaf_host_sidecars.vmafx.arguments import Roi
from vmaf_host_sidecars.vmafx.bridge import HelperProgram, reference_of

_PROGRAM = HelperProgram("vmaf_roi", ROI_VARIABLE)
_USE = (
    "The encoders reject qpfile and roi_map_base64. Give addroi to ffmpeg -vf with libx264 or "
    "libx265, or save svt_roi_map for SvtAv1EncApp --roi-map-file."
)
_CENTRE = (
    "No model was given: the map is a fixed centre prior, which does not look at the picture. "
)


def vmaf_roi(arguments: Roi, context: Context) -> dict[str, Any]:
    source = reference_of(arguments)
    with closing(source.open(threads=context.cores)) as video:
        info = video.info
        geometry = displayed(info)
        conversion = Conversion.of(info, geometry, info.colour())
        with closing(Conformed(video, conversion).frames(arguments.frame)) as frames:
            frame = next(frames, None)
        if frame is None:
            raise ToolError(
                "no_frames",
                f"The video has no frame {arguments.frame}",
                "probe_media gives its length.",
            )
        planes = tuple(frame.plane(index) for index in range(3))
    width, height, cell = geometry.width, geometry.height, arguments.ctu_size
    is_text, is_bridged = arguments.encoder == "x265", _PROGRAM.wanted(arguments.engine)
    stderr = ""
    if is_bridged:
        data, offsets, stderr = _bridged(arguments, source)
    else:
        if arguments.saliency_model:
            cells = roi_maps.cell_means(
                _saliency(arguments.saliency_model, planes, info, context), cell
            )
        else:
            cells = roi_maps.centre_prior(width, height, cell)
        offsets = roi_maps.offsets_of(cells, arguments.strength)
        data = (
            roi_maps.qpfile(offsets, arguments.frame, cell, arguments.strength).encode()
            if is_text
            else offsets.tobytes()
        )
    reply = {
        "engine": "cli" if is_bridged else "builtin",
        "exit_code": 0,
        "stderr": stderr,
        "encoder": arguments.encoder,
        "ctu_size": cell,
        "frame": arguments.frame,
        "bytes": len(data),
        "grid_cols": offsets.shape[1],
        "grid_rows": offsets.shape[0],
        "saliency": "onnx" if arguments.saliency_model else "placeholder",
        "sidecar_fmt": "qpfile" if is_text else "roi_map_int8",
        "note": _USE if arguments.saliency_model else _CENTRE + _USE,
    }
    if is_text:
        return reply | {
            "qpfile": data.decode(),
            "addroi": roi_maps.addroi_chain(offsets, cell, width, height),
        }
    svt = roi_maps.svt_roi_map(offsets, cell, width, height)
    return reply | {"roi_map_base64": base64.b64encode(data).decode(), "svt_roi_map": svt}


def _saliency(
    model: Path, planes: tuple[Any, ...], info: VideoInfo, context: Context
) -> roi_maps.Saliency:
    found = context.call_hook(
        "sidecars__saliency",
        model=model,
        planes=planes,
        depth=info.geometry.depth,
        full_range=bool(info.full_range),
        context=context,
    )
    if not found:
        raise ToolError(
            "pack_missing",
            "saliency_model needs the tinyai pack, which is not loaded",
            "Leave it out to get the centre prior.",
        )
    saliency = np.asarray(found[0], np.float32)
    if saliency.shape != planes[0].shape or not np.isfinite(saliency).all():
        raise ToolError(
            "invalid_model", f"{model} gave no finite map of the frame's size", "Use another model."
        )
    return saliency.clip(0, 1)


def _bridged(arguments: Roi, source: Source) -> tuple[bytes, roi_maps.Offsets, str]:
    width, height = _PROGRAM.require_raw(source)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "map")
        argv = ["--reference", arguments.reference, "--width", width, "--height", height]
        argv += [
            "--frame",
            arguments.frame,
            "--output",
            output,
            "--pixel_format",
            arguments.pixel_format,
        ]
        argv += ["--bitdepth", arguments.bitdepth, "--ctu-size", arguments.ctu_size]
        argv += ["--encoder", arguments.encoder, "--strength", float(arguments.strength)]
        if arguments.saliency_model:
            argv += ["--saliency-model", arguments.saliency_model]
        done = _PROGRAM.run(argv)
        try:
            data = output.read_bytes()
            is_text = arguments.encoder == "x265"
            offsets = np.loadtxt(output, np.int8) if is_text else np.frombuffer(data, np.int8)
            shape = -(-height // arguments.ctu_size), -(-width // arguments.ctu_size)
            return data, offsets.reshape(shape), done.stderr
        except (OSError, ValueError):
            raise _PROGRAM.failure("it wrote no readable map") from None
