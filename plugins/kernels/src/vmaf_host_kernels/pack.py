"""What the kernels pack hands to the host. It imports no video library."""

from collections.abc import Iterable
from typing import Any

from vmaf_host import Check, hookimpl

VMAF_HOST_API = 1


@hookimpl
def scoring__engines() -> Iterable[object]:
    from vmaf_host_kernels.engine import NativeEngine

    return [NativeEngine()]


@hookimpl
def scoring__stand_in(metric: Any, cpumask: int) -> object | None:
    if metric.spec.name != "xpsnr":
        return None
    from vmaf_host_kernels.stand_in import NativeXpsnr

    return NativeXpsnr(metric, cpumask)


@hookimpl
def vmaf_host_checks() -> Iterable[Check]:
    from vmaf_host_kernels.engine import health_check

    return [health_check()]
