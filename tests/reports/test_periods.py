"""The statistics cover the period that was asked for, and all of it."""

from dashboard.model.scope import Scope
from dashboard.ui.views import stats
from tests.harnesses.claude.writing import Transcript


async def test_the_headline_leaves_out_sessions_after_the_period(home):
    home.tick(-1000)
    for _ in range(3):
        home.tick(100)
        log = Transcript(home)
        log.user("Go")
        log.notice("compact_boundary")
    async with home.backend() as backend:
        totals = await backend.stats(Scope(until=home.clock.now - 150))
    assert (totals.sessions, totals.compacted, totals.turns) == (1, 1, 1)


def test_a_chart_that_is_too_narrow_for_each_day_adds_days_together():
    days = {"2026-01-05": 9, "2026-01-06": 3, "2026-08-30": 1}
    rows = ["".join(words for words, _ in line) for line in stats._by_day(days, "Cost", "${:.0f}".format, 40)]
    assert (rows[0], rows[1][:7]) == ("Cost per 7 days  Jan 05 to Aug 30", "  $12│█")
