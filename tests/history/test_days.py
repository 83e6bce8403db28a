import time
from datetime import datetime

import pytest

from dashboard.errors import UserError
from dashboard.filters import Filter
from tests.driving import cursor_line, press, screen_text, settled, shows
from tests.harnesses.claude.writing import Transcript

TUESDAY = datetime.fromisoformat("2026-02-10T00:00Z").timestamp()
NOW, DAY = TUESDAY + 3.5 * 86_400, 86_400


def turn(home, log, at, words, minutes, output=10):
    home.clock.now = at
    log.user(words, gitBranch="tax")
    home.tick(minutes * 60)
    log.reply(output=output)
    return log


@pytest.fixture
def week(home):
    idle = turn(home, Transcript(home), TUESDAY - DAY, "Idle on Tuesday", 1)
    turn(home, idle, TUESDAY + DAY + 60, "More", 2)
    went_on = turn(home, Transcript(home), TUESDAY + 3600, "Went on later", 5, output=400_000)
    turn(home, went_on, TUESDAY + 2 * DAY, "More", 1)
    long = turn(home, Transcript(home), TUESDAY + 9 * 3600, "The long one", 60, output=40_000)
    long.user("Commit")
    long.call("c", command="git commit")
    long.result("c", "[tax 1234567] Raise")
    long.reply()


def titles(home, *flags):
    return [row["title"] for row in home.ask("sessions", *flags)]


def test_one_past_day_and_the_orders(home, week, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW)
    assert titles(home, "--since", "tuesday", "--until", "Tue") == ["Went on later", "The long one"]
    assert titles(home, "--until", "2026-02-09") == ["Idle on Tuesday"]
    assert titles(home, "--sort", "cost") == ["Went on later", "The long one", "Idle on Tuesday"]
    assert titles(home, "--sort", "duration") == ["The long one", "Went on later", "Idle on Tuesday"]
    assert home.ask("stats", "--since", "tue", "--until", "tue")["turns"] == 3
    assert len(home.ask("search", "More", "on:wednesday")) == 1
    with pytest.raises(UserError, match="nothing can match"):
        home.run("stats", "--since", "wed", "--until", "mon")


def test_a_day_on_which_the_clocks_change(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    day = Filter("on:2026-03-29", NOW)
    assert (day.until - day.since, Filter("until:2026-03-29", NOW).until) == (23 * 3600, day.until)


async def test_the_history_is_grouped_by_day(home, week):
    async with home.app(clock=lambda: NOW).run_test(size=(140, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        await shows(pilot.app, "Yesterday  1m", "Wed 11 Feb  2m", "Tue 10 Feb  1h05 · $11.00 · 1 commit")
        await press(pilot, "G")
        assert cursor_line(pilot.app).split()[:10] == [
            "▌10:00",
            "The",
            "long",
            "one",
            "1",
            "commit",
            "shop",
            "·",
            "tax",
            "1h00",
        ]
        await press(pilot, "slash", "'on:tuesday", "enter")
        await shows(pilot.app, "2 sessions by age", "Tue 10 Feb  1h05", "02-12  Went on later")
        assert "Idle on" not in screen_text(pilot.app)
        await press(pilot, "s", "s")
        assert "2026-02-10  The long one" in cursor_line(pilot.app)


async def test_one_key_shows_only_the_conversation_and_turns_have_numbers(home):
    log = turn(home, Transcript(home), TUESDAY + 3600, "First", 1)
    log.notice("compact_boundary", compactMetadata={"trigger": "manual", "preTokens": 900})
    log.user("## Aims\n\nKeep **the rate**.", isCompactSummary=True)
    log.user("Second")
    log.call("c", "Read", file_path="rates.py")
    log.result("c")
    log.reply("Read it.")
    async with home.app(clock=lambda: NOW).run_test(size=(100, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "H", "enter")
        await shows(pilot.app, "turn 1 of 2 · Feb 10 01:00", "turn 2 of 2 · Feb 10 01:01", "› Read rates.py")
        await press(pilot, "G", "k", "V")
        assert ("rates.py" in screen_text(pilot.app), "Second" in cursor_line(pilot.app)) == (False, True)
        await press(pilot, "k", "k", "enter")
        await shows(pilot.app, "Keep the rate.")
        await press(pilot, "V")
        await shows(pilot.app, "rates.py")
        await press(pilot, "O")
        await shows(pilot.app, "2 Feb 10 01:01 Second")
