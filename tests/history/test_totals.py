import json
import os
import random
import shutil
import sqlite3
import time
import zlib
from contextlib import closing
from datetime import datetime

import pytest

from dashboard.index.writer import Writer
from dashboard.store import database
from tests.driving import press, screen_text, settled, shows, until
from tests.harnesses.claude.writing import Transcript


def chat(home, words="the secret plan", **options):
    log = Transcript(home, **options)
    log.user(words)
    log.reply(f"About {words}")
    return log


def figures(home, *flags):
    stats = home.ask("stats", *flags)
    return {key: value for key, value in stats.items() if key not in ("tools", "expired_sessions")}


def test_totals_outlive_the_log_and_the_index_but_no_text_does(home):
    log = chat(home, cwd="/code/shop/.worktrees/1")
    chat(home, parent=log, name="a1b2c3d4e5")
    home.ask("index")
    log.user("More")
    log.reply()
    before = figures(home)
    assert (before["sessions"], before["tokens"]["total"]) == (2, 300)
    shutil.rmtree(log.path.parent)
    assert (figures(home), home.rows("sessions"), home.ask("stats")["expired_sessions"]) == (before, [], 2)
    assert not [path for path in home.path.rglob("*") if path.is_file() and b"secret plan" in path.read_bytes()]
    shutil.rmtree(home.settings.cache_dir)
    assert figures(home) == before
    assert "The logs of 2 sessions were deleted" in home.run("stats").stdout
    narrowed = (("--project", "/code/shop"), ("--harness", "codex"), ("--until", "1d"), ("--claude-home", "other"))
    assert [figures(home, *flags)["tokens"]["total"] for flags in narrowed] == [200, 0, 0, 0]


@pytest.mark.parametrize("recording", ["claude-unmarked-forks", "claude-2.0.74", "claude-2.1.358"])
def test_nothing_counts_twice_in_whatever_order_logs_expire_and_come_back(home, recording, tmp_path):
    projects = home.copy(recording).path / ".claude/projects"
    shutil.copytree(projects, tmp_path / "all")
    for path in projects.rglob("*-han.jsonl"):
        path.unlink()

    def counted():
        stats = figures(home)
        return stats["tokens"], stats["turns"], stats["prompts"], round(stats["priced_usd"], 6)

    before, rng = counted(), random.Random(1)
    logs = sorted(projects.rglob("*.jsonl"))
    rng.shuffle(logs)
    for part in range(4):
        for path in logs[part::4]:
            path.unlink()
        assert counted() == before
        shutil.rmtree(home.settings.cache_dir)
        assert counted() == before
    for path in logs:
        shutil.copy(tmp_path / "all" / path.relative_to(projects), path)
    assert counted() == before


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_fork_that_is_stored_before_its_original_is_read_counts_once(home, is_reversed, tmp_path):
    projects = home.copy("claude-unmarked-forks").path / ".claude/projects"
    at_once = figures(home)
    shutil.rmtree(home.settings.cache_dir)
    shutil.rmtree(home.settings.store_path.parent)
    logs = sorted(projects.rglob("*.jsonl"), reverse=is_reversed)
    set_aside = [path.rename(tmp_path / str(number)) for number, path in enumerate(logs)]
    for path, kept in zip(logs, set_aside, strict=True):
        kept.rename(path)
        home.ask("index")
    assert (figures(home), home.ask("stats")["expired_sessions"]) == (at_once, 0)
    shutil.rmtree(projects)
    expired = figures(home)
    assert [expired[key] for key in ("tokens", "turns", "sessions")] == [
        at_once[key] for key in ("tokens", "turns", "sessions")
    ]


@pytest.mark.parametrize(("sessions", "expected"), [(239, [200, 200, 239]), (240, [200, 240, 240])])
def test_during_a_long_read_totals_are_stored_many_at_a_time(home, sessions, expected):
    for _ in range(sessions):
        chat(home)
    home.catch_up()
    store, counts = home.settings.store_path, []
    with closing(Writer(home.index_path, store)) as writer:
        for save in (writer.save_totals_if_many, writer.save_totals_if_many, writer.save_totals):
            save()
            counts += database.read(store, "SELECT count(*) FROM totals", [])
    assert [count for (count,) in counts] == expected


def test_a_log_that_is_written_again_after_it_expired_adds_to_its_totals(home):
    log = chat(home)
    home.ask("index")
    log.path.unlink()
    log.user("Again")
    log.reply()
    assert [figures(home)[key] for key in ("sessions", "turns")] == [1, 2]


def test_the_first_stored_form_of_totals_is_read(home):
    log = chat(home)
    home.ask("index")
    log.path.unlink()
    home.ask("index")
    spent = {"responses": [[86400, "m", [9, 0, 0, 1, 0, 0, 0], 9]], "turns": [[86400, "m", [1, 2, 3, 4, 5]]]}
    spent |= {"prompts": [86400], "rounds": [["lint", 86400, 7, 86401, True]]}
    about = b'{"harness":"claude-code","cwd":"/a/b"}'
    with closing(sqlite3.connect(home.settings.store_path)) as db, db:
        db.execute("UPDATE totals SET about = ?, spent = ?", (about, zlib.compress(json.dumps(spent).encode())))
    stats = figures(home)
    assert (stats["by_day"][0]["day"], stats["by_project"][0]["project"]) == ("1970-01-02", "b")
    assert (stats["tokens"]["total"], stats["turns"], stats["prompts"]) == (10, 1, 1)
    assert (list(stats["time"].values()), stats["forced_rounds"][0]["time_ms"]) == ([15, 1, 2, 3, 4, 5], 7)


async def test_a_dashboard_keeps_totals_and_filters_them(home):
    log = chat(home)
    async with home.app().run_test(size=(120, 40)) as pilot:
        await settled(pilot)
        log.path.unlink()
        await until(lambda: not pilot.app.snapshot.latest and not pilot.app.snapshot.agents)
        await press(pilot, "S", "slash", "'project:shop", "enter")
        await shows(pilot.app, "1 session", "100 tokens", "were deleted")


def aged(log, days):
    os.utime(log.path, (at := time.time() - days * 86_400, at))
    return at


def test_when_a_session_expires(home):
    at = aged(chat(home), 25)
    chat(home)

    def seen():
        expires = home.rows("sessions")[1]["expires_at"]
        notes = [row["found"] for row in home.ask("doctor")["index"] if row["subject"] == "archive"]
        return expires and round((datetime.fromisoformat(expires).timestamp() - at) / 86_400), notes

    assert seen() == (30, ["off. Claude Code will delete 1 session this week"])
    assert "delete 1 session this week" in home.run("doctor").stdout
    for given, days in ((90, 90), ("soon", None)):
        (home.path / ".claude/settings.json").write_text(json.dumps({"cleanupPeriodDays": given}))
        assert seen() == (days, [])


async def test_the_history_offers_the_archive_with_one_key(home):
    log = chat(home)
    aged(log, 29)
    async with home.app().run_test(size=(100, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "H")
        await shows(pilot.app, "Claude Code will delete 1 session this week. B keeps them")
        await press(pilot, "B", "n")
        assert not home.settings.archive_dir.exists()
        await press(pilot, "B")
        await shows(pilot.app, "only while codexdash")
        await press(pilot, "y")
        await until(lambda: list(home.settings.archive_dir.rglob("*.zst")) and "delete" not in screen_text(pilot.app))
        log.path.unlink()
        await shows(pilot.app, " kept ")
