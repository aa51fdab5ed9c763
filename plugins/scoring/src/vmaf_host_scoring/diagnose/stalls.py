"""The warning for an encode that stops."""

from collections.abc import Iterator

from vmaf_host_scoring.notices import Notice
from vmaf_host_scoring.run.comparison import Result

_LISTED = 5


def stall_notices(result: Result) -> Iterator[Notice]:
    if not (stalls := result.stalls):
        return
    base = result.comparison.window.skipped[0]
    longest = sorted(stalls, key=lambda each: -each.seconds)[:_LISTED]
    places = ", ".join(
        f"for {each.seconds:.2f} s on frame {each.frame - base} (at {each.time:.2f} s)"
        for each in sorted(longest, key=lambda each: each.frame)
    )
    if len(stalls) > len(longest):
        places += f", and {len(stalls)} times in all, for {sum(s.seconds for s in stalls):.2f} s"
    yield Notice("stall", f"The distorted video stalls {places}. No score counts the wait itself.")
