import pytest

from support.media import judge, mean


@pytest.fixture(scope="session")
def perfect(studio):
    return mean(judge(studio.reference, studio.reference))
