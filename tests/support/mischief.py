"""Seeded ways to get arguments and files wrong, and what a good answer to them looks like."""

import ctypes
import os
from contextlib import suppress

from support.server import body

NEVER = {"internal_error", "timeout", "worker_crashed", "out_of_memory"}
"""Envelopes too, but each means that we did not see the problem coming."""

TEXTS = [
    "", " ", "auto", "0", "-1", "1e999", "nan", "null", "[]", "{}", "é€😀", "a\nb", "a\0b",
    "'\";\\", "$(id)`id`", "%s%n{0}", "-y", "../..", "~", "x" * 5000, "64x48", "3x3", "99999x99999",
    "1:2:3:4", "64:48:0:0", "90,1", "libx264", "vp9", "ultrafast", "4M", "yuv420p10le", "psnr",
    "cambi", "version=vmaf_4k_v0.6.1", "psnr=enable_chroma=x", "file:///etc/hostname", "pipe:0",
    "source#0",
]  # fmt: skip
NUMBERS = [0, 1, 2, 3, 7, 33, 64, 96, -1, 0.5, 1e-9, 99.9, 255, 4096, 2**31, 2**63, -(2**63), 1e308]
WRONG = [None, True, [], {}, [[]], [None], {"a": {"b": 1}}, "text", 1.5, ["a"] * 30_000]


def value_for(schema, chance, paths):
    if chance.random() < 0.08:
        return chance.choice(WRONG)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    match schema["type"]:
        case "boolean":
            return chance.random() < 0.5
        case "integer" | "number":
            edges = [
                schema[k] + n for k in ("minimum", "maximum") if k in schema for n in (-1, 0, 1)
            ]
            return chance.choice(NUMBERS + edges * 2)
        case "array":
            return [value_for(schema["items"], chance, paths) for _ in range(chance.randrange(4))]
        case "object":
            fields = schema.get("properties") or {
                chance.choice(TEXTS): schema.get("additionalProperties", {"type": "string"})
            }
            kept = (
                key for key in fields if key in schema.get("required", ()) or chance.random() < 0.5
            )
            return {key: value_for(fields[key], chance, paths) for key in kept}
    path = str(chance.choice(paths))
    dressed = [path, path, path, f"path={path}", f"cambi=heatmaps_path={path}", f"file://{path}"]
    return chance.choice(TEXTS if chance.random() < 0.5 else dressed)


def with_one_leaf_changed(value, chance, paths):
    if isinstance(value, dict) and value:
        key = chance.choice(list(value))
        return value | {key: with_one_leaf_changed(value[key], chance, paths)}
    if isinstance(value, list) and value:
        index = chance.randrange(len(value))
        return [
            *value[:index],
            with_one_leaf_changed(value[index], chance, paths),
            *value[index + 1 :],
        ]
    if isinstance(value, str) and value.startswith("/") and chance.random() < 0.8:
        return str(chance.choice(paths))
    return value_for({"type": "string" if isinstance(value, str) else "number"}, chance, paths)


def damaged(data, chance):
    at, length = chance.randrange(len(data)), chance.choice([1, 1, 4, 40, 400])
    match chance.randrange(6):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + length :]
        case 2:
            return data[:at] + data[max(0, at - length) : at] + data[at:]
        case 3:
            return data[:at] + bytes(len(data[at : at + length])) + data[at + length :]
    return data[:at] + chance.randbytes(len(data[at : at + length])) + data[at + length :]


def outcome(result):
    """ "ok" or the error's code, once the reply is known to be a proper envelope."""
    reply = body(result)
    assert isinstance(reply, dict) and "Traceback" not in result.content[0].text
    if not result.is_error:
        return "ok"
    assert reply.keys() == {"error", "code", "hint"} and all(reply.values()), reply
    assert len(result.content[0].text) <= 25_000
    return reply["code"]


class Tripwire:
    """Linux tells it when any process opens, makes, changes or removes a file in a folder."""

    def __init__(self, folder):
        libc = ctypes.CDLL(None)
        self._events = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        assert libc.inotify_add_watch(self._events, os.fsencode(folder), 0xFFF) > 0

    def has_tripped(self):
        with suppress(BlockingIOError):
            return bool(os.read(self._events, 1 << 16))
        return False
