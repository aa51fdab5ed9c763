"""One rising count of frames over many passes."""

from vmaf_host import Context


class Ticker:
    def __init__(self, context: Context, total: int | None = None) -> None:
        self.stage = ""
        self._context = context
        self._total: float | None = total
        self.weight = 1.0
        """Each frame of the present stage counts this much."""
        self._done = 0.0
        self._is_guess = False

    def expect(self, frames: float) -> None:
        """Expect about so many more frames. A search may take longer, so a tenth is always left."""
        self._total, self._is_guess = self._done + frames, True

    def __call__(self, frames: float = 1) -> None:
        self._done += frames * self.weight
        least = self._done / 0.9 if self._is_guess else self._done
        self._context.progress(self._done, self._total and max(self._total, least), self.stage)
