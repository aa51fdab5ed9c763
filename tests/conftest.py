import pytest

from support.media import Studio
from support.server import SHARED, Server


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="the slow tests too, at full size")
    parser.addoption("--seed", type=int, default=1, help="of the stress tests")
    parser.addoption("--kills", type=int, default=40, help="in the soak of jobs")
    parser.addoption("--update", action="store_true", help="rewrite the contract and the reference")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("thorough"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="needs --thorough"))


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("studio"))


@pytest.fixture(scope="session")
def server(studio, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Server(home, "--allow-write", studio.folder, "--allow", SHARED) as running:
        yield running
