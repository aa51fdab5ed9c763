"""What the kernels pack hands to the host. It imports no video library."""

from collections.abc import Iterable

from vmaf_host import Check, hookimpl

VMAF_HOST_API = 1


@hookimpl
def scoring__engines() -> Iterable[object]:
    from vmaf_host_kernels.engine import NativeEngine

    return [NativeEngine()]


@hookimpl
def vmaf_host_checks() -> Iterable[Check]:
    from vmaf_host_kernels.engine import health_check

    return [health_check()]
