"""Hatchling, plus one step that lets `pip install .` find our other distributions.

None of them is on an index. pip resolves from the metadata hook, so there each of them points
at its folder in this tree. A built wheel keeps the plain pins, and so stays valid when the tree
is gone. uv reads `tool.uv.sources` instead.
"""

import re
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.build import build_editable, build_sdist, build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: dict[str, Any] | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(scratch, build_wheel(scratch, config_settings))
        shutil.unpack_archive(wheel, metadata_directory, "zip")
    metadata = next(Path(metadata_directory).glob("*.dist-info/METADATA"))
    text = metadata.read_text(encoding="utf-8")
    for member in _project(Path.cwd())["tool"]["uv"]["workspace"]["members"]:
        folder = Path(member).resolve()
        pin = rf"(?m)^(Requires-Dist: {_project(folder)['project']['name']}(?:\[.*\])?)==[\w.]+"
        text = re.sub(pin, rf"\1 @ {folder.as_uri()} ", text)
    metadata.write_text(text, encoding="utf-8")
    return metadata.parent.name


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def _project(folder: Path) -> dict[str, Any]:
    return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8"))
