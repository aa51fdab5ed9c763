"""The rows as one page that needs no other file and runs no script."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from vmaf_host import Image
from vmaf_host_media import moment
from vmaf_host_qc.delivery.check import Checker
from vmaf_host_qc.delivery.row import Row
from vmaf_host_scoring.api import Failure
from vmaf_host_scoring.display import PathShortener, filled_page


def write_page(
    path: Path, rows: Sequence[Row], text: str, notes: Sequence[str], checker: Checker
) -> None:
    """Write the page for a client, with only as much of each path as tells the files apart."""
    files = [name for row in rows for name in (row.reference, row.path)]
    short = PathShortener(files, checker.row_cache.context)

    def moments(row: Row) -> list[tuple[list[Failure], Image | None]]:
        """Group a row's failures by picture, as those that are worst in one frame share it."""
        shared: dict[str | None, list[Failure]] = {}
        for failure, name in zip(
            row.failures, row.pictures or [None] * len(row.failures), strict=True
        ):
            shared.setdefault(name, []).append(failure)
        return [
            (failures, checker.row_cache.picture(name) if name else None)
            for name, failures in shared.items()
        ]

    page = filled_page(
        Path(__file__).with_name("page.html"),
        {"short": short, "moments": moments, "moment": moment},
        rows=rows,
        text=text,
        notes=notes,
        policy=checker.policy,
        facts_only=checker.facts_only,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
    page.dump(str(path), "utf-8", "replace")
