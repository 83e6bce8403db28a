import asyncio
import time

import pytest

from dashboard import settings
from tests.driving import cursor_line, press, screen_text, settled, shows, until
from tests.homes import A, event, meta

SIZES = [(140, 40), (60, 30), (40, 12)]


@pytest.fixture
def two_agents(home):
    threads = home.thread("alpha", "First task"), home.thread("beta", "Second task")
    for thread in threads:
        thread.prompt("Go")
        home.tick()
        thread.hook("lint", thread.cwd[10:]).exits("bad", 1)
    return threads


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_an_agent_appears_works_asks_idles_and_ends(home, size):
    async with home.app().run_test(size=size) as pilot:
        await shows(pilot.app, "No Codex, Claude Code, OpenCode or")
        thread = home.thread()
        thread.prompt("Go")
        await shows(pilot.app, "● working", "shop")
        call = thread.command("./deploy.sh", "May I?")
        await shows(pilot.app, "◆ approval?", "./deploy.sh", "◆ 1")
        call.exits("ok")
        thread.say("All done")
        home.clock.now = time.time() - 65
        thread.end_turn()
        await shows(pilot.app, "○ idle", '"All done"', "1:0")
        timer = cursor_line(pilot.app)
        await until(lambda: cursor_line(pilot.app) != timer, "the timer to tick")
        thread.close()
        await shows(pilot.app, "· ended")


@pytest.mark.parametrize("size", SIZES, ids=str)
async def test_every_pane_opens_its_row_whole(home, size):
    thread = home.thread()
    thread.prompt("A prompt to lose")
    thread.command("./deploy.sh", "Ship it?").exits("shipped")
    thread.compact("The summary")
    home.tick()
    thread.hook("pytest", "test").exits("FAILED the_test", 1)
    thread.command("make").exits("made")
    opened = {"1": "holds its rollout open", "2": "FAILED the_test", "3": "Ship it?", "4": "✓ kept", "5": "made"}
    async with home.app().run_test(size=size) as pilot:
        await settled(pilot)
        for pane, words in opened.items():
            await press(pilot, pane, "enter")
            await press(pilot, *["down"] * 12 * (words not in screen_text(pilot.app)))
            await shows(pilot.app, words)
            await press(pilot, "escape")


async def test_the_selection_stays_on_its_agent_when_rows_move(home, two_agents):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "2 working")
        assert "alpha" in cursor_line(pilot.app)
        two_agents[1].command("deploy", "May I?")
        await shows(pilot.app, "needs you")
        text = screen_text(pilot.app)
        assert (text.index("Second task") < text.index("First task"), "alpha" in cursor_line(pilot.app)) == (True, True)


@pytest.mark.parametrize("keys", [("slash", "'beta", "enter"), ("j", "p")], ids=["filter", "pin"])
async def test_a_filter_or_a_pin_narrows_the_feeds_until_escape(home, two_agents, keys):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "lint/alpha", "lint/beta")
        await press(pilot, *keys)
        assert ("lint/alpha" in screen_text(pilot.app), "lint/beta" in screen_text(pilot.app)) == (False, True)
        await press(pilot, "escape")
        await shows(pilot.app, "lint/alpha")


async def test_hcoms_names_tags_and_messages(home):
    now = 1_798_214_073.12
    async with home.copy("han-hcom").app(clock=lambda: now).run_test(size=(140, 60)) as pilot:
        await shows(pilot.app, "backend-tutu", "frontend-hana", "cp /dev/null .git/hooks/pre-push")
        await settled(pilot)
        await press(pilot, "5", "z")
        await shows(pilot.app, "Standup in five")
        await press(pilot, "z", "1", "slash", "'tag:frontend")
        assert [row.agent.label for row in pilot.app.screen.agents.rows] == ["frontend-hana"]


async def test_pause_holds_the_feeds_but_not_the_agents(home, two_agents):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "lint/alpha")
        await press(pilot, "space")
        two_agents[0].hook("lint", "later").exits("bad", 1)
        two_agents[0].end_turn("Out of quota")
        await shows(pilot.app, "paused", "Out of quota")
        assert "lint/later" not in screen_text(pilot.app)
        await press(pilot, "space")
        await shows(pilot.app, "lint/later")


async def test_zoom_tabs_resizing_and_the_mouse(home, two_agents):
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "3 Escalations")
        await press(pilot, "2", "z")
        assert ("lint/beta" in screen_text(pilot.app), "1 Agents" in screen_text(pilot.app)) == (True, False)
        await press(pilot, "1")
        assert ("lint/beta" in screen_text(pilot.app), "1 Agents" in screen_text(pilot.app)) == (False, True)
        await press(pilot, "z")
        await pilot.resize_terminal(70, 30)
        await shows(pilot.app, "[Hooks] ✗2")
        await press(pilot, "right")
        await shows(pilot.app, "[Escalations]", "No escalations")
        await pilot.click("#tabs", offset=(4, 0))
        await shows(pilot.app, "[Hooks]")
        await pilot.double_click("#agents", offset=(20, 2))
        await shows(pilot.app, "Evidence", "Second task")


async def test_with_nothing_running_the_latest_sessions_are_shown(home):
    async with home.copy("codex-0.177.3").app(clock=lambda: 1_799_000_000).run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "· ended", "Install and deploy", "3 Escalations: last ")


async def test_a_full_context_and_a_long_silence_are_marked(home):
    home.tick(-200)
    thread = home.thread()
    thread.prompt("Go")
    thread.bill(220_000)
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "⚠90%", "silent 3:5")


async def test_help_and_the_palette_follow_the_bindings(home, two_agents):
    settings.config_path().parent.mkdir(parents=True)
    settings.config_path().write_text('[keys]\nzoom = "f2"\nhistory = "+"')
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "f2 zoom", "+ history")
        await press(pilot, "z", "question_mark")
        await shows(pilot.app, "f2         zoom", "copy resume command")
        await press(pilot, "escape", "plus")
        await shows(pilot.app, "2 sessions")
        await press(pilot, "colon", "'statis")
        await shows(pilot.app, "Statistics")
        await press(pilot, "enter")
        await shows(pilot.app, "By repository")


async def test_the_theme_is_remembered(home):
    async with home.app().run_test() as pilot:
        await press(pilot, "T")
    assert home.app().theme == "light"


async def test_every_one_of_textuals_themes_draws(home, two_agents):
    async with home.app().run_test() as pilot:
        for name in pilot.app.available_themes:
            pilot.app.theme = name
            await pilot.pause()
            await shows(pilot.app, "alpha")


async def test_a_damaged_index_is_rebuilt_under_the_running_board(home, two_agents):
    home.catch_up()
    home.index_path.write_bytes(b"not a database" * 99)
    async with home.app().run_test(size=(140, 40), notifications=True) as pilot:
        await shows(pilot.app, "2 working", "The index was damaged")
        await asyncio.to_thread(home.run, "index", "--rebuild")
        two_agents[0].end_turn()
        await shows(pilot.app, "1 working", "1 stopped")


async def test_an_unusable_cache_is_explained(home):
    (home.path / ".cache").write_text("a file")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "Cannot use the index")
        await pilot.press("H", "S", "escape")
        await shows(pilot.app, "Cannot use the index")


async def test_with_no_logs_it_names_its_folders_and_offers_the_demo(home):
    async with home.app().run_test(size=(80, 24)) as pilot:
        await shows(pilot.app, "~/.codex/sessions", "~/.han/codex/projects", "D demo")
        await pilot.press("D")
    assert pilot.app.return_value is True


async def test_a_limit_is_named_by_its_length(home):
    weekly = {"primary": {"used_percent": 61.0, "window_minutes": 10_080, "resets_at": int(time.time()) + 9000}}
    home.write(A, meta(A), event("token_count", info=None, rate_limits=weekly))
    async with home.app().run_test(size=(140, 40)) as pilot:
        await shows(pilot.app, "week ▰▰▰▱▱ 61%")
        assert "5h" not in screen_text(pilot.app)


async def test_brackets_are_shown_as_they_are(home):
    home.thread(title="[b + and [/x]").prompt("Go")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await shows(pilot.app, "[b + and [/x]")


@pytest.mark.parametrize("width", [40, 60, 80, 140])
async def test_agents_of_one_project_can_be_told_apart(home, width):
    threads = [home.thread("shop", title) for title in ("Split the cart", "Fix the tests", "Fix the tests")]
    for thread in threads:
        thread.prompt("Go")
    async with home.app().run_test(size=(width, 30)) as pilot:
        await shows(pilot.app, "Split the", f"{threads[1].id[-4:]} Fix", f"{threads[2].id[-4:]} Fix", "shop")


async def test_a_narrow_board_opens_on_a_tab_that_has_content_until_the_user_chooses_one(home):
    thread = home.thread()
    thread.prompt("Go")
    async with home.app().run_test(size=(60, 20)) as pilot:
        await shows(pilot.app, "[Activity]")
        thread.hook("lint", "ruff").exits("bad", 1)
        await shows(pilot.app, "[Hooks]")
        await press(pilot, "right")
        thread.say("Later")
        await until(lambda: pilot.app.snapshot.activity[0].item.text == "Later")
        await shows(pilot.app, "[Escalations]", "An escalation is")


async def test_a_reply_on_one_line_has_no_markdown_and_a_command_keeps_its_stars(home):
    thread = home.thread()
    thread.prompt("Go")
    thread.command("ls **/`pwd`").exits("")
    thread.say("## Done\n**Both** use `retry()`, see [the docs](https://x.example/a). 2 ** 3", "final_answer")
    thread.end_turn()
    plain = "Done Both use retry(), see the docs. 2 ** 3"
    async with home.app().run_test(size=(200, 30)) as pilot:
        await shows(pilot.app, f'"{plain}"', f"❮ {plain}", "ls **/`pwd`")
        await press(pilot, "H", "slash", "'both")
        await shows(pilot.app, f"reply {plain}")
