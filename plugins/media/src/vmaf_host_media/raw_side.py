"""The geometry of a raw file. This loads at every start, so it imports nothing heavy."""

from typing import Literal

import attrs

from vmaf_host import argument

RAW_SUFFIXES = (".yuv", ".raw")
"""Raw files have these extensions."""
RawFormat = Literal[
    "400", "420", "422", "444", "nv12", "nv16", "nv24", "p010", "p016", "p210", "p216", "p410",
    "p416", "yuyv422", "uyvy422", "v210", "y210", "y212", "xv30", "xv36", "vuyx", "ayuv",
    "yuv444p16msb",
]  # fmt: skip
"""These are the names of the raw formats."""
_FIXED_DEPTHS = {
    **dict.fromkeys(("nv12", "nv16", "nv24", "yuyv422", "uyvy422", "vuyx", "ayuv"), 8),
    **dict.fromkeys(("p010", "p210", "p410", "v210", "y210", "xv30"), 10),
    **dict.fromkeys(("y212", "xv36"), 12),
    **dict.fromkeys(("p016", "p216", "p416"), 16),
}


def fixed_depth(pixfmt: str | None) -> int | None:
    """Return the bit depth of a raw format that has only one."""
    return _FIXED_DEPTHS.get(pixfmt or "")


@attrs.frozen(kw_only=True, slots=False)
class RawSide:
    """The size, format and rate of a raw file."""

    width: int = argument(minimum=1)
    height: int = argument(minimum=1)
    pixfmt: RawFormat = "420"
    bitdepth: int = argument(
        default=attrs.Factory(lambda raw: fixed_depth(raw.pixfmt) or 8, takes_self=True),
        shown_default=8,
        minimum=8,
        maximum=16,
    )
    fps: float | None = argument(default=None, minimum=0.01, maximum=1000)

    def __attrs_post_init__(self) -> None:
        if (depth := fixed_depth(self.pixfmt)) not in (None, self.bitdepth):
            raise ValueError(
                f"{self.pixfmt} has {depth} bits, so bitdepth cannot be {self.bitdepth}"
            )
        if self.pixfmt == "yuv444p16msb" and self.bitdepth == 8:
            raise ValueError("yuv444p16msb needs a bitdepth from 9 to 16")
