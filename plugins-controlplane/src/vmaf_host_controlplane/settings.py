"""The pack's environment variables, which the manual explains."""

import logging

import attrs

from vmaf_host import variable

CONTROLLER, SERVER = "VMAFX_CONTROLLER_ADDR", "VMAFX_SERVER_ADDR"
TOKEN = "VMAFX_CONTROLLER_TOKEN"
TLS, AUTHORITY = "VMAF_HOST_GRPC_TLS", "VMAF_HOST_GRPC_CA"
PLAINTEXT_OPT_IN = "VMAF_HOST_GRPC_PLAINTEXT_TOKEN"


@attrs.frozen
class ControlPlaneSettings:
    """The variables as they are set when an instance is made."""

    controller: str = variable(CONTROLLER)
    server: str = variable(SERVER)
    token: str = variable(TOKEN)
    tls: str = variable(TLS)
    authority: str = variable(AUTHORITY)
    plaintext_token: str = variable(PLAINTEXT_OPT_IN)
    ledger_folder: str = variable("VMAF_HOST_LEDGER_DIR")
    _most_queued: str = variable("VMAF_HOST_MAX_QUEUED")
    _job_slots: str = variable("VMAF_HOST_JOBS")
    _job_after_seconds: str = variable("VMAF_HOST_JOB_AFTER_S")
    _call_seconds: str = variable("VMAFX_GRPC_TIMEOUT")
    _stream_idle_seconds: str = variable("VMAF_HOST_STREAM_IDLE_S")

    def address_in(self, name: str) -> str:
        """Return the address that CONTROLLER or SERVER holds, or an empty string."""
        return {CONTROLLER: self.controller, SERVER: self.server}[name]

    @property
    def most_queued(self) -> int:
        return _positive("VMAF_HOST_MAX_QUEUED", self._most_queued, 10_000)

    @property
    def job_slots(self) -> int:
        return _positive("VMAF_HOST_JOBS", self._job_slots, 2)

    @property
    def job_after_seconds(self) -> int:
        return _positive("VMAF_HOST_JOB_AFTER_S", self._job_after_seconds, 40)

    @property
    def call_seconds(self) -> int:
        return _positive("VMAFX_GRPC_TIMEOUT", self._call_seconds, 30)

    @property
    def stream_idle_seconds(self) -> int:
        return _positive("VMAF_HOST_STREAM_IDLE_S", self._stream_idle_seconds, 60)


def _positive(name: str, text: str, default: int) -> int:
    """Parse a count. A bad value gives the default, as in VMAFx, but not silently."""
    if text.isdecimal() and 0 < int(text[:20]) < 10**9:
        return int(text)
    if text:
        logging.getLogger(__name__).warning(
            "%s=%r is not a positive whole number; using %s", name, text, default
        )
    return default
