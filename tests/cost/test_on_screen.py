"""Cost and limits in the dashboard."""

import pytest

from dashboard.live.snapshot import Snapshot
from dashboard.model.cost import BoardCosts, Cost
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState, Status
from dashboard.model.tokens import RateLimit
from dashboard.reports.costs import cost
from dashboard.ui.lines import plain
from dashboard.ui.views import header
from tests.cost.writing import model, reading, response
from tests.driving import START, cursor_line, press, screen_text, settled, shows
from tests.homes import A, B, meta, prompt, uuid7


@pytest.fixture
def priced(monkeypatch):
    """Every response that gets priced."""
    seen, charges = [], cost.charges

    async def counted(responses, prices):
        seen.extend(responses)
        return await charges(responses, prices)

    monkeypatch.setattr(cost, "charges", counted)
    return seen


async def test_todays_sum_follows_the_logs_and_prices_only_what_is_new(home, priced):
    home.clock.now = START - 86_400
    home.write(A, meta(A), model("gpt-5.5"), prompt("Go"), response(200_000))
    home.clock.now = START
    home.write(A, *[response(1000)] * 300)
    async with home.app(clock=lambda: home.clock.now).run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "$1.50 today")
        assert "$2.50" in cursor_line(pilot.app)
        priced.clear()
        home.write(A, response(100_000))
        await shows(pilot.app, "$2.00 today", "$3.00")
        assert len(priced) == 1
        other = home.write(B, meta(B), model("mine"), response(5))
        await shows(pilot.app, "$2.00+ today", "$?")
        other.write_bytes(b"")
        home.write(B, meta(B), model("gpt-5.5"), response(20_000), response(20_000))
        await shows(pilot.app, "$2.20 today")
        other.unlink()
        await shows(pilot.app, "$2.00 today")
        home.tick(86_400)
        home.write(A, response(2000))
        await shows(pilot.app, "$0.01 today", "$3.01")
        await press(pilot, "enter")
        await shows(pilot.app, "$3.01, an estimate at API prices")


async def test_the_history_prices_only_what_is_in_view(home, priced):
    home.clock.now = START - 86_400
    for number in range(1, 201):
        home.write(uuid7(number), meta(uuid7(number)), model("gpt-5.5"), prompt("Go"), response(number * 1000))
    async with home.app(clock=lambda: START).run_test(size=(140, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        await shows(pilot.app, "$1.00, an estimate at API", " $0.95", "Yesterday  $100")
        assert len(priced) < 80 + 200  # The day's total takes each of its sessions once.
        await press(pilot, "G")
        await shows(pilot.app, " $0.05")


async def test_the_statistics_have_the_cost_of_each_group(home):
    async with home.copy("codex-0.130.0").app().run_test(size=(140, 60)) as pilot:
        await settled(pilot)
        await press(pilot, "S")
        await shows(pilot.app, "Cost: $2.91+, an estimate at API prices", "By day")
        lines = screen_text(pilot.app).split("\n")
        for name, figure in (("2026-12-25", "$2.91+"), ("gpt-5.5", "$2.91 "), ("codex-auto-review", "$?")):
            assert [line for line in lines if name in line and figure in line], name


async def test_a_limit_that_will_run_out_is_in_the_header_and_alerts(home):
    home.clock.now = START - 1200
    for used in (60, 70):
        home.write(A, meta(A), reading(used, START + 7200))
        home.tick(600)
    async with home.app(clock=lambda: home.clock.now).run_test(size=(140, 40), notifications=True) as pilot:
        await shows(pilot.app, "5h ▰▰▰▰▱ 70%")
        home.write(A, reading(80, START + 7200))
        await shows(pilot.app, "5h ▰▰▰▰▱ 80%, full by 14:20, resets 16:00", "The codex 5h limit will run out")


@pytest.mark.parametrize(
    ("width", "line"),
    [
        (
            140,
            "codexdash ◆ 1 needs you ● 1 working "
            "codex 5h ▰▰▰▰▱ 82%, full by 15:10, resets 16:30 week ▰▰▱▱▱ 41% $14.20 today",
        ),
        (80, "◆ 1 needs you ● 1 working codex 5h 82%, full by 15:10 week 41% $14.20 today"),
        (60, "◆ 1 needs you ● 1 working 5h 82%, full by 15:10 week 41%"),
        (42, "◆ 1 needs you ● 1 working limit 5h 82%"),
        (30, "◆ 1 needs you limit 5h 82%"),
        (14, "◆ 1 needs you"),
    ],
)
def test_the_counts_are_the_last_to_leave_the_header(width, line):
    snapshot = Snapshot(
        LiveState(START),
        [Agent(Session(state, "codex"), Status(state, 0, "", True, ())) for state in ("needs_approval", "working")],
        limits=[RateLimit(300, 82, START + 9000, START, forecast_at=START + 4200), RateLimit(10_080, 41, None, START)],
        costs=BoardCosts(Cost(14.2, 1), {}),
    )
    assert " ".join(plain(header.board(snapshot, [], width)).split()) == line
