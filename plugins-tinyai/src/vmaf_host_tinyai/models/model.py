"""A checked model with its sidecar: what kind it is, and how it is fed."""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from vmaf_host import ToolError, nearest
from vmaf_host_tinyai.models import codec
from vmaf_host_tinyai.models.gate import CheckedModel
from vmaf_host_tinyai.models.runtime import InferenceSession
from vmaf_host_tinyai.models.scaling import find_scaling
from vmaf_host_tinyai.models.sidecar import READ_KEYS, Sidecar

Kind = Literal["features", "image", "saliency"]
Floats = NDArray[np.floating[Any]]

USUAL_FEATURES = ("adm2", "vif_scale0", "vif_scale1", "vif_scale2", "vif_scale3", "motion2")
_FLOATS = ("float16", "float32", "float64")
_BATCH = 4096
_MAX_OUTPUTS = 8


def notice(code: str, message: str) -> dict[str, str]:
    return {"code": code, "message": message}


def short_name(feature: str) -> str:
    """Return one spelling for `ADM2`, `integer_adm2` and `VMAF_integer_feature_adm2_score`."""
    name = re.sub(r"[\s_-]+", "_", feature.strip().lower())
    return re.sub(r"^vmaf_integer_feature_(\w+)_score$", r"\1", name).removeprefix("integer_")


def kind_of(model: CheckedModel, sidecar: Sidecar) -> Kind:
    inputs, outputs = model.inputs, model.outputs
    ranks = [len(port.shape) for port in inputs]
    takes_one = all(port.type in _FLOATS and port.shape[:1] in ((1,), (None,)) for port in inputs)
    if takes_one and len(outputs) <= _MAX_OUTPUTS and sidecar.kind != "filter":
        if ranks in ([2], [2, 2]):
            return "features"
        gives_map = len(outputs[0].shape) > 2 and outputs[0].shape[-2:] != (1, 1)
        if ranks == [4] and inputs[0].shape[1] in ((1, 3) if gives_map else (1,)):
            return "saliency" if gives_map else "image"
    raise misfit(
        model,
        "is a filter" if sidecar.kind == "filter" else f"takes {', '.join(map(str, inputs))}",
        "A quality model takes features [1, F], perhaps with a codec block, or luma [1, 1, H, W]; "
        "a saliency model takes [1, 1 or 3, H, W].",
    )


def require_kind(model: CheckedModel, sidecar: Sidecar, *wanted: Kind) -> Kind:
    uses = {
        "features": "It is for compare_models, or for a score by vmaf_score_encoded.",
        "image": "It is for a no-reference score by vmaf_score_encoded.",
        "saliency": "It is for vmaf_roi.",
    }
    if (kind := kind_of(model, sidecar)) not in wanted:
        raise misfit(model, f"is of the kind {kind!r}, not {' or '.join(wanted)}", uses[kind])
    return kind


def sidecar_warnings(model: CheckedModel, sidecar: Sidecar) -> list[dict[str, str]]:
    found = []
    is_quantised = model.path.name.endswith(".int8.onnx")
    if not is_quantised and (sidecar.sha256 or model.sha256).lower() != model.sha256:
        message = "The sidecar's sha256 is not this file's, so it may describe another model."
        found.append(notice("sidecar_mismatch", message))
    if unknown := [f"{k[:40]!r}{nearest(k, READ_KEYS)}" for k in sidecar.unknown_keys[:20]]:
        message = (
            f"The sidecar has keys that mean nothing here, and were ignored: {', '.join(unknown)}."
        )
        found.append(notice("unknown_keys", message))
    return found


def misfit(model: CheckedModel, problem: str, hint: str) -> ToolError:
    return ToolError("invalid_model", f"{model.path} {problem}", hint)


def scores_of(model: CheckedModel, outputs: list[NDArray[Any]], count: int) -> Floats:
    """Return a model's checked scores, with a row for each input and a column for each output."""
    for port, values in zip(model.outputs, outputs, strict=True):
        if values.size != count:
            raise misfit(
                model,
                f"gave {values.size} values in {port.name!r} for {count} input(s)",
                "A quality model gives one score for each.",
            )
    scores = np.stack([each.ravel() for each in outputs], axis=1).astype(np.float64)
    if not np.isfinite(scores).all():
        raise ToolError(
            "model_failed",
            f"{model.path} gave NaN or infinity",
            "Check the order and the scaling of its inputs in the sidecar.",
        )
    return scores


class FeatureModel:
    def __init__(
        self, model: CheckedModel, sidecar: Sidecar, unlisted: tuple[str, ...] = USUAL_FEATURES
    ) -> None:
        """Check a model against its sidecar. It reads `unlisted` if no sidecar lists features."""
        self.checked = model
        self.sidecar = codec.as_trained(sidecar, model.sha256)
        self.features = tuple(map(short_name, sidecar.features)) or unlisted
        self.port, *self._codec_ports = model.inputs
        self.takes_codec = bool(self._codec_ports)
        self.warnings = sidecar_warnings(model, sidecar)
        if self.sidecar != sidecar:
            self.warnings.append(
                notice(
                    "sidecar_completed",
                    "This copy of fr_regressor_v3's sidecar omits its codec scaling. The "
                    "training's was used: preset 0.5, and CRF from 19 to 37.",
                )
            )
        if sidecar.path is None:
            self.warnings.append(
                notice(
                    "no_sidecar",
                    f"There is no {model.path.with_suffix('.json').name}, so the model got "
                    f"{', '.join(self.features)}, unscaled. If it was trained otherwise, its "
                    "scores are wrong.",
                )
            )
        self._check_sizes()
        self.scaling = find_scaling(model, sidecar, self.port.name)
        if self.scaling == "none" and sidecar.unread_scaling:
            self.warnings.append(
                notice(
                    "scaling_unread",
                    f"The sidecar's {sidecar.unread_scaling[0]} is not read, so the features went "
                    "in unscaled. If the model needs it, name it feature_mean, with feature_std.",
                )
            )

    def predict(self, session: InferenceSession, features: Floats, codecs: Floats | None) -> Floats:
        rows = len(features)
        codec_rows = self._codec_ports[0].shape[0] if self.takes_codec else None
        step = self.port.shape[0] or codec_rows or _BATCH
        parts = []
        for start in range(0, rows, step):
            batch = features[start : start + step]
            if self.scaling == "sidecar":
                std = np.array(self.sidecar.std)
                batch = np.where(std > 0, (batch - self.sidecar.mean) / (std + (std == 0)), batch)
            feeds = {self.port.name: batch}
            if codecs is not None:
                every_row = np.broadcast_to(codecs, (rows, codecs.shape[1]))
                feeds[self._codec_ports[0].name] = every_row[start : start + step]
            parts.append(scores_of(self.checked, session.run(feeds), len(batch)))
        return np.concatenate(parts)

    def blank_feeds(self) -> dict[str, Floats]:
        widths = len(self.features), len(self.sidecar.encoders) + 2
        return {p.name: np.ones((1, n)) for p, n in zip(self.checked.inputs, widths, strict=False)}

    def _check_sizes(self) -> None:
        count, sidecar = len(self.features), self.sidecar
        if len(self.checked.inputs) > 1 and self.port.shape[1] == 1 and not sidecar.encoders:
            hint = (
                "Export it from an array, not a DataFrame, so that it has one input for them all."
            )
            raise misfit(self.checked, "has an input for each feature", hint)
        if self.port.shape[1] not in (None, count):
            raise misfit(
                self.checked,
                f"takes {self.port.shape[1]} features, not {count} ({', '.join(self.features)})",
                "List its features under feature_order, in a JSON file of the model's name.",
            )
        if len(sidecar.mean) not in (0, count):
            raise ToolError(
                "invalid_sidecar",
                f"{sidecar.path} has {len(sidecar.mean)} means for {count} features",
                "Give one mean and one deviation for each feature.",
            )
        width = len(sidecar.encoders) + 2
        if self.takes_codec and (width == 2 or self._codec_ports[0].shape[1] not in (None, width)):
            raise misfit(
                self.checked,
                f"takes {self._codec_ports[0]}, and its sidecar lists {width - 2} encoders",
                "encoder_vocab must name all but the last two slots of that input.",
            )
