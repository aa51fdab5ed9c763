"""The rows as one page that needs no other file and runs no script."""

import base64
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from vmaf_host_qc.delivery.check import Checker
from vmaf_host_qc.delivery.row import Row
from vmaf_host_scoring.api import Failure, PathShortener, moment


def write_page(
    path: Path, rows: Sequence[Row], text: str, notes: Sequence[str], checker: Checker
) -> None:
    """It is for a client, so it shows only as much of each path as tells the files apart."""
    files = [name for row in rows for name in (row.reference, row.path)]
    short = PathShortener(files, checker.memory.context)

    def moments(row: Row) -> list[tuple[list[Failure], str | None]]:
        """Failures that are worst in one frame share its picture."""
        shared: dict[str | None, list[Failure]] = {}
        for failure, name in zip(
            row.failures, row.pictures or [None] * len(row.failures), strict=True
        ):
            shared.setdefault(name, []).append(failure)
        return [(failures, name and embedded(name)) for name, failures in shared.items()]

    def embedded(name: str) -> str:
        data = base64.b64encode(checker.memory.path(name).read_bytes()).decode()
        return f"data:image/{name.rpartition('.')[2]};base64,{data}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": short, "moments": moments, "moment": moment}
    made = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    page = environment.get_template("page.html").stream(
        rows=rows, text=text, notes=notes, policy=checker.policy, made=made
    )
    page.dump(str(path), "utf-8", "replace")
