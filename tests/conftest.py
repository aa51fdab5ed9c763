import pytest

from support.media import Studio
from support.server import SHARED, Server


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("studio"))


@pytest.fixture(scope="session")
def server(studio, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Server(home, "--allow-write", studio.folder, "--allow", SHARED) as running:
        yield running
