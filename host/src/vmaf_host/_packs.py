"""Finding packs, and the all-or-none start."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from string import Template
from typing import Any

import attrs
import importlib_metadata

from vmaf_host._context import Context, Tool
from vmaf_host._declarations import APP_TYPE, Prompt, Resource, Route
from vmaf_host._errors import StartError, ToolError, nearest
from vmaf_host._hooks import API_VERSION, OWNER_SEPARATOR, HostHooks
from vmaf_host._plugins import PROJECT, new_manager
from vmaf_host._schema import schema_of
from vmaf_host._settings import Settings

STDIO = "stdio"
_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_HOST_COMMANDS = ("call", "tools", "plugins", "doctor")


@attrs.frozen
class Pack:
    """A loaded pack, as `vmaf-host plugins` lists it."""

    name: str
    distribution: str
    version: str
    tools: list[str] = attrs.field(factory=list)


class PacksFailed(StartError):
    """A start that some packs stopped. It names the others."""

    def __init__(self, faults: Sequence[str], sound: Sequence[str]) -> None:
        advice = f"To start without what failed, set VMAF_HOST_PLUGINS={','.join(sound)}"
        super().__init__([*faults, advice if sound else "VMAF_HOST_PLUGINS chooses the packs."])
        self.sound = sound


class Packs:
    """Every loaded pack. Construction raises StartError with all the faults that it finds.

    A worker passes `checked=False`, and leaves out the slow checks that its host makes.
    """

    def __init__(self, names: Sequence[str] | None, *, checked: bool = True) -> None:
        self._is_checked = checked
        self.loaded: dict[str, Pack] = {}
        self.tools: dict[str, Tool] = {}
        """`tools` holds only the tools that clients see."""
        self.app_tools: dict[str, Tool] = {}
        self.schemas: dict[str, dict[str, Any]] = {}
        self.commands: dict[str, Any] = {}
        self.built_in_commands: dict[str, Any] = {}
        self.transports: dict[str, Any] = {}
        self.routes: dict[tuple[str, str], Route] = {}
        self.resources: dict[str, Resource] = {}
        self.prompts: dict[str, Prompt] = {}
        self.instructions: list[str] = []
        self._all_tools: dict[str, Tool] = {}
        self._owners: dict[str, str] = {}
        self._reserved_paths: set[str] = set()
        self._faults: list[str] = []
        self._faulty: set[str] = set()
        self._manager = new_manager()
        self._manager.add_hookspecs(HostHooks)
        built_in = [name for name, _ in self._manager.list_name_plugin()]
        for entry_point in self._selected(names):
            with self._blame(entry_point.name):
                self._load(entry_point)
        self.plugins = [*built_in, *self.loaded]
        """`plugins` names all that implement hooks: the built-in plugins, then the packs."""
        adding = (self._add_tools, self._add_transports, self._add_others)
        for step in (self._add_hookspecs, self._check_hooks, *adding, self._check_apps):
            for pack in self.plugins:
                with self._blame(pack):
                    step(pack)
        if self._faults:
            raise PacksFailed(
                self._faults, [each for each in self.loaded if each not in self._faulty]
            )

    def tool(self, name: str, *, internal: bool = False) -> Tool:
        if name not in (self._all_tools if internal else self.tools):
            raise self.unknown_tool(name, self.tools)
        return self._all_tools[name]

    def unknown_tool(self, name: str, offered: Iterable[str]) -> ToolError:
        return ToolError(
            "unknown_tool",
            f"There is no tool {name[:100]!r}{nearest(name, offered)}",
            f"List the tools. Loaded packs: {', '.join(self.loaded) or 'none'}; "
            "a tool of another pack needs that pack installed.",
        )

    def call_hook(self, name: str, /, **arguments: Any) -> list[Any]:
        caller = getattr(self._manager.hook, name, None)
        if caller is None:
            return []
        results = caller(**arguments)
        if caller.spec and caller.spec.opts["firstresult"]:
            return [] if results is None else [results]
        return list(results)

    def call_pack(self, pack: str, hook: str, /, **arguments: Any) -> Any:
        """Call one pack's implementation alone, so that a failure has a culprit."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        if all(each.plugin_name != pack for each in implementations):
            return None
        others = [plugin for name, plugin in self._manager.list_name_plugin() if name != pack]
        results = self._manager.subset_hook_caller(hook, others)(**arguments)
        return results[0] if results else None

    @contextmanager
    def _blame(self, pack: str, tool: str = "") -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._fault(pack, f"{type(error).__name__}: {error}", tool)

    def _fault(self, pack: str, text: str, tool: str = "") -> None:
        self._faulty.add(pack)
        culprit = f"pack {pack!r}, tool {tool!r}" if tool else f"pack {pack!r}"
        self._faults.append(f"{culprit}: {text}")

    def _selected(self, names: Sequence[str] | None) -> list[importlib_metadata.EntryPoint]:
        # pluggy's own loader would silently drop the second of two packs with one name.
        found: dict[str, list[importlib_metadata.EntryPoint]] = {}
        for entry_point in importlib_metadata.entry_points(group=PROJECT):
            found.setdefault(entry_point.name, []).append(entry_point)
        selected = []
        for name in sorted(found if names is None else set(names)):
            if name not in found:
                installed = ", ".join(sorted(found)) or "none"
                self._fault(
                    name, f"named in VMAF_HOST_PLUGINS, but not installed ({installed} are)"
                )
                continue
            if len(found[name]) > 1:
                owners = sorted(each.dist.name for each in found[name] if each.dist)
                self._fault(name, f"duplicate pack name, in {' and '.join(owners)}; remove one")
            selected.append(found[name][0])
        return selected

    def _load(self, entry_point: importlib_metadata.EntryPoint) -> None:
        name, distribution = entry_point.name, entry_point.dist
        assert distribution is not None
        metadata = distribution.metadata
        for requirement in metadata.get_all("Requires-Dist") or ():
            if self._is_checked and (unmet := _unmet(requirement)):
                self._fault(name, unmet)
        plugin = entry_point.load()
        declared = getattr(plugin, "VMAF_HOST_API", None)
        if declared != API_VERSION:
            self._fault(name, f"its VMAF_HOST_API is {declared!r}; this host speaks {API_VERSION}")
        self.loaded[name] = Pack(name, metadata["Name"], metadata["Version"])
        self._manager.register(plugin, name)

    def _add_hookspecs(self, pack: str) -> None:
        namespace = self.call_pack(pack, "vmaf_host_hookspecs")
        if namespace is None:
            return
        prefix = _hook_prefix(pack)
        for name in dir(namespace):
            if self._manager.parse_hookspec_opts(namespace, name) and not name.startswith(prefix):
                self._fault(pack, f"its own hook {name!r} must be named {prefix}...")
        self._manager.add_hookspecs(namespace)

    def _check_hooks(self, pack: str) -> None:
        # Stricter than check_pending(), which stops at the first fault and knows no owners.
        plugin = self._manager.get_plugin(pack)
        known = [name for name, caller in vars(self._manager.hook).items() if caller.has_spec()]
        owners = (PROJECT, *map(_hook_prefix, self.loaded))
        for caller in self._manager.get_hookcallers(plugin) or ():
            owner_is_absent = OWNER_SEPARATOR in caller.name and not caller.name.startswith(owners)
            if not caller.has_spec() and not owner_is_absent:
                self._fault(pack, f"unknown hook {caller.name!r}{nearest(caller.name, known)}")
        for name in dir(plugin):
            looks_like_hook = name.startswith(owners) and inspect.isroutine(getattr(plugin, name))
            if looks_like_hook and self._manager.parse_hookimpl_opts(plugin, name) is None:
                self._fault(pack, f"{name!r} lacks @hookimpl, so it would never be called")

    def _add_tools(self, pack: str) -> None:
        for tool in self.call_pack(pack, "vmaf_host_tools") or ():
            with self._blame(pack, getattr(tool, "name", "")):
                self._add_tool(pack, tool)

    def _add_tool(self, pack: str, tool: Tool) -> None:
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is not a Tool")
        if not _TOOL_NAME.fullmatch(tool.name) or not isinstance(tool.description, str):
            raise ValueError("a tool needs a description, and a name of letters, digits, _ and -")
        if owner := self._owners.get(tool.name):
            self._fault(pack, f"duplicate tool name, also in pack {owner!r}", tool.name)
        self._all_tools[tool.name], self._owners[tool.name] = tool, pack
        if tool.app_only:
            self.app_tools[tool.name] = tool
        elif not tool.internal:
            self.tools[tool.name] = tool
            self.loaded[pack].tools.append(tool.name)
        _check_module(tool.run)
        try:
            schema = json.dumps(schema_of(tool.arguments), allow_nan=False)
        except (TypeError, ValueError) as error:
            self._fault(pack, f"its schema will not serialise: {error}", tool.name)
        else:
            self.schemas[tool.name] = whole = json.loads(schema)
            main = {*(tool.main_arguments or whole["properties"])}
            if not {*whole.get("required", ())} <= main <= whole["properties"].keys():
                text = "main_arguments must be its own arguments, with all the required ones"
                self._fault(pack, text, tool.name)

    def _add_transports(self, pack: str) -> None:
        for transport in self.call_pack(pack, "vmaf_host_transports") or ():
            if transport.name in (STDIO, *self.transports):
                self._fault(pack, f"duplicate transport {transport.name!r}")
            _check_module(transport.run)
            self._reserved_paths.update(transport.reserved_paths)
            self.transports[transport.name] = transport

    def _add_others(self, pack: str) -> None:
        self._add_commands(pack)
        self._add_resources(pack)
        self._add_prompts(pack)
        if instructions := self.call_pack(pack, "vmaf_host_instructions"):
            self.instructions.append(str(instructions))
        self._add_routes(pack)

    def _add_commands(self, pack: str) -> None:
        commands = self.commands if pack in self.loaded else self.built_in_commands
        for command in self.call_pack(pack, "vmaf_host_commands") or ():
            if command.name in (*self.commands, *self.built_in_commands, *_HOST_COMMANDS):
                self._fault(pack, f"duplicate command name {command.name!r}")
            commands[command.name] = command

    def _add_resources(self, pack: str) -> None:
        for resource in self.call_pack(pack, "vmaf_host_resources") or ():
            if resource.uri in self.resources:
                self._fault(pack, f"duplicate resource {resource.uri!r}")
            self.resources[resource.uri] = resource
            for name in self.tools.keys() & resource.app_of:
                self.tools[name] = attrs.evolve(self.tools[name], app=resource.uri)
                self._all_tools[name] = self.tools[name]

    def _add_prompts(self, pack: str) -> None:
        for prompt in self.call_pack(pack, "vmaf_host_prompts") or ():
            if prompt.name in self.prompts:
                self._fault(pack, f"duplicate prompt {prompt.name!r}")
            Template(prompt.text).substitute(prompt.arguments)
            self.prompts[prompt.name] = prompt

    def _add_routes(self, pack: str) -> None:
        for route in self.call_pack(pack, "vmaf_host_routes") or ():
            if (route.method, route.path) in self.routes or route.path in self._reserved_paths:
                self._fault(pack, f"duplicate route {route.method} {route.path}")
            if not route.path.startswith("/"):
                self._fault(pack, f"the route {route.path!r} must start with /")
            self.routes[route.method, route.path] = route

    def _check_apps(self, pack: str) -> None:
        for tool in (each for each in self._all_tools.values() if self._owners[each.name] == pack):
            kind = getattr(self.resources.get(tool.app), "mime_type", None)
            if tool.app and not (tool.app.startswith("ui://") and kind == APP_TYPE):
                self._fault(
                    pack, f"its app must be a ui:// resource of the type {APP_TYPE}", tool.name
                )


@cache
def _script_context() -> Context:
    settings = Settings.from_environment(trusted=True)
    return Context(settings, Packs(settings.packs))


Context._of_script = _script_context


def _check_module(run: Any) -> None:
    if not (callable(run) or find_spec(run.partition(":")[0])):
        raise ModuleNotFoundError(f"no module for {run!r}")


def _hook_prefix(pack: str) -> str:
    return re.sub(r"\W", "_", pack) + OWNER_SEPARATOR


@cache
def _unmet(text: str) -> str | None:
    """Say why a requirement is not met, or return None. Several packs have the same ones."""
    from packaging.requirements import Requirement

    requirement = Requirement(text)
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return None
    try:
        version = importlib_metadata.version(requirement.name)
    except importlib_metadata.PackageNotFoundError:
        return f"unmet requirement {requirement}: it is not installed"
    is_met = requirement.specifier.contains(version, prereleases=True)
    return None if is_met else f"unmet requirement {requirement}: {version} is installed"
