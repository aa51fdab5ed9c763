"""Reports of one reference, open for viewing. All three ways of showing them ask this by name.

about                        gzipped JSON: the encodes, their frames and their warnings
scores/ENCODE/COLUMN         gzipped JSON: one column, and its worst rows
picture/ENCODE/ROW/SIDE      pixels of the reference, the encode or their error
"""

import gzip
import json
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Frame, Samples
from vmaf_host_scoring.conform.conformed import Conformed
from vmaf_host_scoring.conform.pair import Pair, Pairs
from vmaf_host_scoring.render.damage import error_map
from vmaf_host_scoring.render.paths import short_names
from vmaf_host_scoring.render.screen import TONE_MAPPED, Pixels, Screen
from vmaf_host_scoring.render.sheet import FULL_SCALE_ERROR, heat_levels
from vmaf_host_scoring.render.stills import check_unchanged, planes_of
from vmaf_host_scoring.reports.store import load_report
from vmaf_host_scoring.viewer import outline
from vmaf_host_scoring.viewer.reel import Reel

_FRAME_BYTES, _FEWEST_KEPT, _MOST_KEPT = 1 << 30, 4, 72
_CHECK_SECONDS = 0.5
_SCORES = re.compile(r"scores/(\d)/(\d{1,4})", re.ASCII)
_PICTURE = re.compile(r"picture/(\d)/(\d{1,9})/(reference|encode|error)", re.ASCII)


class Screening(ExitStack):
    """The reports, and their videos under the same alignment and conversions."""

    def __init__(self, report_ids: Sequence[str], context: Context) -> None:
        super().__init__()
        self.reports = [load_report(each, context) for each in dict.fromkeys(report_ids)]
        if len({each.pair.reference.paths for each in self.reports}) > 1:
            message = "The reports are of different references"
            raise ToolError("invalid_arguments", message, "View one reference's at a time.")
        encodes = [each.pair.distorted.paths[0] for each in self.reports]
        self.names = list(map(short_names(encodes).__getitem__, encodes))
        self._context, self._checked = context, dict[tuple[int, bool], float]()
        for report in self.reports:
            check_unchanged(report, context)
        with ExitStack() as opened:
            self.pairs = list(self._open(opened, context.cores))
            sides = dict.fromkeys(side for each in self.pairs for side in each.sides.values())
            self._reels = {
                side: opened.enter_context(closing(Reel(side, _kept(side, len(sides)))))
                for side in sides
            }
            self._screens = [Screen(each, context.cores) for each in self.pairs]
            self.push(opened.pop_all())

    def about(self) -> dict[str, Any]:
        reference, encodes = self.reports[0].pair.reference.paths[0], []
        for number, (report, pair) in enumerate(zip(self.reports, self.pairs, strict=True)):
            own = {"name": self.names[number], "reference": self.reference_of(number)}
            own["tone_mapped"] = self._screens[number].is_hdr and TONE_MAPPED
            encodes.append(outline.outline(report, pair) | own)
        facts = {"name": reference.name, "path": str(reference), "full_error": FULL_SCALE_ERROR}
        return facts | {"encodes": encodes}

    def reference_of(self, number: int) -> int:
        """The first encode whose rows show the very same pictures of the reference."""

        def is_alike(other: int) -> bool:
            first, second = (self.reports[each].rows.reference for each in (other, number))
            is_shared = self.pairs[other].reference is self.pairs[number].reference
            return is_shared and np.array_equal(first, second)

        return next(filter(is_alike, range(number + 1)))

    def document(self, name: str) -> bytes:
        if name == "about":
            return packed(self.about())
        if (found := _SCORES.fullmatch(name)) and int(found[1]) < len(self.reports):
            report = self.reports[int(found[1])]
            for column in outline.columns_of(report)[int(found[2]) :]:
                return packed(outline.scores(report, column))
        raise _unknown(name)

    def picture(self, name: str) -> Pixels:
        """RGB; or for the error, an index into its palette."""
        if not (found := _PICTURE.fullmatch(name)) or int(found[1]) >= len(self.reports):
            raise _unknown(name)
        number, row, side = int(found[1]), int(found[2]), found[3]
        if row >= len(self.reports[number].rows.time):
            raise _unknown(name)
        if side == "error":
            return heat_levels(self.errors(number, row))
        is_reference = side == "reference"
        frame = self._frame(number, row, is_reference)
        return self._screens[number].pixels(frame, is_reference=is_reference)

    def errors(self, number: int, row: int) -> Samples:
        depth = self.pairs[number].geometry.depth
        return error_map(*(planes_of(self._frame(number, row, n), depth) for n in (True, False)))

    def _frame(self, number: int, row: int, is_reference: bool) -> Frame:
        rows, pair = self.reports[number].rows, self.pairs[number]
        if time.monotonic() > self._checked.get((number, is_reference), -np.inf) + _CHECK_SECONDS:
            check_unchanged(self.reports[number], self._context, encode_too=not is_reference)
            self._checked[number, is_reference] = time.monotonic()
        if is_reference and pair.has_reference:
            return self._reels[pair.reference].frame(int(rows.reference[row]))
        return self._reels[pair.distorted].frame(int(rows.distorted[row]))

    def _open(self, stack: ExitStack, threads: int) -> list[Pair]:
        openers: dict[object, Pairs] = {}
        pairs = []
        for report in self.reports:
            asked = report.pair
            key = (
                asked.reference if report.has_reference else None,
                asked.conform,
                asked.least_depth,
            )
            if key not in openers:
                openers[key] = stack.enter_context(Pairs(*key, threads))
            pairs.append(openers[key].open(asked.distorted, threads))
        return pairs


def packed(document: dict[str, Any]) -> bytes:
    return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), 6, mtime=0)


def _kept(side: Conformed, reels: int) -> int:
    """A converted frame holds on to the stored one."""
    size = side.conversion.target.frame_bytes + side.video.info.geometry.frame_bytes
    return min(_MOST_KEPT, max(_FEWEST_KEPT, _FRAME_BYTES // reels // size))


def _unknown(name: str) -> ToolError:
    return ToolError("no_frames", f"The viewer has no {name[:60]!r}", "Open the viewer again.")
