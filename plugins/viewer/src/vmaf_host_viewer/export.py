"""The viewer as one file to send to someone: the plots, and the pictures of the worst moments."""

import base64
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import attrs
import numpy as np

from vmaf_host import Context, ToolError
from vmaf_host_media.api import Box
from vmaf_host_scoring.api import Report
from vmaf_host_scoring.display import Pair, PathShortener, worst_region
from vmaf_host_viewer import outline
from vmaf_host_viewer.content import ViewerContent, packed
from vmaf_host_viewer.lossless import smallest
from vmaf_host_viewer.page import page

_FEWEST_MOMENTS, _LEAST_SIDE = 3, 64
_BYTES_FOR_A_NAME = 100


@attrs.frozen
class ExportedPage:
    """The page, and how many moments it holds whole and in part."""

    html: bytes
    whole: int
    cropped: int


def export(content: ViewerContent, most_bytes: int, context: Context) -> ExportedPage:
    about = _without_folders(content.about(), context)
    files: dict[str, Any] = {}
    for number, (report, encode) in enumerate(zip(content.reports, about["encodes"], strict=True)):
        for place, column in enumerate(encode["columns"]):
            files[f"scores/{number}/{place}"] = _entry(packed(outline.scores(report, column)))
    files["about"] = _entry(packed(about))
    room = most_bytes - len(_page(files))
    moments = list(_moments(content))
    whole, cropped = 0, 0
    promised = min(len(moments), max(_FEWEST_MOMENTS, len(content.reports)))
    for done, moment in enumerate(moments):
        share = room // max(1, promised - done)
        pictures, is_cropped = _pictures(content, moment, share, may_crop=done < promised)
        if not pictures:
            break
        room -= _size(pictures)
        files |= pictures
        if is_cropped:
            cropped += 1
        else:
            whole += 1
    if whole + cropped < promised:
        message = f"The plots and {promised} moments do not fit in {most_bytes / 1e6:g} MB"
        raise ToolError("reply_too_large", message, "Raise --export-mb, or give fewer encodes.")
    return ExportedPage(_page(files), whole, cropped)


def _without_folders(about: dict[str, Any], context: Context) -> dict[str, Any]:
    short = PathShortener([each["path"] for each in (about, *about["encodes"])], context)
    about["path"] = short(about["path"])
    for encode in about["encodes"]:
        encode["path"] = short(encode["path"])
        encode["notes"] = [short(each) for each in encode["notes"]]
        for warning in encode["warnings"]:
            warning["message"] = short(warning["message"])
    return about


def _moments(content: ViewerContent) -> Iterator[tuple[int, dict[int, int]]]:
    """Yield each encode's worst moment, then each one's next worst, and so on.

    A moment is the number of the encode that it belongs to, and every encode's row for it.
    """
    reports = content.reports
    taken: set[float] = set()
    worst = (outline.scores(e, outline.columns_of(e)[0])["worst"] or [0] for e in reports)
    for rows in zip_longest(*map(_with_faults, reports, content.pairs, worst)):
        for owner, row in enumerate(rows):
            if row is not None and (time := reports[owner].rows.time[row]) not in taken:
                taken.add(float(time))
                gaps = [abs(each.rows.time - time) for each in reports]
                near = (n for n, each in enumerate(gaps) if each.min() < reports[n].frame_seconds)
                yield owner, {n: int(gaps[n].argmin()) for n in near}


def _with_faults(report: Report, pair: Pair, worst: list[int]) -> list[int]:
    """Insert the last row of each kind of marked fault after the very worst row."""
    ends = {each["code"]: each["end"] for each in outline.marks(report, pair)}
    rows = (
        max(0, int(np.searchsorted(report.rows.time, end - 0.002)) - 1) for end in ends.values()
    )
    return [*worst[:1], *rows, *worst[1:]]


def _pictures(
    content: ViewerContent, moment: tuple[int, dict[int, int]], room: int, *, may_crop: bool
) -> tuple[dict[str, Any], bool]:
    """Return a moment's pictures within `room` bytes, and whether they are cropped.

    They are whole if they fit, and otherwise as much as fits around the worst region.
    """
    owner, rows = moment
    names = [f"picture/{n}/{row}/encode" for n, row in rows.items()]
    if content.reports[owner].has_reference:
        names += [f"picture/{n}/{row}/error" for n, row in rows.items()]
        names += {f"picture/{content.reference_of(n)}/{r}/reference" for n, r in rows.items()}
    pictures = {name: content.picture(name) for name in names}
    size = content.reports[owner].size
    box = Box(*size)
    while True:
        entries = {}
        for name, pixels in pictures.items():
            corners = np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]])
            (left, top), (right, bottom) = (corners * pixels.shape[1::-1] // size).tolist()
            part = smallest(pixels[top : max(top + 1, bottom), left : max(left + 1, right)])
            entries[name] = _entry(part) | {"x": left, "y": top}
        if (needed := _size(entries)) <= room:
            return entries, box != Box(*size)
        shrink = 0.95 * (max(0, room) / needed) ** 0.5
        if not may_crop or max(box.width, box.height) * shrink < _LEAST_SIDE:
            return {}, False
        sides = (max(1, int(each * shrink)) for each in (box.width, box.height))
        box = worst_region(content.errors(owner, rows[owner]), *sides)


def _entry(data: bytes) -> dict[str, Any]:
    return {"data": base64.b64encode(data).decode()}


def _size(entries: dict[str, Any]) -> int:
    return sum(len(each["data"]) + _BYTES_FOR_A_NAME for each in entries.values())


def _page(files: dict[str, Any]) -> bytes:
    return page({"source": "file", "files": files}).encode()
