import json
import time

import pytest

from dashboard import settings
from dashboard.actions import notify
from dashboard.live.alerts import Alert
from tests.driving import press, settled, shows, until
from tests.homes import (
    B,
    event,
    fake_program,
    meta,
    started,
)


@pytest.fixture
def heard(home, monkeypatch):
    """The events that reach the user's own command."""
    calls = fake_program(home.path / "bin", "tell-me", monkeypatch)
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text('alerts.command = ["tell-me"]\nthresholds.long_turn_seconds = 20')
    return lambda: [json.loads(call["stdin"])["event"] for call in calls()]


async def test_each_alert_fires_once_and_history_never(home, heard, monkeypatch):
    earlier, thread = home.thread("earlier"), home.thread()
    earlier.prompt("Go")
    earlier.command("deploy", "Asked before the start")
    thread.prompt("Go")
    app, written = home.app(), []
    monkeypatch.setattr(app, "_write", written.append)
    monkeypatch.setattr(app, "bell", lambda: written.append("bell"))

    def turn_of(thread):
        return app.snapshot.live.agents[thread.id].session.turn

    async with app.run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        home.clock.now = time.time()
        call = thread.command("./migrate.sh", "May I?")
        await shows(app, "shop probably needs approval")
        call.exits("ok")
        for _ in range(4):
            thread.hook("pytest", "test").exits("no", 1)
            await settled(pilot)
        await until(lambda: "loop" in heard(), "the loop")
        home.tick(0.01)
        thread.end_turn()
        await until(lambda: "finished_over_failure" in heard(), "the turn's end")
        for error in (None, "Out of quota"):  # A short turn is not worth an alert.
            home.tick(0.01)
            thread.prompt("Again")
            thread.end_turn(error)
            await until(lambda: (turn_of(thread).ended_at or 0) >= home.clock.now - 0.001)
        await until(lambda: "error" in heard(), "the error")
    assert sorted(heard()) == ["error", "finished_over_failure", "loop", "needs_approval"]
    assert written.count("bell") == len([sequence for sequence in written if sequence.startswith("\x1b]9;")]) == 4
    assert "\x1b]2;◆ 2 need you - codexdash\x07" in written


async def test_a_muted_alert_is_not_saved_for_later(home, heard):
    thread = home.thread()
    async with home.app().run_test(size=(140, 40)) as pilot:
        await press(pilot, "M")
        home.clock.now = time.time()
        thread.prompt("Go")
        thread.call("request_user_input", {"questions": [{"question": "Which one?"}]})
        await shows(pilot.app, "muted", "◆ question", "Which one?")
        await press(pilot, "M")
        thread.end_turn("Failed")
        await until(heard, "the error")
    assert heard() == ["error"]


@pytest.mark.parametrize(
    ("env", "sequence"),
    [
        ({}, "\x1b]9;api needs you: a, b\x07"),
        ({"TERM": "foot"}, "\x1b]777;notify;api needs you;a, b\x07"),
        ({"TERM": "xterm-kitty"}, "\x1b]99;;api needs you: a, b\x1b\\"),
        ({"TERM_PROGRAM": "vscode"}, "\x1b]99;;api needs you: a, b\x1b\\"),
        ({"TMUX": "socket,1,0"}, "\x1bPtmux;\x1b\x1b]9;api needs you: a, b\x07\x1b\\"),
    ],
)
def test_a_desktop_notification_in_each_dialect(env, sequence):
    assert notify.desktop_sequence(Alert("needs_approval", 0, "api needs you", "a; b"), env) == sequence


async def test_a_request_gets_a_toast(home):
    thread = home.thread()
    thread.prompt("Go")
    async with home.app().run_test(size=(40, 30), notifications=True) as pilot:
        await shows(pilot.app, "● working")
        home.clock.now = time.time()
        thread.command("./deploy.sh", "May I?")
        await until(lambda: [each.message for each in pilot.app._notifications] == ["./deploy.sh"])
    pilot.app._toast(Alert("needs_approval", 0, "Too late", "./late.sh"))
    assert "./late.sh" not in [each.message for each in pilot.app._notifications]


async def test_a_reviewer_is_no_row_and_no_alert(home):
    home.thread().prompt("Go")
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await shows(pilot.app, "● working")
        home.clock.now = time.time() - 600
        home.write(B, meta(B, source={"subagent": {"other": "guardian"}}), started(21))
        home.clock.now = time.time()
        home.write(B, event("task_complete", last_agent_message='{"outcome": "allow"}'))
        await until(
            lambda: B in pilot.app.snapshot.live.agents and pilot.app.snapshot.live.agents[B].session.turn.ended_at
        )
        assert (len(pilot.app.snapshot.agents), len(pilot.app._notifications)) == (1, 0)


async def test_copying_uses_pbcopy_where_there_is_one(home, monkeypatch):
    calls = fake_program(home.path / "bin", "pbcopy", monkeypatch)
    thread = home.thread()
    thread.prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "i")
        await until(calls, "pbcopy")
        assert ([call["stdin"] for call in calls()], pilot.app.clipboard) == ([thread.id], thread.id)
