"""The flaws that are measured on single frames, a few times a second."""

from collections.abc import Callable

import attrs

from vmaf_host_media.api import Plane
from vmaf_host_qc.pictures import measures


@attrs.frozen(kw_only=True)
class PictureCheck:
    """One flaw. Its code is also its column, and the name of its limits in a rules file."""

    code: str
    adjective: str
    """The adjective completes the sentence "The picture is ..."."""
    measure: Callable[[Plane, int], float] | None
    """The measure gives the flaw's size from a frame's luma and depth. None stands for CAMBI."""
    limit: float
    """A file that is checked alone fails above this."""
    added_limit: float
    """An encode fails if it has this much more than its master."""
    aspects: tuple[str, ...] = ("noise", "content")
    """The flaw shows as these keys of `unexplained.ASPECTS`, and gives those faults its name."""
    is_ratio: bool = False
    """What an encode adds counts in multiples of the master's, as a high ratio swings widely."""
    is_unknown_at_zero: bool = False
    """A master that measures zero has nothing to go by."""
    only_names: bool = False
    """A flaw of compression itself only names another fault, given a master and no set limit."""


CHECKS = (
    PictureCheck(
        code="blocking",
        adjective="blocky",
        measure=measures.blocking,
        limit=2.5,
        added_limit=1.4,
        is_ratio=True,
        only_names=True,
    ),
    PictureCheck(
        code="blur",
        adjective="blurred",
        measure=measures.blur,
        limit=7,
        added_limit=3.5,
        aspects=("blur", "content"),
        is_unknown_at_zero=True,
    ),
    PictureCheck(code="banding", adjective="banded", measure=None, limit=15, added_limit=11),
)
CHECK_CODES = tuple(each.code for each in CHECKS)
