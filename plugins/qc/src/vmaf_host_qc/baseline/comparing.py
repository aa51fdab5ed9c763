"""Holding the rows of a build to those of its baseline."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

import attrs

from vmaf_host_qc.baseline.stored import Entry
from vmaf_host_qc.delivery.policy import Policy, RuleSet
from vmaf_host_qc.delivery.row import Row
from vmaf_host_qc.faults import Span, during
from vmaf_host_scoring.api import Failure

_DEFAULT_DROP = 0.5
"""Unless a margin is given, a score may fall by this many points of VMAF, or their like."""
_LOCAL = 4
"""One stretch, or the worst second, may fall this many times as far as the whole."""
_SAME_LENGTH = 0.05


@attrs.frozen
class Margins:
    """How far a row may fall behind its baseline."""

    drop: float | None
    growth_percent: float

    def in_words(self, baseline: str) -> str:
        drop = "as much as 0.5 of VMAF" if self.drop is None else f"{self.drop:g}"
        return (
            f"Against the baseline {baseline}, a score may fall by {drop}, "
            f"and a size may grow by {self.growth_percent:g}%."
        )


def hold_to_baseline(
    rows: Mapping[str, Row], baseline: Sequence[Entry], margins: Margins, policy: Policy
) -> list[Row]:
    """Add to each row how it stands against the baseline, and return rows for what is gone."""
    current = {name: Entry.of(name, row) for name, row in rows.items()}
    partners = _paired(current, baseline)
    for name, row in rows.items():
        if not (new := current[name]):
            continue  # it has failed already
        if old := partners.get(name):
            found = [*_fallen(old, new, margins), *_grown(old, new, margins)]
            row.change = _change(old, new)
        else:
            found = [Failure("not_in_baseline", "The baseline has no row for it.")]
        _add(row, found, policy.rule_set_for(name, new.size[1]))
    gone = []
    for old in (each for each in baseline if each not in partners.values()):
        gone.append(Row(reference=old.master, path=old.name))
        failure = Failure("gone", "It is in the baseline, and not in this build.")
        _add(gone[-1], [failure], policy.rule_set_for(old.name, old.size[1]))
    return gone


def _add(row: Row, found: Sequence[Failure], rule_set: RuleSet) -> None:
    for each in found:
        is_fault = each.code != "not_in_baseline" and each.code not in rule_set.allow
        if is_fault or each.code in rule_set.forbid:
            row.failures.append(each)
        else:
            row.warnings.append(each)


def _paired(current: Mapping[str, Entry | None], baseline: Sequence[Entry]) -> dict[str, Entry]:
    """Pair rows by name, and then what is left by file name, or by size within one manifest.

    The same files may have been given as a folder once and one by one later, and a ladder's
    renditions have their bitrates in their names.
    """
    partners = {each.name: each for each in baseline if each.name in current}
    likenesses: tuple[Callable[[Entry], Hashable], ...] = (
        lambda each: (each.master, each.name.rpartition("/")[2]),
        lambda each: "#" in each.name and (each.master, each.name.rpartition("#")[0], each.size),
    )
    for likeness in likenesses:
        sides: dict[Hashable, tuple[list[Entry], list[Entry]]] = {}
        left = [e for e in current.values() if e and e.name not in partners]
        lost = [e for e in baseline if e not in partners.values()]
        for side, entries in enumerate((left, lost)):
            for each in sorted(entries, key=lambda each: each.bitrate_kbps or 0):
                sides.setdefault(likeness(each), ([], []))[side].append(each)
        for key, (new, old) in sides.items():
            if key and len(new) == len(old) and (len(new) == 1 or likeness is likenesses[1]):
                partners |= {a.name: b for a, b in zip(new, old, strict=True)}
    return partners


def _change(old: Entry, new: Entry) -> dict[str, float]:
    change = {"size_percent": round(100 * (new.figures.bytes / max(1, old.figures.bytes) - 1), 2)}
    if None not in (old.as_played, new.as_played) and not _why_incomparable(old, new):
        change["as_played"] = round((new.as_played or 0) - (old.as_played or 0), 4)
    return change


def _why_incomparable(old: Entry, new: Entry) -> str | None:
    had, has = old.figures, new.figures
    if new.as_played is None:
        return "it has no master now, or no score that can be trusted"
    if had.metric != has.metric:
        return f"the baseline is in {had.metric}, and this check in {has.metric}"
    if abs(had.seconds - has.seconds) > _SAME_LENGTH or len(had.stretches) != len(has.stretches):
        return f"its master lasted {had.seconds:.2f} s then, and lasts {has.seconds:.2f} s now"
    return None


def _fallen(old: Entry, new: Entry, margins: Margins) -> Iterator[Failure]:
    if old.as_played is None:
        return
    had, has, whole = old.figures, new.figures, (0.0, new.figures.seconds)
    if (why := _why_incomparable(old, new)) or new.as_played is None:
        yield Failure("score_fell", f"Its score cannot be held to the baseline's: {why}.", *whole)
        return
    margin = _DEFAULT_DROP * has.point if margins.drop is None else margins.drop
    digits = 2 if has.point >= 0.1 else 4

    def fall(before: float | None, after: float | None) -> float:
        return 0.0 if before is None or after is None else round(has.sign * (before - after), 6)

    def in_words(before: float | None, after: float | None) -> str:
        return (
            f"by {fall(before, after):.{digits}f}, from {before:.{digits}f} to {after:.{digits}f}"
        )

    pairs = list(zip(had.stretches, has.stretches, strict=True))
    place = max(range(len(pairs)), key=lambda n: fall(*pairs[n]))
    length = has.seconds / len(pairs)
    span: Span = place * length, (place + 1) * length
    if fall(old.as_played, new.as_played) > margin:
        message = (
            f"as_played is worse {in_words(old.as_played, new.as_played)}; {margin:g} is allowed."
        )
        message += f" It fell most {during(span)}, {in_words(*pairs[place])}."
        yield Failure("score_fell", message, *span)
    elif fall(*pairs[place]) > _LOCAL * margin:
        message = f"The score {during(span)} is worse {in_words(*pairs[place])}"
        yield Failure("score_fell", f"{message}; {_LOCAL * margin:g} is allowed there.", *span)
    elif fall(had.worst_second, has.worst_second) > _LOCAL * margin:
        message = f"worst_second is worse {in_words(had.worst_second, has.worst_second)}"
        message += f"; {_LOCAL * margin:g} is allowed. The score fell most {during(span)}."
        yield Failure("score_fell", message, *span)


def _grown(old: Entry, new: Entry, margins: Margins) -> Iterator[Failure]:
    sizes = {
        ("Its video", "kb/s"): (old.bitrate_kbps, new.bitrate_kbps),
        ("All of it", "kB"): (old.figures.bytes / 1000, new.figures.bytes / 1000),
    }
    for (subject, unit), (before, after) in sizes.items():
        if before and after and (growth := 100 * (after / before - 1)) > margins.growth_percent:
            message = (
                f"{subject} grew by {growth:.1f}%, from {before:.0f} to {after:.0f} {unit}; "
                f"{margins.growth_percent:g}% is allowed."
            )
            yield Failure("size_grew", message, 0, new.figures.seconds)
            return
