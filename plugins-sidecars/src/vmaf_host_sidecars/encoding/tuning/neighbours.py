"""Videos for scoring a piece exactly as it scores within the whole."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from typing import Any, cast

import attrs

from vmaf_host_media.api import Frames, Source, Times, Video


class _Wrapper:
    """A video that answers as another one does."""

    def __init__(self, video: Video) -> None:
        self._video, self.info = video, video.info

    def __getattr__(self, name: str) -> Any:
        return getattr(self._video, name)


class _BorrowedVideo(_Wrapper):
    def close(self) -> None:
        """Leave the video open, for its owner to close."""


@attrs.frozen(kw_only=True)
class OpenSource(Source):
    """A source that is open already. To open it for each piece would read all its packets again."""

    video: Video = attrs.field(eq=False)

    def open(self, **decoding: Any) -> Video:
        return cast(Video, _BorrowedVideo(self.video))


@attrs.frozen(kw_only=True)
class PaddedSource(Source):
    """A piece whose first and last frame are repeated, to pair with the reference's neighbours.

    VMAF reads the motion from the reference's frames on both sides, and the repeats' own scores
    are thrown away.
    """

    before: int
    after: int
    times: Times = attrs.field(eq=False)

    def open(self, **decoding: Any) -> Video:
        return cast(Video, _PaddedVideo(super().open(**decoding), self))


class _PaddedVideo(_Wrapper):
    def __init__(self, video: Video, source: PaddedSource) -> None:
        super().__init__(video)
        self._source = source
        self.info = attrs.evolve(video.info, frame_count=len(source.times))

    def frames(self, first: int = 0) -> Frames:
        before, last = self._source.before, None
        start = min(max(0, first - before), len(self.times()) - before - self._source.after - 1)

        def padded(frames: Frames) -> Frames:
            nonlocal last
            for frame in frames:
                if last is None:
                    yield from [frame] * before
                yield (last := frame)
            if last is not None:
                yield from [last] * self._source.after

        with closing(self._video.frames(start)) as frames:
            yield from islice(padded(frames), first - start, None)

    def pick(self, indices: Sequence[int]) -> Frames:
        for index in indices:
            with closing(self.frames(index)) as frames:
                yield next(frames)

    def times(self) -> Times:
        return self._source.times
