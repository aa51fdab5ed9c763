"""One run's commands and buffers. Sums come back in batches, while later frames are under way."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_gpu.device import Device
from vmaf_host_gpu.passes import SCALES, Pass, passes_of
from vmaf_host_media.api import Geometry, Plane

_SUMS_BYTES, _READBACK_BYTES = 1 << 16, 1 << 19
_BATCH_BYTES, _BATCH_SUBMISSIONS, _BATCHES_IN_FLIGHT = 64 << 20, 16, 2
_BINDINGS = {
    "vif.main": (0, 1, 2, 3, 4, 5, 6),
    "adm.compare": (0, 1, 2, 3),
    "adm.coarse": (0, 1, 2, 4, 5),
    "motion.main": (0, 1, 2, 3),
}

Dispatch = tuple[Any, Any, tuple[int, int]]
"""A dispatch is a pipeline, its bind group, and its counts of workgroups."""


@attrs.define
class _ReadbackGroup:
    """Submissions whose sums are read back together."""

    buffer: Any
    takers: list[tuple[int, NDArray[np.uint8]]] = attrs.field(factory=list)
    used: int = 0
    submissions: int = 0
    uploaded: int = 0
    mapped: Any = None


class Queue:
    """Runs kernels on the GPU. A call's sums are filled in only by `drain`, or some calls later."""

    def __init__(self, device: Device, geometry: Geometry) -> None:
        self._device, self._own, self._geometry = device, device.own, geometry
        self._buffers: list[Any] = []
        self._sums = self._buffer(_SUMS_BYTES, "STORAGE|COPY_SRC|COPY_DST")
        sizes = [(-(-geometry.width >> n), -(-geometry.height >> n)) for n in range(1, SCALES + 1)]
        self._levels = [[self._buffer(4 * w * h, "STORAGE") for _ in range(2)] for w, h in sizes]
        self._planes: OrderedDict[int, tuple[Plane, Any]] = OrderedDict()
        self._most_planes = 0
        self._dispatches: dict[object, list[Dispatch]] = {}
        self._recorded: list[Dispatch] = []
        self._takers: list[tuple[int, NDArray[np.uint8]]] = []
        self._used = 0
        self._idle = [
            self._buffer(_READBACK_BYTES, "MAP_READ|COPY_DST")
            for _ in range(_BATCHES_IN_FLIGHT + 1)
        ]
        self._batch = _ReadbackGroup(self._idle.pop())
        self._in_flight: deque[_ReadbackGroup] = deque()

    def call(
        self, kernel: str, planes: Sequence[Plane], options: NDArray[Any], sums: NDArray[Any]
    ) -> None:
        # Room for this frame, the one before, and the reference that motion looks farthest back to.
        self._most_planes = max(self._most_planes, 2 * len(planes) + 1)
        first, *others = map(self._uploaded, planes)
        if kernel == "motion":
            self._record(kernel, None, first, others[0], sums[:1])
            return
        for second, own in zip(others, sums, strict=True):
            for option, row in zip(options, own, strict=True):
                self._record(kernel, option, first, second, row)

    def drain(self) -> None:
        self._submit()
        self._send_batch()
        while self._in_flight:
            self._read_back()

    def close(self) -> None:
        self._planes.clear()
        for each in self._buffers:
            each.destroy()

    def _uploaded(self, plane: Plane) -> Any:
        """Return a plane's buffer on the GPU, uploading the plane if it is new.

        The plane is kept as long as its buffer, so its id can be the key.
        """
        if id(plane) not in self._planes:
            self._submit()  # an upload goes before all that is not yet submitted
            data = np.ascontiguousarray(plane).reshape(-1).view(np.uint8)
            if len(data) % 4:
                data = np.pad(data, (0, -len(data) % 4))
            if len(self._planes) < self._most_planes:
                buffer = self._buffer(len(data), "STORAGE|COPY_DST")
            else:
                _, (_, buffer) = self._planes.popitem(last=False)
            self._own.queue.write_buffer(buffer, 0, data)
            self._planes[id(plane)] = plane, buffer
            self._batch.uploaded += len(data)
        self._planes.move_to_end(id(plane))
        return self._planes[id(plane)][1]

    def _record(
        self, kernel: str, option: Any, first: Any, second: Any, sums: NDArray[Any]
    ) -> None:
        if self._used + sums.nbytes > _SUMS_BYTES:
            self._submit()
        option_bytes = None if option is None else option.tobytes()
        key = kernel, option_bytes, first, second, self._used
        if key not in self._dispatches:
            passes = passes_of(kernel, self._geometry, option, self._used // 8)
            self._dispatches[key] = [self._dispatch(each, first, second) for each in passes]
        self._recorded += self._dispatches[key]
        self._takers.append((self._used, sums.view(np.uint8)))
        self._used += sums.nbytes

    def _dispatch(self, step: Pass, first: Any, second: Any) -> Dispatch:
        pipeline = self._device.pipeline(step.shader, step.scale)
        words = np.array(step.shape.words(), np.uint32)
        uniform = self._own.create_buffer_with_data(data=words, usage="UNIFORM")
        self._buffers.append(uniform)
        read = self._levels[step.level - 1] if step.level else (first, second)
        buffers = uniform, *read, self._sums, *self._levels[step.level], self._device.logarithms
        entries = [{"binding": n, "resource": buffers[n]} for n in _BINDINGS[step.shader]]
        group = self._own.create_bind_group(
            layout=pipeline.get_bind_group_layout(0), entries=entries
        )
        return pipeline, group, step.workgroups

    def _submit(self) -> None:
        if not self._recorded:
            return
        batch, encoder = self._batch, self._own.create_command_encoder()
        encoder.clear_buffer(self._sums, 0, self._used)
        commands = encoder.begin_compute_pass()
        for pipeline, group, workgroups in self._recorded:
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, group)
            commands.dispatch_workgroups(*workgroups)
        commands.end()
        encoder.copy_buffer_to_buffer(self._sums, 0, batch.buffer, batch.used, self._used)
        self._own.queue.submit([encoder.finish()])
        batch.takers += [(batch.used + at, taker) for at, taker in self._takers]
        batch.used += self._used
        batch.submissions += 1
        self._recorded, self._takers, self._used = [], [], 0
        is_full = batch.used > _READBACK_BYTES - _SUMS_BYTES or batch.uploaded >= _BATCH_BYTES
        if is_full or batch.submissions == _BATCH_SUBMISSIONS:
            self._send_batch()

    def _send_batch(self) -> None:
        if self._batch.used:
            self._batch.mapped = self._batch.buffer.map_async("READ", 0, self._batch.used)
            self._in_flight.append(self._batch)
            if not self._idle:
                self._read_back()
            self._batch = _ReadbackGroup(self._idle.pop())

    def _read_back(self) -> None:
        batch = self._in_flight.popleft()
        batch.mapped.sync_wait()
        data = np.frombuffer(batch.buffer.read_mapped(0, batch.used), np.uint8)
        for at, taker in batch.takers:
            taker[:] = data[at : at + len(taker)]
        batch.buffer.unmap()
        self._idle.append(batch.buffer)

    def _buffer(self, size: int, usage: str) -> Any:
        self._buffers.append(self._own.create_buffer(size=size, usage=usage))
        return self._buffers[-1]
