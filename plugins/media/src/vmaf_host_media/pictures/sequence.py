"""Numbered pictures as a video: `f%04d.png`, or with its rate `f%04d.png@24`."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import attrs
import av

from vmaf_host import Context, ToolError, open_regular
from vmaf_host_media.pictures.arrays import ArrayVideo
from vmaf_host_media.pictures.encoded import DECODER_OPTIONS, EncodedVideo
from vmaf_host_media.pictures.video import DecodedFrame, Frames

_SUFFIX = r"\.(?i:png|jpe?g|tiff?|bmp|webp|dpx)"
_PATTERN = re.compile(rf"(.*)%(\d{{0,2}})d(.*{_SUFFIX})(?:@(.*))?")
_NUMBERED = re.compile(rf"(.*?)([0-9]{{1,9}})({_SUFFIX})")


def is_sequence(path: Path) -> bool:
    return bool(_PATTERN.fullmatch(path.name)) and not os.path.lexists(path)


def at_rate(path: Path, fps: float | None) -> Path:
    """Return a sequence's name with a frame rate in it, and any other path as it is."""
    if not (fps and is_sequence(path)):
        return path
    if (stated := _rate(path)) and abs(fps / stated - 1) > 1e-4:
        message = f"{path} states a rate, and it is not {fps:g}"
        raise ToolError("invalid_arguments", message, "Give the rate once.")
    return path if stated else Path(f"{path}@{fps:g}")


def pictures_of(path: Path) -> list[Path]:
    """Return a sequence's files, in order and guarded.

    A gap would shift every later frame, so it is refused.
    """
    guard = Context.current().guard
    parts = _PATTERN.fullmatch(path.name)
    assert parts
    before, digits, after, _ = parts.groups()
    numbered = re.compile(f"{re.escape(before)}([0-9]{{1,9}}){re.escape(after)}")
    found = {}
    with os.scandir(guard.input_folder(path.parent)) as entries:
        for entry in entries:
            name = numbered.fullmatch(entry.name)
            if name and name[1] == f"{int(name[1]):0{digits}d}":
                is_plain = entry.is_file(follow_symlinks=False)
                found[int(name[1])] = Path(entry.path) if is_plain else guard.input_file(entry.path)
    if not found:
        hint = "%04d stands for a number of four digits. probe_media lists a folder's sequences."
        raise ToolError("not_found", f"No file is named like {path}", hint)
    for number, following in pairwise(sorted(found)):
        if following != number + 1:
            message = f"{path} lacks {before}{number + 1:0{digits}d}{after}"
            raise ToolError("sequence_gap", message, "Restore that picture, or number them anew.")
    guard.protect(found.values())
    return [found[number] for number in sorted(found)]


def sequences_among(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the pattern of each run of two or more numbered pictures, with its files."""
    alike: dict[tuple[Path, str, str], dict[str, Path]] = {}
    for path in paths:
        if parts := _NUMBERED.fullmatch(path.name):
            alike.setdefault((path.parent, parts[1], parts[3]), {})[parts[2]] = path
    found = {}
    for (folder, before, suffix), files in alike.items():
        numbers = sorted(map(int, files))
        digits = min(map(len, files))
        # Pictures named by their size or their date are no sequence.
        if len(numbers) > 1 and len(numbers) > (numbers[-1] - numbers[0] + 1) / 2:
            number = f"%0{digits}d" if digits > 1 else "%d"
            found[folder / f"{before}{number}{suffix}"] = list(files.values())
    return found


class SequenceVideo(ArrayVideo):
    """A video with one picture file for each frame."""

    def __init__(self, path: Path) -> None:
        self._files = pictures_of(path)
        with closing(EncodedVideo(self._files[:1])) as first:
            info = attrs.evolve(first.info, rate=_rate(path), frame_count=len(self._files))
        super().__init__(str(path), info, lambda number, n: next(self.pick([number])).plane(n))

    def pick(self, indices: Sequence[int]) -> Frames:
        for index in indices:
            yield DecodedFrame(self._decoded(self._files[index]), index * self.info.frame_seconds)

    def _decoded(self, path: Path) -> av.VideoFrame:
        decoder = av.VideoCodecContext.create(self.info.codec, "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.options, decoder.thread_count = dict(DECODER_OPTIONS), 1
        with open_regular(path) as file:
            packet = av.Packet(file.readall())
        try:
            return (decoder.decode(packet) or decoder.decode(None))[0]
        except MemoryError:
            raise
        except (av.FFmpegError, IndexError):
            message = f"{path} is damaged, or is not {self.info.codec} like the first picture"
            raise ToolError("corrupt_media", message, "Get an intact copy.") from None


def _rate(path: Path) -> Fraction | None:
    parts = _PATTERN.fullmatch(path.name)
    if not parts or parts[4] is None:
        return None
    if not (
        re.fullmatch(r"[0-9]{1,4}(\.[0-9]{1,20})?", parts[4]) and 0.01 <= float(parts[4]) <= 1000
    ):
        message = f"{parts[4]!r} in {path.name} is not a rate from 0.01 to 1000"
        raise ToolError("invalid_arguments", message, "Write it as in f%04d.png@23.976.")
    rate = Fraction(parts[4])
    ntsc = Fraction(round(rate) * 1000, 1001)
    return ntsc if rate.denominator > 1 and abs(rate - ntsc) < 0.005 else rate
