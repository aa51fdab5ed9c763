"""Reading a policy from a call's arguments, its rules file and its specifications."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_qc.arguments import CheckDelivery
from vmaf_host_qc.delivery.encode import Check
from vmaf_host_qc.delivery.policy import Policy, RuleSet, Selector
from vmaf_host_qc.delivery.text import read_text
from vmaf_host_qc.facts.names import OF_LISTENING
from vmaf_host_qc.facts.rule import FactRule, parse_rule
from vmaf_host_qc.faults import FAULTS, REMARKS, Limits
from vmaf_host_qc.flashes.finder import STANDARDS
from vmaf_host_qc.pictures.checks import CHECK_CODES
from vmaf_host_qc.specs.shipped import shipped_text
from vmaf_host_qc.specs.spec import Clause, Spec
from vmaf_host_scoring.api import WARNING_CODES

_TERMS = ("rules", "allow", "forbid")
_OF_A_SPEC = ("name", "document", "document_version", "needs", "clause")
_KEYS = (*_TERMS, "require", "rendition", "limits", "options", "version", "extends", *_OF_A_SPEC)
_OF_A_CLAUSE = ("number", "level", "says", "when", "rules", "checks", "of")
_FORMAT = 1
_DEEPEST = 8


def read_policy(arguments: CheckDelivery, checks: Sequence[Check], context: Context) -> Policy:
    """Return a call's policy: its specifications, under its rules file, under its own rules."""
    reader = _Reader(checks, context)
    rules = [each for each in arguments.rules if not _is_path(each)]
    files = [context.guard.input_file(each) for each in arguments.rules if each not in rules]
    if arguments.rules_file:
        files.append(arguments.rules_file)
    if len(files) > 1:
        raise ToolError("invalid_arguments", "There are two rules files", "Give one.")
    policy = Policy()
    names: list[str | Path] = [*arguments.specs, *files]
    for name in names:
        policy = policy.under(reader.policy(name))
    own = _rule_set({"rules": rules, "allow": arguments.allow, "forbid": arguments.forbid})
    limits = {"flashing": arguments.flashing} if arguments.flashing else {}
    policy = policy.under(Policy(general=own, given_limits=limits, options=arguments.options))
    _check_names(policy, checks)
    return policy


def _check_names(policy: Policy, checks: Sequence[Check]) -> None:
    names = [each.name for each in policy.specs]
    if twice := [name for name in names if names.count(name) > 1]:
        message = f"Two different specifications are called {twice[0]}"
        raise ToolError("invalid_rule", message, "Give one, or change the name in your file.")
    known = [*FAULTS, *CHECK_CODES, *REMARKS, *WARNING_CODES]
    known += [code for each in checks for code in (*each.faults, *each.warnings)]
    known += [each.code_of(clause) for each in policy.specs for clause in each.clauses]
    named = {code for each in policy.rule_sets() for code in each.allow | each.forbid}
    if unknown := named - set(known):
        code = min(unknown)
        message = f"There is no fault or warning {code[:60]!r}{nearest(code, known)}"
        raise ToolError("invalid_rule", message, "Use the code of a failure or a warning.")


@attrs.frozen
class _Reader:
    """A reader of rules files, each of which may extend another."""

    checks: Sequence[Check]
    context: Context

    def policy(self, name: str | Path, depth: int = 0) -> Policy:
        """Read the shipped specification with that name, or the file at that path."""
        if isinstance(name, Path) or _is_path(name):
            name = self.context.guard.input_file(name)
            text = read_text(name, "invalid_rule", "UTF-8 text")
        else:
            text = shipped_text(name)
        try:
            return self._of(_known(tomllib.loads(text), _KEYS), Path(name), depth)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = (
                'Write rules = ["as_played>=93"], with straight quotes, and [[rendition]] tables.'
            )
            raise ToolError("invalid_rule", f"{name} is not TOML: {error}", hint) from None
        except ToolError as error:
            place = "" if error.message.startswith("In ") else f"In {name}: "
            raise ToolError(error.code, place + error.message, error.hint) from None

    def _of(self, table: Mapping[str, Any], path: Path, depth: int) -> Policy:
        if str(table.get("version", _FORMAT)).strip().removesuffix(".0") != str(_FORMAT):
            raise _fault(f"its version is {table['version']!r}, and this release knows {_FORMAT}")
        base = Policy()
        if extended := _text(table, "extends"):
            if depth > _DEEPEST:
                raise _fault("the rules files extend each other in a circle")
            base = self.policy(
                path.parent / extended if _is_path(extended) else extended, depth + 1
            )
        if table.keys() & set(_OF_A_SPEC):
            base = attrs.evolve(base, specs=(self._spec(table, path, base.specs),))
        sections = []
        required = list(map(_selector, _list(table, "require")))
        for each in _list(table, "rendition"):
            section = _known(each, (*_TERMS, "height", "name", "required"))
            selector = Selector(_height(section.get("height")), _name(section.get("name")))
            if selector == Selector() or not isinstance(section.get("required", False), bool):
                raise _fault(
                    "each [[rendition]] needs a height or a name, and required is true or false"
                )
            sections.append((selector, _rule_set(section)))
            if section.get("required", False):
                required.append(selector)
        own = Policy(
            general=_rule_set(table),
            sections=tuple(sections),
            required=tuple(required),
            given_limits=_limits(table.get("limits", {})),
            options=_known(table.get("options", {}), None),
        )
        return base.under(own)

    def _spec(self, table: Mapping[str, Any], path: Path, bases: Sequence[Spec]) -> Spec:
        """Return a file's specification. One that changes another has a name of its own."""
        base = (
            bases[0] if bases else Spec(name="", document=None, document_version=None, clauses=())
        )
        clauses, own = {each.number: each for each in base.clauses}, set()
        for each in _list(table, "clause"):
            number = _text(_known(each, _OF_A_CLAUSE), "number").lower()
            if not number or number in own:
                raise _fault('each [[clause]] needs a number of its own, such as number = "1.10"')
            own.add(number)
            clauses[number] = self._clause(number, each, clauses.get(number))
        if not any(each.is_checked for each in clauses.values()):
            raise _fault("a specification needs a [[clause]] with rules or checks")
        return Spec(
            name=(_text(table, "name") or path.stem).lower(),
            document=_text(table, "document") or base.document,
            document_version=_text(table, "document_version") or base.document_version,
            needs=_fact_rules(table, "needs") if "needs" in table else base.needs,
            clauses=tuple(clauses.values()),
        )

    def _clause(self, number: str, table: Mapping[str, Any], base: Clause | None) -> Clause:
        base = base or Clause(number=number, is_must=True, says="")
        level, scope = (_text(table, key).lower() for key in ("level", "of"))
        if level not in ("must", "should", "") or scope not in ("each", "some", ""):
            raise _fault(
                f'in clause {number}, level is "must" or "should", and of "each" or "some"'
            )
        if table.keys() & {"rules", "checks"}:
            checks = tuple(map(str, _list(table, "checks")))
            base = attrs.evolve(base, rules=_fact_rules(table, "rules"), checks=checks, says="")
        clause = attrs.evolve(
            base,
            is_must=level == "must" if level else base.is_must,
            is_of_some=scope == "some" if scope else base.is_of_some,
            says=_text(table, "says") or base.says,
            when=_fact_rules(table, "when") if "when" in table else base.when,
        )
        names = [each.name for each in self.checks if each.only_in_clauses]
        for name in (each for each in clause.checks if each not in names):
            raise _fault(f"clause {number} names no check with {name[:60]!r}{nearest(name, names)}")
        listens = any(each.figure in OF_LISTENING for each in (*clause.when, *clause.rules))
        if clause.is_of_some and (clause.checks or listens):
            raise _fault(f'clause {number} has of = "some", which takes no checks and no loudness')
        return clause


def _limits(table: Any) -> dict[str, Any]:
    own = [name for name in attrs.fields_dict(Limits) if name != "of_checks"]
    given = _known(table, (*own, *CHECK_CODES, *(f"added_{code}" for code in CHECK_CODES)))
    for name, value in given.items():
        if name == "flashing":
            if value not in (*STANDARDS, "both"):
                raise _fault('the limit flashing is "bt1702", "wcag" or "both"')
        elif type(value) not in (int, float) or not value >= 0:
            raise _fault(f"the limit {name} must be a number, without quotes")
        elif name == "peak_seconds" and not 0.01 <= value < 1e6:
            raise _fault("the limit peak_seconds must be at least 0.01")
    return given


def _rule_set(table: Mapping[str, Any]) -> RuleSet:
    allow, forbid = (
        frozenset(str(each).strip().lower() for each in _list(table, key)) for key in _TERMS[1:]
    )
    if both := allow & forbid:
        code = min(both)
        raise ToolError("invalid_rule", f"{code} is both allowed and forbidden", "Choose one.")
    return RuleSet(tuple(parse_rule(str(each)) for each in _list(table, "rules")), allow, forbid)


def _fact_rules(table: Mapping[str, Any], key: str) -> tuple[FactRule, ...]:
    found = []
    for rule in (parse_rule(str(each)) for each in _list(table, key)):
        if not isinstance(rule, FactRule):
            raise _fault(f"{rule} is about a score, so it belongs in the top-level rules")
        found.append(rule)
    return tuple(found)


def _is_path(name: str) -> bool:
    return name.lower().endswith(".toml")


def _text(table: Mapping[str, Any], key: str) -> str:
    if not isinstance(value := table.get(key, ""), str):
        raise _fault(f"{key} must be one text, in quotes")
    return value.strip()


def _list(table: Mapping[str, Any], key: str) -> Sequence[Any]:
    value = table.get(key, ())
    return value if isinstance(value, list | tuple) else [value]


def _known(table: object, keys: tuple[str, ...] | None) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise _fault(f"{table!r} stands where a table should")
    if keys and (unknown := [key for key in table if key not in keys]):
        key = unknown[0]
        raise _fault(f"there is no key {key[:60]!r} here{nearest(key, keys)}", keys)
    return table


def _selector(value: object) -> Selector:
    is_height = isinstance(value, int) or re.fullmatch(r"\d+p?", str(value))
    return Selector(height=_height(value)) if is_height else Selector(name=_name(value))


def _height(value: object) -> int | None:
    if value is not None and not re.fullmatch(r"[1-9]\d{0,4}p?", str(value)):
        raise _fault(f"{value!r} is not a height, such as 720")
    return None if value is None else int(str(value).rstrip("p"))


def _name(value: object) -> str | None:
    if value is not None and not (isinstance(value, str) and value):
        raise _fault(f'{value!r} is not a name, such as "*_hevc*"')
    return value


def _fault(problem: str, keys: Sequence[str] | None = None) -> ToolError:
    hint = f"There are {', '.join(keys)}." if keys else "Correct the rules file."
    return ToolError("invalid_rule", problem, hint)
