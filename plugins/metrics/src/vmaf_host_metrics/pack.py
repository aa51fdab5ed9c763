"""What the metrics pack hands to the host. It imports no video library."""

from collections.abc import Iterable

from vmaf_host import Check, hookimpl

VMAF_HOST_API = 1


@hookimpl
def scoring__metrics() -> Iterable[object]:
    from vmaf_host_metrics.cvvdp.metric import Cvvdp
    from vmaf_host_metrics.ssimulacra2.metric import Ssimulacra2

    return [Ssimulacra2(), Cvvdp()]


@hookimpl
def vmaf_host_checks() -> Iterable[Check]:
    from vmaf_host_metrics.library import health_check

    return [health_check("ssimulacra2"), health_check("cvvdp")]
