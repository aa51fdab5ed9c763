"""Strict JSON, and replies that fit a client's limits."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import attrs

from vmaf_host._declarations import Reply
from vmaf_host._errors import ToolError

MAX_IMAGE_BYTES = 80_000  # as base64, and with the text, under 140,000 characters
"""A reply's images may total this many bytes, and the host saves any others as files."""
Spill = Callable[[bytes, str], Path]
"""A `Spill` stores some bytes in a file with a given suffix."""


def dumps(data: Any, *, indent: int | None = None) -> str:
    separators = None if indent else (",", ":")
    text = json.dumps(
        data, ensure_ascii=False, allow_nan=False, indent=indent, separators=separators
    )
    return scrubbed(text)


def scrubbed(text: str) -> str:
    """Replace lone surrogates, which would end the SDK's writer.

    They come from file names that are not UTF-8.
    """
    return text.encode("utf-8", "replace").decode()


def plain(value: Any) -> Any:
    """Reduce a value to JSON's types, with null for NaN and the infinities."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if attrs.has(type(value)):
        return plain(attrs.asdict(value, recurse=False))
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    raise TypeError(f"a reply cannot hold a {type(value).__name__}")


def materialised(reply: Reply) -> Reply:
    return attrs.evolve(reply, data=plain(reply.data))


def fitted(reply: Reply, bulky: Mapping[str, str], limit: int, spill: Spill) -> Reply:
    """Leave out whole keys until the text fits, and say under `omitted` where they are."""
    if not limit:
        return materialised(reply)
    reply = _with_fitting_images(reply, spill)
    if reply.uncapped:
        return materialised(reply)
    data = {
        key: _up_to(value, limit) if key in bulky else plain(value)
        for key, value in reply.data.items()
    }
    for key in bulky:
        if key in data and len(dumps(data)) > limit:
            del data[key]
            data.setdefault("omitted", {})[key] = bulky[key]
    if len(dumps(data)) > limit:
        data = _spilled(data, limit, spill(dumps(data, indent=1).encode(), "json"))
    return attrs.evolve(reply, data=data)


def _with_fitting_images(reply: Reply, spill: Spill) -> Reply:
    """Keep the first images, as many as clients take, and store the others in files."""
    sizes = accumulate(len(image.data) for image in reply.images)
    count = sum(size <= MAX_IMAGE_BYTES for size in sizes)
    if count == len(reply.images):
        return reply
    files = [spill(each.data, each.mime_type.rpartition("/")[2]) for each in reply.images[count:]]
    why = f"Only the first {count} of {len(reply.images)} fit. The others are in image_files."
    omitted = {**reply.data.get("omitted", {}), "images": why}
    data = {**reply.data, "omitted": omitted, "image_files": files}
    return attrs.evolve(reply, data=data, images=reply.images[:count])


def fitted_error(error: ToolError, limit: int) -> dict[str, str]:
    body = error.as_json()
    while limit and len(dumps(body)) > limit:
        longest = max(body, key=lambda key: len(body[key]))
        body[longest] = body[longest][: len(body[longest]) * 3 // 4] + "... (shortened)"
    return body


def _up_to(value: Any, limit: int) -> Any:
    """Read an iterator only until it is known not to fit."""
    if not isinstance(value, Iterator):
        return plain(value)
    items, size = [], 0
    for item in map(plain, value):
        items.append(item)
        size += len(dumps(item))
        if size > limit:
            break
    return items


def _spilled(data: dict[str, Any], limit: int, path: Path) -> dict[str, Any]:
    omitted = dict(data.pop("omitted", {}))
    notice = {"omitted": omitted, "reply_file": str(path)}
    sizes = {key: len(dumps({key: value})) for key, value in data.items()}
    for key in sorted(data, key=sizes.__getitem__, reverse=True)[:50]:
        del data[key]
        omitted[key] = "in reply_file"
        if len(dumps(kept := data | notice)) <= limit:
            return kept
    return {"omitted": {"*": "in reply_file"}, "reply_file": str(path)}
