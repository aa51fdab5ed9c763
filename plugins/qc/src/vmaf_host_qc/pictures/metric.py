"""The columns behind the picture faults, measured in the same pass as the score."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial

import attrs
import av
import numpy as np

from vmaf_host import ToolError
from vmaf_host_media.api import Colour, Frame, Geometry, code_digest, signature
from vmaf_host_qc.flashes.screening import FLASH_AREA, FlashScreening
from vmaf_host_qc.pictures import unexplained
from vmaf_host_qc.pictures.checks import CHECK_CODES, CHECKS
from vmaf_host_qc.pictures.residual import RecentMotion, residual_of, within_gamut
from vmaf_host_qc.pictures.sketch import Sketch, cells_of, sketch_of, stacked
from vmaf_host_scoring.api import (
    Column,
    Feature,
    Format,
    FrameTable,
    Metric,
    MetricSpec,
    PairRun,
    Run,
    Scale,
    Selection,
    start_feature,
)

NAME = "picture_checks"
BLACK, DARKER_BY = 0.1, 0.06
"""Both are shares of the way from black to white. BLACK is that of FFmpeg's blackdetect."""
STILL = 1.5
"""No part of a frozen picture changes by more than this many 8-bit levels."""
_SAMPLES_A_SECOND, _FRAMES_AT_ONCE = 3, 12
_COLUMNS = {name: Scale(name, None, False) for name in CHECK_CODES}
_COLUMNS |= {name: Scale(name, None, None) for name in ("brightness", "change")}
_SCREENED = {FLASH_AREA: Scale(FLASH_AREA, None, None)}
_OF_PAIR = [*(f"master_{name}" for name in _COLUMNS), "picture_delay", *unexplained.COLUMNS]
_LEAST_FOR_CAMBI, _HALVED_FROM = (216, 64), 1080


class PictureChecks(Metric):
    """A metric that measures the encode alone, or with the option `master` its reference too."""

    def __init__(self, *, has_master: bool = False, gamut: Colour | None = None) -> None:
        """`gamut` is the master's colour, if the encode was converted from other primaries."""
        self._gamut = gamut
        more = {name: Scale(name, None, None) for name in _OF_PAIR if has_master}
        more |= {"residual": Scale("residual", None, False)} if has_master else {}
        suffix = "+master" if has_master else ""
        self.spec = MetricSpec(
            name=NAME,
            columns=_COLUMNS | _SCREENED | more,
            identity=f"{code_digest('vmaf_host_qc')}{suffix} {gamut}",
            options=("master",),
            needs_reference=has_master,
            neighbours=(1, 0),
            suits_hdr=True,
        )

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if feature and feature.options.get("master", "true") not in ("true", "false"):
            raise ToolError("invalid_feature", "master must be true or false", "Or leave it out.")
        return (
            PictureChecks(has_master=feature.options.get("master") == "true") if feature else None
        )

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        own, other = (each.colour for each in format.lights())
        is_converted = self.spec.needs_reference and own.primaries != other.primaries
        return PictureChecks(has_master=True, gamut=own) if is_converted else self

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        return _PictureChecksRun(list(self.spec.columns), format, encodes, self._gamut)


class _PictureChecksRun(ExitStack):
    """One run of the picture checks, which measures the reference once for all its encodes."""

    def __init__(
        self, names: list[str], format: Format, encodes: int, gamut: Colour | None
    ) -> None:
        super().__init__()
        self._names = names
        self._master, *self._encodes = (_VideoMeasures(format, self) for _ in range(encodes + 1))
        colour = attrs.evolve(
            format.lights()[0].colour, matrix=format.matrix or "bt709", full_range=format.full_range
        )
        self._screenings = [FlashScreening(format, colour) for _ in range(encodes)]
        self._partners: list[list[tuple[int, float]]] = [[] for _ in range(encodes)]
        self._gamut, geometry = gamut, format.geometry
        self._sketch = partial(
            sketch_of,
            depth=geometry.depth,
            cells=cells_of(geometry.width, geometry.height),
            luma_only=format.luma_only,
        )
        self._residuals = [_Residuals() for _ in range(encodes)]

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        master = reference and self._sketch(reference)
        if reference:
            self._master.see(reference, reference.time)
        for number, frame in enumerate(distorted):
            if frame:
                self._encodes[number].see(frame, (reference or frame).time)
                self._screenings[number].see(frame)
            if frame and reference and master:
                copy = self._sketch(frame)
                copy = within_gamut(master, copy, self._gamut) if self._gamut else copy
                self._residuals[number].add(master, copy)
                row, delay = len(self._master.rows) - 1, frame.time - reference.time
                self._partners[number].append((row, delay))

    def finish(self) -> list[FrameTable]:
        master, tables = self._master.columns(), []
        for number, (watcher, partners) in enumerate(
            zip(self._encodes, self._partners, strict=True)
        ):
            columns = watcher.columns()
            if columns:
                columns.append(np.round(self._screenings[number].areas, 3))
            if partners:
                rows, delays = np.array(partners).T
                columns += [*(each[rows.astype(int)] for each in master), delays.round(6)]
                columns += self._residuals[number].columns()
            tables.append(FrameTable(dict(zip(self._names, columns, strict=False))))
        return tables


class _Residuals:
    """The residuals of one encode.

    Frames are compared in batches, which costs far less for each.
    """

    def __init__(self) -> None:
        self._waiting: list[tuple[Sketch, Sketch]] = []
        self._motion = RecentMotion()
        self._measured: list[Column] = []

    def add(self, master: Sketch, copy: Sketch) -> None:
        self._waiting.append((master, copy))
        if len(self._waiting) == _FRAMES_AT_ONCE:
            self._measure()

    def columns(self) -> list[Column]:
        if self._waiting:
            self._measure()
        return list(np.concatenate(self._measured).T.round(3))

    def _measure(self) -> None:
        master, copy = map(stacked, zip(*self._waiting, strict=True))
        residual = residual_of(master, copy, self._motion.of(master))
        self._measured.append(unexplained.measures(residual))
        self._waiting = []


@attrs.define
class _VideoMeasures:
    """The measures of one video.

    The costly ones are taken of a few frames a second, and hold until the next.
    """

    format: Format
    closer: ExitStack
    rows: list[tuple[int, float, float]] = attrs.field(factory=list)
    samples: list[list[float]] = attrs.field(factory=list)
    cambi: dict[Geometry, tuple[PairRun, list[int]]] = attrs.field(factory=dict)
    anchor: Column | None = None
    tick: int | None = None

    def see(self, frame: Frame, time: float) -> None:
        if self.tick != (tick := math.floor(time * _SAMPLES_A_SECOND + 1e-3)):
            self.tick = tick
            self._sample(frame)
        cells = signature(frame.plane(0), self.format.geometry.depth) / 256
        # Against the last picture that differed, so that a slow change adds up.
        change = 255.0 if self.anchor is None else float(np.abs(cells - self.anchor).max())
        if change > STILL:
            self.anchor = cells
        black, white = (0, 255) if self.format.full_range else (16, 235)
        brightest = float(np.partition(cells, -5)[-5])
        self.rows.append((len(self.samples) - 1, (brightest - black) / (white - black), change))

    def columns(self) -> list[Column]:
        if not self.rows:
            return []
        sampled, of_cambi = np.array(self.samples), [e.measure for e in CHECKS].index(None)
        for run, places in self.cambi.values():
            (sampled[places, of_cambi],) = run.finish().columns.values()
        places, *others = np.array(self.rows).T
        return [each.round(3) for each in (*sampled[places.astype(int)].T, *others)]

    def _sample(self, frame: Frame) -> None:
        """Take the costly measures of a frame, at the size and depth that it was encoded at.

        Scaling would hide blocks and add blur.
        """
        stored, depth = getattr(frame, "stored", None) or frame, self.format.geometry.depth
        if stored is not frame:
            picture: av.VideoFrame = stored.as_av()
            depth = max(8, *(each.bits for each in picture.format.components))
            if depth not in (8, 10, 12, 16):
                stored, depth = frame, self.format.geometry.depth
        luma = stored.plane(0)
        self.samples.append([e.measure(luma, depth) if e.measure else 0 for e in CHECKS])
        geometry = Geometry(luma.shape[1], luma.shape[0], "420", depth)
        if max(luma.shape) >= _LEAST_FOR_CAMBI[0] and min(luma.shape) >= _LEAST_FOR_CAMBI[1]:
            if geometry not in self.cambi:
                name = f"cambi=cambi_high_res_speedup={_HALVED_FROM}"
                self.cambi[geometry] = (
                    self.closer.enter_context(closing(start_feature(name, geometry))),
                    [],
                )
            run, places = self.cambi[geometry]
            run.feed(stored, stored)
            places.append(len(self.samples) - 1)
