"""The page of public Python names, from their docstrings."""

import ast
import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from support.surface import MODULES

DOCUMENTED = (*MODULES, "vmaf_host_media.api", "vmaf_host_scoring.flags")
# The rest of that module serves our own packs, and is promised to nobody.
MEDIA_NAMES = """
    ASSUMED_RATE ArrayVideo Box ByteRange Colour Conformed Conversion DecodedFrame EncodedVideo
    FolderEntry Frame Geometry Light MonoJoiner Piece Plane RAW_SUFFIXES Resampler SITINGS Sound
    SoundDecoder Source SourceReader Video VideoInfo area_of at_rate changed_while_read channels_in
    content_stamp distances doubt_about fields_of find_shots first_video_stream geometry_hint
    has_fields identity is_encoded is_plain normalised open_container picture_of plane_of
    rotated_size sample_frames search_folder sequences_among service_tags shots_by_keyframes
    side_data signature timed_packets unconvertible_tag video_suffixes
"""


def public_names(module):
    return MEDIA_NAMES.split() if module == "vmaf_host_media.api" else import_module(module).__all__


def api_page(notice):
    lines = [
        f"# Public Python names\n\n{notice}\n",
        "[Python](../../guides/python.md) and [Writing a pack](../../extending/packs.md) show how "
        "they are used. The `api` and `display` modules load PyAV, so a pack imports them inside a "
        "tool or a hook. Nothing in them checks the allowlist: pass only paths that came from a "
        "tool's path arguments or from `context.guard`.\n",
    ]
    homes = {}
    for module in sorted(DOCUMENTED):
        lines.append(f"## {module}\n")
        again = []
        for name in public_names(module):
            node, text = definition(module, name)
            if homes.setdefault(node, module) == module:
                lines += [f"**`{name}{_parameters(node)}`** {text}\n", *_members(node)]
            else:
                again.append(f"`{name}` of `{homes[node]}`")
        if again:
            lines.append(f"It also has {', '.join(again)}.\n")
    return "\n".join(lines)


def definition(module, name):
    """The statement that defines a name, and its docstring, wherever it is imported from."""
    tree = _tree(module)
    if found := _described(tree.body).get(name):
        return found
    for node in ast.walk(tree):
        for each in node.names if isinstance(node, ast.ImportFrom) else ():
            if (each.asname or each.name) == name:
                return definition(node.module, each.name)
    raise LookupError(f"{module} neither defines nor imports {name}")


@cache
def _tree(module):
    return ast.parse(Path(find_spec(module).origin).read_text(encoding="utf-8"))


def _described(body):
    found = {}
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.setdefault(node.name, (node, ast.get_docstring(node) or ""))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            text = getattr(following, "value", None) if isinstance(following, ast.Expr) else None
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            for each in getattr(target, "elts", [target]):
                found[ast.unparse(each)] = node, getattr(text, "value", "")
    return {name: (node, re.sub(r"\s+", " ", text).strip()) for name, (node, text) in found.items()}


def _members(node):
    if not isinstance(node, ast.ClassDef):
        return []
    start = _described(node.body).get("__init__", [ast.Module([], [])])[0]
    kept = {k[5:]: v for k, v in _described(start.body).items() if k.startswith("self.")}
    own = {name: each for name, each in (kept | _described(node.body)).items() if name[0] != "_"}
    lines = [f"- `{name}{_parameters(each)}`: {text}" for name, (each, text) in own.items() if text]
    if rest := [f"`{name}{_parameters(each)}`" for name, (each, text) in own.items() if not text]:
        lines.append(f"- It {'also ' if lines else ''}has {', '.join(rest)}.")
    return [*lines, ""] if lines else []


def _parameters(node):
    if isinstance(node, ast.ClassDef):
        node = _described(node.body).get("__init__", [None])[0]
    if not isinstance(node, ast.FunctionDef) or "property" in str(
        [*map(ast.unparse, node.decorator_list)]
    ):
        return ""
    given = node.args
    names = [each.arg for each in (*given.posonlyargs, *given.args)]
    names += [f"*{given.vararg.arg}"] if given.vararg else []
    names += [f"{each.arg}=" for each in given.kwonlyargs if each.arg[0] != "_"]
    names += [f"**{given.kwarg.arg}"] if given.kwarg else []
    return f"({', '.join(each for each in names if each not in ('self', 'cls'))})"
