"""A finished file: refused early if it cannot be written, and read back when it has been."""

from collections.abc import Sequence
from pathlib import Path

from vmaf_host import ToolError
from vmaf_host_media.api import Source, present
from vmaf_host_sidecars.encoding.shipping.dropped import Dropped
from vmaf_host_sidecars.encoding.shipping.mux import Piece, mux
from vmaf_host_sidecars.encoding.shipping.planned import PlannedFile
from vmaf_host_sidecars.encoding.shipping.read_back import read_back
from vmaf_host_sidecars.encoding.shipping.stream_map import FORMATS, StreamMap, holds, map_streams


def streams_for(path: Path, planned: PlannedFile, *, is_written: bool = False) -> StreamMap:
    """Return the streams that a file will hold, or refuse its name if it cannot hold the encode."""
    suffix = path.suffix.lower()
    suffix = suffix if suffix in FORMATS or is_written else ".mkv"
    if suffix not in FORMATS:
        message = f"{path.name} has no known container"
        raise ToolError("invalid_arguments", message, f"End it in {', '.join(FORMATS)}.")
    if not holds(FORMATS[suffix], planned.codec):
        message = f"A {suffix} file cannot hold {planned.codec}"
        raise ToolError("unsupported_format", message, "Write a .mkv or .mp4 file.")
    return map_streams(planned.contents, planned.audio, FORMATS[suffix], suffix)


def best_suffix(planned: PlannedFile) -> str:
    """Choose MP4, which plays in more places, unless Matroska keeps a stream that MP4 would not."""
    try:
        mp4, mkv = (streams_for(Path(f"-{each}"), planned) for each in (".mp4", ".mkv"))
    except ToolError:
        return ".mkv"
    is_styled = any(each.first.codec in ("ass", "ssa") for each in mp4.tracks)
    return ".mkv" if is_styled or len(mkv.tracks) > len(mp4.tracks) else ".mp4"


def write_file(
    pieces: Sequence[Piece], planned: PlannedFile, streams: StreamMap, path: Path
) -> list[Dropped]:
    seconds = planned.presentation.seconds
    damaged = mux(pieces, planned.rate, seconds, planned.contents, streams, path)
    return read_back(present(Source((path,))), planned, streams, damaged)
