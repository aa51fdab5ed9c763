"""The benchmark's files, made once from one real clip."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

import av
import imageio_ffmpeg

FFMPEG = imageio_ffmpeg.get_ffmpeg_exe()
CRFS = (30, 23, 26, 34)
SHORT_FRAMES = 132


def ffmpeg(*arguments: object) -> None:
    subprocess.run([FFMPEG, "-nostdin", "-y", "-v", "error", *map(str, arguments)], check=True)


class Footage:
    """A 1080p x264 master at CRF 12, and encodes of it, all with preset medium."""

    def __init__(self, source: Path, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._source = folder, source
        sized = ("-vf", "scale=1920:1080:flags=lanczos,format=yuv420p", "-frames:v", SHORT_FRAMES)
        self.reference = self._made("ref.mp4", "-i", source, "-an", *sized, "-crf", 12)
        self.encodes = [self._made(f"crf{n}.mp4", "-i", self.reference, "-crf", n) for n in CRFS]
        self.pair = self.reference, self.encodes[0]
        with av.open(self.reference) as container:
            self.seconds = (container.duration or 0) / av.time_base

    def raw_pair(self, depth: int = 8) -> list[Path]:
        pair = self.pair if depth == 8 else self.deep_pair(1080)
        return [self._made(f"{path.stem}.yuv", "-i", path) for path in pair]

    def deep_pair(self, height: int, frames: int = SHORT_FRAMES) -> list[Path]:
        """Scaled and encoded at 10 bits, so that the low bits are not empty."""
        sized = f"scale=-2:{height}:flags=lanczos,format=yuv420p10le"
        options = "-an", "-vf", sized, "-frames:v", frames, "-preset", "veryfast", "-crf", 12
        reference = self._made(f"ref{height}p10.mp4", "-i", self._source, *options)
        options = "-preset", "veryfast", "-crf", CRFS[0]
        return [reference, self._made(f"dis{height}p10.mp4", "-i", reference, *options)]

    def looped(self, times: int, pair: Sequence[Path] = ()) -> list[Path]:
        return [
            self._made(
                f"{path.stem}x{times}.mp4", "-stream_loop", times - 1, "-i", path, "-c", "copy"
            )
            for path in pair or self.pair
        ]

    def _made(self, name: str, *arguments: object) -> Path:
        path = self.folder / name
        if not path.exists():
            ffmpeg(*arguments, partial := path.with_stem("partial"))
            partial.rename(path)
        return path
