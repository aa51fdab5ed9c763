"""A client of VMAFx's controller and scoring server, and of ours."""

import json
import os
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import attrs
import grpc

from vmaf_host import Image, Reply, ToolError
from vmaf_host_controlplane import arguments
from vmaf_host_controlplane.scores import check_remote_paths
from vmaf_host_controlplane.settings import CONTROLLER, TOKEN, ControlPlaneSettings
from vmaf_host_controlplane.wire import protocol
from vmaf_host_controlplane.wire.channel import (
    authorization,
    check_address,
    destination,
    local_authorization,
    open_channel,
    uses_tls,
)

_SERVICES = (protocol.CONTROLLER, protocol.SCORING, protocol.EXTENSION)
_METHODS = {name: each for one in _SERVICES for name, each in protocol.methods_of(one).items()}
_JOB_FIELDS = ("id", "assigned_node", "error", "created_at", "updated_at", "final_score")
# Another server may turn down a method that it does not know in any of these ways.
_UNKNOWN_METHOD = ("unsupported", "permission_denied", "unauthenticated")
_MEANINGS = {
    "INVALID_ARGUMENT": ("invalid_arguments", "Correct that and call again."),
    "NOT_FOUND": ("not_found", "Check the job_id against list_jobs, or the path on that server."),
    "PERMISSION_DENIED": ("permission_denied", "The token's role or the server's roots forbid it."),
    "UNAUTHENTICATED": ("unauthenticated", f"Set {TOKEN} to a token that the server accepts."),
    "RESOURCE_EXHAUSTED": ("busy", "The server is full; call again later."),
    "DEADLINE_EXCEEDED": ("timeout", "Raise VMAFX_GRPC_TIMEOUT. A submit may have arrived."),
    "UNIMPLEMENTED": ("unsupported", "That server lacks this; `vmaf-host controller` has it."),
    "UNAVAILABLE": (
        "unreachable",
        "Check that it runs, and that both ends use TLS or neither. With no address set, the work "
        "runs here.",
    ),
}


class Client:
    def __init__(self, variable: str, pause: Callable[[float], None]) -> None:
        """Use the address in a variable. `pause` must raise when the caller has cancelled."""
        self.address = ControlPlaneSettings().address_in(variable)
        check_address(variable, self.address)
        self._pause = pause
        self._timeout = ControlPlaneSettings().call_seconds
        self._is_ours = True

    @property
    def _channel(self) -> grpc.Channel:
        return open_channel(destination(self.address))

    def submit_scoring(self, scoring: arguments.Scoring) -> str:
        check_remote_paths(scoring)
        return str(self._ask("SubmitJob", scoring=attrs.asdict(scoring)).job_id)

    def submit_tool(self, tool: str, given: Mapping[str, Any]) -> str:
        text = json.dumps(given, default=os.fspath)
        return str(self._ask("SubmitTool", tool=tool, arguments_json=text).job_id)

    def get(self, job_id: str) -> Reply:
        job = _job_object(self._ask("GetJob", job_id=job_id))
        if self._is_ours:
            try:
                details = self._ask("GetDetails", job_id=job_id)
                images = (Image(each.data, each.mime_type) for each in details.images)
                return Reply(json.loads(details.json), tuple(images))
            except ToolError as error:
                if error.code not in _UNKNOWN_METHOD:
                    raise
                self._is_ours = False
        return Reply(job)

    def cancel(self, job_id: str) -> tuple[bool, str]:
        response = self._ask("CancelJob", job_id=job_id)
        return response.ok, response.message

    def jobs(self, statuses: Sequence[arguments.Status]) -> Generator[dict[str, Any], None, None]:
        try:
            yield from self._stream("ListJobs", statuses, lambda each: json.loads(each.json))
        except ToolError as error:
            if error.code not in _UNKNOWN_METHOD:
                raise
            yield from self._stream("StreamJobs", statuses, _job_object)

    def _stream(
        self, name: str, statuses: Sequence[arguments.Status], read: Callable[[Any], dict[str, Any]]
    ) -> Generator[dict[str, Any], None, None]:
        method = _METHODS[name]
        stream = self._channel.unary_stream(
            method.path, method.request.SerializeToString, method.response.FromString
        )(method.request(status_filter=statuses), self._timeout, tuple(authorization(self.address)))
        try:
            yield from map(read, stream)
        except grpc.RpcError as error:
            raise self._explained(method.name, error) from None
        finally:
            stream.cancel()

    def score(self, scoring: arguments.Scoring) -> dict[str, Any]:
        check_remote_paths(scoring)
        fields = {name: getattr(scoring, name) for name in ("reference", "distorted", "model")}
        metadata = [(protocol.READS_WARNINGS_KEY, "1")]
        try:
            response = self._send("Score", fields, metadata)
        except ToolError as error:
            # The token is the controller's: it goes only there, and only when it is asked for.
            is_controller = self.address == ControlPlaneSettings().controller
            if error.code != "unauthenticated":
                raise
            if is_controller:
                credentials = authorization(self.address)
            else:
                credentials = local_authorization(self.address)
            if not (is_controller or credentials):
                hint = f"Set {CONTROLLER} to this address too, and {TOKEN}."
                raise ToolError(error.code, error.message, hint) from None
            response = self._send("Score", fields, metadata + credentials)
        notes = {each.key: each.value for each in response.provenance.library.annotations}
        reply = {"score": response.score, "features": dict(sorted(response.features.items()))}
        if "vmaf_host.warnings" in notes:
            reply |= {key: notes.get(f"vmaf_host.{key}") for key in ("text", "report_id")}
            reply["warnings"] = json.loads(notes["vmaf_host.warnings"])
        return reply

    def _ask(self, name: str, **fields: Any) -> Any:
        return self._send(name, fields, authorization(self.address))

    def _send(self, name: str, fields: Mapping[str, Any], metadata: list[tuple[str, str]]) -> Any:
        method = _METHODS[name]
        try:
            request = method.request(**fields)
        except ValueError:
            raise ToolError("invalid_arguments", "gRPC carries only UTF-8", "Rename it.") from None
        send = self._channel.unary_unary(
            method.path, method.request.SerializeToString, method.response.FromString
        )
        try:
            if name != "Score":
                return send(request, self._timeout, tuple(metadata))
            return self._unless_cancelled(send.future(request, self._timeout, tuple(metadata)))
        except grpc.RpcError as error:
            raise self._explained(name, error) from None

    def _unless_cancelled(self, future: Any) -> Any:
        try:
            while True:
                try:
                    return future.result(timeout=0.1)
                except grpc.FutureTimeoutError:
                    self._pause(0)
        finally:
            future.cancel()

    def _explained(self, method: str, error: Any) -> ToolError:
        status = error.code().name
        where = f"{method} on {self.address}: {status}"
        envelope = dict(error.trailing_metadata() or ()).get(protocol.ENVELOPE_KEY, b"")
        if status in ("UNAVAILABLE", "DEADLINE_EXCEEDED"):
            open_channel.cache_clear()
        if ours := protocol.unpacked(envelope):
            return ToolError(ours.code, f"{where}: {ours.message}", ours.hint)
        code, hint = _MEANINGS.get(status, ("remote_error", "See that server's log."))
        if status == "UNAVAILABLE" and uses_tls():
            hint += " Name its authority in VMAF_HOST_GRPC_CA, and use a name in its certificate."
        if status == "NOT_FOUND" and method in ("GetJob", "CancelJob"):
            code = "unknown_job"
        return ToolError(code, f"{where}: {error.details()}", hint)


def _job_object(job: Any) -> dict[str, Any]:
    known = dict(enumerate(protocol.STATUSES))
    shown = {name: getattr(job, name) for name in _JOB_FIELDS}
    shown["status"] = known.get(job.status, str(job.status))
    if job.HasField("scoring"):
        fields = attrs.fields(arguments.Scoring)
        shown["scoring"] = {each.name: getattr(job.scoring, each.name) for each in fields}
    if job.partial_results:
        shown["partial_results"] = list(job.partial_results)
        shown["partial_result_count"] = len(job.partial_results)
    return shown
