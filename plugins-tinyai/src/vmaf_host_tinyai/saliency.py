"""A saliency model on one frame, for the sidecars pack."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.models.gate import CheckedModel, pass_gate
from vmaf_host_tinyai.models.model import Floats, misfit, require_kind
from vmaf_host_tinyai.models.runtime import InferenceSession
from vmaf_host_tinyai.models.sidecar import read_sidecar

_BT709 = np.array([[1, 0, 1.5748], [1, -0.187324, -0.468124], [1, 1.8556, 0]], np.float32)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def saliency_map(
    path: Path, planes: tuple[NDArray[Any], ...], depth: int, full_range: bool, context: Context
) -> Floats:
    model = pass_gate(path, context)
    require_kind(model, read_sidecar(model.path, context), "saliency")
    _, channels, *size = model.inputs[0].shape
    height, width = planes[0].shape
    if size[0] not in (None, height) or size[1] not in (None, width):
        raise misfit(
            model,
            f"takes {size[1]}x{size[0]}, and the frame is {width}x{height}",
            "Export it for this size, or with open height and width.",
        )
    levels = [plane.astype(np.float32) / 2 ** (depth - 8) for plane in planes]
    if channels == 1:
        picture = np.floor(levels[0] + 0.5).clip(0, 255)[None] / 255
    else:
        picture = (_rgb(levels, full_range) - _IMAGENET_MEAN) / _IMAGENET_STD
    found = _run_padded(model, InferenceSession(model, threads=context.cores), picture)
    if found.max() < 0 or found.min() > 1:
        raise misfit(
            model,
            f"gives {found.min():g} to {found.max():g}, and a saliency map lies between 0 and 1",
            "Export it with its final sigmoid.",
        )
    steps: Floats = np.floor(found.clip(0, 1) * 255 + 0.5)
    return steps / 255


def _rgb(levels: list[Floats], full_range: bool) -> Floats:
    height, width = levels[0].shape
    rows, columns = (
        np.arange(full) >> int(part < full)
        for full, part in zip((height, width), levels[1].shape, strict=True)
    )
    black, luma_span, chroma_span = (0, 255, 255) if full_range else (16, 219, 224)
    chroma = [(plane[np.ix_(rows, columns)] - 128) / chroma_span for plane in levels[1:]]
    rgb: Floats = np.tensordot(_BT709, np.stack([(levels[0] - black) / luma_span, *chroma]), 1)
    return rgb.clip(0, 1)


def _run_padded(model: CheckedModel, session: InferenceSession, picture: Floats) -> Floats:
    """Run a model on a picture, padded further each time that the model fails.

    A U-Net takes only sizes that its poolings divide, and does not say which.
    """
    _, height, width = picture.shape
    is_open = model.inputs[0].shape[2:] == (None, None)
    multiples = (1, 8, 32) if is_open else (1,)
    paddings = list(dict.fromkeys((-height % n, -width % n) for n in multiples))
    for down, across in paddings:
        padded = np.pad(picture, ((0, 0), (0, down), (0, across)), "edge")
        try:
            found = session.run({model.inputs[0].name: padded[None]})[0]
        except ToolError as error:
            if error.code != "model_failed" or (down, across) == paddings[-1]:
                raise
            continue
        if found.size == padded[0].size:
            return found.reshape(padded[0].shape)[:height, :width].astype(np.float32)
    raise misfit(model, "gives a map of another size than the frame", "Use another model.")
