"""Each response is counted once, for the session that paid for it."""

import pytest

from dashboard.live.snapshot import Snapshot
from dashboard.model.scope import Scope
from dashboard.model.status import LiveState
from dashboard.reports.costs.limits import fetch as fetch_limits
from dashboard.ui.views import header
from tests.homes import DONE, A, B, C, event, meta, prompt, spawned_by, started, token_count, usage


def test_a_child_that_replays_its_parent_counts_only_its_own_turn(home):
    replay = [meta(A), started(11), prompt("Parent's"), token_count(9000, 9000), DONE]
    home.write(B, meta(B, forked_from_id=A, **spawned_by(A)), *replay, started(21), token_count(9500, 500), DONE)
    assert (home.totals(), home.only("parent_id")) == ({B: 500}, A)


def test_siblings_with_one_prefix_and_no_parent_header(home):
    prefix = [started(11), token_count(9000, 9000), DONE]
    home.write(A, meta(A), *prefix)
    for child, turn in ((B, 21), (C, 31)):
        home.write(child, meta(child, **spawned_by(A)), *prefix, started(turn), token_count(9500, 500), DONE)
    assert home.totals() == {A: 9000, B: 500, C: 500}


@pytest.mark.parametrize(
    ("counts", "total"),
    [
        ([(1000, 1000), (1000, 1000), (1000, 1000)], 1000),
        ([(1000, 1000), (50, 50), (120, 70)], 1120),
        ([(1000, 1000), (900, 100), (1100, 100)], 1100),
        ([(900, 900), (1000, 100), (900, 900), (1100, 100)], 1100),
        ([(1000, 1000), (1200, 1200)], 2200),
        ([(100, 100), (300, 200), (600, 300), (150, 50), (220, 70)], 720),
        ([(100, 100), (210, 110), (220, 120), (340, 130), (360, 140)], 600),
        ([*((100 * n, 100) for n in range(1, 201)), (350, 50)], 20_050),
        ([(100, 100), (500, 100)], 500),
    ],
    ids=[
        "repeated",
        "restart",
        "stale dip",
        "stale first count",
        "restart above the old total",
        "falls back",
        "two processes",
        "falls far back",
        "a count is missing",
    ],
)
def test_cumulative_counts(home, counts, total):
    home.write(A, meta(A), *(token_count(*count) for count in counts))
    assert home.totals() == {A: total}


def test_usage_records_and_totals_count_each_response_once_with_the_compaction(home):
    def record(name, tokens):
        return "token_usage_record", {"thread_id": A, "response_id": name, "usage": usage(tokens)}

    both = [record("r1", 100), token_count(200, 100), record("r1", 100)]
    home.write(
        A,
        meta(A),
        token_count(100, 100),
        *both,
        record("r2", 700),
        ("compacted", {"message": ""}),
        record("r3", 5),
        token_count(205, 5),
    )
    assert home.totals() == {A: 905}


def test_each_part_of_the_tokens_is_its_own_number(home):
    counts = {"input_tokens": 1000, "cached_input_tokens": 300, "output_tokens": 50, "reasoning_output_tokens": 7}
    home.write(A, meta(A), event("token_count", info={"total_token_usage": counts, "last_token_usage": counts}))
    assert home.only("tokens") == {
        "input": 1000,
        "cached_input": 300,
        "output": 50,
        "reasoning_output": 7,
        "output_is_lower_bound": False,
        "total": 1050,
    }


def test_tokens_go_to_the_model_that_used_them(home):
    first, second = (("turn_context", {"model": model}) for model in ("small", "large"))
    home.write(A, meta(A), started(11), first, token_count(100, 100), second, token_count(130, 30), DONE)
    assert {row["model"]: row["tokens"] for row in home.ask("stats")["by_model"]} == {"small": 100, "large": 30}


def test_a_period_has_the_responses_in_it_of_a_turn_that_began_before_it(home):
    home.tick(-7200)
    home.write(A, meta(A), started(11), token_count(100, 100))
    home.tick(7200)
    home.write(A, token_count(130, 30), DONE)
    stats = home.ask("stats", "--since", "1h")
    assert (stats["tokens"]["total"], stats["turns"], stats["by_day"][0]["tokens"]) == (30, 0, 30)


def limits(weekly, limit_id=None, name=None):
    window = {"used_percent": weekly, "window_minutes": 10_080}
    return event("token_count", rate_limits={"limit_id": limit_id, "limit_name": name, "primary": window})


async def test_each_quota_keeps_its_latest_limits_within_and_across_sessions(home):
    home.write(A, meta(A), limits(40), limits(83, "codex"), limits(1, "codex_fast", "Fast"))
    home.write(B, meta(B), limits(90, "codex_big"))
    home.catch_up()
    home.write(A, limits(4, "codex_fast", "Fast"))
    async with home.index() as index:
        latest = await fetch_limits(index, Scope())
    assert [(limit.limit_id, limit.used_percent) for limit in latest] == [
        ("codex", 83),
        ("codex_fast", 4),
        ("codex_big", 90),
    ]

    def drawn(width):
        line = header.board(Snapshot(LiveState(home.clock.now), limits=latest), [], width)
        return " ".join("".join(words for words, _ in line).split())

    assert drawn(140).endswith("83% Fast week 4% codex_big week 90%")
    assert drawn(44) == "codexdash week 83% codex_big week 90%"
    assert drawn(28) == "codexdash limit week 83%"
