from pathlib import Path
from types import SimpleNamespace

import pytest

from support.packs import install
from support.server import Server


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    base = tmp_path_factory.mktemp("place")
    folders = {name: base / name for name in ("data", "data-private", "out", "home", "site")}
    for folder in folders.values():
        folder.mkdir()
    install(folders["site"], "probe", Path(__file__).with_name("probe_pack.py").read_text())
    (base / "data/inside").write_text("in")
    (base / "data-private/secret").write_text("out")
    variables = {
        "PYTHONPATH": folders["site"],
        "VMAF_HOST_PLUGINS": "probe",
        "VMAF_MCP_ALLOW": folders["data"],
        "VMAF_HOST_ALLOW_WRITE": folders["out"],
    }
    return SimpleNamespace(**folders, base=base, private=base / "data-private", variables=variables)


@pytest.fixture(scope="module")
def server(place):
    with Server(place.home, **place.variables) as running:
        yield running
