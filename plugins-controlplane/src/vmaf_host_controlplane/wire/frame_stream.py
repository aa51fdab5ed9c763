"""ScoreStream: frames are scored in batches, so a stream of any length needs little disk."""

import math
import secrets
import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

from vmaf_host import temporary_path
from vmaf_host_controlplane.scores import DEFAULT_MODEL
from vmaf_host_controlplane.wire.protocol import MAX_MESSAGE_BYTES, invalid

Score = Callable[[dict[str, Any], Path], Mapping[str, Any]]
Provenance = Callable[[Mapping[str, Any], list[Any], Mapping[str, str]], dict[str, Any]]

_LEAD_IN, _LEAD_OUT = 4, 1
"""Motion needs these frames around a batch, so that it scores as the whole stream would."""
_BATCH_BYTES, _FEWEST, _MOST = 512 << 20, 16, 96


def score_stream(
    requests: Iterator[Any], home: Path, score: Score, provenance: Provenance
) -> Generator[dict[str, Any], None, None]:
    started, first = time.monotonic(), next(requests, None)
    if first is None or not first.HasField("config"):
        raise invalid("The first message must be the config")
    arguments, frame_bytes = _geometry(first.config)
    sums: Counter[str] = Counter()
    warnings: dict[str, Any] = {}
    count, result = 0, None
    # In the home, which a cluster shares; and outside its public folders.
    with temporary_path(home, home / "streams" / secrets.token_hex(8)) as folder:
        folder.mkdir(parents=True)
        files = {side: Path(folder, f"{side}.yuv") for side in ("ref", "dis")}
        pairs = _pairs(requests, frame_bytes)
        for own in _batches(pairs, list(files.values()), frame_bytes):
            result = score(arguments | {side: str(path) for side, path in files.items()}, folder)
            warnings = {each["code"]: each for each in result["warnings"]} | warnings
            for frame in result["frames"][own]:
                values = {k: math.nan if v is None else v for k, v in frame["metrics"].items()}
                if "vmaf" not in values:
                    raise invalid("The model's score must be named vmaf")
                sums.update(values)
                scored = {"frame_index": count, "score": values["vmaf"], "features": values}
                yield {"frame_score": scored}
                count += 1
    if result is None:
        raise invalid("The stream held no frames")
    means = {name: total / count for name, total in sums.items()}
    aggregate = {"frames_processed": count, "score": means["vmaf"], "features": means}
    aggregate["provenance"] = provenance(result, list(warnings.values()), {})
    yield {"aggregate": aggregate | {"elapsed_ms": round(1000 * (time.monotonic() - started))}}


def _geometry(config: Any) -> tuple[dict[str, Any], int]:
    if not (config.width and config.height and 1 <= config.pixel_format <= 6):
        raise invalid("The config needs width, height and pixel_format")
    is_deep, layout = divmod(config.pixel_format - 1, 3)
    chroma_width = config.width if layout == 2 else -(-config.width // 2)
    chroma_height = config.height if layout else -(-config.height // 2)
    depth, sample_bytes = (10, 2) if is_deep else (8, 1)
    size = (config.width * config.height + 2 * chroma_width * chroma_height) * sample_bytes
    if 2 * size > MAX_MESSAGE_BYTES:
        raise invalid(f"A pair of such frames is over {MAX_MESSAGE_BYTES >> 20} MiB")
    arguments = {"width": config.width, "height": config.height, "bitdepth": depth}
    arguments |= {"pixfmt": ("420", "422", "444")[layout], "model": config.model or DEFAULT_MODEL}
    return arguments | {"detail": "frames", "precision": "max", "cache": False}, size


def _pairs(requests: Iterator[Any], frame_bytes: int) -> Iterator[tuple[bytes, bytes]]:
    for index, request in enumerate(requests):
        pair = request.frame_pair
        if not request.HasField("frame_pair") or pair.frame_index != index:
            raise invalid(f"Expected the frame_pair with frame_index {index}")
        frames = pair.raw_reference, pair.raw_distorted
        if any(len(frame) != frame_bytes for frame in frames):
            raise invalid(f"Each picture of frame {index} must have {frame_bytes} bytes")
        yield frames


def _batches(
    pairs: Iterator[tuple[bytes, bytes]], files: list[Path], frame_bytes: int
) -> Iterator[slice]:
    """Fill the two files again and again; say each time which of their frames are new."""
    size = max(_FEWEST, min(_MOST, _BATCH_BYTES // (2 * frame_bytes)))
    buffered = start = 0
    for pair in pairs:
        for path, frame in zip(files, pair, strict=True):
            with path.open("ab") as file:
                file.write(frame)
        buffered += 1
        if buffered == size:
            yield slice(start, buffered - _LEAD_OUT)
            buffered, start = _LEAD_IN + _LEAD_OUT, _LEAD_IN
            for path in files:
                _keep_tail(path, buffered * frame_bytes)
    if buffered:
        yield slice(start, buffered)


def _keep_tail(path: Path, size: int) -> None:
    shorter = path.with_suffix(".next")
    with path.open("rb") as whole, shorter.open("wb") as tail:
        whole.seek(-size, 2)
        shutil.copyfileobj(whole, tail)
    shorter.replace(path)
