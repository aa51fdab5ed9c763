"""Tuning a file or a folder from a script."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import attrs
import cattrs

from vmaf_host import Progress, call_tool
from vmaf_host_media import File, dataframe, one_or_more
from vmaf_host_sidecars.encoding.arguments import DEFAULT_PRESET

if TYPE_CHECKING:
    from pandas import DataFrame


@attrs.frozen(kw_only=True)
class TunedFile:
    """What became of one video."""

    source: Path
    status: Literal["done", "predicted", "skipped", "failed"]
    """Only a file that is done was written and measured."""
    output: Path | None
    score: float | None
    crf: float | None
    source_bytes: int
    size_bytes: int | None
    reason: str | None = None
    notes: list[str] = attrs.Factory(list)
    dropped: list[dict[str, str]] = attrs.Factory(list)
    """Each entry has the code and the message of something that the source has and this lacks."""
    copied: bool = False


@attrs.frozen(kw_only=True)
class Tuned:
    """The result of tuning a file or a folder."""

    files: list[TunedFile]
    notes: list[str]
    left_out: list[str]
    """The output folder lacks these files, so their sources must be kept."""
    reply: Mapping[str, Any] = attrs.field(repr=False)
    """The reply is all that the tool tune_video said."""

    def to_dataframe(self) -> "DataFrame":
        """Return a table with a row for each video."""
        return dataframe(self.files)


def tune(
    src: File,
    output: File | None = None,
    *,
    target: float | None = None,
    rules: str | Iterable[str] = (),
    encoder: str | None = None,
    preset: str = DEFAULT_PRESET,
    metric: str | None = None,
    model: File | None = None,
    size: str | None = None,
    maxrate: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Tuned:
    """Make the smallest encodes that reach a target, as `vmaf-host tune` does.

    The options are further arguments of the tool run_compare, such as `crop` and `audio`.
    """
    options |= {"metric": metric, "model": model and str(model), "size": size, "maxrate": maxrate}
    arguments = {
        "src": src,
        "output": output,
        "target": target,
        "rules": one_or_more(rules),
        "encoder": encoder,
        "preset": preset,
        "dry_run": dry_run,
        "overwrite": overwrite,
        "options": {name: value for name, value in options.items() if value is not None},
    }
    reply = call_tool("tune_video", arguments, progress)
    if "totals" in reply:
        rows = [_of_folder(row, Path(src), Path(output or "")) for row in reply["rows"]]
    else:
        rows = [_of_file(row, Path(src), reply) for row in reply["rows"]]
    return Tuned(
        files=cattrs.structure(rows, list[TunedFile]),
        notes=reply["notes"],
        left_out=reply.get("left_out", []),
        reply=reply,
    )


def _of_folder(row: Mapping[str, Any], source: Path, output: Path) -> dict[str, Any]:
    paths = {"source": source / row["source"], "output": row["output"] and output / row["output"]}
    return {**row, **paths}


def _of_file(row: Mapping[str, Any], source: Path, reply: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "source": source,
        "status": "done" if "output" in row else "predicted" if row["ok"] else "failed",
        "output": row.get("output"),
        "score": row["score"],
        "crf": row["best_crf"] if row["ok"] else None,
        "source_bytes": reply["source_bytes"],
        "size_bytes": row.get("size_bytes", row.get("predicted_size_bytes")),
        "reason": row["error"] or None,
        "notes": reply["notes"],
        "dropped": row.get("dropped", []),
    }
