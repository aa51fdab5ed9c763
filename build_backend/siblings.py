"""Hatchling, plus one step that lets pip find our other distributions in this tree.

None of them is on an index, where their names could belong to anybody. pip resolves from the
metadata hook, so there each of them points at its folder. A built wheel keeps the plain pins, and
so stays valid when the tree is gone. uv reads `tool.uv.sources` instead.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from hatchling.build import (
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
)
from hatchling.builders.wheel import WheelBuilder

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

_ROOT = Path(__file__).resolve().parents[1]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, Any] | None = None
) -> str:
    return _write_metadata(metadata_directory, with_siblings=True)


def prepare_metadata_for_build_editable(
    metadata_directory: str, config_settings: dict[str, Any] | None = None
) -> str:
    # To pip, an editable folder conflicts with a link to it. So an editable pack asks for no
    # sibling, and each is named in the command.
    return _write_metadata(metadata_directory, with_siblings=Path.cwd().resolve() == _ROOT)


def _write_metadata(metadata_directory: str, *, with_siblings: bool) -> str:
    builder = WheelBuilder(str(Path.cwd()))
    text = builder.config.core_metadata_constructor(builder.metadata)
    for member in _project(_ROOT)["tool"]["uv"]["workspace"]["members"]:
        folder = _ROOT / member
        name = _project(folder)["project"]["name"]
        pin = rf"(?m)^(Requires-Dist: {name}(?:\[.*\])?)==[\w.]+(.*\n)"
        text = re.sub(pin, rf"\1 @ {folder.as_uri()} \2" if with_siblings else "", text)
    written = Path(metadata_directory, f"{builder.artifact_project_id}.dist-info")
    written.mkdir(exist_ok=True)
    (written / "METADATA").write_text(text, encoding="utf-8")
    return written.name


def _project(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
