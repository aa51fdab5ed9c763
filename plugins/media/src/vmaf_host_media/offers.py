"""Collecting what packs offer through a hook."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from vmaf_host import Context, ToolError

_Offer = TypeVar("_Offer")


def collect_from_hook(
    hook: str, own: Callable[[], list[_Offer]], context: Context, has: str
) -> list[_Offer]:
    """Return all that the packs offer through a hook.

    `own` stands in where the hook's pack is imported but not loaded.
    """
    found: list[_Offer] = []
    for offers in context.call_hook(hook, context=context):
        if not isinstance(offers, Iterable):
            raise pack_fault(f"{hook} must return a list, not one {class_name(offers)}")
        for each in offers:
            if isinstance(each, type) or not hasattr(each, has):
                raise pack_fault(f"{class_name(each)} from {hook} must be an instance with `{has}`")
            found.append(each)
    return found if context.has_pack(hook.partition("__")[0]) else found + own()


def class_name(offer: object) -> str:
    """Return the full name of an object's class."""
    kind = offer if isinstance(offer, type) else type(offer)
    return f"{kind.__module__}.{kind.__name__}"


def pack_fault(message: str) -> ToolError:
    """Return the error `pack_failed`, for a pack that misbehaved."""
    return ToolError("pack_failed", message, "Mend that pack, or uninstall it.")
