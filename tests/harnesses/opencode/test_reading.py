import asyncio
import json
import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from dashboard.harnesses.opencode import database, mirror
from dashboard.system import folder_events
from tests.cost.test_bill import check_sums
from tests.driving import press, screen_text, settled, shows, until
from tests.homes import FIXTURES, HOSTILE, A, meta, prompt

VERSIONS = ("1.3.2", "1.19.5", "2.2.5")


class Recording:
    def __init__(self, folder, version, name="opencode.db"):
        self.path = folder / ".local/share/opencode" / name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.expected = json.loads((FIXTURES / f"opencode/{version}/expected.json").read_text())
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(
            "PRAGMA journal_mode = WAL;" + (FIXTURES / f"opencode/{version}/opencode.sql").read_text()
        )
        self.is_second = version.startswith("2")
        self.sessions, self.messages = ("session_v2", "session_message") if self.is_second else ("session", "message")

    def id(self, scenario, number=0):
        return [entry["id"] for entry in self.expected if entry["scenario"] == scenario][number]

    def change(self, session_id, query, *values):
        self.db.execute(query, values)
        self.db.execute(f"UPDATE {self.sessions} SET time_updated = time_updated + 1 WHERE id = ?", (session_id,))


@pytest.fixture(params=VERSIONS)
def recorded(home, request):
    recording = Recording(home.path, request.param)
    with closing(recording.db):
        yield recording


def texts(home, session_id, *kinds):
    return [row["text"] for row in home.ask("show", session_id)["items"] if row["kind"] in kinds]


def test_every_session_is_as_it_happened(home, recorded):
    rows = {row["id"]: row for row in home.rows("sessions")}
    assert len(rows) == len(recorded.expected)
    for entry in recorded.expected:
        row = rows[entry["id"]] | {f"tokens.{name}": count for name, count in rows[entry["id"]]["tokens"].items()}
        assert {field: row[field] for field in entry["session"]} == entry["session"], entry["scenario"]
        assert [each["trigger"] for each in home.rows("compactions", entry["id"])] == entry["compactions"]
    assert check_sums(home)["tokens"]["total"] == sum(entry["session"]["tokens.total"] for entry in recorded.expected)
    assert {row["state"] for row in home.rows("status")} <= {"ended"}


def test_commands_edits_refusals_and_search(home, recorded):
    commands = [row for row in home.ask("show", recorded.id("commands"))["items"] if row["kind"] == "command"]
    assert [(row["outcome"], row["exit_code"]) for row in commands] == [
        ("completed", 0),
        ("failed", 3),
        ("declined", None),
    ]
    assert "cannot reach the registry" in commands[1]["output"]
    changed = home.ask("changes", "--diff", "--session", recorded.id("edit"))
    assert [(row["path"], row["kind"], row["added"], row["removed"]) for row in changed] == [
        ("/home/dev/code/edit/app.py", "update", 1, 1), ("/home/dev/code/edit/notes.md", "add", 2, 0),
    ]  # fmt: skip
    assert "+RATE = 0.15" in changed[0]["diffs"][0]["diff"]
    refused = [home.rows("escalations", recorded.id(name))[0] for name in ("commands", "approval_denied")]
    assert [(row["outcome"], row["decided_by"]) for row in refused] == [("denied", "policy"), ("denied", "user")]
    assert [row["session_id"] for row in home.ask("search", "computes sales tax")] == [recorded.id("chat")]
    (task,) = (row for row in home.ask("show", recorded.id("subagent"))["items"] if row["kind"] == "subagent")
    assert task["details"]["thread"] == recorded.id("subagent", 1)


def test_a_session_that_is_read_as_it_is_written_is_the_same_and_its_mirror_is_only_added_to(home, recorded):
    def answers():
        shown = (home.ask("show", session_id) for session_id in ids)
        return [(each["session"], [row | {"details": None} for row in each["items"]]) for each in shown]

    ids, db = [recorded.id(name) for name in ("commands", "compaction", "interrupted")], recorded.db
    whole = answers()
    own = f"FROM {recorded.messages} WHERE session_id IN (?, ?, ?)"
    rows = db.execute(f"SELECT * {own} ORDER BY time_created", ids).fetchall()
    db.execute(f"DELETE {own}", ids)
    shutil.rmtree(home.settings.cache_dir)
    mirrored = {}
    for row in rows:
        recorded.change(row[1], f"INSERT INTO {recorded.messages} VALUES (?{', ?' * (len(row) - 1)})", *row)
        home.ask("index")
        (path,) = home.settings.cache_dir.rglob(f"{row[1]}.jsonl")
        assert path.read_bytes().startswith(mirrored.get(path, b""))
        mirrored[path] = path.read_bytes()
    assert answers() == whole


def holds(home, words):
    return [path.name for path in home.settings.cache_dir.rglob("*") if path.is_file() and words in path.read_bytes()]


def test_what_is_changed_undone_or_deleted_leaves_our_copy(home, recorded):
    chat, table = recorded.id("chat"), "session_message" if recorded.is_second else "part"
    assert len(texts(home, chat, "prompt", "reply")) == 4
    edit = "data = replace(data, 'sales tax', ?), time_updated = time_updated + 1"
    recorded.change(chat, f"UPDATE {table} SET {edit}", json.dumps(HOSTILE)[1:-1])
    assert (texts(home, chat, "reply")[0], holds(home, b"computes sales")) == (f"It computes {HOSTILE}.", [])
    is_prompt = "type = 'user'" if recorded.is_second else "data LIKE '%\"user\"%'"
    query = f"SELECT id FROM {recorded.messages} WHERE session_id = ? AND {is_prompt} ORDER BY time_created DESC"
    undone = json.dumps({"messageID": recorded.db.execute(query, (chat,)).fetchall()[0][0]})
    for revert, count in ((undone, 2), (None, 4), (undone, 2)):
        recorded.change(chat, f"UPDATE {recorded.sessions} SET revert = ? WHERE id = ?", revert, chat)
        assert len(texts(home, chat, "prompt", "reply")) == count
    assert holds(home, b"is a constant") == []
    recorded.db.execute(f"DELETE FROM {recorded.sessions} WHERE id = ?", (chat,))
    assert (chat in home.totals(), holds(home, b"It computes")) == (False, [])
    recorded.db.close()
    recorded.path.unlink()
    assert (home.totals(), holds(home, b"Migrated")) == ({}, [])


def test_the_copies_that_version_2_made_count_once(home):
    first = Recording(home.path, "1.19.5")
    before = home.totals()
    first.db.executescript("CREATE TABLE session_v2 AS SELECT * FROM session WHERE directory LIKE '%chat'")
    data = json.dumps({"time": {"completed": 1}, "tokens": {"input": 7}})
    copied = "id, id, 'assistant', 1, time_created, time_updated, ?"
    first.db.execute(f"INSERT INTO session_message SELECT {copied} FROM session_v2", (data,))
    first.db.close()
    assert home.totals() == before | {first.id("chat"): 7}


def test_secrets_stay_unread_and_nothing_is_written(home, recorded):
    recorded.db.executescript("CREATE TABLE credential (value); INSERT INTO credential VALUES ('sk-planted')")
    before = recorded.path.read_bytes(), recorded.path.with_name("opencode.db-wal").read_bytes()
    home.ask("doctor")
    for query in ("SELECT value FROM credential", f"DELETE FROM {recorded.sessions}"):
        with pytest.raises(database.DatabaseError), database.opened(str(recorded.path)) as db:
            db._all(query)
    assert (recorded.path.read_bytes(), recorded.path.with_name("opencode.db-wal").read_bytes()) == before
    assert holds(home, b"sk-planted") == []
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.settings.cache_dir.glob("opencode/**/*")} == {
        0o600,
        0o700,
    }


@pytest.mark.parametrize("fault", ["is locked", "is damaged", "does not know", "cannot be read"])
def test_a_database_that_cannot_be_used_is_one_line_in_doctor(home, fault):
    home.write(A, meta(A), prompt("Go"))
    recording = Recording(home.path, "1.19.5", "opencode-beta.db")
    count = len(home.totals())
    scripts = {
        "is locked": "PRAGMA locking_mode = EXCLUSIVE; UPDATE session SET title = 'x'",
        "does not know": "ALTER TABLE session RENAME TO session_v9",
        "cannot be read": "ALTER TABLE session RENAME directory TO place",
        "is damaged": "PRAGMA journal_mode = DELETE",
    }
    recording.db.executescript(scripts[fault])
    if fault == "is damaged":
        recording.path.write_bytes(b"no database" * 1000)
    (problem,) = (row for row in home.ask("doctor")["evidence"] if row["level"] == "problem")
    assert (fault in problem["found"], len(home.totals())) == (True, count)
    recording.db.close()


def test_hans_runs_join_their_session_and_forget_holds(home, recorded):
    chat = recorded.id("chat")
    (path := home.path / f".han/opencode/projects/x/{chat}-han.jsonl").parent.mkdir(parents=True)
    data = {"plugin": "ruff", "hook": "lint", "hook_type": "Stop", "success": False, "exit_code": 1}
    run = {"type": "hook_result", "sessionId": chat, "timestamp": "2026-12-29T15:00:00Z", "data": data}
    path.write_text(json.dumps(run) + "\n")
    (row,) = home.rows("sessions", chat)
    assert (row["title"], row["failed_hooks"], row["prompts"]) == ("Scripted session", 1, 2)
    assert str(recorded.path.parent) in home.run("forget", chat, "--yes").stdout
    for _ in range(2):
        assert (chat in home.totals(), holds(home, b"It computes")) == (False, [])
        shutil.rmtree(home.settings.cache_dir)


@pytest.mark.skipif(not folder_events.IS_AVAILABLE, reason="needs inotify")
async def test_a_write_wakes_a_resting_mirror(home, recorded, monkeypatch):
    monkeypatch.setattr(mirror, "_ALERT_FOR_SECONDS", 0)
    monkeypatch.setattr(mirror, "_SETTLING_SECONDS", 0)
    monkeypatch.setattr(mirror, "_LISTING_SECONDS", 3600)
    chat = recorded.id("chat")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        await asyncio.sleep(2)
        recorded.change(chat, f"UPDATE {recorded.sessions} SET title = 'A new name' WHERE id = ?", chat)
        await shows(pilot.app, "A new name")


async def test_a_dashboard_follows_the_database_and_can_resume(home, recorded):
    chat = recorded.id("chat")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        recorded.change(chat, f"UPDATE {recorded.sessions} SET title = 'A new name' WHERE id = ?", chat)
        await shows(pilot.app, "A new name")
        launch = await pilot.app.backend.launch(await pilot.app.backend.session(chat), "fork")
        assert launch.shell_line() == f"cd /home/dev/code/chat && opencode --session {chat} --fork"
        recorded.db.execute(f"DELETE FROM {recorded.sessions} WHERE id = ?", (chat,))
        await until(lambda: "A new name" not in screen_text(pilot.app))
