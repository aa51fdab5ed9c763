"""How near `as_played` comes to the truth, over seeded edits of real footage.

    python benchmarks/alignment.py MEDIA_FOLDER WORK_FOLDER [--seed 1] [--cases 300]

The truth is ffmpeg's libvmaf on the frames that a player would show, which the edit tells us.
Encodes and truths are kept in the work folder.
"""

import argparse
import json
import random
import subprocess
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import attrs
import numpy as np
from footage import FFMPEG
from numpy.typing import NDArray

from vmaf_host_scoring import score

CLIPS = {
    "slow_bottles.mp4": (320, 180, 1100),
    "bikes.mp4": (320, 136, 250),
    "bigbuckbunny.mp4": (320, 180, 132),
    "carphone_pristine.mp4": (176, 144, 120),
    "netflix/Seeking_30_480_1050.mp4": (288, 192, 120),
}
"""The width and height that each is scaled to, and how many of its frames are used."""
DRAWN = [*CLIPS, "slow_bottles.mp4", "bikes.mp4"]
KINDS = ("none", "offset", "drop", "freeze", "repeat", "insert")
FRAMES, MARGIN = 50, 8
Pictures = NDArray[np.uint8]


def ffmpeg(*arguments: object, given: bytes = b"", folder: Path | None = None) -> bytes:
    argv = [FFMPEG, "-y", "-v", "error", *map(str, arguments)]
    return subprocess.run(argv, input=given, stdout=subprocess.PIPE, check=True, cwd=folder).stdout


@lru_cache(len(CLIPS))
def footage(media: Path, clip: str) -> Pictures:
    width, height, count = CLIPS[clip]
    shaped = "-vf", f"scale={width}:{height},format=yuv420p", "-fps_mode", "passthrough"
    data = ffmpeg("-i", media / clip, *shaped, "-frames:v", count, "-f", "rawvideo", "-")
    return np.frombuffer(data, np.uint8).reshape(count, -1)


@attrs.frozen
class Case:
    """One edit of one excerpt."""

    name: str
    clip: str
    start: int
    kind: str
    crf: int
    shown: list[int | None]
    """The reference frame in each frame of the encode; None for one that is inserted."""
    filler: int | None
    """Where in the clip the inserted frames come from, upside down; None for black."""

    @property
    def played(self) -> list[int]:
        """The encode's frame that is on screen at each reference frame."""
        partners: list[int] = []
        for number in range(FRAMES):
            if number in self.shown:
                partners.append(self.shown.index(number))
            elif not partners:
                partners.append(0)
            else:
                last = partners[-1]
                partners.append(last + (self.shown[last + 1 : last + 2] == [self.shown[last]]))
        return partners


def cases(seed: int, count: int) -> Iterator[Case]:
    for number in range(count):
        chance = random.Random(f"{seed}-{number}")
        clip, kind = DRAWN[number % len(DRAWN)], KINDS[number % len(KINDS)]
        start = chance.randrange(MARGIN, CLIPS[clip][2] - FRAMES - MARGIN)
        shown: list[int | None] = [*range(FRAMES)]
        at, length = chance.randrange(4, FRAMES - 9), chance.randint(1, 5)
        if kind == "offset":
            first = chance.choice([-1, 1]) * chance.randint(1, MARGIN)
            shown = [*range(first, chance.choice([FRAMES, FRAMES + first]))]
        elif kind == "drop":
            del shown[at : at + length]
        elif kind == "freeze":
            shown[at : at + length] = [at - 1] * length
        elif kind == "repeat":
            shown[at:at] = [at - 1] * length
        elif kind == "insert":
            shown[at:at] = [None] * chance.randint(1, 25)
        filler = chance.choice([None, chance.randrange(CLIPS[clip][2] - 25)])
        yield Case(f"{seed}-{number}", clip, start, kind, chance.randint(18, 38), shown, filler)


@attrs.frozen
class Bench:
    """Makes each case's files and truth once."""

    media: Path
    folder: Path

    def files(self, case: Case) -> tuple[Path, Path]:
        reference, encode = (self.folder / f"{case.name}.{end}" for end in ("y4m", "mp4"))
        if not encode.exists():
            (width, height, _), clip = CLIPS[case.clip], footage(self.media, case.clip)
            reference.write_bytes(self._y4m(case, clip[case.start : case.start + FRAMES]))
            edited = np.full((len(case.shown), clip.shape[1]), 128, np.uint8)
            fillers = iter(clip[case.filler :, : width * height])
            for frame, number in zip(edited, case.shown, strict=True):
                if number is not None:
                    frame[:] = clip[case.start + number]
                else:
                    frame[: width * height] = 16 if case.filler is None else next(fillers)[::-1]
            x264 = "-c:v", "libx264", "-preset", "fast", "-threads", 1, "-crf", case.crf
            partial = encode.with_suffix(".partial.mp4")
            ffmpeg("-i", "-", *x264, partial, given=self._y4m(case, edited))
            partial.rename(encode)
        return reference, encode

    def judged(self, case: Case, partners: list[int]) -> float:
        """ffmpeg's mean, with those frames of the encode against the reference's."""
        log = self.folder / f"{case.name}-{zlib.crc32(str(partners).encode())}.json"
        if not log.exists():
            reference, encode = self.files(case)
            decoded = np.frombuffer(ffmpeg("-i", encode, "-f", "rawvideo", "-"), np.uint8)
            played = self._y4m(case, decoded.reshape(len(case.shown), -1)[partners])
            graph = "-lavfi", f"libvmaf=log_fmt=json:log_path={log.name}", "-f", "null", "-"
            ffmpeg("-i", "-", "-i", reference, *graph, given=played, folder=self.folder)
        return float(json.loads(log.read_text())["pooled_metrics"]["vmaf"]["mean"])

    def _y4m(self, case: Case, frames: Pictures) -> bytes:
        header = "YUV4MPEG2 W{} H{} F25:1 Ip A1:1 C420mpeg2\n".format(*CLIPS[case.clip])
        return header.encode() + b"".join(b"FRAME\n" + each.tobytes() for each in frames)


@attrs.frozen
class Outcome:
    """What the product said of one case."""

    case: Case
    error: float
    is_confident: bool
    is_disturbed: bool
    """A clean pair was moved, or given an offset to try."""


def outcome(bench: Bench, case: Case) -> Outcome:
    report = score(*bench.files(case))
    assert report.summary.as_played is not None
    is_moved = report.alignment.method != "index" or any(
        each.code == "alignment_uncertain" for each in report.warnings
    )
    error = report.summary.as_played - bench.judged(case, case.played)
    return Outcome(case, error, report.alignment.confident, is_moved and case.kind == "none")


def print_table(outcomes: list[Outcome]) -> None:
    print(
        "| Cases | Count | Within 0.25 | Flattered by over 0.25 | Confident "
        "| Confident and off by over 0.5 | Clean but moved | Worst error |\n" + "|---" * 8 + "|"
    )
    for name in (*KINDS, *CLIPS, "all"):
        if group := [o for o in outcomes if name in (o.case.kind, o.case.clip, "all")]:
            counts = (
                len(group),
                sum(abs(o.error) <= 0.25 for o in group),
                sum(o.error > 0.25 for o in group),
                sum(o.is_confident for o in group),
                sum(o.is_confident and abs(o.error) > 0.5 for o in group),
                sum(o.is_disturbed for o in group),
            )
            worst = max((o.error for o in group), key=abs)
            print(f"| {name} | {' | '.join(map(str, counts))} | {worst:+.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("media", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=300)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench, outcomes = Bench(options.media, options.folder.resolve()), []
    for case in cases(options.seed, options.cases):
        outcomes.append(found := outcome(bench, case))
        if abs(found.error) > 0.25 or found.is_disturbed:
            said = "confident" if found.is_confident else "not confident"
            where = f"{case.name}: {case.kind} in {case.clip} at CRF {case.crf}"
            print(f"{where}, {found.error:+.2f}, {said}", flush=True)
    print_table(outcomes)


if __name__ == "__main__":
    main()
