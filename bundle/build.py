"""Build vmaf-host.mcpb, which Claude Desktop installs, and the server.json that publishes it.

The bundle holds the source that git tracks. The client's uv builds it and fetches its dependencies.
"""

import argparse
import hashlib
import json
import subprocess
import tomllib
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
_SOURCE = ["pyproject.toml", "README.md", "LICENSE", "build_backend", "host", "plugins*"]
_PROJECT = """\
[project]
name = "vmaf-host-bundle"
version = "{version}"
requires-python = "{python}"
dependencies = ["vmaf-host-all"]

[tool.uv.sources]
vmaf-host-all = {{ path = "source" }}
"""


def manifest(project: dict[str, Any], description: str) -> dict[str, Any]:
    folder = {"type": "directory", "required": True}
    arguments = ["server.py", "${user_config.output}", "${user_config.videos}"]
    return {
        "manifest_version": "0.4",
        "name": "vmaf-host",
        "version": project["version"],
        "description": description,
        "author": {"name": "The vmaf-host project"},
        "license": project["license"],
        "server": {
            "type": "uv",
            "entry_point": "server.py",
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", *arguments],
            },
        },
        "tools_generated": True,
        "prompts_generated": True,
        "compatibility": {"runtimes": {"python": project["requires-python"]}},
        "user_config": {
            "videos": folder
            | {"title": "Videos", "description": "The folders that it may read.", "multiple": True},
            "output": folder
            | {"title": "Output", "description": "The folder where it may write encodes."},
        },
    }


def write_bundle(path: Path, description: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    tracked = subprocess.check_output(["git", "ls-files", "-z", *_SOURCE], cwd=ROOT, text=True)
    own = _PROJECT.format(version=project["version"], python=project["requires-python"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest(project, description), indent=2))
        bundle.writestr("pyproject.toml", own)
        bundle.write(ROOT / "bundle/server.py", "server.py")
        for name in filter(None, tracked.split("\0")):
            bundle.write(ROOT / name, f"source/{name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=ROOT / "dist", help="default: dist")
    parser.add_argument("--name", help="the name in the registry, as io.github.OWNER/vmaf-host")
    parser.add_argument("--url", help="the address from which the bundle will be downloaded")
    options = parser.parse_args()
    if bool(options.name) != bool(options.url):
        parser.error("a server.json needs both --name and --url")
    entry = json.loads((ROOT / "server.json").read_text(encoding="utf-8"))
    options.folder.mkdir(parents=True, exist_ok=True)
    write_bundle(bundle := options.folder / "vmaf-host.mcpb", entry["description"])
    print(f"wrote {bundle}")
    if options.url:
        package = {
            "registryType": "mcpb",
            "identifier": options.url,
            "fileSha256": hashlib.sha256(bundle.read_bytes()).hexdigest(),
            "transport": {"type": "stdio"},
        }
        entry |= {"name": options.name, "packages": [package]}
        (path := options.folder / "server.json").write_text(json.dumps(entry, indent=2) + "\n")
        print(f"wrote {path}")


if __name__ == "__main__":
    main()
