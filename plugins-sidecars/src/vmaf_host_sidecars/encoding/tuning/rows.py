"""The rows of the tuning tools' replies, and their JSON in the shape that VMAFx's clients read."""

from pathlib import Path
from typing import Any

import attrs

from vmaf_host import ToolError
from vmaf_host_sidecars.encoding.encoders.settings import EncoderSettings
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped
from vmaf_host_sidecars.encoding.tuning.cost import SizeForecast
from vmaf_host_sidecars.encoding.tuning.goal import Goal

_NO_CRF = -1


@attrs.frozen(kw_only=True)
class CrfPoint:
    """One probe, as a reply shows it."""

    crf: float
    score: float
    bitrate_kbps: float
    encode_time_ms: float

    def as_json(self, goal: Goal) -> dict[str, Any]:
        return {
            "crf": whole_if_possible(self.crf),
            **goal.keyed("score", "vmaf_score", self.score),
            "bitrate_kbps": self.bitrate_kbps,
            "encode_time_ms": self.encode_time_ms,
        }


@attrs.frozen(kw_only=True)
class WrittenFile:
    """A finished encode, and what it lacks of its source."""

    path: Path
    size_bytes: int
    size_percent: float
    dropped: list[Dropped]


@attrs.frozen(kw_only=True)
class PieceCounts:
    """How a file was put together from pieces."""

    count: int
    lowest_crf: float
    highest_crf: float
    encodes_of_each_frame: float
    """This mean counts the pieces that were encoded again."""
    resumed: int
    """So many encodes were found finished, from a run that was stopped or from a cluster."""


@attrs.frozen(kw_only=True)
class MetTarget:
    """The smallest encode that reaches a target."""

    point: CrfPoint
    statistics: dict[str, float]
    forecast: SizeForecast
    command: str
    file: WrittenFile | None = None
    pieces: PieceCounts | None = None
    pass_seconds: float = 0
    """To encode and score the whole video once takes about so many seconds."""
    tuning_seconds: float | None = None
    """A dry run predicts that it takes so many seconds to write the file."""

    @property
    def size_percent(self) -> float:
        return (self.file or self.forecast).size_percent

    def as_json(self, goal: Goal) -> dict[str, Any]:
        found = self.point.as_json(goal) | attrs.asdict(self.forecast)
        found["best_crf"] = found.pop("crf")
        if file := self.file:
            found |= {"output": file.path, "size_bytes": file.size_bytes}
            found["dropped"] = [attrs.asdict(each) for each in file.dropped]
        if self.pieces:
            found["pieces"] = attrs.asdict(self.pieces)
        if self.tuning_seconds is not None:
            found["predicted_seconds"] = round(self.tuning_seconds, 1)
        about = {"size_percent": self.size_percent, "scores": self.statistics}
        return found | about | {"command": self.command}


@attrs.frozen(kw_only=True)
class CompareRow:
    """The result of one encoder, at one preset, for one target.

    A field of a step that was never reached is None.
    """

    encoder: str
    target: float
    settings: EncoderSettings | None
    shown_settings: dict[str, Any] | None = None
    met: MetTarget | None = None
    error: str = ""
    refusal: ToolError | None = None
    """The refusal is the error to raise if no row of the call meets its target."""
    first_guess: tuple[CrfPoint, SizeForecast] | None = None
    """The first guess is what the samples gave, before the whole source was encoded."""
    is_predicted: bool | None = None
    nearest_probes: list[CrfPoint] | None = None
    best_point: CrfPoint | None = None
    """The best point is the closest that a search came to a target that is out of reach."""
    encodes: int | None = None

    @property
    def encoder_version(self) -> str:
        return self.settings.version if self.settings else ""

    def as_json(self, goal: Goal) -> dict[str, Any]:
        always = {
            "codec": self.encoder,
            **goal.keyed("target", "target_vmaf", self.target),
            "ok": self.met is not None,
            "best_crf": _NO_CRF,
            **goal.keyed("score", "vmaf_score", None),
            "bitrate_kbps": None,
            "encode_time_ms": None,
            "error": self.error,
            "adapter": self.encoder,
            "runtime_variant": "",
            "ffmpeg_bin": self.settings.runner.program if self.settings else "",
            "encoder_version": self.encoder_version,
        }
        guess, probes = self.first_guess, self.nearest_probes
        if_reached = {
            "settings": self.shown_settings,
            "first_guess": guess and guess[0].as_json(goal) | attrs.asdict(guess[1]),
            "predicted": self.is_predicted,
            "bisect_samples": [each.as_json(goal) for each in probes] if probes else None,
            "best_point": self.best_point and self.best_point.as_json(goal),
            **(self.met.as_json(goal) if self.met else {}),
            "encodes": self.encodes,
        }
        return always | {key: value for key, value in if_reached.items() if value is not None}


@attrs.frozen(kw_only=True)
class ShotRow:
    """The CRF of one shot, and what it gave."""

    frames: range
    crf: float
    score: float
    bitrate_kbps: float
    is_met: bool

    def as_json(self, goal: Goal) -> dict[str, Any]:
        return {
            "start_frame": self.frames.start,
            "end_frame": self.frames.stop,
            "crf": whole_if_possible(self.crf),
            **goal.keyed("predicted_score", "predicted_vmaf", self.score),
            "bitrate_kbps": self.bitrate_kbps,
            "ok": self.is_met,
        }


def whole_if_possible(crf: float) -> float:
    """Return a whole CRF as an integer, which is what callers of VMAFx read."""
    return int(crf) if crf == int(crf) else crf
