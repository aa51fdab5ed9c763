"""The manual has an entry for each error and warning code in the source, and no others."""

import ast
import re
from collections import defaultdict

from support.surface import ROOT

SOURCES = ("host/src/**/*.py", "plugins/*/src/**/*.py", "plugins-*/src/**/*.py")
CODE = re.compile(r"[a-z][a-z0-9_]*")
# Tables whose codes reach a reply through a loop, by their file's end and their name.
TABLES = {
    ("scoring/notices.py", "WARNING_CODES"): lambda node: node.elts,
    ("media/probing.py", "traps"): lambda node: getattr(node, "keys", ()),
    ("qc/faults.py", "FAULTS"): lambda node: node.elts,
    ("qc/faults.py", "REMARKS"): lambda node: node.elts,
    ("wire/client.py", "_MEANINGS"): lambda node: [each.elts[0] for each in node.values],
}
NOT_CODES = {"ok"}  # the HTTP metrics' label for a call with no error


def takers(trees):
    """For each function or class with a parameter called `code`, where that stands in a call."""
    places = defaultdict(set)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef):
            names = [each.arg for each in node.args.args if each.arg not in ("self", "cls")]
        elif isinstance(node, ast.ClassDef):
            names = [each.target.id for each in node.body if isinstance(each, ast.AnnAssign)]
            for each in node.body:
                if isinstance(each, ast.FunctionDef) and each.name == "__init__":
                    names = [argument.arg for argument in each.args.args[1:]]
        else:
            continue
        if "code" in names:
            places[node.name].add(names.index("code"))
    return places


def given_as_codes(node, path, places):
    """The expressions that a node passes, assigns or stores as a code."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            yield from (each for n, each in enumerate(node.args) if n in places.get(name, ()))
        case ast.keyword(arg="code"):
            yield node.value
        case ast.arguments():
            pairs = zip(reversed(node.args), reversed(node.defaults), strict=False)
            yield from (default for argument, default in pairs if argument.arg == "code")
        case ast.Dict():
            pairs = zip(node.keys, node.values, strict=True)
            yield from (value for key, value in pairs if getattr(key, "value", None) == "code")
        case ast.Assign(targets=[ast.Name(id="code" | "_CODE")]):
            yield node.value
        case ast.Assign(targets=[ast.Tuple(elts=[ast.Name(id="code"), *_])]):
            value = node.value.args[-1] if getattr(node.value, "args", ()) else node.value
            yield from getattr(value, "elts", ())[:1]
        case ast.Assign(targets=[ast.Name(id=name)]):
            for (ending, table), entries in TABLES.items():
                if name == table and path.as_posix().endswith(ending):
                    yield from entries(node.value)


def literals(node):
    if isinstance(node, ast.IfExp):
        return literals(node.body) | literals(node.orelse)
    is_code = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return {node.value} if is_code and CODE.fullmatch(node.value) else set()


def codes_in_source():
    paths = [path for pattern in SOURCES for path in ROOT.glob(pattern)]
    trees = {path: ast.parse(path.read_bytes()) for path in paths}
    places = takers(trees.values())
    return {
        code
        for path, tree in trees.items()
        for node in ast.walk(tree)
        for expression in given_as_codes(node, path, places)
        for code in literals(expression)
    } - NOT_CODES


def test_every_code_has_an_entry_and_every_entry_a_code():
    page = (ROOT / "docs/reference/codes.md").read_text(encoding="utf-8")
    entries = set(re.findall(r"(?m)^- `(\w+)`: \S", page))
    codes = codes_in_source()
    assert sorted(codes - entries) == [], (
        "need an entry in docs/reference/codes.md, with a cause and a cure"
    )
    assert sorted(entries - codes) == [], (
        "are in docs/reference/codes.md, and not found in the source"
    )
