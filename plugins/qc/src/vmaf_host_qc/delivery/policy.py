"""The policy that a delivery is held to: rules, specifications and limits."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import attrs

from vmaf_host_qc.facts.rule import FactRule
from vmaf_host_qc.faults import Limits
from vmaf_host_qc.specs.spec import Spec
from vmaf_host_scoring.api import Rule


@attrs.frozen
class Selector:
    """A choice of renditions by height, by name, or by both."""

    height: int | None = None
    name: str | None = None

    def fits(self, name: str, height: int | None) -> bool:
        """Tell whether a rendition fits.

        A name without wildcards may stand anywhere in its path.
        """
        pattern = (self.name or "").casefold()
        pattern = pattern if re.search(r"[*?]", pattern) else f"*{pattern.replace('[', '[[]')}*"
        path = name.casefold().replace("\\", "/")
        tails = (path, *(path[each.end() :] for each in re.finditer("[/#]", path)))
        return self.height in (None, height) and any(fnmatchcase(each, pattern) for each in tails)

    def __str__(self) -> str:
        conditions = []
        if self.height:
            conditions.append(f"{self.height} high")
        if self.name:
            conditions.append(f"named {self.name!r}")
        return " and ".join(conditions)


@attrs.frozen
class RuleSet:
    """Rules, with the faults that are allowed and the warnings that are forbidden."""

    rules: tuple[Rule | FactRule, ...] = ()
    allow: frozenset[str] = frozenset()
    forbid: frozenset[str] = frozenset()

    def under(self, other: "RuleSet") -> "RuleSet":
        """Return this rule set with another laid over it.

        A rule of the other set replaces one that bounds the same figure from the same side.
        """
        replaced = set(map(_bound, other.rules))
        kept = (each for each in self.rules if _bound(each) not in replaced)
        allow, forbid = self.allow - other.forbid, self.forbid - other.allow
        return RuleSet((*kept, *other.rules), allow | other.allow, forbid | other.forbid)


def _bound(rule: Rule | FactRule) -> tuple[object, ...]:
    return rule.column if isinstance(rule, Rule) else None, rule.figure, rule.test[0]


@attrs.frozen(kw_only=True)
class Policy:
    """All the rules of a check. Its sections apply in order, over the general rule set."""

    general: RuleSet = RuleSet()
    sections: tuple[tuple[Selector, RuleSet], ...] = ()
    required: tuple[Selector, ...] = ()
    specs: tuple[Spec, ...] = ()
    given_limits: Mapping[str, Any] = attrs.field(factory=dict)
    options: Mapping[str, Any] = attrs.field(factory=dict)

    @cached_property
    def limits(self) -> Limits:
        own = {k: v for k, v in self.given_limits.items() if k in attrs.fields_dict(Limits)}
        return Limits(of_checks={k: v for k, v in self.given_limits.items() if k not in own}, **own)

    def under(self, other: "Policy") -> "Policy":
        """Return this policy with another laid over it."""
        return Policy(
            general=self.general.under(other.general),
            sections=(*self.sections, *other.sections),
            required=tuple(dict.fromkeys((*self.required, *other.required))),
            specs=tuple(dict.fromkeys((*self.specs, *other.specs))),
            given_limits={**self.given_limits, **other.given_limits},
            options={**self.options, **other.options},
        )

    def rule_set_for(self, name: str, height: int | None) -> RuleSet:
        rule_set = self.general
        for selector, own in self.sections:
            if selector.fits(name, height):
                rule_set = rule_set.under(own)
        return rule_set

    def rule_sets(self) -> list[RuleSet]:
        return [self.general, *(each for _, each in self.sections)]

    def score_rules(self) -> list[Rule]:
        return [rule for each in self.rule_sets() for rule in each.rules if isinstance(rule, Rule)]

    def named_facts(self) -> set[str]:
        """Return the facts that some rule or clause is about."""
        clauses = [clause for each in self.specs for clause in each.clauses]
        rules = [
            *(rule for each in self.rule_sets() for rule in each.rules),
            *(rule for each in clauses for rule in (*each.when, *each.rules)),
        ]
        return {each.figure for each in rules if isinstance(each, FactRule)}
