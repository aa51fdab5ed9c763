"""The ONNX model that a score's `tiny_*` arguments name, loaded and ready to run."""

import hashlib
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vmaf_host import Context, ToolError
from vmaf_host_tinyai.models import codec
from vmaf_host_tinyai.models.gate import CheckedModel, pass_gate
from vmaf_host_tinyai.models.model import (
    FeatureModel,
    Floats,
    misfit,
    notice,
    require_kind,
    scores_of,
    sidecar_warnings,
)
from vmaf_host_tinyai.models.runtime import InferenceSession
from vmaf_host_tinyai.models.sidecar import Sidecar, read_sidecar
from vmaf_host_tinyai.models.verify import verify
from vmaf_host_tinyai.resize import resized

_QUANTISED = ("dynamic", "static", "qat")


class ScoringModel:
    """A model with the `names` of its scores, and the `features` that it reads if not pictures."""

    def __init__(self, options: Any, context: Context) -> None:
        self._options = options
        self.warnings: list[dict[str, str]] = []
        named = pass_gate(options.tiny_model, context)
        sidecar = read_sidecar(named.path, context)
        if options.tiny_model_verify:
            verify(named, context)
        kind = require_kind(named, sidecar, "features", "image")
        if kind == "image":
            self.warnings += sidecar_warnings(named, sidecar)
        self._model = model = self._weights_to_run(named, sidecar, context)
        self._fed = FeatureModel(model, sidecar) if kind == "features" else None
        self.features = self._fed.features if self._fed else ()
        self.names = _score_names(model, sidecar)
        self._codecs = self._codec_block()
        self._check_options()
        device = options.tiny_device or options.dnn_ep or "auto"
        threads = options.tiny_threads or (1 if self._fed else context.cores)
        self._session = InferenceSession(model, device, min(threads, 64))
        self.facts: dict[str, Any] = {
            "path": str(model.path),
            "sha256": model.sha256,
            "kind": kind,
            "provider": self._session.provider,
            "runtime_version": self._session.version,
            "verified": bool(options.tiny_model_verify),
        }
        if self._fed:
            self.facts |= {"features": list(self.features), "scaling": self._fed.scaling}
            if sidecar.pooling == "clip":
                self.facts["pooling"] = "clip"
            if sidecar.vmaf_model:
                self.facts["vmaf_model"] = sidecar.vmaf_model
            self.warnings += self._fed.warnings
        if not sidecar.higher_is_better:
            self.facts["higher_is_better"] = False
        parts = repr([sidecar, self.facts, self.warnings])
        self.identity = hashlib.sha256(model.runnable + parts.encode()).hexdigest()
        if self._fed:
            # A model that cannot run should say so before a long score, not after it.
            self._session.run(self._fed.blank_feeds())

    def score_features(self, rows: Floats) -> Floats:
        assert self._fed
        return self._fed.predict(self._session, rows, self._codecs)

    def score_picture(self, luma: NDArray[Any], depth: int) -> Floats:
        port, method = self._model.inputs[0], self._options.tiny_resize
        height, width = port.shape[2] or luma.shape[0], port.shape[3] or luma.shape[1]
        if luma.shape != (height, width):
            if method in (None, "disabled"):
                raise ToolError(
                    "size_mismatch",
                    f"The model takes {width}x{height}, and the frames are "
                    f"{luma.shape[1]}x{luma.shape[0]}",
                    "Pass tiny_resize: bilinear, bicubic or nearest, as the model was trained.",
                )
            luma = resized(luma, (height, width), method)
        picture = luma[None, None] / (255 << depth - 8)
        scores: Floats = scores_of(self._model, self._session.run({port.name: picture}), 1)[0]
        return scores

    def _weights_to_run(
        self, named: CheckedModel, sidecar: Sidecar, context: Context
    ) -> CheckedModel:
        if sidecar.quant_mode not in _QUANTISED or named.path.name.endswith(".int8.onnx"):
            return named
        twin = named.path.with_suffix(".int8.onnx")
        if self._options.tiny_model_verify:
            reason = "the signature does not cover it"
        elif os.path.lexists(twin):
            return pass_gate(twin, context)
        else:
            reason = "there is none"
        message = f"The sidecar asks for {twin.name}, but {reason}; the unquantised model ran."
        self.warnings.append(notice("not_quantised", message))
        return named

    def _codec_block(self) -> Floats | None:
        options = self._options
        given = options.tiny_codec, options.tiny_preset, options.tiny_crf
        if not (self._fed and self._fed.takes_codec):
            if given != (None, None, None):
                raise misfit(
                    self._model,
                    "has no codec input",
                    "Leave out tiny_codec, tiny_preset and tiny_crf.",
                )
            return None
        sidecar, preset = self._fed.sidecar, options.tiny_preset or ""
        if options.tiny_codec is None or options.tiny_crf is None:
            raise ToolError(
                "invalid_arguments",
                f"{self._model.path} is codec-aware, so it needs tiny_codec and tiny_crf",
                f"It knows {', '.join(sidecar.encoders)}.",
            )
        if not codec.knows_preset(sidecar, options.tiny_codec, preset):
            said = f"{preset[:40]!r} is not a preset that it knows" if preset else "none was given"
            self.warnings.append(
                notice("preset_assumed", f"The model got the middle preset, as {said}.")
            )
        if doubt := codec.crf_doubt(sidecar, options.tiny_crf, options.tiny_crf):
            self.warnings.append(notice("out_of_range", doubt))
        return np.array([codec.codec_block(sidecar, options.tiny_codec, preset, options.tiny_crf)])

    def _check_options(self) -> None:
        ports = [*self._model.inputs, *self._model.outputs]
        if self._options.tiny_fp16 and all(port.type != "float16" for port in ports):
            self.warnings.append(
                notice("fp16_unused", "The model declares no float16, so tiny_fp16 did nothing.")
            )


def _score_names(model: CheckedModel, sidecar: Sidecar) -> tuple[str, ...]:
    stem = sidecar.name or "vmaf_tiny_model"
    outputs = [port.name for port in model.outputs]
    if len(sidecar.output_names) == len(outputs):
        outputs = list(sidecar.output_names)
    names = [stem] if len(outputs) == 1 else [f"{stem}_{each}" for each in outputs]
    # They become XML attributes and CSV headers.
    return tuple(re.sub(r"^(?=[^A-Za-z_])|[^\w.-]", "_", n[:100], flags=re.ASCII) for n in names)
