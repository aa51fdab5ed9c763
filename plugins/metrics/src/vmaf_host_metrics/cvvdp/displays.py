"""The displays that ColorVideoVDP's makers name, and the light that each makes of a video."""

import math
from functools import lru_cache

import attrs
import numpy as np
from numpy.typing import NDArray

from vmaf_host_media.api import WHITE, Colour, Light, hlg_scene_light

TOP_CODE = 65535
_REFLECTANCE, _DARKEST_PQ = 0.005, 0.005
# The makers' matrices from linear RGB to XYZ, from that to the cones of CIE 2006, and on to DKL.
_FROM_BT709 = np.array([
    [0.4124564, 0.3575761, 0.1804375],
    [0.2126729, 0.7151522, 0.072175],
    [0.0193339, 0.119192, 0.9503041],
])  # fmt: skip
_FROM_BT2020 = np.array([[0.637, 0.1446, 0.1689], [0.2627, 0.678, 0.0593], [0, 0.0281, 1.061]])
_TO_CONES = np.array([
    [0.187596269, 0.585168649, -0.026384263],
    [-0.133397431, 0.405505777, 0.034502128],
    [0.000244379, -0.000542996, 0.019406849],
])  # fmt: skip
_TO_OPPONENT = np.array([[1, 1, 0], [1, -2.31113018, 0], [-1, -1, 50.97757133]])


@attrs.frozen
class Display:
    """A screen in a room, as a viewer sees it. Luminances are in cd/m2."""

    peak: float
    black: float
    ambient_lux: float
    pixels_a_degree: float

    @property
    def hlg_gamma(self) -> float:
        """Return HLG's system gamma, which rises with the peak and falls with the room's light."""
        if self.peak <= 1000:
            return 1.2
        surround = math.log10(self.ambient_lux / 5) if self.ambient_lux else 0
        return 1.2 + 0.42 * math.log10(self.peak / 1000) - 0.07623 * surround


DISPLAYS = {
    "standard_4k": Display(200, 0.2, 250, 75.4024),
    "standard_hdr_pq": Display(1500, 0.0015, 10, 75.4024),
    "standard_hdr_hlg": Display(1500, 0.0015, 10, 75.4024),
    "standard_hdr_linear": Display(1500, 0.0015, 10, 75.4024),
    "standard_hdr_linear_dark": Display(1500, 0.0015, 0, 75.4024),
    "standard_hdr_linear_zoom": Display(10000, 0.01, 10, 25.2283),
    "standard_fhd": Display(200, 0.2, 250, 37.8425),
    "standard_hmd": Display(100, 0.1, 0, 13.1533),
    "standard_phone": Display(500, 0.05, 250, 120.5608),
    "sdr_4k_30": Display(100, 0.1, 250, 60.5480),
    "sdr_fhd_24": Display(100, 0.1, 250, 37.8425),
    "htc_vive_pro": Display(133.3, 0.1, 0, 13.1533),
    "iphone_12_pro": Display(825, 0.0004, 250, 159.6119),
    "iphone_14_pro": Display(1025, 0.0004, 250, 159.6119),
    "iphone_14_pro_vert": Display(1025, 0.0004, 250, 159.6119),
    "iphone_14_pro_hdr": Display(1590, 0.0004, 10, 159.6119),
    "iphone_14_pro_hdr_vert": Display(1590, 0.0004, 10, 159.6119),
    "ipad_pro_12_9": Display(600, 0.37, 250, 92.3915),
    "macbook_pro_16": Display(500, 0.37, 250, 98.7924),
    "lg_oled_2017_sdr": Display(272, 0.014, 100, 120.4107),
    "lg_oled_2017_hdr": Display(754, 0.038, 100, 120.4107),
    "eizo_CG3146": Display(300, 0.1, 0, 75.1922),
    "65inch_hdr_pq_4knit": Display(4000, 0.004, 5, 92.2193),
    "65inch_hdr_pq_2Knit": Display(2000, 0.002, 5, 92.2193),
    "65inch_hdr_pq_1Knit": Display(1000, 0.001, 5, 92.2193),
    "lg_oled_2026_hdr_pq": Display(3000, 0.0005, 5, 102.6306),
}


@attrs.frozen(eq=False)
class Shown:
    """One video on a display. The file gives the transfer, and the display the rest."""

    light: Light
    curves: list[NDArray[np.float32]]
    """Each of red, green and blue has a linear value for each code."""
    system_gamma: float
    to_opponent: NDArray[np.float64]
    """This matrix takes those three values and a 1 to the display's light, in DKL."""

    def __str__(self) -> str:
        return str(self.light)


@lru_cache(maxsize=16)
def shown_on(display: Display, light: Light) -> Shown:
    transfer, signal = light.colour.transfer, np.linspace(0, 1, TOP_CODE + 1)
    usual, to_xyz = (
        ("bt2020", _FROM_BT2020) if transfer in ("pq", "hlg") else ("bt709", _FROM_BT709)
    )
    # As the makers' command does: chroma in the centre, and SDR video shown with the sRGB curve.
    tags = dict.fromkeys(light.unstated, usual) | {"transfer": transfer.replace("bt709", "srgb")}
    colour: Colour = attrs.evolve(light.colour, **tags)  # type: ignore[arg-type]
    light = attrs.evolve(light, colour=colour, siting="center")
    curves, to_bt709 = light.of_signal(signal)
    if light.profile or colour.primaries != usual:
        to_xyz = _FROM_BT709 @ to_bt709
    span, gamma = display.peak - display.black, 1.0
    if transfer == "pq":
        curves, span = (curves * WHITE).clip(_DARKEST_PQ, display.peak), 1
    elif transfer == "hlg":
        curves, gamma = np.array([hlg_scene_light(signal)] * 3), display.hlg_gamma
    matrix = _TO_OPPONENT @ _TO_CONES @ to_xyz
    floor = display.black + display.ambient_lux / math.pi * _REFLECTANCE
    tables = [each.astype(np.float32) for each in curves]
    if (curves == curves[0]).all():
        tables = [tables[0]] * 3
    return Shown(light, tables, gamma, np.column_stack([matrix * span, matrix.sum(1) * floor]))
