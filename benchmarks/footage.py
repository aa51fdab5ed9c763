"""The benchmark's files, made once from one real clip."""

import subprocess
from pathlib import Path

import av
import imageio_ffmpeg

FFMPEG = imageio_ffmpeg.get_ffmpeg_exe()
CRFS = (28, 23, 33, 38)
SHORT_FRAMES = 132


def ffmpeg(*arguments: object) -> None:
    subprocess.run([FFMPEG, "-nostdin", "-y", "-v", "error", *map(str, arguments)], check=True)


class Footage:
    """A 1080p x264 master at CRF 14, and encodes of it, all with preset medium."""

    def __init__(self, source: Path, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        sized = ("-vf", "scale=1920:1080:flags=lanczos,format=yuv420p", "-frames:v", SHORT_FRAMES)
        self.reference = self._made("ref.mp4", "-i", source, "-an", *sized, "-crf", 14)
        self.encodes = [self._made(f"crf{n}.mp4", "-i", self.reference, "-crf", n) for n in CRFS]
        self.pair = self.reference, self.encodes[0]
        with av.open(self.reference) as container:
            self.seconds = (container.duration or 0) / av.time_base

    def raw_pair(self) -> list[Path]:
        return [self._made(f"{path.stem}.yuv", "-i", path) for path in self.pair]

    def looped(self, times: int) -> list[Path]:
        return [
            self._made(
                f"{path.stem}x{times}.mp4", "-stream_loop", times - 1, "-i", path, "-c", "copy"
            )
            for path in self.pair
        ]

    def _made(self, name: str, *arguments: object) -> Path:
        path = self.folder / name
        if not path.exists():
            ffmpeg(*arguments, partial := path.with_stem("partial"))
            partial.rename(path)
        return path
