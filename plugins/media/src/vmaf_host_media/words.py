"""Counts and times, as every pack's messages write them."""


def plural(count: int, noun: str = "frame") -> str:
    """Return a count with its noun."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def moment(seconds: float) -> str:
    """Return a time as messages write it."""
    minutes, rest = divmod(round(max(0.0, seconds), 2), 60)
    if minutes >= 60:
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{rest:05.2f}"
    return f"{minutes:.0f}:{rest:05.2f}"
