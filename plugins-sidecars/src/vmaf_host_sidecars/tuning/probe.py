"""One encode at one CRF, measured and remembered."""

import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import attrs
import numpy as np

from vmaf_host import Context, ToolError, trim_folder
from vmaf_host_scoring.api import Column, Source
from vmaf_host_sidecars.progress import Ticker
from vmaf_host_sidecars.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.tuning.streams import (
    keyframe_groups,
    peak_bits_per_second,
    video_codec_string,
)

_FOLDER = "cache/probes"
_MAX_BYTES = 2_000_000
_VERSION = metadata.version("vmaf-host-sidecars")


@attrs.frozen(kw_only=True)
class Probe:
    crf: float
    scores: dict[str, float]
    bitrate_kbps: float
    peak_bps: int
    codecs: str
    encode_time_ms: float


class Prober:
    """Probes some spans of the source. With `keep`, the files of fresh probes stay in `folder`."""

    def __init__(
        self,
        recipe: EncodeRecipe,
        spans: Sequence[range],
        folder: Path,
        context: Context,
        tick: Ticker,
        *,
        keep: bool = False,
    ) -> None:
        self.recipe = recipe
        self.spans = spans
        self.probes: dict[float, Probe] = {}
        self.files: dict[float, Path] = {}
        self.encodes = 0
        self._folder, self._context, self._tick, self._keep = folder, context, tick, keep

    def probe(self, crf: float) -> Probe:
        if crf not in self.probes:
            self.probes[crf] = self._remembered(crf) or self.encode(crf)
        return self.probes[crf]

    def encode(self, crf: float) -> Probe:
        recipe, master = self.recipe, self.recipe.master
        self._tick.stage = f"{recipe.settings.encoder.name} {recipe.geometry.size}, CRF {crf:g}"
        scores, size, peak, spent, codecs = [], 0, 0, 0.0, ""
        for span in self.spans:
            path = self._folder / f"{secrets.token_hex(6)}.mp4"
            started = time.perf_counter()
            recipe.encode(crf, span, path, self._tick)
            spent += time.perf_counter() - started
            scores.append(self.measure(path, span))
            starts, sizes = map(list, zip(*keyframe_groups(path), strict=True))
            durations = np.diff([*starts, master.seconds(span)]).tolist()
            size, peak = size + sum(sizes), max(peak, peak_bits_per_second(sizes, durations))
            codecs = video_codec_string(path)
            if self._keep:
                self.files[crf] = path
            else:
                path.unlink()
        self.encodes += 1
        probe = self.probes[crf] = Probe(
            crf=crf,
            scores=master.goal.statistics(np.concatenate(scores)),
            bitrate_kbps=round(size * 8 / 1000 / sum(map(master.seconds, self.spans)), 3),
            peak_bps=peak,
            codecs=codecs,
            encode_time_ms=round(spent * 1000, 1),
        )
        text = json.dumps(attrs.asdict(probe))
        with self._context.store(_FOLDER, self._key(crf)) as temporary:
            temporary.write_text(f"{_digest(text)} {text}")
        trim_folder(self._context.home / _FOLDER, _MAX_BYTES)
        return probe

    def measure(self, path: Path, span: range) -> Column:
        scores = self.recipe.master.scores(Source((path,)), span, self._context, self._tick)
        if len(scores) != len(span) or not np.isfinite(scores).all():
            raise ToolError(
                "encoder_failed",
                "The encode does not have the source's frames",
                "Try another encoder.",
            )
        return scores

    def _remembered(self, crf: float) -> Probe | None:
        with suppress(OSError, ValueError):
            digest, text = (self._context.home / _FOLDER / self._key(crf)).read_text().split(" ", 1)
            if digest == _digest(text):
                return Probe(**json.loads(text))
        return None

    def _key(self, crf: float) -> str:
        recipe = self.recipe
        settings = recipe.settings.encoder.name, recipe.options(crf), recipe.master.tags
        return _digest(
            repr((_VERSION, recipe.master.key, settings, recipe.geometry, list(self.spans)))
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:40]
