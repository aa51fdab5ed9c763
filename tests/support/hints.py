"""Which arguments a hint names."""

import re
from functools import cache

import attrs

from vmaf_host._packs import Packs

# These are plain words too, so they count only where a hint tells the caller to give them.
_VERBS = "[Pp]ass|[Gg]ive|[Ll]eave out|[Cc]heck|[Ww]ith|[Ii]n|[Uu]se"
_TOLD = rf"(?:{_VERBS}) ({{0}})(?=[:.,]| and | or )|\b({{0}}): "


@cache
def _arguments():
    def names(cls):
        for field in attrs.fields(attrs.resolve_types(cls)):
            yield field.name
            for inner in (field.type, *getattr(field.type, "__args__", ())):
                if isinstance(inner, type) and attrs.has(inner):
                    yield from names(inner)

    return {name: set(names(tool.arguments)) for name, tool in Packs(None).tools.items()}


def foreign_arguments(tool, hint):
    """Other tools' arguments that it names, and this tool lacks."""
    known = _arguments()
    if tool not in known or tool == "submit_job":  # which takes any tool's
        return set()
    if tool == "tune_video":  # whose options are run_compare's arguments
        return foreign_arguments("run_compare", hint) - known[tool]
    others = set().union(*known.values()) - known[tool] - known.keys()
    # Paths, the parts of a model's text and a table's columns are the user's words.
    text = re.sub(r"\S*/\S*| :\w+|Its columns are .*", "", hint.replace("`", ""))
    told = {"".join(each) for each in re.findall(_TOLD.format("|".join(others)), text)}
    return told | {word for word in re.findall(r"\w+_\w+", text) if word in others}
