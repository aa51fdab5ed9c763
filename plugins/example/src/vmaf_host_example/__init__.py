"""A pack with one tool and one metric, to copy."""

import hashlib
from collections.abc import Iterable
from typing import Literal

import attrs

from vmaf_host import Context, InputFile, Tool, argument, hookimpl, open_regular

VMAF_HOST_API = 1


@attrs.frozen(kw_only=True)
class Checksum:
    file: InputFile = argument("The file to read")
    algorithm: Literal["sha256", "md5"] = "sha256"


def checksum(arguments: Checksum, context: Context) -> dict[str, object]:
    size = arguments.file.stat().st_size
    digest = hashlib.new(arguments.algorithm)
    with open_regular(arguments.file) as file:
        while block := file.read(1 << 20):
            digest.update(block)
            context.progress(file.tell(), size)
    return {"digest": digest.hexdigest(), "bytes": size}


@hookimpl
def vmaf_host_tools() -> Iterable[Tool]:
    description = "Hash a file. Use it to tell whether two files are the same."
    return [Tool(name="checksum", description=description, arguments=Checksum, run=checksum)]


@hookimpl
def scoring__metrics() -> Iterable[object]:
    # Only the scoring pack calls this, so the tool works without it and the start stays quick.
    from vmaf_host_example.metric import MeanAbsoluteError

    return [MeanAbsoluteError()]
