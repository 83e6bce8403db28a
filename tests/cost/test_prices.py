"""Where prices come from, and that our arithmetic is the library's."""

import subprocess
import sys
from datetime import UTC, datetime
from itertools import product

import genai_prices
import pytest

from dashboard.model.prices import Service
from dashboard.model.tokens import Tokens
from dashboard.reports.costs import price_lookup, prices
from tests.cost.writing import model, response, set_prices
from tests.homes import A, meta

MOMENTS = ("2025-01-01T00:29:59", "2026-03-12T23:59:59", "2026-03-13T00:00", "2026-09-01T03:00", "2026-12-25T16:30")


@pytest.mark.parametrize("provider", ["anthropic", "openai", "google", "deepseek"])
def test_the_arithmetic_equals_the_librarys(provider):
    known = genai_prices.data_snapshot.get_snapshot().find_provider(None, provider, None)
    compared = 0
    for name, speed in product([each.id for each in known.models], ("", "fast", "flex")):
        if not (schedule := price_lookup.schedule(Service(name, speed))):
            continue
        context = {"speed": speed, "service_tier": speed} if speed else None
        for moment in (datetime.fromisoformat(each).replace(tzinfo=UTC) for each in MOMENTS):
            tiers = schedule.at(moment.timestamp())
            for size in (9000, *tiers.sizes, *(edge + 1 for edge in tiers.sizes)):
                ours = tiers.rates[tiers.number_for(size)].usd(Tokens(size, 5000, 700, 90, 0, 200))
                usage = genai_prices.Usage(
                    input_tokens=size,
                    cache_read_tokens=5000,
                    cache_write_tokens=700,
                    cache_write_1h_tokens=200,
                    output_tokens=90,
                )
                theirs = genai_prices.calc_price(usage, name, genai_request_timestamp=moment, price_context=context)
                assert ours == pytest.approx(float(theirs.total_price), abs=1e-12), (name, speed, moment, size)
                compared += 1
    assert compared > 100


@pytest.mark.parametrize(
    ("name", "input_rate"),
    [
        ("claude-opus-4-1-20250805", 15),
        ("claude-sonnet-4-20250514", 3),
        ("claude-3-5-haiku-20241022", 0.8),
        ("GPT-5.1-codex-max", 1.25),
        ("gpt-6.3-astra", 8),
        ("claude-opus-4-10", None),
        ("claude-haiku-4-5-turbo", None),
        ("gpt-5-nano-mine", None),
        ("my-gemini-2.5-pro-tune", None),
        ("codex-auto-review", None),
    ],
)
def test_a_name_that_only_resembles_a_known_one_has_no_price(name, input_rate):
    schedule = price_lookup.schedule(Service(name, ""))
    assert (schedule and schedule.at(0).rates[0].input) == input_rate


def test_the_settings_supply_and_override_prices_with_the_same_index(home):
    home.write(A, meta(A), model("Mine-1.5"), response(1000, 100, 400), model("gpt-5.5"), response(1000))
    assert home.only("cost_usd") is None
    home.catch_up()
    before = home.dump()
    set_prices(home, '[prices."mine-1.5"]\ninput = 2\noutput = 10\ncached_input = 0.5\n')
    assert home.only("cost_usd") == 0.0024 + 0.005
    set_prices(home, '[prices]\n"MINE-1.5" = {input = 2, output = 10}\n"gpt-5.5" = {input = 0, output = 0}\n')
    assert home.only("cost_usd") == 0.003
    assert home.dump() == before


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "line 1: prices.gpt-5 must be a table of rates, with the name of"),
        ("[prices]\nmine = 3", "line 2: prices.mine must be a table of rates"),
        ("[prices.mine]\ninput = 1", "prices.mine needs both input and output"),
        ("[prices.mine]\ninput = 1\noutput = 1\ncached = 1", "has no rate named 'cached'; the rates are input, output"),
        ('[prices.mine]\ninput = "$1"\noutput = 1', "has a wrong input: it must be a number from 0 to 10000"),
        ("[prices.mine]\ninput = 1\noutput = -1", "has a wrong output"),
        ("[prices.mine]\ninput = nan\noutput = 1", "has a wrong input"),
    ],
)
def test_a_mistake_in_a_price_is_named(home, toml, message):
    set_prices(home, toml)
    done = subprocess.run([sys.executable, "-m", "dashboard", "stats"], capture_output=True, text=True)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


@pytest.fixture
def spent(home, monkeypatch):
    monkeypatch.setattr(prices, "_answers", {})
    home.write(A, meta(A), model("gpt-5.5"), response(1000))


def break_the_library(monkeypatch):
    monkeypatch.setattr(prices, "_answers", {})
    monkeypatch.setattr(prices, "_LOOKUP", "raise ImportError")


def test_a_later_run_needs_no_library_until_it_is_installed_anew(home, spent, monkeypatch):
    assert home.only("cost_usd") == 0.005
    break_the_library(monkeypatch)
    assert home.only("cost_usd") == 0.005
    break_the_library(monkeypatch)
    monkeypatch.setattr(prices, "__version__", "99")
    assert "The prices could not be loaded" in home.run("stats").stderr
    assert home.only("cost_usd") is None


def test_damaged_saved_prices_are_looked_up_again(home, spent):
    home.catch_up()
    (home.settings.cache_dir / "prices.json").write_bytes(b'{"edition": "\xff')
    assert home.only("cost_usd") == 0.005


@pytest.mark.parametrize("arguments", [["status"], ["status", "--json"], ["wait", "--state=error", "--timeout=1.5"]])
def test_watching_from_a_script_looks_up_no_price(home, spent, arguments):
    home.run(*arguments)
    assert home.index_path.exists()
    assert prices._answers == {}


@pytest.mark.parametrize(
    ("name", "rate"),
    [
        ("openai/gpt-5.5", 5),
        ("anthropic/claude-sonnet-4.5", 3),
        ("anthropic/claude-sonnet-4-5", 3),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("global.anthropic.claude-opus-4-6-v1", 5),
        ("claude-opus-4-6[1m]", 5),
        ("us.anthropic.claude-opus-4-10-v1:0", None),
    ],
)
def test_a_resellers_name_for_a_model_has_a_price(name, rate):
    schedule = price_lookup.schedule(Service(name, ""))
    assert (schedule and schedule.at(1.79e9).rates[0].input) == rate
