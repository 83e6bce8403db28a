import random

import pytest

from dashboard.live.feeds import IndexedFeeds


def outline(feeds):
    """A turn's tokens are left out, because no hook run shows them."""
    return [
        (run.item, run.session, run.outcome, run.turn and (run.turn.id, run.turn.outcome, run.turn.duration_ms))
        for run in feeds.hooks.runs
    ]


async def fetch(home, index, before=None):
    home.catch_up()
    return await IndexedFeeds.fetch(index, (), home.settings.store_path, before)


async def test_work_inside_a_turn_does_not_fetch_the_hook_runs_again(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("lint", "check").exits("bad", 1)
    async with home.index() as index:
        before = await fetch(home, index)
        home.tick()
        thread.command("make").exits("made")
        after = await fetch(home, index, before)
    (old,), (new,) = before.hooks.runs, after.hooks.runs
    assert new.item is old.item
    assert new.session.last_activity_at > old.session.last_activity_at


@pytest.mark.parametrize("seed", range(4))
async def test_kept_hook_runs_are_those_that_a_fresh_fetch_gives(home, seed):
    rng, threads = random.Random(seed), [home.thread("alpha"), home.thread("beta")]

    def delete_hook_log(thread):
        for path in home.path.glob(f".han/**/{thread.id}-han.jsonl"):
            path.unlink()

    def empty_hook_log(thread):
        for path in home.path.glob(f".han/**/{thread.id}-han.jsonl"):
            path.write_bytes(b"")

    steps = [
        lambda thread: thread.prompt("Go"),
        lambda thread: thread.end_turn(),
        *[lambda thread: thread.command("make").exits("made")] * 2,
        *[lambda thread: thread.hook("lint", "check").exits("said", rng.randrange(2))] * 2,
        lambda thread: rng.choice([delete_hook_log, empty_hook_log])(thread),
    ]
    feeds, most_runs = None, 0
    async with home.index() as index:
        for _ in range(60):
            home.tick(0.1)
            rng.choice(steps)(rng.choice(threads))
            feeds = await fetch(home, index, feeds)
            assert outline(feeds) == outline(await fetch(home, index))
            most_runs = max(most_runs, len(feeds.hooks.runs))
    assert most_runs > 2
