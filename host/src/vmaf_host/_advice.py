"""Advice for someone at a shell or on a page, who knows commands and flags and not tools."""

import re
from argparse import Action
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol

from vmaf_host._errors import ARGUMENTS_HINT, ToolError

_PROSE = ("conversions", "error", "hint", "message", "note", "notes", "reason")
_VALUE = r'\[?"[^"]*"\]?|[\w{}+-]+(?:[.:][\w{}+-]+)*'
# Neither a part of a path or a quotation, nor what has been spelt already.
_MENTION = re.compile(
    r"(?<![^\s(])(?<!vmaf-host call )(?<!--set )(?:`(?P<marked>\w+)`|(?P<name>\w+)"
    rf"(?:: (?P<value>{_VALUE})|(?![\w/\\=-]|\.\w)))"
)
_BEFORE_A_NOUN = re.compile(r"\b(?:an?|another|its|no|one|the|this|\d+|\w+'s) $", re.IGNORECASE)
_WHOLE_VALUE = re.compile(r'["\[\d-]|true\b|false\b|\S+(?:[.,;] |$| or )')
_LABEL = re.compile(r"(?:^|(?<=; ))(\w+)(?:\[\d+\])?(?:\.(\w+))?: ")


class Advised(Protocol):
    """What advice needs to know of a command."""

    @property
    def name(self) -> str: ...

    @property
    def tools(self) -> tuple[str, ...]: ...

    @property
    def spelt(self) -> Mapping[str, str]: ...

    def actions(self) -> list[Action]: ...


class Advice:
    """A rewriter of tools' advice into the words of one command.

    A word is taken for an argument if it has an underscore, is followed by a colon and a value,
    or stands in backticks. Rewriting a text twice changes nothing more.
    """

    def __init__(
        self,
        command: Advised,
        commands: Iterable[Advised],
        tools: Iterable[str],
        files: Collection[Path] = (),
    ) -> None:
        """`files` are the user's, whose names stay as they are. The collection may still grow."""
        self._files, self._has_tools = files, bool(command.tools)
        self._usual_hint = f"Correct that; `vmaf-host {command.name} --help` lists the flags."
        self._flags, self._switched_off = dict(command.spelt), dict[str, str]()
        for action in command.actions():
            # A flag's `dest` is mostly the name of a tool's argument.
            flag = max(action.option_strings, key=len, default="")
            flags = self._switched_off if action.const is False else self._flags
            flags[action.dest] = flag
        self._tools = {name: f"vmaf-host call {name}" for name in tools if "_" in name}
        for each in commands:
            self._tools |= dict.fromkeys(each.tools, f"vmaf-host {each.name}")

    def __call__(self, text: str) -> str:
        if self._has_tools:
            text = text.replace(ARGUMENTS_HINT, self._usual_hint)
        spaced = {part for path in self._files for part in path.parts if " " in part}
        names = sorted((each for each in spaced if each in text), key=len, reverse=True)
        pieces = re.split(f"({'|'.join(map(re.escape, names))})", text) if names else [text]
        pieces[::2] = [_MENTION.sub(self._spelt, each) for each in pieces[::2]]
        return "".join(pieces)

    def error(self, error: ToolError) -> ToolError:
        """Return an error with the cures that this command has flags for."""
        own = (v for k, v in error.advice.items() if self._flags.get(k, "").startswith("-"))
        cures = [each for each in own if each not in error.hint]
        hint = self(" ".join([*cures, error.hint]))
        return ToolError(error.code, self._message(error.message), hint)

    def reply(self, data: Any, key: str = "") -> Any:
        """Return a reply with its prose rewritten, unless the command stands for no tool."""
        if not self._has_tools:
            return data
        if isinstance(data, Mapping):
            return {name: self.reply(value, name) for name, value in data.items()}
        if isinstance(data, list):
            return [self.reply(each, key) for each in data]
        if isinstance(data, str) and (key in _PROSE or key.endswith(("_note", "_warning"))):
            return self._message(data) if key == "error" else self(data)
        return data

    def _message(self, text: str) -> str:
        """Rewrite an error's message, in which an argument and a colon start each complaint."""

        def label(found: re.Match[str]) -> str:
            flag = self._flags.get(found[2] or found[1])
            return found[0] if flag is None else flag and f"{flag.rstrip('=')}: "

        return self(_LABEL.sub(label, text))

    def _spelt(self, found: re.Match[str]) -> str:
        name, value = found["marked"] or found["name"], found["value"]
        if name in self._tools and self._has_tools:
            return found[0].replace(name, self._tools[name], 1)
        if value == "false" and name in self._switched_off:
            return self._switched_off[name]
        if not (_is_argument(found) and (flag := self._flags.get(name))):
            # What follows a colon may be an argument in its turn.
            return f"{name}: {_MENTION.sub(self._spelt, value)}" if value else found[0]
        if not value:
            return flag.rstrip("=")
        value = value.strip('[]"')
        if flag.endswith("="):
            return flag + value
        return flag if value == "true" else f"{flag} {value}"


def _is_argument(found: re.Match[str]) -> bool:
    """Tell an argument from a plain word, which a colon and more of the sentence may follow."""
    if found["marked"] or "_" in found["name"]:
        return True
    is_noun = _BEFORE_A_NOUN.search(found.string, 0, found.start())
    return bool(
        found["value"] and not is_noun and _WHOLE_VALUE.match(found.string, found.start("value"))
    )
