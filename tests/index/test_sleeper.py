"""A mirror's wait between looks."""

import threading

import pytest

from dashboard.index.sleeper import Sleeper
from dashboard.system import folder_events

pytestmark = pytest.mark.skipif(not folder_events.IS_AVAILABLE, reason="needs inotify")


@pytest.fixture
def sleeper():
    yield (made := Sleeper())
    made.stop()
    made.close()


def slept(sleeper, patience):
    """What an hour's sleep returns. It is stopped when the patience runs out."""
    alarm = threading.Timer(patience, sleeper.stop)
    alarm.start()
    goes_on = sleeper.sleep(3600)
    alarm.cancel()
    return goes_on


def test_a_change_ends_one_sleep(sleeper, tmp_path):
    assert [sleeper.wake_on([str(tmp_path)]) for _ in range(2)] == [False, True]
    (tmp_path / "opencode.db-wal").write_text("a row")
    assert slept(sleeper, 20)
    assert sleeper.wake_on([str(tmp_path)])
    assert not slept(sleeper, 0.1)


def test_changes_are_heeded_only_when_that_was_asked_for(sleeper, tmp_path):
    assert [sleeper.wake_on([str(tmp_path)]) for _ in range(2)] == [False, True]
    assert sleeper.sleep(0)
    (tmp_path / "opencode.db-wal").write_text("a row")
    assert not slept(sleeper, 0.1)


def test_nothing_is_promised_for_a_folder_that_is_not_there(sleeper, tmp_path):
    assert [sleeper.wake_on([str(tmp_path), str(tmp_path / "gone")]) for _ in range(2)] == [False, False]
