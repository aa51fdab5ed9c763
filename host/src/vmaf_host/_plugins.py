"""The pluggy manager that the built-in plugins and the packs share."""

import pkgutil
from typing import Any

import pluggy

PROJECT = "vmaf_host"

hookspec = pluggy.HookspecMarker(PROJECT)
"""This decorator marks a method that declares a hook."""
hookimpl = pluggy.HookimplMarker(PROJECT)
"""This decorator marks a function that implements a hook."""


def new_manager() -> pluggy.PluginManager:
    """Return a manager that holds the built-in plugins, each under its module's name."""
    manager = pluggy.PluginManager(PROJECT)
    for plugin in pkgutil.resolve_name("vmaf_host._builtin:PLUGINS"):
        manager.register(plugin)
    return manager


def call_built_in(hook: str) -> list[Any]:
    """Call a hook where no pack is loaded."""
    return list(getattr(new_manager().hook, hook)())
