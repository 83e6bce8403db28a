"""One language of filters, on the command line and on every screen."""

import pytest

from dashboard import filters
from dashboard.errors import UserError
from dashboard.filters import Filter
from tests.driving import press, screen_text, settled, shows

WIDE = (140, 40)


@pytest.fixture
def two_projects(home):
    """The shop's rows are two hours old, and the lab's are new."""
    home.tick(-7200)
    for project in ("shop", "lab"):
        thread = home.thread(project, f"{project} title")
        thread.prompt(f"zebra in the {project}")
        thread.command(f"deploy-{project}", "May I?").exits("")
        thread.hook("ruff", f"lint-{project}").exits("no", 1)
        thread.compact("Summary")
        home.tick(7200 if project == "shop" else 0)


@pytest.mark.parametrize(
    ("typed", "words", "has_note"),
    [
        ("a project:x b", "a  b", False),
        ('project:"my app" Since:2d word', "word", False),
        ('"project:x" y', '"project:x" y', False),
        ("project: y", "y", False),
        ("error: std::vec https://a.example", "error: std::vec https://a.example", False),
        ("projet:x", "projet:x", True),
    ],
)
def test_what_is_left_as_words(typed, words, has_note):
    parsed = Filter(typed, 1e9)
    assert (parsed.words, bool(parsed.note)) == (words, has_note)


@pytest.mark.parametrize(
    ("typed", "choices", "message"),
    [
        ("since:soon", filters.FOR_SESSIONS, "'soon' is not a time"),
        ("has:bugs", filters.FOR_SESSIONS, "has: takes errors, hooks"),
        ("outcome:denied", filters.FOR_SESSIONS, "outcome: cannot be used here"),
        ("outcome:denied", filters.FOR_HOOKS, "outcome: takes running, passed"),
        ("by:user", filters.FOR_HOOKS, "by: cannot be used here"),
        ("project:~no-such-user", filters.FOR_SESSIONS, "not the home of any user"),
    ],
)
def test_an_unusable_filter_gets_a_message(typed, choices, message):
    with pytest.raises(UserError, match=message):
        Filter(typed, 1e9, choices)


@pytest.mark.parametrize(
    ("typed", "projects"),
    [("project:SHOP", ["shop"]), ("since:1h", ["lab"]), ("until:1h", ["shop"]),
     ("has:hooks model:gpt", ["lab", "shop"]), ("harness:claude", [])],
)  # fmt: skip
def test_search_takes_the_filters(home, two_projects, typed, projects):
    assert [hit["cwd"].rpartition("/")[2] for hit in home.ask("search", "zebra", *typed.split())] == projects


def test_search_says_what_it_took_for_text(home, two_projects):
    assert "projet: is not a filter" in home.run("search", "zebra", "projet:shop").stderr
    with pytest.raises(UserError, match="no words to find"):
        home.run("search", "project:shop")


@pytest.mark.parametrize(
    ("key", "kept", "left_out"),
    [(None, "deploy-lab", "deploy-shop"), ("K", "lint-lab", "lint-shop"), ("L", "deploy-lab", "deploy-shop"),
     ("C", "↯ lab", "↯ shop"), ("H", "lab title", "shop title")],
)  # fmt: skip
async def test_every_screen_takes_them_and_explains_a_bad_one(home, two_projects, key, kept, left_out):
    async with home.app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        await press(pilot, *([key] if key else []))
        await shows(pilot.app, left_out)
        for typed in ("since:1h", "project:lab"):
            await press(pilot, "slash", f"'{typed}")
            await shows(pilot.app, kept)
            assert left_out not in screen_text(pilot.app)
            await press(pilot, "escape")
        for typed, message in (("since:soon", "is not a time"), ("projet:lab", "projet: is not a filter")):
            await press(pilot, "slash", f"'{typed}")
            await shows(pilot.app, message)
            await press(pilot, "escape")


async def test_the_boards_filter_reaches_rows_that_have_left_its_feeds(home):
    old = home.thread()
    old.prompt("Go")
    old.command("needle-command", "May I?").exits("")
    old.hook("ruff", "needle-hook").exits("no", 1)
    old.close()
    home.tick(-3600)
    busy = home.thread("busy")
    busy.prompt("Go")
    home.tick(3601)
    for _ in range(1100):  # These share one time, and fill more than a page.
        busy.command("ls", "May I?").exits("")
        busy.hook("ruff", "format").exits("")
    async with home.app().run_test(size=WIDE) as pilot:
        await settled(pilot)
        assert "needle-command" not in screen_text(pilot.app)
        await press(pilot, "slash", "'needle")
        assert [len(feed.rows) for feed in pilot.app.screen.feeds] == [1, 1, 0, 1]
