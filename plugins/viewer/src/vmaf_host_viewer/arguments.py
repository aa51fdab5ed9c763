"""The tool's arguments. This loads at every start, so it imports nothing heavy."""

import attrs

from vmaf_host import argument

MOST_VIEWED = 8


@attrs.frozen(kw_only=True, slots=False)
class ViewerData:
    report_ids: tuple[str, ...] = argument(min_items=1, max_items=MOST_VIEWED)
    name: str = argument(
        "about, scores/ENCODE/COLUMN, banding/ENCODE/DONE or picture/ENCODE/ROW/SIDE"
    )
    part: int = argument(default=0, minimum=0)
