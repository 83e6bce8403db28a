import json
import os
import shutil
import stat
import subprocess
import time

import pytest

from dashboard.errors import UserError
from tests.driving import press, settled, shows, until
from tests.harnesses.claude.writing import Transcript
from tests.history.test_totals import aged, chat
from tests.homes import CODEXDASH, fake_program


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def copies(home):
    return sorted(home.settings.archive_dir.rglob("*.zst"))


def turn_on(home):
    assert "crontab" in home.run("archive", "on", "--yes").stdout


@pytest.mark.parametrize("recording", ["claude-2.1.358", "claude-2.0.74", "claude-unmarked-forks"])
def test_expired_sessions_answer_as_before(home, recording):
    def answers():
        rows = [row | {"kept": 0, "expires_at": 0} for row in home.rows("sessions")]
        shown = [home.ask("show", row["id"])["items"] for row in rows[:12]]
        hits = sorted(home.ask("search", "the", "--all", "--output"), key=str)
        return rows, shown, hits, home.ask("stats"), sorted(home.rows("hooks"), key=str)

    projects = home.copy(recording).path / ".claude/projects"
    before = answers()
    turn_on(home)
    assert answers() == before
    shutil.rmtree(projects)
    assert answers() == before
    assert {(row["kept"], row["expires_at"], row["archived"]) for row in home.rows("sessions")} == {(True, None, False)}
    shutil.rmtree(home.settings.cache_dir)
    assert answers() == before


def test_it_asks_first_is_private_and_off_deletes_nothing(home):
    log = chat(home)
    with pytest.raises(UserError, match="Nothing was changed"):
        home.run("archive", "on")
    assert not home.settings.archive_dir.exists()
    (log.path.parent / "memory").mkdir()
    (log.path.parent / "memory/notes.md").write_text("Not a session's.")
    log.path.with_suffix("").mkdir()
    (log.path.with_suffix("") / "key").symlink_to(log.path.parent / "memory/notes.md")
    turn_on(home)
    assert {stat.S_IMODE(path.stat().st_mode) for path in home.settings.archive_dir.rglob("*")} == {0o600, 0o700}
    home.run("archive", "off")
    chat(home)
    (status,) = home.ask("archive", "status")
    assert (status["on"], status["files"], status["original_bytes"]) == (False, 1, log.path.stat().st_size)


def test_a_restore_is_exact_is_dated_now_and_never_overwrites(home):
    log = chat(home)
    child = chat(home, parent=log, name="a1b2c3d4e5")
    child.path.with_suffix(".meta.json").write_text('{"description": "Look around"}')
    (output := log.path.with_suffix("") / "tool-results/b.txt").parent.mkdir()
    output.write_bytes(b"\xff\0no newline")
    aged(log, 40)
    turn_on(home)
    with log.path.open("a") as file:
        file.write('{"half a rec')
    with pytest.raises(UserError, match="never overwritten"):
        home.run("archive", "restore", log.id, "--yes")
    before = files(log.path.parent)
    shutil.rmtree(log.path.parent)
    assert [row["title"] for row in home.rows("sessions")] == ["Look around", "the secret plan"]
    for refused in ((), ("--yes", "--read-only")):
        with pytest.raises(UserError):
            home.run("archive", "restore", log.id, *refused)
    assert not log.path.parent.exists()
    output.parent.mkdir(parents=True)
    output.write_bytes(b"mine")
    assert f"--resume {log.id}" in home.run("archive", "restore", log.id, "--yes").stdout
    assert files(log.path.parent) == before | {f"{log.id}/tool-results/b.txt": b"mine"}
    assert time.time() - log.path.stat().st_mtime < 3600
    assert [(row["kept"], row["tokens"]["total"]) for row in home.rows("sessions")] == [(False, 100)] * 2


async def test_resuming_a_kept_session_restores_it_after_asking(home, tmp_path, monkeypatch):
    fake_program(tmp_path / "bin", "claude", monkeypatch)
    log = chat(home, cwd=home.path)
    subprocess.run([*CODEXDASH, "archive", "on", "--yes"], check=True)
    log.path.unlink()
    async with home.app().run_test(size=(100, 24)) as pilot:
        await settled(pilot)
        await press(pilot, "H", "r")
        await shows(pilot.app, "Restore it first?")
        await press(pilot, "n")
        assert not log.path.exists()
        await press(pilot, "r", "y")
        await until(log.path.exists)
        await until(lambda: any("--resume" in each.message for each in pilot.app._notifications))


def prompts(home, log):
    return [row["text"] for row in home.ask("show", log.id)["items"] if row["kind"] == "prompt"]


def test_a_log_that_is_cut_short_rewritten_or_emptied_loses_no_record(home):
    log = chat(home, "one")
    first = log.path.read_bytes()
    log.user("two")
    log.reply()
    turn_on(home)
    log.path.write_bytes(first)
    home.ask("index")
    log.user("three")
    log.reply()
    home.ask("index")
    last = log.path.read_bytes()
    log.path.write_bytes(b"")
    assert prompts(home, log) == ["one", "two", "three"]
    log.path.unlink()
    assert home.ask("stats")["tokens"]["total"] == 300
    home.run("archive", "restore", log.id, "--yes")
    assert log.path.read_bytes() == last


def test_a_session_that_moved_counts_once_and_is_restored_where_it_last_was(home):
    log = chat(home)
    turn_on(home)
    (moved := log.path.parent.with_name("-moved")).mkdir()
    old, log.path = log.path, log.path.rename(moved / log.path.name)
    log.user("More")
    log.reply()
    assert (home.totals(), len(copies(home))) == ({log.id: 200}, 2)
    log.path.unlink()
    home.run("archive", "restore", log.id, "--yes")
    assert (home.totals(), log.path.exists(), old.exists()) == ({log.id: 200}, True, False)
    home.run("forget", log.id, "--yes")
    assert copies(home) == []


def test_status_finds_damage_and_mends_what_it_can(home):
    logs = sorted((chat(home), chat(home)), key=lambda log: log.id)
    turn_on(home)
    logs[1].path.unlink()
    for path in copies(home):
        times, content = path.stat(), bytearray(path.read_bytes())
        content[100] ^= 1
        path.write_bytes(content)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    done = subprocess.run([*CODEXDASH, "archive", "status", "--json"], capture_output=True)
    (status,) = json.loads(done.stdout)
    assert (done.returncode, status["problems"], len(status["set_aside"])) == (1, [f"{copies(home)[1]} is damaged"], 1)
    logs[0].path.unlink()
    assert prompts(home, logs[0]) == ["the secret plan"]


def test_several_running_copies_copy_each_byte_once(home):
    log = chat(home)
    turn_on(home)
    running = [subprocess.Popen([*CODEXDASH, "index"], stdout=subprocess.DEVNULL) for _ in range(3)]
    while any(each.poll() is None for each in running):
        log.reply("x" * 100)
        time.sleep(0.002)
    (status,) = home.ask("archive", "status")
    assert (status["problems"], status["set_aside"], status["original_bytes"]) == ([], [], log.path.stat().st_size)


def test_a_failure_to_copy_is_said_and_stops_nothing(home):
    turn_on(home)
    (home.settings.archive_dir / "v1").write_text("in the way")
    chat(home)
    done = subprocess.run([*CODEXDASH, "sessions", "--json"], capture_output=True, text=True)
    assert (len(json.loads(done.stdout)), "The archive is behind" in done.stderr) == (1, True)


def test_forget_erases_all_that_codexdash_holds_and_says_what_remains(home):
    log, other = chat(home), chat(home, "another matter")
    child = chat(home, parent=log, name="a1b2c3d4e5")
    turn_on(home)
    data = home.settings.data_dir
    run = {"type": "hook_run", "sessionId": log.id, "uuid": "r", "data": {"hook": "a", "input": "the secret plan"}}
    for name in (f"capture/{log.id}-han.jsonl", f"exports/{log.id[-8:]}-2.md", f"connect/status/{log.id}.jsonl"):
        (data / name).parent.mkdir(parents=True)
        (data / name).write_text(json.dumps(run) + "\n")
    home.ask("index", "--codex-home", "another")
    for refused in ((), ("--yes", "--read-only")):
        with pytest.raises(UserError):
            home.run("forget", log.id, *refused)
    assert len(home.rows("sessions")) == 3
    said = home.run("forget", log.id[-8:], "--yes").stdout
    assert said.partition("remain.")[2].split()[-2:] == [str(log.path), str(child.path)]
    for _ in range(2):
        assert (home.totals(), home.ask("stats")["tokens"]["total"]) == ({other.id: 100}, 100)
        held = files(data) | files(home.settings.cache_dir)
        assert [name for name, content in held.items() if b"secret" in content or log.id in name] == []
        home.ask("index", "--rebuild")
    log.user("Resumed")
    assert (log.id in home.totals(), len(copies(home))) == (True, 2)


def test_forget_takes_a_session_that_is_only_totals_and_refuses_one_that_runs(home):
    gone, running = chat(home), Transcript(home)
    chat(home, parent=gone, name="a1b2c3d4e5")
    home.ask("index")
    shutil.rmtree(gone.path.parent)
    assert "None of its harness's files remain" in home.run("forget", gone.id[:8], "--yes").stdout
    assert home.ask("stats")["sessions"] == 0
    running.path.parent.mkdir()
    running.user("Go")
    running.says("busy")
    with pytest.raises(UserError, match="running"):
        home.run("forget", running.id, "--yes")


def test_forget_takes_a_codex_session_and_its_title(home):
    home.copy("codex-0.177.3")
    named = json.loads((titles := home.path / ".codex/session_index.jsonl").read_text().splitlines()[-1])
    count = len(home.rows("sessions"))
    assert str(titles) in home.run("forget", named["id"], "--yes").stdout
    assert named["id"] not in home.totals()
    assert count - 4 < len(home.totals()) < count
