"""The parts of a long source that stand for all of it."""

from vmaf_host_sidecars.encoding.tuning.session import TuningSession

_LONG_SECONDS, SAMPLED_SECONDS, _SAMPLE_SECONDS = 60, 24, 2


def choose_samples(session: TuningSession, seconds: float | None) -> tuple[list[range], int]:
    """Return the spans of frames to sample, and the number of the source's shots.

    The spans are evenly spaced, so that shots count by their length, and each is moved into one
    shot. A short source gets no spans, and counts as one shot.
    """
    master = session.master
    count = len(master.frames)
    if seconds is None:
        seconds = SAMPLED_SECONDS if master.seconds(master.frames) > _LONG_SECONDS else 0
    if not seconds or seconds * master.rate > 0.75 * count:
        return [], 1
    pieces = max(1, round(seconds / _SAMPLE_SECONDS))
    length, shots = max(2, round(seconds * master.rate / pieces)), session.shots()
    spans = []
    for piece in range(pieces):
        middle = (2 * piece + 1) * count // (2 * pieces)
        shot = next(each for each in shots if middle in each)
        home = shot if len(shot) >= length else master.frames
        start = min(max(home.start, middle - length // 2), home.stop - length)
        spans.append(range(start, start + length))
    return spans, len(shots)
