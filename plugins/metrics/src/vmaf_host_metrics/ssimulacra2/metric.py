"""SSIMULACRA 2.1, as a metric."""

import ctypes
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import Frame, Geometry, Light, Plane
from vmaf_host_metrics.library import KernelPicture, fastest_library, source_digest
from vmaf_host_metrics.ssimulacra2.kernel import Ssimulacra2Kernel, tables_of
from vmaf_host_metrics.ssimulacra2.weights import LEAST_SIDE
from vmaf_host_scoring.api import (
    Feature,
    Format,
    FrameTable,
    Metric,
    MetricSpec,
    Provenance,
    Run,
    Scale,
    Selection,
)

_NAME = "ssimulacra2"
_SPEC = MetricSpec(
    name=_NAME,
    columns={_NAME: Scale("SSIMULACRA 2", (0, 100), True)},
    least_size=(LEAST_SIDE, LEAST_SIDE),
)
_BACKGROUNDS = 0.1, 0.9
_SCRATCH_FOR_A_PIXEL, _BYTES_IN_FLIGHT = 36, 2 << 30


@attrs.frozen
class Ssimulacra2(Metric):
    """Errors of structure, added edges and lost edges, at six scales in the XYB colour space."""

    spec: MetricSpec = _SPEC
    cpumask: int = 0
    notes: tuple[str, ...] = ()

    def select(self, feature: Feature | None, selection: Selection) -> Metric | None:
        if not super().select(feature, selection):
            return None
        cpumask = selection.options.cpumask or 0
        fastest_library(cpumask)
        return Ssimulacra2(attrs.evolve(_SPEC, identity=source_digest()), cpumask)

    def fit(self, format: Format, encoded: Geometry) -> Metric:
        super().fit(format, encoded)
        lights = format.lights()
        for light in lights:
            tables_of(light, 255)
        read = " and the encode as ".join(dict.fromkeys(map(str, lights)))
        subject = "the reference" if str(lights[0]) != str(lights[1]) else "both"
        notes = [f"{_NAME} read {subject} as {read}"]
        if any(each.has_alpha for each in lights):
            notes.append(
                f"{_NAME} lays any transparency on dark and on light grey; the worse counts"
            )
        # Encodes that are read alike share a run.
        spec = attrs.evolve(self.spec, identity=f"{self.spec.identity} {hash(lights)}")
        return attrs.evolve(self, spec=spec, notes=tuple(notes))

    def start(self, format: Format, encodes: int, threads: int) -> Run:
        return _Ssimulacra2Run(fastest_library(self.cpumask), format, encodes, threads)

    def provenance(self) -> Provenance:
        return Provenance(engine=_NAME, version="2.1", notes=self.notes)


class _Ssimulacra2Run:
    """A run in which each frame is one task for all encodes, which share the reference's blurs."""

    def __init__(self, library: ctypes.CDLL, format: Format, encodes: int, threads: int) -> None:
        self._library, self._lights, self._step = library, format.lights(), format.step
        geometry = format.geometry
        size = geometry.width * geometry.height * _SCRATCH_FOR_A_PIXEL
        size += geometry.frame_bytes * (1 + encodes)
        self._threads = max(1, min(threads, _BYTES_IN_FLIGHT // size))
        self._pool, self._local = ThreadPoolExecutor(self._threads), threading.local()
        self._scores: list[list[float]] = [[] for _ in range(encodes)]
        self._running: deque[tuple[list[tuple[int, int]], Future[NDArray[np.float64]]]] = deque()

    def feed(self, reference: Frame | None, distorted: Sequence[Frame | None]) -> None:
        places, planes = [], []
        for index, (scores, frame) in enumerate(zip(self._scores, distorted, strict=True)):
            if frame and len(scores) % self._step == 0:
                places.append((index, len(scores)))
                planes.append(self._lights[1].planes(frame))
            if frame:
                scores.append(np.nan)
        if reference and planes:
            work = self._pool.submit(self._work, self._lights[0].planes(reference), planes)
            self._running.append((places, work))
            self._collect(self._threads)

    def finish(self) -> list[FrameTable]:
        self._collect(0)
        return [FrameTable({_NAME: np.array(each)} if each else {}) for each in self._scores]

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _collect(self, most_left: int) -> None:
        while len(self._running) > most_left:
            places, work = self._running.popleft()
            for (index, row), score in zip(places, work.result(), strict=True):
                self._scores[index][row] = score

    def _work(self, reference: list[Plane], encodes: list[list[Plane]]) -> NDArray[np.float64]:
        if not hasattr(self._local, "kernel"):
            self._local.kernel = Ssimulacra2Kernel(self._library)
        sides = [(reference, self._lights[0]), *((each, self._lights[1]) for each in encodes)]
        is_transparent = any(_is_transparent(*each) for each in sides)
        backgrounds = _BACKGROUNDS if is_transparent else _BACKGROUNDS[:1]
        scores = []
        for grey in backgrounds:
            first, *others = (_composited(grey, *each) for each in sides)
            scores.append(self._local.kernel(first, others))
        return np.asarray(np.min(scores, axis=0))


def _is_transparent(planes: list[Plane], light: Light) -> bool:
    return light.has_alpha and bool(planes[3].min() < 2**light.depth - 1)


def _composited(grey: float, planes: list[Plane], light: Light) -> KernelPicture:
    if not _is_transparent(planes, light):
        return KernelPicture(planes[:3], light)
    alpha = planes[3] / np.float32(2**light.depth - 1)
    codes = np.rint((alpha * light.signal(planes) + (1 - alpha) * grey) * 65535).astype("<u2")
    return KernelPicture(list(codes), attrs.evolve(light, rgb=True, depth=16))
