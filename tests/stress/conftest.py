import random

import pytest

from support.library import make_library


@pytest.fixture
def chance(pytestconfig):
    return random.Random(pytestconfig.getoption("seed"))


@pytest.fixture(scope="session")
def amount(pytestconfig):
    """Picks the quick slice's number, or the thorough one."""
    return lambda quick, thorough: thorough if pytestconfig.getoption("thorough") else quick


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return make_library(tmp_path_factory.mktemp("library"), "96x64", sound=True)
