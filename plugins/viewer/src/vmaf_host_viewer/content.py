"""Reports of one reference, open for viewing. All three ways of showing them ask this by name.

about                        gzipped JSON: the encodes, their frames and their warnings
scores/ENCODE/COLUMN         gzipped JSON: one column, and its worst rows
banding/ENCODE/DONE          gzipped JSON: the next step in measuring CAMBI
picture/ENCODE/ROW/SIDE      pixels of the reference, the encode or their error
"""

import gzip
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_scoring.display import (
    FULL_SCALE_ERROR,
    HEAT_PALETTE,
    TONE_MAPPED,
    Pixels,
    ReportFrames,
    heat_levels,
    labels_of,
    load_report,
    short_names,
)
from vmaf_host_viewer import outline
from vmaf_host_viewer.banding import Banding

_SCORES = re.compile(r"scores/(\d)/(\d{1,4})", re.ASCII)
_BANDING = re.compile(r"banding/(\d)/\d{1,9}", re.ASCII)
_PICTURE = re.compile(r"picture/(\d)/(\d{1,9})/(reference|encode|error)", re.ASCII)


class ViewerContent(ReportFrames):
    """Reports of one reference, as the documents and pictures that the page asks for."""

    def __init__(self, report_ids: Sequence[str], context: Context) -> None:
        reports = [load_report(each, context) for each in dict.fromkeys(report_ids)]
        if len({each.pair.reference.paths for each in reports}) > 1:
            message = "The reports are of different references"
            raise ToolError("invalid_arguments", message, "View one reference's at a time.")
        super().__init__(reports, context)
        encodes = [each.pair.distorted.paths[0] for each in self.reports]
        names = short_names(encodes)
        self.names = [names[each] for each in encodes]
        self._banding, self.in_flags = Banding(self), context.in_flags("view")

    def about(self) -> dict[str, Any]:
        reference = self.reports[0].pair.reference.paths[0]
        encodes, labels = [], labels_of(self.names)
        for number, (report, pair) in enumerate(zip(self.reports, self.pairs, strict=True)):
            own = {"name": self.names[number], "reference": self.reference_of(number)}
            own["label"] = labels[self.names[number]]
            own["tone_mapped"] = self.is_tone_mapped(number) and TONE_MAPPED
            encodes.append(outline.outline(report, pair, self.in_flags) | own)
        facts = {"name": reference.name, "path": str(reference), "full_error": FULL_SCALE_ERROR}
        return facts | {"palette": HEAT_PALETTE.tolist(), "encodes": encodes}

    def reference_of(self, number: int) -> int:
        """Return the first encode whose rows show the same reference pictures as this one's."""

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
            columns, place = outline.columns_of(report), int(found[2])
            if place < len(columns):
                return packed(outline.scores(report, columns[place]))
        if (found := _BANDING.fullmatch(name)) and int(found[1]) < len(self.reports):
            return packed(self._banding.advance(int(found[1])))
        raise _unknown(name)

    def picture(self, name: str) -> Pixels:
        """Return a named picture as RGB, or an error map as greys, which the page colours."""
        if not (found := _PICTURE.fullmatch(name)) or int(found[1]) >= len(self.reports):
            raise _unknown(name)
        number, row, side = int(found[1]), int(found[2]), found[3]
        if row >= len(self.reports[number].rows.time):
            raise _unknown(name)
        if side == "error":
            return heat_levels(self.errors(number, row))
        return self.pixels(number, row, is_reference=side == "reference")


def packed(document: dict[str, Any]) -> bytes:
    return gzip.compress(json.dumps(document, separators=(",", ":")).encode(), 6, mtime=0)


def _unknown(name: str) -> ToolError:
    return ToolError("no_frames", f"The viewer has no {name[:60]!r}", "Open the viewer again.")
