"""Synthetic footage, for the demo and the benchmark."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

_PAN = 2


def sample_frames(width: int, height: int, count: int) -> Iterator[av.VideoFrame]:
    """Yield a pan across seeded noise with detail at every scale, as natural pictures have."""
    random = np.random.default_rng(1)
    wide = width + _PAN * count
    planes = []
    for shrink, strengths in ((1, (45, 26, 14, 6)), (2, (14,)), (2, (14,))):
        plane = np.full((height // shrink, wide // shrink), 126, np.float32)
        for cell, strength in zip((120, 30, 8, 2), strengths, strict=False):
            noise = random.integers(0, 256, (height // cell + 2, wide // cell + 2), np.uint8)
            smooth = av.VideoFrame.from_ndarray(noise, "gray").reformat(
                wide // shrink, height // shrink, interpolation="BICUBIC"
            )
            plane += (smooth.to_ndarray().astype(np.float32) - 128) * (strength / 100)
        planes.append(plane.clip(16, 235).astype(np.uint8))
    for left in range(0, _PAN * count, _PAN):
        crops = [planes[0][:, left : left + width]]
        crops += [plane[:, left // 2 : (left + width) // 2] for plane in planes[1:]]
        samples = np.concatenate([crop.ravel() for crop in crops]).reshape(-1, width)
        yield av.VideoFrame.from_ndarray(samples, "yuv420p")


def encode_sample(path: Path, frames: Iterable[av.VideoFrame], crf: int, preset: str) -> None:
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 25, {"crf": str(crf), "preset": preset})
        for number, frame in enumerate(frames):
            if number == 0:
                stream.width, stream.height = frame.width, frame.height
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
