"""Encodes of some frames at one CRF after another, measured and remembered."""

import secrets
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vmaf_host_media.api import Source, open_container
from vmaf_host_sidecars.encoding.packaging.codecs import video_codec_string
from vmaf_host_sidecars.encoding.packaging.rendition import peak_bits_per_second
from vmaf_host_sidecars.encoding.tuning.encode import EncodeRecipe
from vmaf_host_sidecars.encoding.tuning.enhancement import check_gain, check_settings
from vmaf_host_sidecars.encoding.tuning.history import History, Probe, Series, digest
from vmaf_host_sidecars.progress import Ticker


class Prober:
    """A prober encodes and scores some spans of the source.

    With `keep`, the files of fresh probes stay in `folder`.
    """

    def __init__(
        self,
        recipe: EncodeRecipe,
        spans: Sequence[range],
        history: History,
        folder: Path,
        tick: Ticker,
        *,
        keep: bool = False,
        is_shot: bool = False,
    ) -> None:
        check_settings(recipe)
        self.recipe, self.spans = recipe, spans
        geometry, settings = recipe.geometry, recipe.settings
        scored = recipe.master.video.info.geometry
        self.series = Series(
            key=digest(repr((recipe.identity(), list(spans)))),
            encoder=settings.encoder.name,
            preset=settings.real_preset(geometry),
            frames=repr(spans) if is_shot else "",
            pixels=geometry.width * geometry.height,
            scored_pixels=scored.width * scored.height,
        )
        # An earlier call may have taken finer steps than this one may.
        self.probes = {
            crf: probe
            for crf, probe in history.of(self.series).items()
            if abs(crf / settings.step - round(crf / settings.step)) < 1e-6
        }
        self.files: dict[float, Path] = {}
        self.encodes = 0
        self._history, self._folder, self._keep = history, folder, keep
        self._tick = tick

    def probe(self, crf: float) -> Probe:
        return self.probes.get(crf) or self.encode(crf)

    def encode(self, crf: float) -> Probe:
        recipe, master = self.recipe, self.recipe.master
        self._tick.stage = f"{recipe.settings.encoder.name} {recipe.geometry.size}, CRF {crf:g}"
        scores = []
        size = opening = peak = 0
        spent, scoring, codecs = 0.0, 0.0, ""
        for span in self.spans:
            path = self._folder / f"{secrets.token_hex(6)}.mp4"
            spent += recipe.encode(crf, span, path, self._tick)
            started = time.perf_counter()
            scores.append(master.measure(Source((path,)), span, self._tick))
            scoring += time.perf_counter() - started
            starts, sizes, first = keyframe_groups(path)
            durations = np.diff([*starts, master.seconds(span)]).tolist()
            size += sum(sizes)
            opening += first
            peak = max(peak, peak_bits_per_second(sizes, durations))
            codecs = video_codec_string(path, recipe.pictures.tags)
            if self._keep:
                self.files[crf] = path
            else:
                path.unlink()
        self.encodes += 1
        check_gain(recipe, scores)
        frames = np.concatenate([each.frames[master.goal.column] for each in scores])
        probe = self.probes[crf] = Probe(
            crf=crf,
            scores=master.goal.statistics(frames),
            bitrate_kbps=round(size * 8 / 1000 / sum(map(master.seconds, self.spans)), 3),
            peak_bps=peak,
            opening_bytes=opening,
            codecs=codecs,
            encode_time_ms=round(spent * 1000, 1),
            score_time_ms=round(scoring * 1000, 1),
        )
        self._history.add(self.series, probe)
        return probe


def keyframe_groups(path: Path) -> tuple[list[float], list[int], int]:
    """Return the start in seconds and the bytes of each GOP, and the bytes of the first frame."""
    starts, sizes, first = list[float](), list[int](), 0
    with open_container([path]) as container:
        for packet in container.demux(video=0):
            if packet.size and packet.pts is not None and packet.time_base:
                if packet.is_keyframe or not starts:
                    starts.append(float(packet.pts * packet.time_base))
                    sizes.append(0)
                sizes[-1] += packet.size
                first = first or packet.size
    return starts, sizes, first
