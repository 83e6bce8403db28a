import pytest

from dashboard.ui.lines import length
from dashboard.ui.screens.history import HistoryScreen
from dashboard.ui.views import transcript
from tests.driving import cursor_line, press, screen_text, settled, shows, until
from tests.homes import RECORDINGS

WIDE, NARROW = (140, 40), (50, 24)


@pytest.fixture
def long_session(home):
    thread = home.thread("shop", "A long one")
    for turn in range(30):
        thread.prompt(f"Prompt number {turn}")
        thread.command(f"step {turn}").exits("filler\n" * 200 + "haystraw\n" * (turn == 7), int(turn == 20))
        thread.say("The **quixotic** reply <b>" if turn in (12, 25) else "Fine")
        thread.end_turn()
        home.tick(0.5)
    return thread


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=str)
async def test_from_a_search_to_the_item_in_its_transcript(home, long_session, size):
    long_session.close()
    async with home.copy("codex-0.25.0").app().run_test(size=size) as pilot:
        await settled(pilot)
        await press(pilot, "H", "slash", "'quixot")
        await shows(pilot.app, "1 session", "A long one", "quixotic")
        await press(pilot, "enter")
        await shows(pilot.app, "Prompt number 25")
        assert "The quixotic reply <b>" in cursor_line(pilot.app)
        await press(pilot, "N")
        await shows(pilot.app, "Prompt number 12")
        await press(pilot, ">")
        assert ("step 20" in cursor_line(pilot.app), "exit 1" in cursor_line(pilot.app)) == (True, True)
        await press(pilot, "right_curly_bracket", "j")
        assert "Prompt number 21" in cursor_line(pilot.app)


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=str)
async def test_a_scan_of_output_lands_on_the_line(home, long_session, size):
    async with home.app().run_test(size=size) as pilot:
        await settled(pilot)
        await press(pilot, "H", "slash", "'haystraw")
        await shows(pilot.app, "No match")
        await press(pilot, "ctrl+o")
        await shows(pilot.app, "1 in the output of 1 file")
        await press(pilot, "enter")
        await shows(pilot.app, "Timeline", "│ haystraw")


async def test_a_live_transcript_follows_until_the_reader_moves_away(home, long_session):
    async with home.app().run_test(size=NARROW) as pilot:
        await settled(pilot)
        await press(pilot, "t")
        await shows(pilot.app, "Prompt number 29", "following")
        long_session.prompt("Just typed")
        await shows(pilot.app, "Just typed")
        await press(pilot, "g")
        long_session.prompt("Typed later")
        await settled(pilot)
        await shows(pilot.app, "Prompt number 0")


async def test_a_row_taller_than_the_screen_is_walked_through(home, long_session):
    async with home.app().run_test(size=NARROW) as pilot:
        await settled(pilot)
        await press(pilot, "t", "g", "j", "j", "enter", "j", "j")
        assert "step 0" not in screen_text(pilot.app)
        await pilot.press(*["ctrl+d"] * 19)
        await shows(pilot.app, "Prompt number 1")


async def test_the_column_titles_of_history_follow_the_width_of_its_list(home, monkeypatch):
    # The tick of each second would put a misplaced title right.
    monkeypatch.setattr(HistoryScreen, "snapshot_changed", HistoryScreen._reload_if_due)
    home.thread("shop", "A title").prompt("Hello")

    def columns():
        titles, _, row = screen_text(pilot.app).split("\n")[1:4]
        return titles.find("project"), row.find("shop")

    async with home.app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        assert columns() == (58, 58)
        await press(pilot, "z")
        assert columns() == (92, 92)
        await press(pilot, "z")
        await pilot.resize_terminal(110, 40)
        await settled(pilot)
        assert "A title" in screen_text(pilot.app).split("\n")[2][:70]


async def test_history_filters_sorts_and_folds(home):
    async with home.copy("codex-0.177.3").app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        await press(pilot, "H", "s")
        rows = pilot.app.screen.list
        assert rows.current.session.id == home.id("compact_remote")
        await press(pilot, "slash", "'has:err project:billing", "enter")
        assert [row.session.id for row in rows.rows] == [home.id("model_errors")]
        await press(pilot, "escape", "slash", "'since:soon")
        await shows(pilot.app, "'soon' is not a time")
        await press(pilot, "escape", "slash", "'project:image-worker harness:codex Delegate")
        assert {row.session.id for row in rows.rows} == {home.id("subagent_approval")}
        await press(pilot, "escape")
        rows.move_to_next(lambda row: row.session.id == home.id("subagent"), 1)
        await press(pilot, "space")
        await shows(pilot.app, "└ tests", "└ lint")


@pytest.mark.parametrize("recording", ["codex-0.177.3", "codex-0.130.0"])
async def test_enter_descends_into_a_sub_agent(home, recording):
    async with home.copy(recording).app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        pilot.app.open_transcript(await pilot.app.backend.find_session(home.id("subagent")), None)
        await settled(pilot)
        pilot.app.screen.rows.move_to_next(lambda row: row.item.kind == "subagent", 1)
        await press(pilot, "enter")
        assert pilot.app.screen.session.id == home.id("subagent", 1)
        await shows(pilot.app, "inherited", "14 tests pass.")
        await press(pilot, "right", "enter")
        await shows(pilot.app, "▾ base instructions", "│ You are")


@pytest.mark.parametrize("recording", RECORDINGS)
async def test_every_session_opens_with_every_entry_unfolded(home, recording):
    async with home.copy(recording).app().run_test(size=NARROW) as pilot:
        await settled(pilot)
        backend, context = pilot.app.backend, pilot.app.screen.context
        for expected in home.expected:
            entries = (await backend.timeline(await backend.session(expected["id"]), context.snapshot.live)).entries
            loaded = await backend.bodies([entry.item for entry in entries])
            for entry in entries:
                for unfolded in (False, True):
                    drawn = transcript.entry_lines(entry, loaded[entry.item.id], 58, context, unfolded=unfolded)
                    assert 0 < max(map(length, drawn)) <= 58, entry


async def test_the_ledger_filters_and_links_to_the_transcript(home):
    async with home.copy("codex-0.177.3").app().run_test(size=(60, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "L", "slash", "'outcome:denied by:auto project:web", "enter")
        assert {row.item.text for row in pilot.app.screen.list.rows} == {"./scripts/deploy.sh production"}
        await shows(pilot.app, "high", "the auto-reviewer")
        await press(pilot, "t")
        assert "denied" in cursor_line(pilot.app)
        await press(pilot, "escape", "escape", "right", "j", "c")
        assert pilot.app.clipboard == 'prefix_rule(pattern=["./scripts/install.sh"], decision="allow")'
        await press(pilot, "right")
        await shows(pilot.app, "sync-deps.sh", "2 matches", "Sync the lockfile")


async def test_a_window_links_to_the_transcript(home):
    async with home.copy("codex-0.177.3").app().run_test(size=(60, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "C", "slash", "'Audit", "enter", "enter")
        await shows(pilot.app, "kept     2 prompts", "dropped  1 call, 1 reply", "Chain of 3 windows")
        await press(pilot, "j", "enter")
        assert "Fix the first two" in cursor_line(pilot.app)


async def test_a_hooks_output_is_searchable_and_copyable(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.hook("ruff", "lint").exits("\x1b[31mred\x1b[0m\x1b]0;title\x07\n" + "line\n" * 100 + "needle\n", 1)
    async with home.app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        await press(pilot, "K", "enter")
        segments = [segment for strip in pilot.app.screen._compositor.render_strips() for segment in strip]
        assert next(segment.style.color.triplet.hex for segment in segments if segment.text == "red") == "#f0797d"
        await press(pilot, "slash", "'needle", "enter", "c")
        await shows(pilot.app, " needle")
        assert "red" not in screen_text(pilot.app)
        assert pilot.app.clipboard == "red\n" + "line\n" * 100 + "needle\n"


async def test_the_statistics_take_a_filter_and_refuse_plain_words(home):
    for project in ("alpha", "beta"):
        home.thread(project).prompt("Go")
    async with home.app().run_test(size=(100, 30)) as pilot:
        await settled(pilot)
        await press(pilot, "S")
        await shows(pilot.app, "2 sessions")
        await press(pilot, "slash", "'project:alpha")
        await shows(pilot.app, "1 session · 1 turn ·")
        await press(pilot, "' words")
        await shows(pilot.app, "not plain words")


@pytest.fixture
def more_than_a_first_page(home, monkeypatch):
    monkeypatch.setattr("dashboard.ui.screens.history._FIRST_SESSIONS", 8)
    parent = home.thread("shop", "Old parent")
    parent.prompt("Go")
    for number in range(30):
        home.thread("zoo" if number else "aardvark", f"Session {number:02}").prompt("Go")
    home.thread("shop", "late child", parent).prompt("Go")


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [((), "Old parent"), (("G",), "Session 00"), (("s",) * 5, "Session 00"), (("slash", "'project:aard"), "00")],
)
async def test_history_opens_with_the_latest_and_loads_the_rest_when_needed(home, more_than_a_first_page, keys, wanted):
    async with home.app().run_test(size=(140, 50)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        await shows(pilot.app, "32 sessions by age")
        assert len(pilot.app.screen.list.rows) == 8
        await press(pilot, *keys)
        await until(lambda: wanted in cursor_line(pilot.app))
