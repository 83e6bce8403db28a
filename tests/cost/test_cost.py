"""What sessions cost."""

import json

import msgspec
import pytest

from dashboard.index import usage_queries
from dashboard.model.scope import Scope
from dashboard.reports.costs.stats import Stats
from tests.cost.writing import at, model, response, set_prices
from tests.harnesses.claude.writing import Transcript
from tests.homes import DONE, RECORDINGS, A, B, event, meta, started, token_count


@pytest.mark.parametrize(
    ("recording", "tokens", "usd"),
    [
        ("claude-2.0.74", 626_302, 0.29035125),
        ("claude-2.1.224", 455_223, 0.32568),
        ("codex-0.44.0", 63_411, 0.036096),
        ("codex-0.63.0", 479_346, 0.2967555),
        ("codex-0.98.0", 708_612, 0.68740385),
    ],
)
def test_the_totals_are_those_of_ccusage(home, recording, tokens, usd):
    """The figures are from ccusage 20.0.24 with --offline, without Claude Code's warm-up helpers."""
    stats = home.copy(recording).ask("stats")
    assert (stats["tokens"]["total"], stats["cost_usd"], stats["unpriced_tokens"]) == (tokens, usd, 0)


def test_the_list_price_gives_claude_codes_own_figure_and_the_settings_replace_it(home):
    home.copy("claude-2.1.358")
    (path,) = home.path.glob(".claude/projects/*/*dc7afefa866f.jsonl")
    (own,) = [json.loads(line) for line in path.open() if '"cost-state"' in line]
    # Its figure also has the request for a title, which is in no response.
    title = (4 * 4 + 12_450 * 0.2 + 417 * 5 + 67 * 20) / 1e6
    assert home.rows("sessions", path.stem)[0]["cost_usd"] == pytest.approx(own["totalCostUSD"] - title)
    set_prices(home, "[prices.claude-opus-5-6]\ninput = 8\noutput = 40\ncached_input = 0.4\ncache_write = 10")
    assert home.rows("sessions", path.stem)[0]["cost_usd"] == pytest.approx(2 * (own["totalCostUSD"] - title))


@pytest.mark.parametrize("recording", RECORDINGS)
def test_every_token_is_priced_or_counted_and_the_groups_add_up(home, recording):
    sessions, stats = home.copy(recording).rows("sessions"), home.ask("stats")
    assert stats["tokens"]["total"] == sum(row["tokens"]["total"] or 0 for row in sessions)
    for rows in (sessions, stats["by_day"], stats["by_project"], stats["by_model"]):
        assert sum(row["priced_usd"] for row in rows) == pytest.approx(stats["priced_usd"])
        assert sum(row["unpriced_tokens"] for row in rows) == stats["unpriced_tokens"]


def test_a_total_that_is_partly_priced_does_not_pass_for_whole(home):
    stats = home.copy("codex-0.130.0").ask("stats")
    assert (stats["cost_usd"], stats["priced_usd"], stats["unpriced_tokens"]) == (None, 2.908038, 20_443)
    assert [row["cost_usd"] for row in stats["by_model"]] == [2.908038, None]
    printed = home.run("stats").stdout
    assert "Cost: $2.91+, an estimate at API prices; 20k tokens have no price." in printed
    assert "No price is known for codex-auto-review." in printed


def test_a_log_with_no_usage_has_no_cost(home):
    assert {row["cost_usd"] for row in home.copy("codex-0.25.0").rows("sessions")} == {None}
    assert home.ask("stats")["cost_usd"] is None


def test_a_harness_with_no_turns_is_priced(home):
    rows = home.copy("han-hcom").rows("sessions")
    assert [row["cost_usd"] for row in rows if row["harness"] == "omp"] == [0.0084]


#: gpt-5.5 costs $5 for a million tokens of input, and $10 in a request of over 272,000.
CODEX = {
    "before any turn": ([response(1000), started(11), response(1000), DONE], 0.01),
    "two models in a turn": ([started(11), response(1000), model("gpt-5"), response(1000)], 0.00625),
    "cached input": ([response(1000, output=100, cached=800)], 0.0044),
    "more cached than sent": ([response(1000, cached=2000)], 0.001),
    "many requests below the tier": ([response(272_000), response(272_000)], 2.72),
    "one request above it": ([response(100_000), response(300_000)], 3.5),
    "a sum of requests": ([token_count(1000, 1000), token_count(600_000, 1000)], 3),
    "a sum that ends in a long request": ([token_count(1000, 1000), token_count(600_000, 300_000)], 4.5),
    "a slower service": (
        [response(1000), event("thread_settings_applied", thread_settings={"service_tier": "flex"}), response(1000)],
        0.0075,
    ),
}


@pytest.mark.parametrize(("records", "usd"), CODEX.values(), ids=CODEX)
def test_each_of_codexs_responses_has_its_own_price(home, records, usd):
    home.write(A, meta(A), model("gpt-5.5"), *records)
    assert (home.only("cost_usd"), home.ask("stats")["cost_usd"]) == (usd, usd)


def test_a_response_whose_model_is_not_named_has_no_price(home):
    home.write(A, meta(A), response(700), model("gpt-5.5"), response(1000))
    assert [home.only(field) for field in ("cost_usd", "priced_usd", "unpriced_tokens")] == [None, 0.005, 700]


def test_a_response_has_the_price_and_the_day_of_its_own_time(home):
    at(home, "2025-06-09T23:59:59")
    home.write(A, meta(A), model("o3"), started(11), response(1000))
    home.tick(2)
    home.write(A, response(1000))
    days = {row["day"]: row["cost_usd"] for row in home.ask("stats")["by_day"]}
    assert days == {"2025-06-09": 0.01, "2025-06-10": 0.002}
    assert home.ask("stats", "--since", "2025-06-10")["cost_usd"] == 0.002


def answer(transcript, name="claude-opus-5", **usage):
    content = [{"type": "text", "text": "Done."}]
    transcript.write("assistant", message={"id": "msg_1", "model": name, "content": content, "usage": usage})


def test_claude_codes_cache_writes_cost_more_for_an_hour(home):
    kept = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}
    answer(Transcript(home), cache_creation_input_tokens=3000, cache_read_input_tokens=10_000, cache_creation=kept)
    assert home.only("cost_usd") == (1000 * 6.25 + 2000 * 10 + 10_000 * 0.5) / 1e6


def test_claude_codes_fast_mode_has_its_own_price(home):
    answer(Transcript(home), input_tokens=1000, speed="fast")
    assert home.only("cost_usd") == 0.01


def test_a_later_block_corrects_a_response_that_was_already_indexed(home):
    transcript = Transcript(home)
    answer(transcript, "claude-sonnet-4-5", input_tokens=150_000, output_tokens=1)
    assert home.only("cost_usd") == 0.450015
    answer(transcript, "claude-sonnet-4-5", input_tokens=250_000, output_tokens=1000)
    assert (home.only("cost_usd"), home.only("tokens")["total"]) == (1.5225, 251_000)


def test_a_file_that_is_rewritten_or_deleted_takes_its_cost_with_it(home):
    path = home.write(A, meta(A), model("gpt-5.5"), response(3000))
    assert home.only("cost_usd") == 0.015
    path.write_bytes(b"")
    home.write(A, meta(A), model("gpt-5.5"), response(200))
    assert home.only("cost_usd") == 0.001
    path.unlink()
    home.write(B, meta(B), model("gpt-5.5"), response(400))
    assert home.only("cost_usd") == 0.002


def test_responses_that_come_in_several_pages_count_once(home, monkeypatch):
    monkeypatch.setattr(usage_queries, "_ROWS_AT_ONCE", 2)
    for each in (A, B):
        home.write(each, meta(each), model("gpt-5.5"), *[response(1000)] * 250)
    assert [row["cost_usd"] for row in home.rows("sessions")] == [1.25, 1.25]
    assert [(row["sessions"], row["cost_usd"]) for row in home.ask("stats")["by_model"]] == [(2, 2.5)]


async def test_the_statistics_survive_being_sent(home):
    async with home.copy("codex-0.130.0").backend() as backend:
        stats = await backend.stats(Scope())
    assert msgspec.json.decode(msgspec.json.encode(stats), type=Stats) == stats
