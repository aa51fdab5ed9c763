"""A quick look at every frame, which says where a close one is needed."""

from vmaf_host_media.api import HDR_CURVES, Colour, Frame
from vmaf_host_qc.flashes.finder import FlashFinder, Sensitivity
from vmaf_host_qc.flashes.light import SampleGrid
from vmaf_host_scoring.api import Format

FLASH_AREA = "flash_area"
# A score may start afresh within a second of flashing, and lose a transition there. Three of the
# seven are then still on one side. The rest of the slack is for sampling and for rounded colours.
_WARY = Sensitivity(transitions=3, least_share=0.17, ease=0.9)
_SCREEN_PIXELS = 16


class FlashScreening:
    """The screening of one video, whose frames are given in order."""

    def __init__(self, format: Format, colour: Colour) -> None:
        geometry = format.geometry
        self.areas: list[float] = []
        """Each frame has the share of the field of sight that may be flashing, or 0."""
        self._depth, self._colour, self._luma_only = geometry.depth, colour, format.luma_only
        self._grid = SampleGrid(geometry.width, geometry.height, _SCREEN_PIXELS)
        self._finder = FlashFinder(self._grid, _WARY, ("wcag",), colour.transfer in HDR_CURVES)

    def see(self, frame: Frame) -> None:
        light = self._grid.light(frame, self._depth, self._colour, luma_only=self._luma_only)
        found = self._finder.see(light, frame.time)
        self.areas.append(max((each.share for each in found), default=0.0))
