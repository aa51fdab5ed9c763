"""A specification, and the verdict of each of its clauses on one encode."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import attrs

from vmaf_host_qc.facts.rule import FactRule
from vmaf_host_qc.facts.values import Facts
from vmaf_host_qc.faults import Finding
from vmaf_host_scoring.api import Failure

HELD, BROKE, NOT_APPLICABLE, NOT_CHECKED = "held", "broke", "not_applicable", "not_checked"
_MOST_SAID = 3


class Evidence(Protocol):
    """What a clause may ask of an encode."""

    facts: Facts

    def facts_of_package(self) -> list[Facts]:
        """Return the facts of every rendition of its package, or its own if it is in none."""

    def run(self, check: str) -> list[Failure] | None:
        """Return what a named check finds, or None if the check does not apply."""


@attrs.frozen(kw_only=True)
class Clause:
    """One numbered demand of a document. With neither rules nor checks, it is not checked."""

    number: str
    is_must: bool
    says: str
    when: tuple[FactRule, ...] = ()
    rules: tuple[FactRule, ...] = ()
    checks: tuple[str, ...] = ()
    is_of_some: bool = False
    """One rendition of a package that keeps the rules is enough."""

    @property
    def is_checked(self) -> bool:
        return bool(self.rules or self.checks)

    def breaches(self, evidence: Evidence) -> list[Failure] | None:
        """Return the ways in which an encode breaks the clause, or None if it does not apply."""
        if self.is_of_some:
            return self._of_some(evidence)
        facts = evidence.facts
        if not (subjects := list(self._subjects(facts))):
            return None
        found = [
            Failure("", rule.breach(facts, whose, own), *facts.places.get(rule.figure, facts.span))
            for whose, own in subjects
            for rule in self.rules
            if not rule.is_kept_by(own)
        ]
        answers = [own for name in self.checks if (own := evidence.run(name)) is not None]
        return found + [e for own in answers for e in own] if self.rules or answers else None

    def _of_some(self, evidence: Evidence) -> list[Failure] | None:
        subjects = [own for each in evidence.facts_of_package() for _, own in self._subjects(each)]
        if not subjects:
            return None
        if any(all(rule.is_kept_by(own) for rule in self.rules) for own in subjects):
            return []
        wanted = " and ".join(map(str, self.rules))
        return [Failure("", f"No rendition keeps {wanted}.", *evidence.facts.span)]

    def _subjects(self, facts: Facts) -> Iterator[tuple[str, dict[str, Any]]]:
        of_tracks = any(each.is_of_tracks for each in (*self.when, *self.rules))
        for whose, own in facts.subjects(of_tracks):
            if all(each.is_kept_by(own) for each in self.when):
                yield whose, own


@attrs.frozen(kw_only=True)
class Spec:
    """The clauses of one version of a document."""

    name: str
    document: str | None
    document_version: str | None
    needs: tuple[FactRule, ...] = ()
    """The specification is only for encodes that keep these rules, and any other fails."""
    clauses: tuple[Clause, ...]

    def code_of(self, clause: Clause) -> str:
        """Return the name by which a clause is reported, allowed or forbidden."""
        return f"{self.name}:{clause.number}"

    def judge(self, evidence: Evidence) -> tuple[list[Finding], dict[str, str]]:
        """Return what an encode breaks, and the verdict of each clause that was tried on it."""
        if misfit := next(filter(None, (e.failure(evidence.facts) for e in self.needs)), None):
            message = f"{self.name} is not for this kind of file: {misfit.message}"
            return [Finding.of(attrs.evolve(misfit, message=message))], {}
        found, verdicts = [], {}
        for clause in (each for each in self.clauses if each.is_checked):
            breaches = clause.breaches(evidence)
            verdicts[clause.number] = (
                NOT_APPLICABLE if breaches is None else BROKE if breaches else HELD
            )
            if breaches:
                found.append(Finding.of(self._failure(clause, breaches)))
        return found, verdicts

    def _failure(self, clause: Clause, breaches: Sequence[Failure]) -> Failure:
        said = list(dict.fromkeys(each.message for each in breaches))
        more = f" There are {len(said) - _MOST_SAID} more." if said[_MOST_SAID:] else ""
        level = "must" if clause.is_must else "should"
        asks = f' asks: "{clause.says}"' if clause.says else ":"
        message = f"{self.code_of(clause)} ({level}){asks} {' '.join(said[:_MOST_SAID])}"
        first = breaches[0]
        return Failure(
            f"spec_{level}", message + more, first.start, first.end, self.code_of(clause)
        )

    def summary(self, of_rows: Sequence[Mapping[str, str]]) -> dict[str, Any]:
        """Return the clauses by their verdict over all rows, where any breach decides."""
        groups: dict[str, list[str]] = {HELD: [], BROKE: [], NOT_APPLICABLE: [], NOT_CHECKED: []}
        for clause in self.clauses:
            seen = {each.get(clause.number) for each in of_rows}
            known = (each for each in (BROKE, HELD, NOT_APPLICABLE) if each in seen)
            groups[next(known, NOT_CHECKED)].append(clause.number)
        about = {"name": self.name, "document": self.document, "version": self.document_version}
        return about | {"rows_checked": sum(map(bool, of_rows))} | groups
