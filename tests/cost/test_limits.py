"""How full each quota is, and when it will run out."""

import sqlite3
import time
from contextlib import closing

import pytest

from dashboard import units
from dashboard.live.alerts import Alerts
from dashboard.live.snapshot import Snapshot
from dashboard.model.status import LiveState
from dashboard.model.tokens import RateLimit
from tests.cost.writing import reading
from tests.homes import A, B, meta

NOW = 1_773_151_200


@pytest.fixture
def log(home, monkeypatch):
    """Each step is a session, a minute counted from now, a percentage, and perhaps the minute of the reset."""
    monkeypatch.setattr(time, "time", lambda: NOW)

    def write(steps, **quota):
        for session, minute, used, *reset in steps:
            home.clock.now = NOW + minute * 60 - 0.002
            home.write(session, meta(session), reading(used, NOW + (reset or [120])[0] * 60, **quota))

    return write


RISING = [(A, -20, 60), (A, -10, 70), (A, 0, 80)]
#: The steps, the percentage now, and in how many minutes it is full.
TABLE = {
    "a steady rise": (RISING, 80, 20),
    "it resets first": ([(*step, 15) for step in RISING], 80, None),
    "it has reset": ([(A, -12, 70, -1), (A, -7, 75, -1), (A, -2, 80, -1)], 80, None),
    "two readings": (RISING[1:], 80, None),
    "too short a time": ([(A, -2, 60), (A, -1, 70), (A, 0, 80)], 80, None),
    "too small a rise": ([(A, -20, 97), (B, -10, 97), (A, 0, 98)], 98, None),
    "too far ahead": ([(A, -5, 10, 290), (A, -3, 11, 290), (A, 0, 12, 290)], 12, None),
    "stale readings": ([(A, -45, 60), (A, -35, 65), (A, -25, 70)], 70, None),
    "a forecast that has passed": ([(A, -30, 78), (A, -20, 88), (A, -10, 98)], 98, None),
    "already full": ([(A, -20, 80), (A, -10, 90), (A, 0, 100)], 100, None),
    "only the last hour counts": ([(A, -100, 2), *RISING], 80, 20),
    "a level stretch slows the rate": ([(A, -40, 60), (A, -30, 70), (A, -20, 80), (A, 0, 80)], 80, 40),
    "several sessions": ([(A, -20, 60), (B, -10, 70, 121), (A, 0, 80)], 80, 20),
    "the last reading lags": ([*RISING, (B, 0.1, 72)], 80, 20),
    "the first recent reading lags": ([(A, -70, 58), (B, -30, 20), *RISING], 80, 20),
    "lower for longer than a lag": ([(A, -40, 60), (A, -30, 70), (A, -20, 80), (B, 0, 50)], 50, None),
    "lower than any lag": ([*RISING, (B, 0.1, 3)], 3, None),
    "a session's own fall": ([*RISING, (A, 0.1, 50)], 50, None),
    "across a reset": ([(B, -20, 1, -5), (B, -10, 2, -5), (A, 0, 30, 295)], 30, None),
    "after a reset": ([(A, -30, 95, -25), (A, -20, 10, 275), (A, -10, 20, 275), (A, 0, 30, 275)], 30, 70),
    "a reading lags behind a reset": ([(A, -1, 1, 298), (B, 0, 99, -2)], 1, None),
}


@pytest.mark.parametrize(("steps", "used", "minutes"), TABLE.values(), ids=TABLE)
def test_the_forecast(home, log, steps, used, minutes):
    log(steps)
    (row,) = home.ask("limits")
    assert (row["used_percent"], row["exhausted_at"]) == (used, minutes and units.iso(NOW + minutes * 60))


def test_each_quota_has_its_own_forecast(home, log):
    log([(B, minute, used + 10) for _, minute, used in RISING], limit_id="codex_big", limit_name="Big")
    log([(A, -240, 80, 5000), (A, -120, 82, 5000), (A, 0, 84, 5000)], minutes=10_080)
    assert [line.split() for line in home.run("limits").stdout.splitlines()[1:]] == [
        ["codex", "week", "84%", "Wed", "06:00", "Sat", "01:20", "14:00"],
        ["codex", "Big", "5h", "90%", "14:10", "16:00", "14:00"],
    ]
    assert [row["limit_id"] for row in home.ask("limits", "--session", B)] == ["codex_big"]


def test_a_recording_of_codex(home, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_798_300_000)
    rows = home.copy("codex-0.177.3").ask("limits")
    assert [(row["limit_id"], row["window_minutes"], row["has_reset"], row["exhausted_at"]) for row in rows] == [
        ("codex", 300, True, None),
        ("codex", 10_080, False, None),
    ]
    assert rows[1]["used_percent"] == 41
    assert "has reset" in home.run("limits").stdout


def test_claude_code_logs_none_until_one_is_reached(home):
    assert home.copy("claude-2.1.358").ask("limits") == []
    assert "connect on" in home.run("limits").stdout


def test_the_history_stays_small(home, log):
    for first in range(-600, 0, 200):
        log([(A, minute, (minute + 600) // 10) for minute in range(first, first + 200)])
        home.catch_up()
    with closing(sqlite3.connect(home.index_path)) as db:
        assert [used for (used,) in db.execute("SELECT used_percent FROM limit_history")] == list(range(47, 60))


def test_a_window_alerts_once_until_it_resets():
    alerts = Alerts(NOW, 60)

    def due(second, forecast, resets):
        limit = RateLimit(300, 80, NOW + resets, NOW + second, "codex", "", forecast and NOW + forecast)
        snapshot = Snapshot(LiveState(NOW + max(0, second)), limits=[limit])
        return [(alert.kind, alert.title, alert.message) for alert in alerts.due(snapshot)]

    assert due(-5, 1200, 7200) == []
    assert due(1, 1200, 7200) == [("limit", "The codex 5h limit will run out", "80% used, full by 14:20, resets 16:00")]
    assert due(2, 1300, 7203) + due(60, None, 7200) + due(3000, 4000, 7200) == []
    assert len(due(9000, 12_000, 25_200)) == 1
