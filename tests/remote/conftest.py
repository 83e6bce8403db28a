import pytest

from tests.remote.stand_in import Hosts


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    made = Hosts(tmp_path / "hosts", monkeypatch)
    yield made
    made.close()
