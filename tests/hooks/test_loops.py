"""An agent that a hook keeps from stopping, and one that gave up."""

import asyncio

import pytest

from dashboard.errors import UserError
from tests.driving import press, screen_text, shows, until
from tests.harnesses.claude.writing import Transcript

GAVE_UP = "A hook blocked the turn from ending 9 consecutive times — overriding and ending turn."


def give_up(shop):
    for _ in range(9):
        shop.block_stop()
    shop.log.notice("informational", level="warning", content=GAVE_UP)
    shop.log.says("idle")


def warnings(home):
    return [(each["kind"], each["message"]) for row in home.ask("status") for each in row["warnings"]]


def inbox(home):
    return [(row["kind"], row["text"]) for row in home.ask("inbox")]


def test_a_loop_starts_at_the_third_block_and_ends_with_a_pass(home, shop):
    shop.block_stop()
    shop.block_stop()
    shop.log.says("busy")
    assert (warnings(home), inbox(home)) == ([], [])
    shop.block_stop()
    assert warnings(home) == [("loop", "make test blocked 3× in one turn (same output)")]
    assert (home.run("status", "--short").stdout, [kind for kind, _ in inbox(home)]) == (
        "↻ 1 looping\n",
        ["hook_failed"],
    )
    shop.log.reply()
    shop.log.notice("stop_hook_summary", hookInfos=[{"command": "make test", "durationMs": 4}], hookErrors=[])
    shop.log.says("idle")
    assert (warnings(home), [kind for kind, _ in inbox(home)]) == ([], ["finished"])


def test_an_agent_that_gave_up_says_so_until_its_next_turn(home, shop):
    give_up(shop)
    said = "make test still fails after 9 tries"
    assert (warnings(home), home.ask("status")[0]["state"]) == ([("finished_over_failure", said)], "idle")
    assert inbox(home) == [("hook_failed", f"{said}: FAILED test_app.py::test_rate")]
    home.tick(2)
    shop.log.user("Try again")
    assert warnings(home) == []


async def test_it_sorts_above_those_that_work_and_its_blocks_are_one_row(home, shop):
    give_up(shop)
    home.thread("blog").prompt("Split the feed")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "✗ stopped", "● working", "still fails after 9 tries", "make test ×9")
        drawn = screen_text(pilot.app)
        assert (drawn.index("✗ stopped") < drawn.index("● working"), drawn.count("test_rate")) == (True, 1)
        await press(pilot, "2", "backspace")
        await until(lambda: "stopped" not in screen_text(pilot.app))
    assert await asyncio.to_thread(warnings, home) == []


def test_a_dismissed_failure_counts_again_when_it_recurs(home):
    def fail():
        log.attach("hook_non_blocking_error", hookEvent="PostToolUse", command="make lint", stderr="bad", exitCode=1)
        log.says("busy")

    log = Transcript(home)
    log.user("Go")
    for _ in range(4):
        fail()
    assert [text for _, text in inbox(home)] == ["make lint ×4: bad"]
    assert "1 hook failing" in home.run("status", "--short").stdout
    home.run("hooks", "--dismiss", "make lint")
    assert "failing" not in home.run("status", "--short").stdout
    with pytest.raises(UserError, match="No hook named"):
        home.run("hooks", "--dismiss", "make lint")
    home.tick(60)
    fail()
    assert "1 hook failing" in home.run("status", "--short").stdout
