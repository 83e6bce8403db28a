"""Keys that arrive together do what they would if they were typed slowly."""

import asyncio
from dataclasses import replace

import pytest
from textual import events
from textual.keys import _character_to_key

from dashboard.model.terminal import Pane
from dashboard.system.terminals import tmux
from dashboard.ui import input_queue
from dashboard.ui.app import Dashboard
from tests.driving import cursor_line, press, screen_text, settled, shows, until
from tests.homes import fake_program

NAMES = {"\r": "enter", "\x1b": "escape", "\x7f": "backspace", "\x03": "ctrl+c", "\t": "tab"}


def burst(app, typed):
    for character in typed:
        app.post_message(events.Key(NAMES.get(character) or _character_to_key(character), character))


def screens(app):
    return [type(screen).__name__.removesuffix("Screen") for screen in app.screen_stack]


def slow_down(app, monkeypatch, name, seconds=0.2):
    quick = getattr(app.backend, name)

    async def slow(*arguments, **options):
        await asyncio.sleep(seconds)
        return await quick(*arguments, **options)

    monkeypatch.setattr(app.backend, name, slow)


@pytest.fixture
def codex(home, monkeypatch):
    """Two sessions, and the calls that `codex` gets."""
    for project, words in (("alpha", "Feed the zebra"), ("beta", "Walk the dog")):
        thread = home.thread(project, words)
        thread.prompt(words)
        thread.command("./deploy.sh", "May I?").exits("ok")
        thread.end_turn()
    home.catch_up()
    return fake_program(home.path / "bin", "codex", monkeypatch)


@pytest.mark.parametrize(
    ("typed", "opened", "filter_input"),
    [
        ("/quit", [], "quit"),
        ("/qx\x7fuit\rH", ["History"], ""),
        ("H/quit", ["History"], "quit"),
        ("Hj\r/quit", ["History", "Transcript"], "quit"),
        ("H/zebra\r/quit", ["History", "Transcript"], "quit"),
        ("L\r", ["Escalations", "Detail"], ""),
        ("\rt/quit", ["Detail", "Transcript"], "quit"),
        (":history\r/quit", ["History"], "quit"),
        (":filter\rquit", [], "quit"),
        ("?\x1b\x1b\x1bS", ["Stats"], ""),
        ("mquit\x1bK", ["Hooks"], ""),
    ],
)
async def test_keys_wait_for_what_an_earlier_key_opens(home, codex, monkeypatch, typed, opened, filter_input):
    app = home.app()
    for report in ("sessions", "search", "escalation_records"):
        slow_down(app, monkeypatch, report, 0.05)
    async with app.run_test(size=(140, 40)) as pilot:
        burst(app, typed)  # Even the board has no rows yet.
        await settled(pilot)
        assert (screens(app), app.screen.filter_input, codex()) == (["Board", *opened], filter_input, [])


async def test_a_message_is_sent_whole_and_once(home, codex):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        burst(pilot.app, "mrun quickly\r\r")
        await until(codex, "the message")
        await settled(pilot)
        assert screens(pilot.app) == ["Board", "Detail"]
    (call,) = codex()
    assert call["argv"][-1].endswith("run quickly")


async def test_letters_typed_ahead_follow_a_draft(home, codex):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        pilot.app.drafts[pilot.app.screen.selection().session.id] = "the draft"
        burst(pilot.app, "m and more")
        await shows(pilot.app, "the draft and more")


async def test_keys_wait_for_a_dialog_that_is_slow_to_open(home, codex, monkeypatch):
    app, chosen = home.app(), []
    panes = [Pane(None, f"%{number}", number, f"0:{number}.0", "/shop", "shop") for number in range(3)]

    async def find_panes(_):
        await asyncio.sleep(0.2)
        return panes

    async def select(_terminal, pane):
        chosen.append(pane)

    monkeypatch.setattr(app.backend, "find_panes", find_panes)
    monkeypatch.setattr(tmux.Tmux, "select", select)
    async with app.run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        before = cursor_line(app)[:40]
        burst(app, "ojj\r")
        await until(lambda: chosen, "the choice")
        await settled(pilot)
        assert (chosen, screens(app), cursor_line(app)[:10]) == ([panes[2]], ["Board"], before[:10])


async def test_keys_meant_for_a_dialog_that_fails_to_open_are_dropped(home, codex):
    async with Dashboard(replace(home.settings, actions=False)).run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        burst(pilot.app, "mHello\r")
        await shows(pilot.app, "turned off")
        await settled(pilot)
        assert screens(pilot.app) == ["Board"]


async def test_a_screen_that_never_loads_can_be_left(home, codex, monkeypatch):
    app = home.app()
    monkeypatch.setattr(input_queue, "LOAD_SECONDS", 0.1)
    slow_down(app, monkeypatch, "stats", 1000)
    async with app.run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        burst(app, "S\x1bH")
        await shows(app, "2 sessions")


async def test_ctrl_c_does_not_wait(home, codex, monkeypatch):
    app = home.app()
    slow_down(app, monkeypatch, "find_panes", 1000)
    async with app.run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        burst(app, "o")
        await until(lambda: any(worker.group == "actions" for worker in app.workers), "the action")
        burst(app, "j\x03")
        await until(lambda: app.return_code == 0, "the end")


async def test_work_ends_the_moment_its_screen_is_closed(home, codex):
    ran, may_finish = [], asyncio.Event()

    async def work():
        await may_finish.wait()
        ran.append("work")

    async with home.app().run_test(size=(140, 40)) as pilot:
        await press(pilot, "S")
        screen = pilot.app.screen
        screen.load(work, "before")
        await asyncio.sleep(0)
        pilot.app.pop_screen()
        screen.load(work, "after")
        may_finish.set()
        await settled(pilot)
        assert (ran, "Agents" in screen_text(pilot.app)) == ([], True)


async def test_paging_a_palette_that_has_no_room(home):
    async with home.app().run_test(size=(40, 1)) as pilot:
        await press(pilot, "colon", "pagedown", "pageup", "escape")
        assert screens(pilot.app) == ["Board"]
