"""The pack's environment variables, which the manual explains."""

import attrs

from vmaf_host import variable

FFMPEG_VARIABLE = "VMAF_HOST_FFMPEG"
BENCH_VARIABLE, PER_SHOT_VARIABLE = "VMAF_BENCH_BIN", "VMAF_PER_SHOT_BIN"
ROI_VARIABLE, VPL_VARIABLE = "VMAF_ROI_BIN", "VMAF_VPL_BIN"


@attrs.frozen
class SidecarsSettings:
    """The variables as they are set when an instance is made."""

    ffmpeg: str = variable(FFMPEG_VARIABLE)
    checkout: str = variable("VMAF_ROOT")
    test_data: str = variable("VMAF_TEST_DATA")
    bench_program: str = variable(BENCH_VARIABLE)
    per_shot_program: str = variable(PER_SHOT_VARIABLE)
    roi_program: str = variable(ROI_VARIABLE)
    vpl_program: str = variable(VPL_VARIABLE)

    def program_in(self, name: str) -> str:
        """Return the path that the variable of one of VMAFx's helper programs holds."""
        return {
            BENCH_VARIABLE: self.bench_program,
            PER_SHOT_VARIABLE: self.per_shot_program,
            ROI_VARIABLE: self.roi_program,
            VPL_VARIABLE: self.vpl_program,
        }[name]
