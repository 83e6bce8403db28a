"""Which panes the board shows, and what the selected agent's part of it holds."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager, closing

import pytest

from dashboard.demo.claude_logs import Conversation
from dashboard.demo.logs import Clock
from dashboard.index import watcher
from dashboard.index.pacing import Pacer
from dashboard.keys import KEYS
from dashboard.live import monitor, prober
from dashboard.model import groups
from dashboard.ui.app import Dashboard
from tests.driving import cursor_line, press, screen_text, settled, shows, until

WIDE = (140, 40)


def line_of(app, words):
    return next(number for number, line in enumerate(screen_text(app).split("\n")) if words in line)


def frames(app):
    titles = ("2 Hooks", "3 Escalations", "4 Compactions", "5 Activity")
    return [title[0] for title in titles if f"─ {title} ─" in screen_text(app)]


async def test_a_feed_has_a_pane_while_it_has_something_recent_and_none_closes_under_a_reader(home):
    thread, later = home.thread(), [0]
    thread.prompt("Go")
    async with home.app(clock=lambda: time.time() + later[0]).run_test(size=WIDE) as pilot:
        app = pilot.app
        await shows(app, "❯ Go", "─ 5 Activity", "2 Hooks: none", "3 Escalations: none", "4 Compactions: none")
        assert frames(app) == ["5"]
        thread.hook("ruff", "lint").exits("fine")
        await until(lambda: frames(app) == ["2", "5"])

        later[0] = 900 - 60
        await until(lambda: app.snapshot.now > time.time() + 800)
        await press(pilot, "5")
        thread.compact("A summary")
        await shows(app, "4 Compactions: last")
        assert frames(app) == ["2", "5"]

        later[0] = 2000
        await until(lambda: frames(app) == ["5"])
        await press(pilot, "3", "1")
        await until(lambda: frames(app) == ["3", "5"])
        later[0] += 21
        await until(lambda: frames(app) == [])
        assert line_of(app, "2 Hooks: last") == 38


async def test_a_new_agent_does_not_move_the_feeds(home):
    home.thread("first").prompt("Go")
    async with home.app().run_test(size=WIDE) as pilot:
        await shows(pilot.app, "1 working", "─ 5 Activity")
        before = line_of(pilot.app, "─ 5 Activity")
        for number in range(5):
            home.thread(f"more{number}").prompt("Go")
        await shows(pilot.app, "6 working")
        await settled(pilot)
        assert line_of(pilot.app, "─ 5 Activity") == before


@pytest.mark.parametrize("size", [WIDE, (80, 24), (40, 24)], ids=str)
async def test_the_end_of_a_message_and_the_start_of_a_request_are_in_view(home, size):
    done, asking = home.thread("blog"), home.thread("shop")
    done.prompt("Deploy it")
    done.say("\n".join(f"Step {number} is done." for number in range(60)) + " Delete the old one?", "final_answer")
    done.end_turn()
    asking.prompt("Go")
    asking.command("\n".join(f"echo part{number}." for number in range(60)), "May I?")
    async with home.app().run_test(size=size) as pilot:
        await shows(pilot.app, "needs you")
        await press(pilot, "g")
        await shows(pilot.app, "  echo part0.⏎", "more below ↓")
        await press(pilot, "j")
        await shows(pilot.app, "Step 58 is done.", '"Delete the old one?"')
        assert "more below" not in screen_text(pilot.app)


async def test_ended_agents_fold_into_a_line_and_do_not_rename_the_live_one(home):
    for _ in range(3):
        ended = home.thread("shop", "Raise the tax rate")
        ended.prompt("Go")
        ended.end_turn()
        ended.close()
        home.tick()
    live = home.thread("shop", "Raise the tax rate")
    live.prompt("Go")
    live.command(f"cat {live.cwd}/src/tax.py")
    async with home.app().run_test(size=(40, 30)) as pilot:
        await shows(pilot.app, "▸ 3 ended", "  cat src/tax.py", "$ cat src/tax.py")
        assert (" shop " in cursor_line(pilot.app), "· ended" in screen_text(pilot.app)) == (True, False)
        await press(pilot, "j", "enter")
        assert screen_text(pilot.app).count("· ended") == 3


async def test_every_tab_is_reached_under_its_whole_name_at_40_columns(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("ruff", "lint").exits("no", 1)
    async with home.app().run_test(size=(40, 24)) as pilot:
        for name in ("[Hooks] ✗1", "[Escalations]", "[Compactions]", "[Activity]"):
            await shows(pilot.app, name, "✗ 1 hook failing")
            await press(pilot, "right")


def test_a_letter_means_one_thing():
    actions = defaultdict(list)
    for action, (keys, _) in KEYS.items():
        for key in keys.split(","):
            actions[key].append(action)
    # While a question is on the screen, y and n answer it.
    assert {key: own for key, own in actions.items() if len(key) == 1 and len(own) > 1} == {
        "y": ["approve", "submit"], "n": ["deny", "next_hit"], "N": ["deny_with_reason", "previous_hit"],
    }  # fmt: skip


async def test_the_totals_that_follow_a_session_are_those_of_a_fresh_look(home):
    thread = home.thread()
    thread.prompt("Go")
    done = "Exit code: 0\nWall time: 0.1 seconds\nOutput:\nSuccess. Updated the following files:\nM a.py\n"
    async with home.app().run_test(size=WIDE) as pilot:
        for number, path in enumerate(("a.py", "b.py", "a.py"), 1):
            call = thread.edit(path, "-old\n+new\n+more")
            await shows(pilot.app, f"editing {path}")
            call.answer(done)
            await shows(pilot.app, f"+{2 * number} -{number} ─")
        snapshot = pilot.app.snapshot
        assert snapshot.changes == await pilot.app.backend.board_changes(snapshot.agents)
        assert snapshot.changes.totals[thread.id].files == 2


@asynccontextmanager
async def board_with_working_claude_code(home):
    with closing(Conversation(home.path, Clock(time.time()), "shop", "A title")) as conversation:
        conversation.come_alive()
        conversation.prompt("Go")
        async with home.app().run_test(size=WIDE) as pilot:
            await shows(pilot.app, "1 working")
            await settled(pilot)
            yield pilot.app, conversation


async def test_claude_codes_wait_is_seen_without_the_next_probe(home, monkeypatch):
    monkeypatch.setattr(prober, "PROBE_SECONDS", 10**9)
    async with board_with_working_claude_code(home) as (app, conversation):
        conversation.call("Bash", command="./deploy.sh")
        conversation.wait_for_permission()
        await shows(app, "1 needs you", "./deploy.sh")


async def test_a_wait_is_first_drawn_with_its_request_although_routine_records_are_held_back(home, monkeypatch):
    class NoTurn(Pacer):
        def __init__(self, known):
            super().__init__(known)
            self._turn_at = time.monotonic() + 3600

    monkeypatch.setattr(watcher, "Pacer", NoTurn)
    monkeypatch.setattr(monitor, "_HURRIED_READ_SECONDS", 60)
    monkeypatch.setattr(watcher.Watcher, "_poll_seconds", lambda *_: 3600)
    asked, take = [], Dashboard._take_snapshot

    async def noting_requests(app, snapshot):
        asked.extend(agent.request for agent in groups.longest_waiting_first(snapshot.agents))
        await take(app, snapshot)

    monkeypatch.setattr(Dashboard, "_take_snapshot", noting_requests)
    async with board_with_working_claude_code(home) as (app, conversation):
        conversation.call("Bash", command="./deploy.sh")
        conversation.wait_for_permission()
        await shows(app, "1 needs you", "./deploy.sh")
    assert asked
    assert None not in asked


async def test_a_quiet_board_sees_an_agent_end(home, monkeypatch):
    monkeypatch.setattr(prober, "_QUIET_SECONDS", 0)
    async with board_with_working_claude_code(home) as (app, conversation):
        await asyncio.sleep(2)
        conversation._process.kill()
        await until(lambda: "none running" in screen_text(app), seconds=5)  # Before any is out of date.
