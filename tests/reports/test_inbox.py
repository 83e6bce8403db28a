"""What is unseen, and the marks that say so."""

import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from dashboard.errors import UserError
from dashboard.model.items import Hook
from dashboard.model.news import Marks
from dashboard.model.scope import Scope
from dashboard.reports import inbox
from dashboard.store import database
from tests.harnesses.claude.writing import Transcript
from tests.homes import CODEXDASH


def unseen(home, *flags):
    return [(row["kind"], row["text"]) for row in home.ask("inbox", *flags)]


def finished(home, reply, project="shop", parent=None):
    thread = home.thread(project, parent=parent)
    thread.prompt("Go")
    thread.say(reply, "final_answer")
    thread.end_turn()
    return thread


def test_each_kind_of_news(home):
    thread = home.thread()
    thread.prompt("Go")
    steps = (
        lambda: thread.command("deploy", "May I?").exits(""),
        lambda: thread.hook("ruff", "lint").exits("a.py:1: error: no", 1),
        lambda: thread.hook("ruff", "lint").exits("fine"),
        lambda: thread.compact("Summary"),
        lambda: (thread.say("Half way"), thread.say("All done", "final_answer"), thread.end_turn()),
        lambda: (thread.prompt("Again"), thread.say("Trying"), thread.end_turn("Out of quota")),
    )
    for step in steps:
        home.tick()
        step()
    assert unseen(home) == [
        ("escalation", "deploy"),
        ("hook_failed", "ruff/lint: a.py:1: error: no"),
        ("compaction", "16k → 18k tokens"),
        ("finished", "All done"),
        ("error", "Out of quota"),
    ]


async def test_a_guard_that_blocks_a_call_is_no_news_and_crowds_none_out(home):
    finished(home, "Done")
    home.tick()
    log = Transcript(home)
    log.user("Go")
    log.call("a", command="cat .env")
    log.result("a", "PreToolUse:Bash hook error: [./guard.sh]: no", is_error=True)
    async with home.index() as index:
        assert [item.outcome for item in await index.latest(Hook, Scope())] == ["blocked"]
        assert [row.kind for row in await inbox.fetch(index, Marks(0, {}), Scope(limit=1), 3)] == ["finished"]


def test_before_any_mark_it_has_the_last_day_and_after_one_nothing_grows_old(home, monkeypatch):
    home.tick(-25 * 3600)
    finished(home, "Too old")
    home.tick(2 * 3600)
    finished(home, "Yesterday")
    assert unseen(home) == [("finished", "Yesterday")]
    assert not home.settings.store_path.exists()
    home.run("inbox", "--mark-seen", "--session", finished(home, "Seen").id)
    next_week = time.time() + 7 * 86_400
    monkeypatch.setattr(time, "time", lambda: next_week)
    assert unseen(home) == [("finished", "Yesterday")]


def test_a_turn_that_began_before_the_mark_is_news_when_it_ends(home):
    thread = home.thread()
    thread.prompt("Go")
    home.run("inbox", "--mark-seen")
    home.clock.now = time.time() + 1
    thread.say("Done", "final_answer")
    thread.end_turn()
    assert unseen(home) == [("finished", "Done")]
    assert home.run("inbox", "--mark-seen").stdout == "Marked 1 thing as seen.\n"
    assert unseen(home) == []


def test_a_mark_covers_one_session_with_its_sub_agents_and_outlasts_the_index(home):
    parent = finished(home, "Parent")
    finished(home, "A sub-agent's turn is no news", parent=parent).hook("ruff", "lint").exits("no", 1)
    finished(home, "Other", "lab")
    assert [kind for kind, _ in unseen(home, "--session", parent.id)] == ["finished", "hook_failed"]
    home.run("inbox", "--mark-seen", "--session", parent.id)
    home.run("index", "--rebuild")
    assert unseen(home) == [("finished", "Other")]
    home.run("inbox", "--mark-seen", "--project", "lab")
    assert (unseen(home), home.settings.store_path.stat().st_mode & 0o777) == ([], 0o600)


def test_several_copies_mark_at_once(home):
    ids = [finished(home, "Done").id for _ in range(4)]
    copies = [subprocess.Popen([*CODEXDASH, "inbox", "--mark-seen", "--session", each]) for each in ids]
    assert ([copy.wait() for copy in copies], unseen(home)) == ([0] * 4, [])


@pytest.mark.parametrize(("fault", "message"), [("newer", "newer codexdash"), ("garbage", "left as it is")])
def test_a_store_that_cannot_be_used_is_left_alone_and_does_not_stop_the_status(home, fault, message):
    finished(home, "Done")
    home.run("inbox", "--mark-seen")
    path = home.settings.store_path
    if fault == "newer":
        with closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA user_version = 99")
    else:
        path.write_bytes(b"not a database" * 99)
    before = path.read_bytes()
    with pytest.raises(UserError, match=message):
        home.run("inbox", "--mark-seen")
    assert (len(home.ask("status")), path.read_bytes()) == (1, before)


@pytest.mark.parametrize("flags", [[], ["--project", "shop"]])
def test_a_time_in_the_future_is_seen_alone_and_silences_nothing(home, flags):
    home.clock.now = time.time() + 600
    ahead = finished(home, "Early")
    assert len(home.ask("inbox", "--mark-seen", *flags)) == 1
    home.clock.now = time.time()
    finished(home, "Another")
    ahead.hook("ruff", "lint").exits("no", 1)
    assert sorted(unseen(home)) == [("finished", "Another"), ("hook_failed", "ruff/lint: no")]


def test_a_mark_that_was_stored_in_the_future_is_dropped_and_the_others_are_kept(home):
    seen, other = finished(home, "Seen"), finished(home, "New")
    home.settings.store_path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(home.settings.store_path)) as db, db:
        db.executescript(";".join([*database._MIGRATIONS[0], "PRAGMA user_version = 1"]))
        marks = [("", time.time() + 9000), (other.id, time.time() + 600), (seen.id, time.time())]
        db.executemany("INSERT INTO seen VALUES (?, ?)", marks)
    assert unseen(home) == [("finished", "New")]
    assert database.read(home.settings.store_path, "SELECT count(*) FROM seen WHERE at > ?", [time.time()]) == [(0,)]
