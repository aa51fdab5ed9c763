"""The policy that a delivery is held to: the call's rules, and a rules file's."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import attrs

from vmaf_host import Context, ToolError, nearest
from vmaf_host_qc.arguments import CheckDelivery
from vmaf_host_qc.delivery.text import read_text
from vmaf_host_qc.faults import FAULTS, REMARKS, Limits
from vmaf_host_qc.pictures.checks import CHECK_CODES
from vmaf_host_qc.sound.faults import FIGURES
from vmaf_host_scoring.api import WARNING_CODES, Rule

FACTS = ("width", "height", "fps", "seconds", *FIGURES)
_CODES = tuple(dict.fromkeys((*FAULTS, *CHECK_CODES, *REMARKS, *WARNING_CODES)))
_TERMS = ("rules", "allow", "forbid")
_FORMAT = 1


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

    rules: tuple[Rule, ...] = ()
    allow: frozenset[str] = frozenset()
    forbid: frozenset[str] = frozenset()

    def under(self, other: "RuleSet") -> "RuleSet":
        """Return this rule set with another laid over it.

        A rule of the other set replaces one that bounds the same figure from the same side.
        """
        replaced = {(each.column, each.figure, each.test[0]) for each in other.rules}
        kept = (
            each for each in self.rules if (each.column, each.figure, each.test[0]) not in replaced
        )
        allow, forbid = self.allow - other.forbid, self.forbid - other.allow
        return RuleSet((*kept, *other.rules), allow | other.allow, forbid | other.forbid)


@attrs.frozen(kw_only=True)
class Policy:
    """All the rules of a check. Its sections apply in order, over the general rule set."""

    general: RuleSet = RuleSet()
    sections: tuple[tuple[Selector, RuleSet], ...] = ()
    required: tuple[Selector, ...] = ()
    limits: Limits = attrs.field(factory=Limits)
    options: Mapping[str, Any] = attrs.field(factory=dict)

    @classmethod
    def of(cls, arguments: CheckDelivery, context: Context) -> "Policy":
        rules = [each for each in arguments.rules if not each.lower().endswith(".toml")]
        files = [context.guard.input_file(each) for each in arguments.rules if each not in rules]
        if arguments.rules_file:
            files.append(arguments.rules_file)
        if len(files) > 1:
            raise ToolError("invalid_arguments", "There are two rules files", "Give one.")
        policy = cls._read(files[0]) if files else cls()
        own = _rule_set({"rules": rules, "allow": arguments.allow, "forbid": arguments.forbid})
        options = {**policy.options, **arguments.options}
        return attrs.evolve(policy, general=policy.general.under(own), options=options)

    @classmethod
    def _read(cls, path: Path) -> Self:
        text = read_text(path, "invalid_rule", "UTF-8 text")
        try:
            table = _known(
                tomllib.loads(text),
                (*_TERMS, "require", "rendition", "limits", "options", "version"),
            )
            if str(table.get("version", _FORMAT)).strip().removesuffix(".0") != str(_FORMAT):
                raise _fault(
                    f"its version is {table['version']!r}, and this release knows {_FORMAT}"
                )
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
            return cls(
                general=_rule_set(table),
                sections=tuple(sections),
                required=tuple(dict.fromkeys(required)),
                limits=_limits(table.get("limits", {})),
                options=_known(table.get("options", {}), None),
            )
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            hint = (
                'Write rules = ["as_played>=93"], with straight quotes, and [[rendition]] tables.'
            )
            raise ToolError("invalid_rule", f"{path} is not TOML: {error}", hint) from None
        except ToolError as error:
            raise ToolError(error.code, f"In {path}: {error.message}", error.hint) from None

    def rule_set_for(self, name: str, height: int | None) -> RuleSet:
        rule_set = self.general
        for selector, own in self.sections:
            if selector.fits(name, height):
                rule_set = rule_set.under(own)
        return rule_set

    def rules(self) -> Iterator[Rule]:
        for rule_set in (self.general, *(each for _, each in self.sections)):
            yield from rule_set.rules


def _limits(table: Any) -> Limits:
    own = [name for name in attrs.fields_dict(Limits) if name != "of_checks"]
    of_checks = [*CHECK_CODES, *(f"added_{code}" for code in CHECK_CODES)]
    given = _known(table, (*own, *of_checks))
    for name, value in given.items():
        if type(value) not in (int, float) or not value >= 0:
            raise _fault(f"the limit {name} must be a number, without quotes")
    return Limits(
        of_checks={name: given[name] for name in of_checks if name in given},
        **{name: given[name] for name in own if name in given},
    )


def _rule_set(table: Mapping[str, Any]) -> RuleSet:
    allow, forbid = (
        frozenset(str(each).strip().lower() for each in _list(table, key)) for key in _TERMS[1:]
    )
    if unknown := (allow | forbid) - {*_CODES}:
        code = min(unknown)
        message = f"There is no fault or warning {code[:60]!r}{nearest(code, _CODES)}"
        raise ToolError("invalid_rule", message, "Use the code of a failure or a warning.")
    if both := allow & forbid:
        code = min(both)
        raise ToolError("invalid_rule", f"{code} is both allowed and forbidden", "Choose one.")
    return RuleSet(
        tuple(Rule.parse(str(each), FACTS) for each in _list(table, "rules")), allow, forbid
    )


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
