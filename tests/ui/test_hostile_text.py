"""Markup, escapes and bidi controls in every text of a log reach no screen, table or alert as such."""

import json
import random
import re
import time
from dataclasses import replace

import pytest

from dashboard.actions import notify
from dashboard.live.alerts import Alerts
from dashboard.ui.app import Dashboard
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import CONTROLS, HOSTILE
from tests.index.test_properties import mutate_logs
from tests.screenshots import SCREENS

PIECES = (
    "[b",
    "[/x]",
    "[@click=app.quit]",
    "\\",
    "&#27;[2J",
    "\x1b]8;;http://x\x1b\\",
    "\x1b[",
    "\x1bP",
    "\r",
    "\n",
    "界",
    *CONTROLS,
)


@pytest.fixture(params=[1, 2])
def hostile(home, request):
    rng = random.Random(request.param)

    def words():
        return "backoff [/x] " + "".join(rng.choices(PIECES, k=8)) + HOSTILE

    thread = home.thread(title=words())
    thread.model = words()
    thread.write("session_meta", id=thread.id, cwd=words(), git={"branch": words()})
    thread.prompt(words(), words())
    thread.message("developer", words())
    thread.think(words())
    thread.command(words(), words(), prefix_rule=[words()]).exits(words(), 1)
    thread.edit(words(), "+" + words()).answer(words())
    thread.call(words(), {"argument": words()}).answer(words())
    thread.say(f"*{words()}* `{words()}`")
    thread.compact(words())
    names = words(), words(), words()
    for _ in range(3):
        thread.hook(*names).exits(words(), 1)
    thread.command(words(), words())
    (home.path / ".codex/rules").mkdir()
    (home.path / ".codex/rules/a.rules").write_text(f"prefix_rule(pattern=['sh', {json.dumps('-' + words())}])")
    handlers = [{"hooks": [{"type": "command", "command": words()}]}]
    events = {words(): handlers, "Stop": handlers, "PreToolUse": [handlers[0] | {"matcher": "*" + words()}]}
    (home.path / ".codex/hooks.json").write_text(json.dumps({"hooks": events}))
    return thread


async def tour(pilot):
    """Yields the text of each screen."""
    for keys in (*SCREENS.values(), ("3", "enter"), ("5", "enter"), ("K", "left"), ("t", "k", "k", "enter")):
        await press(pilot, "1", *keys)
        yield screen_text(pilot.app)
        while len(pilot.app.screen_stack) > 1:
            await pilot.app.pop_screen()


async def test_screens(home, hostile):
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await settled(pilot)
        await shows(pilot.app, "backoff [/x]")
        async for text in tour(pilot):
            assert not set(text) & set(CONTROLS)
        hostile.end_turn(HOSTILE)
        pilot.app.show_message(HOSTILE)
        await shows(pilot.app, "[b +[/x][@click=app.quit]")


def test_tables_and_exports(home, hostile):
    lists = [
        [name, "--all"] for name in ("status", "sessions", "hooks", "escalations", "compactions", "rules", "stats")
    ]
    for command in (
        *lists,
        ["hooks", "--health"],
        ["search", "--output", "backoff"],
        ["show", hostile.id],
        ["doctor"],
        ["capture", "status"],
    ):
        for flags in ([], ["--json"]):
            result = home.run(*command, *flags)
            assert result.exit_code == 0, (command, result.output)
            assert not set(result.output) & set(CONTROLS), command
    for command in (["show", hostile.id, "--markdown"], ["capture", "on", "--yes"]):
        result = home.run(*command)
        assert result.exit_code == 0, (command, result.output)
        assert not set(result.output) & set(CONTROLS), command
    assert HOSTILE in home.rows("escalations")[0]["command"]


async def test_alerts(home, hostile):
    async with home.app().run_test() as pilot:
        await settled(pilot)
        await until(lambda: any(warning.session is None for warning in pilot.app.snapshot.warnings))
        alerts = Alerts(time.time() - 600, 60).due(pilot.app.snapshot)
    assert {alert.kind for alert in alerts} == {"needs_approval", "loop", "untrusted"}
    for alert in alerts:
        assert not set(alert.title + alert.message + notify.desktop_sequence(alert)[1:-1]) & set(CONTROLS)


async def test_mutated_recordings_break_no_screen_even_a_tiny_one(home):
    mutate_logs(home.copy("codex-0.177.3").copy("han-hcom"), 3)
    async with home.app().run_test(size=(30, 8)) as pilot:
        await settled(pilot)
        assert all([text.strip() async for text in tour(pilot)])


async def test_the_ascii_fallback_and_no_color(home, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    app = Dashboard(replace(home.copy("codex-0.177.3").settings, ascii=True))
    async with app.run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        colours = {
            s.style.color.triplet for strip in app.screen._compositor.render_strips() for s in strip if s.style.color
        }
        assert all(red == green == blue for red, green, blue in colours)
        async for text in tour(pilot):
            assert re.sub("[’—]", "", text).isascii()  # Those two are in Codex's own messages.


def test_the_ascii_fallback_of_tables(home):
    table = home.copy("han-hcom").run("hooks", "--health", "--ascii").stdout
    assert "+++xxxx+++" in table
    assert table.isascii()
