"""Lists whose rows arrive or change while they are open."""

import pytest
from msgspec import structs

from dashboard.model.indexing import Progress
from tests.driving import press, screen_text, shows, until


@pytest.mark.parametrize(("keys", "selected"), [((), "new29"), (("j",), "old0")], ids=["untouched", "moved"])
async def test_the_first_index_leaves_history_at_its_top(home, monkeypatch, keys, selected):
    app = home.app()
    take_snapshot = app._take_snapshot

    async def while_indexing(snapshot):
        await take_snapshot(structs.replace(snapshot, progress=Progress(1, 2, 1)))

    monkeypatch.setattr(app, "_take_snapshot", while_indexing)
    for number in range(2):
        home.thread(f"old{number}").prompt("Go")
    async with app.run_test(size=(140, 20)) as pilot:
        await pilot.press("H")
        await shows(app, "2 sessions")
        await pilot.press(*keys)
        for number in range(30):
            home.thread(f"new{number}").prompt("Go")
        await shows(app, "32 sessions")
        await until(lambda: len(app.screen.list.rows) == 32)  # The count is a query of its own, and can be ahead.
        assert app.screen.selection().session.project == selected


async def test_the_first_index_leaves_the_board_at_its_top(home, monkeypatch):
    app = home.app()
    take_snapshot, progress = app._take_snapshot, Progress(1, 2, 1)

    async def while_indexing(snapshot):
        await take_snapshot(structs.replace(snapshot, progress=progress))

    monkeypatch.setattr(app, "_take_snapshot", while_indexing)
    first = home.thread("first")
    first.prompt("Go")
    first.end_turn()
    async with app.run_test(size=(140, 20)):
        await shows(app, "first")
        for number in range(20):
            home.thread(f"busy{number}").prompt("Go")
        await shows(app, "20 working")
        agents = app.screen.agents
        assert (agents.cursor, agents.current.agent.session.project in screen_text(app)) == (0, True)

        progress = None
        await until(lambda: not agents.is_filling, "the end of the index")
        selected = agents.current.agent.session.id
        asking = home.thread("asking")
        asking.prompt("Go")
        asking.command("deploy", "May I?")
        await shows(app, "needs you")
        assert (agents.cursor, agents.current.agent.session.id) == (1, selected)


async def test_an_open_transcript_shows_new_and_changed_items(home):
    thread = home.thread()
    thread.prompt("Go")
    server = thread.command("serve")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await press(pilot, "t")
        await shows(pilot.app, "following", "serve")
        first_entry = pilot.app.screen.rows.rows[0]
        thread.command("make all").exits("ok")
        await shows(pilot.app, "make all")
        server.exits("The port is taken", 3)
        await shows(pilot.app, "exit 3")
        assert pilot.app.screen.rows.rows[0] is first_entry
