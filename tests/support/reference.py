"""The pages under docs/tools, from the live tool list."""

import json

from support.examples import EXAMPLES

NOTICE = "Generated from the code by `python3 run.py test tests/contract --update`."


def pages(tools, packs, replies):
    """`packs` maps each pack's name to the names of its tools."""
    index = [
        "# Tool reference\n",
        f"{NOTICE} The tests run every example, with `/videos` as a write root. A value in angle "
        "brackets comes from an earlier reply.\n",
        "| Pack | Tools |\n|---|---|",
    ]
    for pack, names in (each for each in packs.items() if each[1]):
        links = ", ".join(f"[`{name}`]({pack}.md#{name})" for name in names)
        index.append(f"| {pack} | {links} |")
        sections = [section(tools[name], replies[name]) for name in names]
        yield f"{pack}.md", "\n".join([f"# The {pack} pack's tools\n\n{NOTICE}\n", *sections])
    yield "README.md", "\n".join(index) + "\n"


def section(tool, reply):
    schema = tool.input_schema
    rows = [
        row(name, field, schema.get("required", ())) for name, field in schema["properties"].items()
    ]
    table = "\n".join(["| Argument | Takes | Meaning |", "|---|---|---|", *rows]) + "\n\n"
    keys = ", ".join(f"`{key}`" for key in reply)
    return (
        f"## {tool.name}\n\n{tool.description}\n\n{table if rows else ''}"
        f"`{json.dumps(EXAMPLES[tool.name])}` replies with {keys}.\n"
    )


def row(name, field, required):
    facts = [kind(field)]
    facts += [f"{word} {field[key]}" for key, word in BOUNDS.items() if key in field]
    facts += [f"default `{json.dumps(field['default'])}`"] if "default" in field else []
    facts += ["**required**"] * (name in required)
    meaning = field.get("description", "").replace("|", "\\|")
    return f"| `{name}` | {'; '.join(facts)} | {meaning} |"


def kind(field):
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "items" in field:
        return f"list of {kind(field['items'])}"
    if "properties" in field:
        return f"object with {', '.join(f'`{name}`' for name in field['properties'])}"
    return field["type"]


BOUNDS = {"minimum": "from", "maximum": "up to", "minItems": "at least", "maxItems": "at most"}
