"""The tools that a server offers its clients, and texts that name no other tool."""

import re
from collections.abc import Mapping
from typing import Any

from vmaf_host._context import Tool
from vmaf_host._errors import ToolError, nearest
from vmaf_host._packs import Packs

ALL, CORE = "all", "core"
_USUAL_HINT = "Correct that, and call again."


class Served:
    """The choice that `--tools` makes, from names of sets, packs and single tools."""

    def __init__(self, packs: Packs, choice: str | None = None) -> None:
        self._packs = packs
        self.names = (ALL if choice is None else choice).replace(",", " ").split()
        groups = {ALL: list(packs.tools)} | {name: p.tools for name, p in packs.loaded.items()}
        groups |= {name: [name] for name in packs.tools}
        sets: dict[str, list[str]] = {}
        for tool in packs.tools.values():
            for name in tool.sets:
                sets.setdefault(name, []).append(tool.name)
        known = groups | sets
        if unknown := [name for name in self.names or [""] if not (known.get(name) or name == ALL)]:
            with_tools = [name for name, pack in packs.loaded.items() if pack.tools]
            raise ToolError(
                "invalid_arguments",
                f"--tools: {unknown[0][:100]!r} names no tools{nearest(unknown[0], known)}",
                f"Give {', '.join([ALL, *sets, *with_tools])}, or names from `vmaf-host tools`.",
            )
        chosen = {tool for name in self.names for tool in known[name]}
        self._whole = {tool for name in self.names if name != CORE for tool in known[name]}
        self.tools: dict[str, Tool] = {n: t for n, t in packs.tools.items() if n in chosen}
        if ALL in self.names or any(each.app for each in self.tools.values()):
            self.tools |= packs.app_tools
        others = "|".join(map(re.escape, packs.tools.keys() - chosen)) or "(?!)"
        self._other_tool = re.compile(rf"(?<![\w/\\.-])({others})(?![\w/\\-]|\.\w)")

    def check(self, name: str) -> None:
        """Raise ToolError unless clients may call a tool."""
        if name in self.tools:
            return
        if name in self._packs.tools:
            message = f"{name} is installed, but this server does not serve it"
            cure = "Use a listed tool, or ask the user to add its name to the server's --tools."
            raise ToolError("unknown_tool", message, cure)
        raise self._packs.unknown_tool(name, self.tools)

    def schema(self, name: str) -> dict[str, Any]:
        """Return a tool's schema, which has only its main arguments in the core set."""
        schema, main = self._packs.schemas[name], self.tools[name].main_arguments
        shown = main if main and name not in self._whole else schema["properties"]
        fields = {each: dict(schema["properties"][each]) for each in shown}
        for field in fields.values():
            if description := self.text(field.pop("description", "")):
                field["description"] = description
        return schema | {"properties": fields}

    def names_other_tool(self, text: str) -> bool:
        return bool(self._other_tool.search(text))

    def text(self, text: str) -> str:
        """Return a text without the sentences and clauses that name a tool that is not served."""
        if not self.names_other_tool(text):
            return text
        sentences = []
        for sentence in re.split(r"(?<=\.) +", text):
            clauses = sentence.split("; ")
            if not self.names_other_tool(sentence):
                sentences.append(sentence)
            elif not self.names_other_tool(clauses[0]):
                kept = (each for each in clauses if not self.names_other_tool(each))
                sentences.append("; ".join(kept).rstrip(".") + ".")
        return " ".join(sentences)

    def with_hints_in_reach(self, data: Any) -> Any:
        """Return a reply's data, in which no hint names a tool that is not served."""
        if ALL in self.names or not isinstance(data, Mapping | list):
            return data
        if isinstance(data, list):
            return list(map(self.with_hints_in_reach, data))
        kept = {key: self.with_hints_in_reach(value) for key, value in data.items()}
        if isinstance(hint := kept.get("hint"), str) and hint:
            kept["hint"] = self.text(hint) or _USUAL_HINT
        return kept
