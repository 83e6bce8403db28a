import asyncio
import json
import random
import time
from datetime import date, timedelta

import pytest

from dashboard import units
from dashboard.model.scope import Scope
from tests.cost.writing import at
from tests.driving import cursor_line, press, screen_text, settled, shows
from tests.harnesses.claude.writing import Transcript
from tests.homes import DONE, RECORDINGS, A, event, item, meta, prompt, started

RULE, USER = ({"permissionDecision": {"decision": "accept", "source": by}} for by in ("config", "user_temporary"))
PRICES = "[prices.m]\ninput = 1\noutput = 5\ncached_input = 0.1\ncache_write = 2\ncache_write_1h = 4\n"


@pytest.fixture(autouse=True)
def prices(home):
    (path := home.path / ".config/codexdash/config.toml").parent.mkdir(parents=True)
    path.write_text(PRICES + PRICES.replace(".m]", ".n]"))
    at(home, f"{date.today() - timedelta(days=1)}T12:00")  # It is noon, so that no session spans two days.
    return path


def seconds(home, *flags):
    return {name[:-3]: round(part / 1000) for name, part in home.ask("stats", *flags)["time"].items() if part > 500}


def respond(log, read, written, model="m", hour=False, **fields):
    usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": 1000}
    usage["cache_creation"] = {"ephemeral_1h_input_tokens": written * hour}
    message = {"model": model, "content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn"}
    log.write("assistant", message=message | {"usage": usage, **fields})


@pytest.mark.parametrize(
    ("tool", "result", "is_started", "split"),
    [
        ("Bash", RULE, False, {"tools": 30}),
        ("Bash", USER, True, {"waiting": 20, "tools": 10}),
        ("Bash", USER, False, {"unknown": 30}),
        ("Bash", {}, False, {"unknown": 30}),
        ("Bash", {"is_error": True, "toolDenialByPerson": True}, False, {"waiting": 30}),
        ("Edit", USER, False, {"waiting": 30}),
        ("AskUserQuestion", {}, False, {"waiting": 30}),
        ("Agent", {}, False, {"tools": 30}),
    ],
)
def test_whose_time_a_call_is(home, tool, result, is_started, split):
    log = Transcript(home)
    log.user("Go")
    home.tick(5)
    log.call("c", tool, command="make")
    home.tick(20)
    if is_started:
        log.write("call-started", toolUseId="c")
    home.tick(10)
    log.result("c", **result)
    log.reply()
    home.tick(600)
    assert seconds(home) == {"total": 35, "model": 5} | split


def test_overlaps_count_once_and_a_subagent_adds_cost_but_no_time(home):
    log = Transcript(home)
    log.user("Go", permissionMode="bypassPermissions")
    log.call("a", command="make")
    log.call("b", "Agent", description="Look")
    child = Transcript(home, log, "a1b2c3d4e5")
    child.user("Look")
    home.tick(4)
    for name in "xy":
        log.attach("hook_success", hookEvent="PreToolUse", command=name, durationMs=3000, toolUseID="a")
    home.tick(6)
    respond(child, 0, 0)
    log.result("a")
    log.result("b")
    assert (seconds(home), seconds(home, "--session", child.id)) == (
        {"total": 10, "tools": 7, "hooks": 3},
        {"total": 10, "model": 10},
    )


def block(home, log, *hooks):
    home.tick(2)
    for hook in hooks:
        log.user(f"Stop hook feedback:\n[{hook}]: no", isMeta=True)
    log.notice("stop_hook_summary", hookInfos=[{"command": hook} for hook in hooks], hookErrors=[])


def forced(home):
    rows = home.ask("stats")["forced_rounds"]
    return [(row["hook"], row["rounds"], row["turns"], round(row["time_ms"] / 1000), row["cost_usd"]) for row in rows]


def test_the_rounds_that_hooks_forced(home):
    log = Transcript(home)
    log.user("Go")
    respond(log, 0, 0)
    for hooks in (["lint"], ["lint", "tests"]):
        block(home, log, *hooks)
        home.tick(60)
        respond(log, 1_000_000, 0)
    block(home, log, "lint")
    log.notice("informational", content="A hook blocked the turn from ending")
    assert forced(home) == [("lint", 2, 1, 120, 0.21), ("tests", 1, 1, 60, 0.105)]
    assert seconds(home) == {"total": 126, "model": 120, "hooks": 6}
    assert "lint kept 1 turn from ending, in 2 rounds: 2m and $0.21" in home.run("stats").stdout


def test_codex_shows_a_block_without_its_hook(home):
    reply = event("agent_message", message="Done.")
    said = [{"type": "input_text", "text": '<hook_prompt hook_run_id="stop:0:/h.json">no</hook_prompt>'}]
    home.write(A, meta(A), started(1), prompt("Go"), reply)
    for wait, record in ((3, item("message", role="user", content=said)), (40, reply), (3, DONE)):
        home.tick(wait)
        home.write(A, record)
    assert (forced(home), seconds(home)) == ([("Stop hook", 1, 1, 40, None)], {"total": 46, "model": 40, "hooks": 6})


def missed(reason):
    return {"diagnostics": {"cache_miss_reason": {"type": reason}}}


@pytest.mark.parametrize(
    ("hour", "gap", "second", "found"),
    [
        (False, 400, {}, ("pause", 0.171, 1)),
        (True, 400, {}, ("unknown", 0.171, 1)),
        (True, 4000, {"hour": True}, ("pause", 0.351, 1)),
        (False, 400, {"model": "n"}, ("model_change", 0.171, 1)),
        (False, 400, missed("tools_changed"), ("unknown", 0.171, 0)),
        (False, 400, missed("previous_message_not_found"), ("pause", 0.171, 1)),
        (False, 1, missed("model_changed"), ("model_change", 0.171, 0)),
        (False, 1, {"model": "unheard-of"}, ("model_change", None, 1)),
    ],
)
def test_why_the_cache_was_rebuilt(home, hour, gap, second, found):
    log = Transcript(home)
    log.user("Go")
    respond(log, 0, 100_000, hour=hour)
    home.tick(gap)
    log.user("More")
    respond(log, 10_000, 95_000, **second)
    home.tick(5000)
    log.user("Still cached, however long it took")
    respond(log, 105_000, 3000, model=second.get("model", "m"))
    rows = home.ask("stats")["cache_rebuilds"]
    assert [(row["count"], row["cause"], row["extra_usd"], row["inferred"]) for row in rows] == [(1, *found)]


def test_the_kept_sums_follow_the_logs_the_prices_and_the_time_zone(home, prices, monkeypatch):
    at(home, "2026-05-28T00:01")
    log = Transcript(home)
    log.user("Go")
    respond(log, 0, 0)

    def days():
        return [(row["day"][-2:], row["cost_usd"]) for row in home.ask("stats")["by_day"]]

    assert days() == days() == [("28", 0.005)]
    respond(log, 0, 0)
    assert days() == [("28", 0.01)]
    prices.write_text(PRICES.replace("output = 5", "output = 7"))
    assert days() == [("28", 0.014)]
    monkeypatch.setenv("TZ", "EST5")
    time.tzset()
    assert days() == [("27", 0.014)]


def check_sums(home):
    stats = home.ask("stats")
    total, *parts = stats["time"].values()
    assert (total, min(parts) >= 0) == (sum(parts), True)
    assert sum(stats["cost_by_kind"].values()) == pytest.approx(stats["priced_usd"], abs=1e-8)
    for group in ("by_day", "by_project", "by_model"):
        assert sum(row["time_ms"] for row in stats[group]) == total
    assert 0 <= sum(row["extra_usd"] or 0 for row in stats["cache_rebuilds"]) <= stats["priced_usd"]
    assert all(
        0 < row["time_ms"] <= total and row["priced_usd"] <= stats["priced_usd"] for row in stats["forced_rounds"]
    )
    return stats


async def check_bills(home):
    async with home.backend() as backend:
        for session in await backend.sessions(Scope()):
            bill = await backend.bill(session.id)
            assert len(bill.turns) == session.counts.turns or not session.transcript
            assert sum(turn.time.total_ms for turn in bill.turns) == bill.account.time.total_ms
            assert bill.cost.usd == pytest.approx((await backend.costs([session.id]))[session.id].usd)
            assert not bill.turns or sum(turn.cost.usd for turn in bill.turns) == pytest.approx(bill.cost.usd)
            assert all(turn.item.duration_ms in (None, turn.time.total_ms) for turn in bill.turns)


@pytest.mark.parametrize("recording", RECORDINGS)
def test_the_parts_add_up_in_every_recording(home, recording):
    check_sums(home.copy(recording))
    asyncio.run(check_bills(home))


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_add_up_whatever_happens_and_a_copy_adds_nothing(home, seed):
    rng, log, start = random.Random(seed), Transcript(home), home.clock.now
    steps = (
        lambda: log.user("Go"),
        lambda: respond(log, rng.randrange(50_000), rng.randrange(50_000), rng.choice("mmn")),
        lambda: log.call(rng.choice("abc"), rng.choice(("Bash", "Edit", "AskUserQuestion"))),
        lambda: log.result(rng.choice("abc"), **rng.choice((RULE, USER, {}))),
        lambda: log.write("call-started", toolUseId=rng.choice("abc")),
        lambda: log.attach("hook_success", hookEvent="PreToolUse", command="x", durationMs=rng.randrange(90_000)),
        lambda: block(home, log, "lint"),
        lambda: log.user("[Request interrupted by user]"),
    )
    for number in range(150):
        home.tick(rng.choice((0, 1, 7, 400, -0.5)))
        rng.choice(steps)()
        if number % 40 == 0:
            home.ask("stats")
    log.user("Last")
    respond(log, 0, 0)
    whole = check_sums(home)
    middle = units.iso((start + home.clock.now) / 2)
    halves = [home.ask("stats", flag, middle) for flag in ("--since", "--until")]
    assert (
        sum(half["time"]["total_ms"] for half in halves) == whole["time"]["total_ms"] <= 1000 * (home.clock.now - start)
    )
    fork = Transcript(home)
    copied = {"sessionId": fork.id, "forkedFrom": {"sessionId": log.id}}
    fork.append(*(json.loads(line) | copied for line in log.path.read_text().splitlines()))
    home.ask("index", "--rebuild")
    fields = ("time", "cost_by_kind", "cache_rebuilds", "forced_rounds")
    assert [home.ask("stats")[field] for field in fields] == [whole[field] for field in fields]


@pytest.fixture
def dear(home):
    log = Transcript(home)
    log.user("Read the dump")
    respond(log, 0, 100_000)
    log.call("c", command="cat dump.sql")
    log.result("c", "x" * 400_000, **RULE)
    home.tick()
    respond(log, 100_000, 100_000)
    home.tick(900)
    log.user("After lunch")
    home.tick(120)
    respond(log, 0, 200_000)
    child = Transcript(home, log, "a1b2c3d4e5")
    child.user("Look")
    respond(child, 0, 50_000)
    return log


async def test_the_bill_and_the_way_from_the_statistics_to_a_turn(home, dear):
    async with home.app().run_test(size=(120, 50)) as pilot:
        await settled(pilot)
        await press(pilot, "S")
        await shows(pilot.app, "$0.93 · 2m in turns", "1 pause outlasted the cache: $0.38 (inferred)")
        await press(pilot, "j", "j")
        assert cursor_line(pilot.app).split()[::2][:2] == ["▌shop", "$0.93"]
        await press(pilot, "enter")
        await shows(pilot.app, "sessions by cost", "Read the dump")
        await press(pilot, "dollar_sign")
        await shows(pilot.app, "1 sub-agent cost another $0.10", "↻ cache rebuilt")
        await press(pilot, "j")
        assert cursor_line(pilot.app).split() == ["▌$", "cat", "dump.sql", "~100k", "2", "$0.21"]
        await press(pilot, "G")
        assert cursor_line(pilot.app).split()[-2:] == ["2m", "$0.41"]
        await press(pilot, "enter", "j")
        assert "After lunch" in cursor_line(pilot.app)


async def test_an_idle_agent_shows_what_waiting_costs(home, dear):
    dear.says("idle")
    now = home.clock.now + 100
    async with home.app(clock=lambda: now).run_test(size=(140, 24)) as pilot:
        await shows(pilot.app, "cache 4m, then $0.40")
        now += 300
        await shows(pilot.app, "cold, $0.40 to resume")
        dear.user("Go on")
        dear.says("busy")
        await shows(pilot.app, "working")
        assert "cold" not in screen_text(pilot.app)
