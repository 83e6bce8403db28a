import time

import pytest

from dashboard.live.alerts import Alerts
from tests.driving import cursor_line, press, screen_text, settled, shows
from tests.reports.test_changes import update, working


@pytest.mark.parametrize("size", [(140, 40), (40, 20)], ids=str)
async def test_a_finished_agent_shows_its_totals_and_one_key_opens_its_diffs(home, size):
    thread = working(home)
    update(thread, "src/cart.py", "-old_line\n+new_line\n+another")
    update(thread, "README.md", "+words")
    update(working(home, title="helper", parent=thread), "child.py", "+1")
    thread.end_turn()
    async with home.app().run_test(size=size) as pilot:
        await shows(pilot.app, "3 files +4 -1")
        await press(pilot, "d")
        await shows(pilot.app, "2 files +3 -1", "README.md", "src/cart.py", "Changes made by shell")
        assert "new_line" not in screen_text(pilot.app)
        await press(pilot, "down", "enter")
        await shows(pilot.app, "-old_line", "+new_line", "❯ Do A title")
        await press(pilot, "plus")
        await shows(pilot.app, "3 files +4 -1", "child.py")
        update(thread, "src/cart.py", "+later_line")
        await shows(pilot.app, "+later_line")


async def test_a_file_leads_to_every_session_that_changed_it(home):
    for title in ("First", "Second"):
        update(working(home, title=title), "cart.py", f"+by_{title}")
    update(working(home, title="Third"), "cart.py.bak")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "slash", "'First", "enter", "d", "b")
        await shows(pilot.app, "changed in 2 sessions", "+by_Second", "❯ Do Second")
        await press(pilot, "down")
        await shows(pilot.app, "+by_First")


async def test_a_collision_shows_on_both_rows_and_alerts_once(home):
    first, second = working(home, title="Split the cart"), working(home, title="Fix tax")
    update(first, "src/cart.ts")
    async with home.app().run_test(size=(150, 40)) as pilot:
        await settled(pilot)
        alerts = Alerts(time.time(), 60)
        home.clock.now = time.time()
        update(second, "src/cart.ts")
        await shows(pilot.app, '⚠ cart.ts also by "Fix tax"', '⚠ cart.ts also by "Split the cart"')
        (alert,) = alerts.due(pilot.app.snapshot)
        assert (alert.kind, alert.message.startswith("src/cart.ts, by ")) == ("collision", True)
        update(first, "tax.ts")
        update(second, "tax.ts")
        await shows(pilot.app, "⚠ tax.ts also by")
        assert alerts.due(pilot.app.snapshot) == []


async def test_the_outline_lists_the_prompts_and_jumps_to_one(home):
    thread = home.thread()
    for number in range(1, 4):
        thread.prompt(f"Prompt number {number}")
        for _ in range(20):
            thread.command("make").exits("")
        thread.end_turn()
    async with home.app().run_test(size=(60, 20)) as pilot:
        await settled(pilot)
        await press(pilot, "t", "O")
        assert (screen_text(pilot.app).count("Prompt number"), "make" in screen_text(pilot.app)) == (3, False)
        assert "Prompt number 3" in cursor_line(pilot.app)
        await press(pilot, "up", "enter")
        assert ("Prompt number 2" in cursor_line(pilot.app), "make" in screen_text(pilot.app)) == (True, True)
