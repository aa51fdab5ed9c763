"""The pack's environment variables, which the manual explains."""

import attrs

from vmaf_host import variable


@attrs.frozen
class ScoringSettings:
    """The variables as they are set when an instance is made."""

    program: str = variable("VMAF_BIN", "VMAFX_VMAF_BINARY")
    checkout: str = variable("VMAF_ROOT")
    reports_megabytes: str = variable("VMAF_HOST_REPORTS_MB")
    benchmark_folder: str = variable("VMAF_BENCH_OUTDIR")
