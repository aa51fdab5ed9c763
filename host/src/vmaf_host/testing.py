"""A pytest plugin for pack authors; installing the host enables it."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from vmaf_host import Host, Settings


@pytest.fixture
def vmaf_host(tmp_path: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Host]:
    """Yield a real host with every installed pack, which may read and write only `tmp_path`."""
    settings = Settings(home=tmp_path_factory.mktemp("home"), write_roots=(tmp_path,))
    with Host(settings) as host, host.services():
        yield host
