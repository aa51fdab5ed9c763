"""The fault `flashing`. What the master has too is only a warning."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from vmaf_host_media.api import Times
from vmaf_host_qc.delivery.encode import Encode
from vmaf_host_qc.delivery.readings import PresentedSource
from vmaf_host_qc.faults import Finding, Span, at_each, merged, span_of
from vmaf_host_qc.flashes.finder import LIMIT, STANDARDS, Flash
from vmaf_host_qc.flashes.screening import FLASH_AREA
from vmaf_host_qc.flashes.stretches import flashes_near
from vmaf_host_scoring.api import Failure

_AREAS = {"bt1702": "the screen", "wcag": "a 10-degree field"}
_SAME_FLASHES = 0.5
"""The master has an encode's flashes if one of its own ends within this many seconds."""


def flashing(encode: Encode) -> Iterator[Finding]:
    report, master = encode.report, encode.title.master
    assert report
    standards = tuple(each for each in STANDARDS if encode.limits.flashing in (each, "both"))
    is_damaged = any(each.code == "decode_errors" for each in report.warnings)

    def near(side: PresentedSource, moments: Times) -> list[Flash]:
        open_video = partial(side.source.open, allow_errors=is_damaged)
        return flashes_near(open_video, side.shown.frame_times, moments.tolist(), standards)

    # Findings are timed by the master's clock, and the encode's frames by its own.
    own_rows, times = ~report.rows.held, encode.presentation.frame_times
    of_master = report.rows.time[own_rows]
    of_encode = times[report.rows.distorted[own_rows].clip(max=len(times) - 1)]
    suspects = of_encode[report.columns[FLASH_AREA] > 0]
    # Frames that have no partner in the master were not screened.
    unscreened = np.setdiff1d(times, of_encode) if master else times[:0]
    flashes = near(encode.presented, np.union1d(suspects, unscreened))
    spans = np.interp([(each.start, each.end) for each in flashes], of_encode, of_master)
    placed = list(zip(flashes, map(tuple, spans.tolist()), strict=True))
    theirs = near(master, spans[:, 1]) if master and flashes else []

    def is_added(flash: Flash, span: Span) -> bool:
        ends = (each.end for each in theirs if each.standard == flash.standard)
        return not any(abs(end - span[1]) <= _SAME_FLASHES for end in ends)

    added = [each for each in placed if is_added(*each)]
    yield from map(Finding.of, _in_words(added, "The picture"))
    shared = [each for each in placed if each not in added]
    yield from (Finding(each, False) for each in _in_words(shared, "As in the master, the picture"))


def _in_words(placed: Sequence[tuple[Flash, Span]], subject: str) -> Iterator[Failure]:
    for failure in at_each("flashing", "", merged((span for _, span in placed), 0.5)):
        start, end = span_of(failure)
        own = [flash for flash, span in placed if start <= span[0] and span[1] <= end]
        kinds = " and ".join(sorted({each.kind for each in own}))
        shares = {name: [e.share for e in own if e.standard == name] for name in STANDARDS}
        broken = [
            f"{STANDARDS[name]} ({max(each):.1%} of {_AREAS[name]}, over {LIMIT:.0%})"
            for name, each in shares.items()
            if each
        ]
        message = (
            f"{subject} has more than three {kinds} flashes in a second"
            f"{failure.message.removesuffix('.')}, which breaks {' and '.join(broken)}."
        )
        yield Failure("flashing", message, start, end)
