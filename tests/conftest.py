import pytest

from support.jobs import WORK
from support.media import EXACT, Studio, judge, mean
from support.packs import install
from support.server import SHARED, WINDOWS, Server


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="the slow tests too")
    parser.addoption("--thorough", action="store_true", help="every test, at full size")
    about = "the slow tests and those that need optional data or programs, and no others"
    parser.addoption("--rest", action="store_true", help=about)
    parser.addoption("--seed", type=int, default=1, help="of the stress tests")
    parser.addoption("--kills", type=int, default=40, help="in the soak of jobs")
    parser.addoption("--update", action="store_true", help="rewrite the contract and the reference")


def pytest_collection_modifyitems(config, items):
    if config.getoption("rest"):
        config.option.slow = True
        items[:] = [e for e in items if any(map(e.get_closest_marker, ("slow", "skipif")))]
    for item in items:
        if not config.getoption("thorough"):
            if item.get_closest_marker("thorough"):
                item.add_marker(pytest.mark.skip(reason="needs --thorough"))
            elif item.get_closest_marker("slow") and not config.getoption("slow"):
                item.add_marker(pytest.mark.skip(reason="needs --slow"))
        if item.get_closest_marker("posix") and WINDOWS:
            item.add_marker(pytest.mark.skip(reason="needs POSIX"))


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    return Studio(tmp_path_factory.mktemp("studio"))


@pytest.fixture(scope="session")
def server(studio, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Server(home, "--allow-write", studio.folder, "--allow", SHARED) as running:
        yield running


@pytest.fixture(scope="session")
def lean(tmp_path_factory):
    """Variables for a host with this pack and one tool that keeps a core busy."""
    site = tmp_path_factory.mktemp("site")
    install(site, "work", WORK)
    return {"PYTHONPATH": site, "VMAF_HOST_PLUGINS": "controlplane,work"}


@pytest.fixture(scope="session")
def pair(studio):
    return {"reference": str(studio.reference), "distorted": str(studio.encode)}


@pytest.fixture(scope="session")
def true_score(studio):
    return pytest.approx(mean(judge(studio.reference, studio.encode)), abs=EXACT)
