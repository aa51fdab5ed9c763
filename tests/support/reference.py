"""The pages under docs/reference/tools, from the live tool list and the files in `meanings`.

A row has its argument's description, unless those files have a longer meaning for it. These are
kept out of the schemas because `tools/list` has no room for them.
"""

import json
import tomllib

from support.api_reference import api_page
from support.examples import EXAMPLES
from support.surface import ROOT
from vmaf_host_editing.plans.shape import Plan

FOLDER = ROOT / "docs/reference/tools"
MEANINGS = FOLDER / "meanings"
PLAN = "edit-plan"
NOTICE = "Generated from the code by `python3 run.py test tests/contract --update`."


def pages(tools, packs, replies):
    """`packs` maps each pack's name to the names of its tools."""
    index = [
        "# Tool reference\n",
        f"{NOTICE} The tests run every example, with `/videos` as a write root. A value in angle "
        "brackets comes from an earlier reply.\n",
        "An argument may be left out unless it is marked as required, and a switch that is left "
        "out is off unless it shows another default. A row such as `speech.min_duration` is a "
        "field inside an argument. [Codes](../codes.md) explains every error and warning.\n",
        "To change what a row says, edit its pack's file in [meanings](meanings) and generate the "
        "pages again. There are also pages of [the fields of an edit plan](edit-plan.md) and of "
        "[the public Python names](python.md).\n",
        "| Pack | Tools |\n|---|---|",
    ]
    for pack, names in (each for each in packs.items() if each[1]):
        links = ", ".join(f"[`{name}`]({pack}.md#{name})" for name in names)
        index.append(f"| {pack} | {links} |")
        meanings = meanings_of(pack)
        sections = [section(tools[name], replies[name], meanings) for name in names]
        yield f"{pack}.md", "\n".join([f"# The {pack} pack's tools\n\n{NOTICE}\n", *sections])
    yield "README.md", "\n".join(index) + "\n"
    yield "edit-plan.md", plan_page(Plan.model_json_schema()["$defs"])
    yield "python.md", api_page(NOTICE)


def plan_page(parts):
    lines = [
        f"# The fields of an edit plan\n\n{NOTICE}\n",
        "[Editing](../../guides/editing.md#plans) explains a plan. Times are in seconds. An "
        "MCP client can read the same facts from the resource `schema://videopython/edit-plan`.\n",
    ]
    titles = {key: part["properties"].get("op", {}).get("const") for key, part in parts.items()}
    meanings = meanings_of(PLAN)
    for key in sorted(
        parts.keys() - {"Segment"}, key=lambda key: (not titles[key], titles[key] or key)
    ):
        part = parts[key]
        lines += [
            f"## {titles[key] or key.lower()}\n",
            *([part["description"] + "\n"] if "description" in part else []),
        ]
        lines.append("| Field | Takes | Meaning |\n|---|---|---|")
        for name, field in part["properties"].items():
            if name != "op":
                is_required = name in part.get("required", ())
                own = meanings.get((titles[key] or key.lower(), name)) or field.get("description")
                meaning = (own or meanings["shared", name]).removesuffix(".") + "."
                lines.append(row(name, values(field), field, is_required, meaning))
        lines.append("")
    return "\n".join(lines)


def values(field):
    if "anyOf" in field:
        return ", or ".join(values(each) for each in field["anyOf"] if each.get("type") != "null")
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2].lower()
        return f"a [{name}](#{name})"
    if "prefixItems" in field:
        return f"list of {len(field['prefixItems'])}, each {values(field['prefixItems'][0])}"
    if "const" in field:
        return f"`{field['const']}`"
    words = {"exclusiveMinimum": "over"} | BOUNDS
    bounds = [f"{word} {field[key]:,.10g}" for key, word in words.items() if key in field]
    return " ".join([kind(field), *bounds])


def meanings_of(pack):
    """Each text by its table, which is a tool's name or `shared`, and its argument."""
    path = MEANINGS / f"{pack}.toml"
    tables = tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {(table, name): text for table in tables for name, text in tables[table].items()}


def key_for(tool, name, meanings):
    """The most specific of the meanings that fit an argument, or None."""
    names = [name, f"*.{name.rpartition('.')[2]}"] if "." in name else [name]
    keys = ((table, each) for table in (tool, "shared") for each in names)
    return next((key for key in keys if meanings.get(key, "").strip()), None)


def arguments(schema, prefix=""):
    """Each argument's name, its schema and whether it is required, and then its own fields'."""
    for name, field in schema.get("properties", {}).items():
        yield prefix + name, field, name in schema.get("required", ())
        yield from arguments(field.get("items", field), f"{prefix}{name}.")


def section(tool, reply, meanings):
    rows = [
        row(
            name,
            takes(field),
            field,
            is_required,
            meanings.get(key_for(tool.name, name, meanings)) or f"{field['description']}.",
        )
        for name, field, is_required in arguments(tool.input_schema)
    ]
    table = "\n".join(["| Argument | Takes | Meaning |", "|---|---|---|", *rows]) + "\n\n"
    keys = ", ".join(f"`{key}`" for key in reply)
    return (
        f"## {tool.name}\n\n{tool.description}\n\n{table if rows else ''}"
        f"`{json.dumps(EXAMPLES[tool.name])}` replies with {keys}.\n"
    )


def takes(field):
    bounds = [f"{word} {field[key]}" for key, word in BOUNDS.items() if key in field]
    return "; ".join([kind(field), *bounds])


def row(name, what, field, is_required, meaning):
    facts = [what]
    if field.get("default") is not None:
        facts.append(f"default `{json.dumps(field['default'])}`")
    if is_required:
        facts.append("**required**")
    meaning = meaning.replace("|", "\\|")
    return f"| `{name}` | {'; '.join(facts)} | {meaning} |"


def kind(field):
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "items" in field:
        return f"list of {kind(field['items'])}"
    return field["type"]


BOUNDS = {"minimum": "from", "maximum": "up to", "minItems": "at least", "maxItems": "at most"}
