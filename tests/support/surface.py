"""All that a program may rely on, and which changes to it would break one."""

import inspect
import json
import math
import re
from importlib import import_module
from pathlib import Path

from vmaf_host import _cli, _commands, _hooks, _packs

ROOT = Path(__file__).parents[2]
MODULES = (
    "vmaf_host",
    "vmaf_host_media",
    "vmaf_host_scoring",
    "vmaf_host_scoring.api",
    "vmaf_host_scoring.display",
    "vmaf_host_sidecars.api",
    "vmaf_host_sidecars",
    "vmaf_host_qc",
    "vmaf_host_qc.api",
    "vmaf_host_kernels.api",
)
# Their keys depend on the input or the machine.
OPEN_ENDED = {"pooled_metrics", "aggregate_metrics", "features", "warnings", "result", "external"}


def arguments_of(schema, prefix):
    for name, field in schema.get("properties", {}).items():
        place = f"{prefix}.{name}"
        inner = field.get("items", field)
        facts = {
            k: v
            for k, v in field.items()
            if k in ("type", "default", "enum") or k[:3] in ("min", "max")
        }
        if "items" in field:
            facts |= {"type": f"{inner['type']}[]"} | {k: inner[k] for k in inner.keys() & {"enum"}}
        yield place, facts | ({"required": True} if name in schema.get("required", ()) else {})
        yield from arguments_of(inner, place)


def keys_of(reply):
    for key, value in reply.items():
        yield key
        inner = value[0] if isinstance(value, list) and value else value
        if isinstance(inner, dict) and key not in OPEN_ENDED:
            yield from (f"{key}.{name}" for name in inner)


def variables():
    sources = ROOT.glob("[hp]*/**/src/**/*.py")
    found = {
        name for path in sources for name in re.findall(r'"(VMAFX?_\w*[A-Z])"', path.read_text())
    }
    return sorted(found - {"VMAF_HOST_API"})


def signatures(name, value):
    if inspect.isclass(value):
        members = {k: v for k, v in vars(value).items() if k == "__init__" or k[0] != "_"}
        yield name, sorted(members.keys() - {"__init__"})
        for key, member in members.items():
            if inspect.isfunction(member):
                yield from signatures(f"{name}.{key}", member)
    elif inspect.isfunction(value):
        parameters = inspect.signature(value).parameters.values()
        yield (
            name,
            [
                f"{p.name}!" if p.default is p.empty else p.name
                for p in parameters
                if p.name[0] != "_"
            ],
        )
    else:
        yield name, []


def flags(parser):
    return sorted(flag for action in parser._actions for flag in action.option_strings)


def surface(tools, replies):
    packs = _packs.Packs(None)
    parser = _cli.build_parser(_commands.all_commands(packs), packs.transports)
    names = {f"reply {tool}": list(keys_of(reply)) for tool, reply in replies.items()}
    names["flags"] = flags(parser)
    names |= {f"flags {name}": flags(sub) for name, sub in parser._actions[-1].choices.items()}
    names["routes"] = [" ".join(route) for route in packs.routes]
    names["resources"], names["variables"] = list(packs.resources), variables()
    names |= {f"prompt {name}": list(each.arguments) for name, each in packs.prompts.items()}
    public = {
        f"{m}.{n}": getattr(import_module(m), n) for m in MODULES for n in import_module(m).__all__
    }
    for name, value in (public | {"hooks": _hooks.HostHooks}).items():
        names |= {f"api {key}": members for key, members in signatures(name, value)}
    arguments = {name: {} for name in tools}
    for name, schema in tools.items():
        arguments |= arguments_of(schema, name)
    return {"arguments": arguments, "names": {key: sorted(names[key]) for key in names}}


def as_text(contract):
    """A line for each entry, so that a change reads well in a diff."""
    sections = (
        f'"{section}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(entries[key])}" for key in sorted(entries))
        + "\n}"
        for section, entries in contract.items()
    )
    return "{" + ",\n".join(sections) + "}\n"


def breaks(old, new):
    for place, was in old["arguments"].items():
        if (now := new["arguments"].get(place)) is None:
            yield f"{place} is gone"
        else:
            yield from (f"{place}: {what} changed" for what in _narrowed(was, now))
    for place, now in new["arguments"].items():
        was, owner = old["arguments"].get(place, {}), place.rpartition(".")[0]
        if now.get("required") and not was.get("required") and owner in old["arguments"]:
            yield f"{place} is now required"
    for place, was in old["names"].items():
        if (now := new["names"].get(place)) is None:
            yield f"{place} is gone"
            continue
        # A name that ends in ! is a parameter with no default.
        yield from (f"{place} lost {n}" for n in was if n not in now and n.rstrip("!") not in now)
        yield from (f"{place} now needs {n}" for n in now if n.endswith("!") and n not in was)


def _narrowed(was, now):
    if was.get("type") == "integer" and "enum" in was:
        was = was | {"minimum": min(was["enum"]), "maximum": max(was["enum"])}
    if (was.get("type"), now.get("type")) == ("integer", "number"):
        now = now | {"type": "integer"}
    yield from (key for key in ("type", "default") if key in was and was[key] != now.get(key))
    if "enum" in now and not set(was.get("enum", [None])) <= set(now["enum"]):
        yield "enum"
    yield from (k for k in ("minimum", "minItems") if now.get(k, -math.inf) > was.get(k, -math.inf))
    yield from (k for k in ("maximum", "maxItems") if now.get(k, math.inf) < was.get(k, math.inf))
