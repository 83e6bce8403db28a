import pytest

from tests.hooks.shops import Shop


@pytest.fixture
def shop(home, monkeypatch):
    made = Shop(home)
    monkeypatch.chdir(made.path)
    return made
