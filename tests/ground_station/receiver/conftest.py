import os

import pytest

from edge.sync import wire
from testbed import postgres
from testbed.station import receiving


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    if not postgres.PROGRAMS:
        pytest.skip(postgres.ABSENT)
    base = tmp_path_factory.getbasetemp()
    with postgres.cluster(base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) as folder:
        yield folder


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return postgres.new_store(request.getfixturevalue("cluster"))


@pytest.fixture
def receiver(place):
    """On each kind of store."""
    with receiving(place) as receiver:
        yield receiver


@pytest.fixture
def station(tmp_path):
    """On SQLite, for what no store affects."""
    with receiving(tmp_path / "store.db") as receiver:
        yield receiver


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(wire, "CHUNK_ROWS", 20)
