"""The messages and methods of proto/, and how errors cross the wire.

protocol.binpb is those files compiled; docs/extending/development.md has the command.
A private pool needs no particular protobuf release, and cannot clash with VMAFx's own
generated modules.
"""

import json
import threading
from importlib.resources import files
from typing import Any, get_args

import attrs
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from vmaf_host import ToolError
from vmaf_host_controlplane.arguments import Status

CONTROLLER = "vmafx.controller.v1.VmafxController"
SCORING = "vmafx.v1.VmafxScoring"
EXTENSION = "vmafhost.v1.Jobs"
STATUSES: tuple[Status, ...] = get_args(Status)
"""The statuses are in the order of their numbers in the protocol."""

ENVELOPE_KEY = "vmaf-host-error-bin"
"""Trailing metadata under this key carries our own error, whole, to our own client."""
READS_WARNINGS_KEY = "vmaf-host-reads-warnings"
MAX_MESSAGE_BYTES = 256 << 20

POOL: Any = descriptor_pool.DescriptorPool()
_compiled = files(__package__).joinpath("protocol.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_compiled).file:
    POOL.Add(_file)


@attrs.frozen
class RpcMethod:
    name: str
    path: str
    request: Any
    response: Any
    takes_stream: bool
    gives_stream: bool


def methods_of(service: str) -> dict[str, RpcMethod]:
    return {
        each.name: RpcMethod(
            each.name,
            f"/{service}/{each.name}",
            message_factory.GetMessageClass(each.input_type),
            message_factory.GetMessageClass(each.output_type),
            each.client_streaming,
            each.server_streaming,
        )
        for each in POOL.FindServiceByName(service).methods
    }


def invalid(message: str) -> ToolError:
    return ToolError("invalid_arguments", message, "Correct the request.")


def refuse_if_draining(draining: threading.Event) -> None:
    if draining.is_set():
        raise ToolError("draining", "The controller is stopping", "Call again when it is back.")


def packed(error: ToolError) -> tuple[str, bytes]:
    """Return an error's message and envelope, clipped as clients refuse metadata over 8 KB."""
    texts = [_clipped(text, 1500) for text in (error.code, error.message, error.hint)]
    return texts[1], json.dumps(texts, ensure_ascii=False).encode()[:4000]


def unpacked(envelope: bytes) -> ToolError | None:
    try:
        code, message, hint = map(str, json.loads(envelope))
    except (ValueError, TypeError):
        return None
    return ToolError(code, message, hint)


def _clipped(text: str, size: int) -> str:
    most_bytes = size if text.isascii() else size // 3
    return text.encode("utf-8", "replace")[:most_bytes].decode(errors="ignore")
