"""One rising count of frames over many passes."""

from vmaf_host import Context


class Ticker:
    def __init__(self, context: Context, total: int | None = None) -> None:
        self.stage = ""
        self._context = context
        self._total = total
        self._done = 0

    def __call__(self) -> None:
        self._done += 1
        self._context.progress(self._done, self._total and max(self._total, self._done), self.stage)
