"""The geometry of a raw file. This loads at every start, so it imports nothing heavy."""

from typing import Literal

import attrs

from vmaf_host import argument


@attrs.frozen(kw_only=True, slots=False)
class RawSide:
    width: int = argument(minimum=1)
    height: int = argument(minimum=1)
    pixfmt: Literal["420", "422", "444"] = "420"
    bitdepth: Literal[8, 10, 12, 16] = 8
    fps: float | None = argument(default=None, minimum=0.01, maximum=1000)
