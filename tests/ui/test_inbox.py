import asyncio

import pytest

from tests.driving import press, screen_text, settled, shows, until


@pytest.fixture
def finished(home):
    threads = []
    for project in ("alpha", "beta"):
        thread = home.thread(project, f"Task {project}")
        thread.prompt("Go")
        thread.say(f"The last word of {project}", "final_answer")
        home.tick()
        thread.end_turn()
        threads.append(thread)
    return threads


async def unseen(home):
    return {row["id"]: row["unseen"] for row in await asyncio.to_thread(home.ask, "status")}


@pytest.mark.parametrize("size", [(140, 40), (40, 20)], ids=str)
async def test_one_key_walks_through_the_inbox_with_each_last_message(home, finished, size):
    alpha, beta = finished
    async with home.app().run_test(size=size) as pilot:
        await shows(pilot.app, "• 2", "• alpha", "• beta")
        await press(pilot, "u")
        await shows(pilot.app, "2 sessions", "The last word of beta")
        await press(pilot, "u")
        await shows(pilot.app, "The last word of alpha")
        await until(lambda: len(pilot.app.snapshot.unseen) == 1)
        assert await unseen(home) == {alpha.id: 1, beta.id: 0}
        await press(pilot, "u")
        await shows(pilot.app, "Nothing new")
        await press(pilot, "u")
        await shows(pilot.app, "   alpha", "   beta")


@pytest.mark.parametrize("key", ["enter", "t", "d"])
async def test_opening_a_session_marks_it_and_no_other(home, finished, key):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "slash", "'alpha", "enter", key)
        await until(lambda: len(pilot.app.snapshot.unseen) == 1)
    assert await unseen(home) == {finished[0].id: 0, finished[1].id: 1}


async def test_a_mark_made_elsewhere_reaches_the_board(home, finished):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "• 2 new")
        await asyncio.to_thread(home.run, "inbox", "--mark-seen")
        await until(lambda: "new" not in screen_text(pilot.app).split("\n")[0])
