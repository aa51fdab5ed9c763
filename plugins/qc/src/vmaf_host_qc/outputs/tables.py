"""The rows as CSV for a spreadsheet, and as JUnit XML for a CI server."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from vmaf_host_qc.delivery.row import Row
from vmaf_host_scoring.api import Failure
from vmaf_host_scoring.display import spreadsheet_cell

_COLUMNS = (
    "reference",
    "path",
    "passed",
    "as_played",
    "failures",
    "warnings",
    "report_id",
    "size",
    "bitrate_kbps",
)
_OF_SOUND = ("loudness", "true_peak", "audio_offset_ms")
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*_COLUMNS, *_OF_SOUND])
        for row in rows:
            cells = row.as_json() | {"passed": str(row.passed).lower()}
            cells |= {
                "failures": " | ".join(_lines(row.failures)),
                "warnings": " | ".join(_lines(row.warnings)),
            }
            sound = row.sound[0] if row.sound else {}
            writer.writerow(
                [*(spreadsheet_cell(cells[name]) for name in _COLUMNS), *map(sound.get, _OF_SOUND)]
            )


def write_junit(path: Path, rows: Sequence[Row], notes: Sequence[str]) -> None:
    counts = {
        "tests": str(len(rows)),
        "failures": str(sum(not row.passed for row in rows)),
        "errors": "0",
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name="vmaf-host check")
    for row in rows:
        name = row.path or f"{row.reference}: {row.failures[0].message}"
        case = SubElement(
            suite,
            "testcase",
            classname=_legal(Path(row.reference or "no master").stem),
            name=_legal(name),
        )
        if row.failures:
            first = row.failures[0]
            failure = SubElement(case, "failure", type=first.code, message=_legal(first.message))
            failure.text = _legal("\n".join(_lines(row.failures)))
        lines = _lines(row.warnings)
        if row.calibrated:
            lines.insert(0, row.calibrated["text"])
        if row.as_played is not None:
            lines.insert(0, f"as_played: {row.as_played}")
        SubElement(case, "system-out").text = _legal("\n".join(lines))
    SubElement(suite, "system-out").text = _legal("\n".join(notes))
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _lines(findings: Sequence[Failure]) -> list[str]:
    return [f"{each.code}: {each.message}" for each in findings]


def _legal(text: str) -> str:
    return _NOT_XML.sub("?", text)
